"""`list`, `run`, `check` and `replay` as a user meets them, and what they say of bad input."""

import ast
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from schedules import ROOT, cli

import safepoint as sp
from safepoint.actors.scenario import ALL_PROTECTIONS
from safepoint.loading import split_reference

SAFEPOINT = [sys.executable, "-c", "from safepoint.cli import main; main()"]
SCENARIO = """\
import safepoint as sp


@sp.scenario
def hang(isolate, *, fixed: bool = False):
    @isolate.background(name="работник")
    async def worker(thread):
        print("chatter")
        async with thread.unparked():
            await thread.collect()

    @isolate.main
    async def main(thread):
        if fixed:
            await thread.start_teardown()
        await thread.join(worker)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("my hang.py").write_text(SCENARIO, "utf-8")


def suggested(output, lead):
    line = next(line for line in output.splitlines() if lead in line)
    return shlex.split(line.partition(lead)[2])[1:]


def test_list_names_the_scenarios_their_parameters_and_the_protections(capsys):
    listed = cli(capsys, "list", "--json").json

    stress = next(entry for entry in listed["scenarios"] if entry["name"] == "stress")
    assert stress["params"] == {"compilers": 2, "polls": 2, "collections": 2}
    assert list(listed["without"]) == list(ALL_PROTECTIONS)
    assert "compilers=2" in cli(capsys, "list").out


@pytest.mark.parametrize("command", ["run", "check"])
def test_a_violation_shows_who_waits_where_and_how_to_replay_it(capsys, command):
    ran = cli(capsys, command, "my hang.py", *["--trace", "t.jsonl"] * (command == "run"))

    assert ran.status == 1 and "\x1b" not in ran.out
    assert "Running+CollectionRequested, joining работник; waits for работник" in ran.out
    assert "my hang.py:10: await thread.collect()" in ran.out
    replayed = cli(capsys, *suggested(ran.out, "To replay it:"))
    assert replayed.status == 1 and "which was re-run" in replayed.out


@pytest.mark.parametrize("command", ["run", "check"])
def test_json_is_all_that_is_on_standard_output(capsys, command):
    ran = cli(capsys, command, "my hang.py:hang", "--set", "fixed=true", "--json")

    assert (ran.status, ran.json["verdict"], ran.json["params"]) == (0, "ok", {"fixed": True})
    assert ran.json["exhaustive"] == (command == "check")


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["check", "my hang.py", "--expect", "deadlock"], 0),
        (["check", "my hang.py", "--expect", "race"], 1),
        (["check", "stress", "--expect", "deadlock"], 1),
        (["check", "stress", "--reach", "SleepInSafepoint"], 0),
        (["check", "stress", "--reach", "AwaitCollectionBackground"], 1),
        (["check", "stress", "--set", "compilers=14", "--timeout", "0.2"], 3),
        (["run", "stress", "--max-steps", "5"], 3),
    ],
)
def test_the_exit_status_tells_the_verdict(capsys, words, status):
    assert cli(capsys, *words).status == status


def test_a_table_has_a_row_and_a_trace_for_each_value(capsys):
    ran = cli(capsys, "check", "my hang.py", "--each", "fixed", "--json")

    rows = [(r["row"], r["verdict"], sp.replay(r["trace"]).verdict) for r in ran.json["results"]]
    assert ran.status == 1
    assert rows == [({"fixed": "False"}, "deadlock", "deadlock"), ({"fixed": "True"}, "ok", "ok")]


def test_a_folder_is_checked_file_by_file(capsys):
    Path("helper.py").write_text("raise SystemExit('not to be run')")
    Path("sum.js").write_text("print(1 + 1)")

    rows = cli(capsys, "check", ".", "--json").json["results"]

    assert [(r["row"]["scenario"], r["verdict"]) for r in rows] == [
        ("my hang.py:hang", "deadlock"),
        ("sum.js", "ok"),
    ]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["run", "gone.py"], "cannot read gone.py"),
        (["run", "maglve"], "Did you mean 'maglev'?"),
        (["run", "my hang.py:hnag"], "Did you mean 'hang'?"),
        (["run", "stress", "--set", "compiler=2"], "Did you mean 'compilers'?"),
        (["run", "stress", "--set", "compilers=many"], "takes int, not 'many'"),
        (["run", "stress", "--set", "compilers"], "NAME=VALUE"),
        (["run", "stress", "--set", "compilers=0"], "needs a compiler"),
        (["run", "stress", "--set", "compilers=20000"], "at most 10,000 threads"),
        (["run", "stress", "--without", "parked_wait"], "Did you mean 'parked-wait'?"),
        (["run", "my hang.py", "--trace", "my hang.py"], "will not be overwritten"),
        (["run", "stress", "--trace", "."], "cannot write"),
        (["check", "stress", "--strategy", "randm"], "Did you mean 'random'?"),
        (["check", "stress", "--expect", "deadlok"], "Did you mean 'deadlock'?"),
        (["check", "stress", "--runs", "0"], "runs must be more than 0"),
        (["check", "stress", "--jobs", "0"], "jobs must be at least 1"),
        (["check", "stress", "--each", "polls"], "--each polls=1,2,3"),
        (["replay", "gone.jsonl"], "cannot read gone.jsonl"),
        (["replay", "my hang.py"], "my hang.py:1:"),
    ],
)
def test_bad_input_is_named_and_nothing_is_lost(capsys, words, said):
    ran = cli(capsys, *words, "--json")

    assert ran.status == 2 and said in ran.err and said in ran.json["error"]
    assert Path("my hang.py").read_text("utf-8") == SCENARIO


@pytest.mark.parametrize("command", ["run", "check"])
@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('print("chatter")', "print(", "bad.py:8: syntax error"),
        ('print("chatter")', "1 / 0", "bad.py:8: ZeroDivisionError"),
        ('print("chatter")', "open('gone')", "bad.py:8"),
        ('print("chatter")', "raise SystemExit(0)", "bad.py:8"),
        ('print("chatter")', "await thread.reed(1)", "Did you mean 'read'?"),
        ("import safepoint as sp", "import gone", "bad.py:1: ModuleNotFoundError"),
        ("    @isolate.main", "    {}['x']\n    @isolate.main", "bad.py:12: KeyError"),
        ("async def main(thread)", "async def main()", "bad.py:12"),
        ("await thread.join", "thread.join", "bad.py:16: thread 'main' has forgotten `await`"),
        ("@sp.scenario", "", "no function marked"),
    ],
)
def test_a_fault_in_a_scenario_is_named_with_its_line(capsys, command, old, new, said):
    Path("bad.py").write_text(SCENARIO.replace(old, new), "utf-8")

    ran = cli(capsys, command, "bad.py")

    assert ran.status == 2 and said in ran.err


def test_a_scenario_file_may_have_a_byte_order_mark_and_crlf_but_must_be_utf8(capsys):
    sp.run("my hang.py", trace="clean.jsonl")
    Path("my hang.py").write_text(SCENARIO, "utf-8-sig", newline="\r\n")
    sp.run("my hang.py", trace="saved.jsonl")
    Path("my hang.py").write_text(SCENARIO, "cp1251")

    assert Path("clean.jsonl").read_bytes() == Path("saved.jsonl").read_bytes()
    assert "my hang.py:6: the file is not UTF-8" in cli(capsys, "run", "my hang.py").err


def test_a_windows_path_keeps_its_drive():
    assert split_reference(r"C:\x.py:fn") == (Path(r"C:\x.py"), "fn")
    assert split_reference(r"C:\x.py") == (Path(r"C:\x.py"), None)


def test_control_characters_in_a_name_stay_text(capsys):
    Path("loud.py").write_text(SCENARIO.replace("работник", r"\x1b[2J"), "utf-8")

    ran = cli(capsys, "check", "loud.py")

    assert "\x1b" not in ran.out and r"\x1b[2J" in ran.out


def test_a_narrow_pipe_a_closed_pipe_and_a_full_disk_print_no_traceback():
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([*SAFEPOINT, "run", "my hang.py"], env=narrow, capture_output=True)
    assert (done.returncode, done.stderr) == (1, b"")

    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*SAFEPOINT, "run", "maglev"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (2, b"")

    if Path("/dev/full").exists():
        done = subprocess.run(
            [*SAFEPOINT, "run", "stress", "--trace=/dev/full"], capture_output=True
        )
        assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
        assert b"No space left" in done.stderr


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_ends_a_sample_and_prints_the_command_that_continues_it(jobs):
    words = ["check", "my hang.py", "--set=fixed=1", "--runs", "1000000000", "--jobs", str(jobs)]
    Path("my hang.py").write_text(SCENARIO.replace('"chatter"', '"go", flush=True'), "utf-8")
    with subprocess.Popen(
        [*SAFEPOINT, *words], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        output = process.stdout.read()

    *_, seed, _, runs = suggested(output, "To continue:")
    assert process.returncode == 3 and "Traceback" not in output
    assert int(seed) + int(runs) == 1_000_000_000


def test_help_loads_none_of_the_emulator():
    code = (
        "import sys, atexit; atexit.register(lambda: print(sorted(sys.modules)));"
        "from safepoint.cli import main; main(['--help'])"
    )

    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout

    assert "'typer'" in loaded
    assert [
        name for name in ("msgspec", "rich", "anyio", "structlog") if f"'{name}'" in loaded
    ] == []


def test_type_checkers_and_users_see_the_same_public_names():
    tree = ast.parse((ROOT / "api" / "__init__.py").read_text("utf-8"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level]

    assert {alias.asname for node in imports for alias in node.names} == set(sp.__all__)
    assert all(callable(getattr(sp, name)) for name in sp.__all__)


@pytest.mark.parametrize(("options", "small"), [({}, True), ({"runs": 1}, False)])
def test_search_params_apply_only_to_a_search(options, small):
    @sp.scenario(search_params={"small": True})
    def scenario(isolate, *, small=False):
        isolate.main(lambda thread: thread.poll())

    assert sp.check(scenario, **options).params == {"small": small}
