import io
import json
import os
from pathlib import Path

import pytest
from dumps import AWAITING_GC, DRAINING, EXITING, IDLE_WORKER, gdb, recorded

import safepoint as sp
from safepoint.cli import main


@pytest.fixture
def safepoint(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*words, stdin=b""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        return stop.value.code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("dump", "status", "diagnosis", "bug"),
    [
        (recorded("node26-exit-hang.gdb"), 1, "deadlock", "node-exit-hang"),
        (recorded("node26-long-safepoint.gdb"), 3, "stall", None),
        (recorded("node26-idle.gdb"), 0, "none", None),
        (recorded("node26-execsync.eu-stack"), 1, "blocked", None),
        (recorded("node26-busy.eu-stack") * 2, 1, "spinning", None),
        (gdb(EXITING), 3, "incomplete", None),
    ],
    ids=["deadlock", "stall", "none", "blocked", "spinning", "incomplete"],
)
def test_each_diagnosis_has_its_status(safepoint, dump, status, diagnosis, bug):
    code, text = safepoint("diagnose", "--json", stdin=dump.encode("utf-8-sig"))
    data = json.loads(text)

    assert (code, data["diagnosis"], data["known_bug"]) == (status, diagnosis, bug)
    assert safepoint("diagnose", "-", stdin=dump.encode())[1].startswith(f"{diagnosis}: ")


FULL, SPARE = [AWAITING_GC] * 4, [AWAITING_GC, IDLE_WORKER]


@pytest.mark.parametrize(
    ("abi", "stacks", "title", "command"),
    [
        (108, [EXITING, *SPARE], "process.exit()", "node-exit-hang --node 20"),
        (127, [EXITING, *SPARE], "process.exit()", "node-exit-hang --node 22"),
        (137, [EXITING, *SPARE], "process.exit()", "node-exit-hang --node 24"),
        (147, [EXITING, *SPARE], "process.exit()", "node-exit-hang --node 26"),
        (115, [DRAINING, *SPARE], "every worker task", "node-drain-tasks --node 20"),
        (127, [DRAINING, *FULL], "every worker task", "node-drain-tasks --node 22"),
        (0, [DRAINING, *SPARE], "every worker task", "node-drain-tasks --node 22"),
        (137, [DRAINING, *FULL], "fill the pool", "node-drain-tasks --node 24"),
        (147, [DRAINING, *FULL], "fill the pool", "node-drain-tasks --node 26"),
        (137, [DRAINING, *SPARE], "user-blocking", "node-drain-tasks --node 24"),
        (147, [DRAINING, *SPARE], "user-blocking", "node-drain-tasks --node 26"),
    ],
)
def test_the_command_that_it_offers_reproduces_the_deadlock(safepoint, abi, stacks, title, command):
    dump = gdb(*stacks).replace("lib.so", f"libnode.so.{abi}")
    bug = sp.diagnose(text=dump).bug

    code, text = safepoint(*bug.reproduce.split()[1:])

    assert (title in bug.title, command in bug.reproduce) == (True, True)
    assert bug.reproduce in safepoint("diagnose", stdin=dump.encode())[1]
    assert (code, "deadlock: " in text) == (1, True)


@pytest.mark.parametrize(
    "words", [["dump.txt", "--pid", "1"], ["--save", "out.json"], ["--pid", "0"]]
)
def test_options_that_do_not_go_together_are_refused(safepoint, words):
    assert safepoint("diagnose", *words, stdin=gdb(EXITING).encode())[0] == 2
    assert not os.listdir()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "dump.txt: no stack frames"),
        (b"hello\n\xe9", "dump.txt:2: the file is not UTF-8"),
        (gdb(EXITING).encode("utf-16"), "dump.txt:1: the file is not UTF-8"),
        (None, "cannot read dump.txt"),
    ],
    ids=["empty", "latin-1", "utf-16", "missing"],
)
def test_bad_input_is_named(safepoint, content, message):
    if content is not None:
        Path("dump.txt").write_bytes(content)

    code, text = safepoint("diagnose", "dump.txt")

    assert (code, message in text) == (2, True)


def test_a_copy_checks_like_its_original(safepoint):
    assert safepoint("copy", "parked-join")[0] == 0

    assert sp.check("parked_join.py").verdict == "deadlock"
    assert sp.check("parked_join.py", params={"fix": "real-protocol"}).verdict == "ok"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["node-exit-hang", "mine.py"], "mine.py exists already"),
        (["node-exit-hang", "mine.txt"], "must end in .py"),
        (["node-exit-hang", "mine.py/new.py"], "cannot write"),
        (["node-exit"], "Did you mean 'node-exit-hang'"),
    ],
)
def test_a_refused_copy_changes_nothing(safepoint, words, message):
    Path("mine.py").write_text("edited")

    code, text = safepoint("copy", *words)

    assert (code, message in text) == (2, True)
    assert (os.listdir(), Path("mine.py").read_text()) == (["mine.py"], "edited")
