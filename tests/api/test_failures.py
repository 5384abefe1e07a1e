"""Every failure has its schedule, loses nothing, and has a status that means what it says."""

import json
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import safepoint as sp
from safepoint.cli import main

SCENARIOS = """\
import safepoint as sp

def first(pair):
    return pair[0]

@sp.scenario
def null_deref(isolate):
    p = isolate.variable("p", (1,), atomic=True)

    @isolate.background
    async def reader(t):
        if await t.read(p) is not None:
            return first(await t.read(p))

    @isolate.main
    async def main(t):
        await t.write(p, None)

@sp.scenario
def lost_update(isolate):
    counter, m = isolate.variable("counter", 0, atomic=True), isolate.mutex("m")

    async def bump(t):
        await t.write(counter, await t.read(counter) + 1)

    bumpers = [isolate.background(bump) for _ in range(2)]

    @isolate.main
    async def main(t):
        async with t.parked():
            for bumper in bumpers:
                await t.join(bumper)
        async with t.lock(m):
            wanted = ["a", "b"]
            assert await t.read(counter) == len(wanted)

@sp.scenario
def does(isolate, what="pass"):
    v = isolate.variable("v", 0)

    @isolate.main
    async def main(t):
        await t.poll()
        if what == "huge":
            await t.write(v, (10**5000, frozenset({-10**5000})))
            await t.write(v, 10**5000)
            return await t.read(v)
        if what == "store":
            await t.store(v, 1)
        if what == "forever":
            print("started", flush=True)
            while True:
                await t.poll()
        exec(what)
"""


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("s.py").write_text(SCENARIOS)

    def call(*words):
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        return stop.value.code, *capsys.readouterr()

    return call


def raising_seed():
    for seed in range(200):
        try:
            sp.run("s.py:null_deref", seed)
        except TypeError:
            return seed
    raise AssertionError("no seed raises")


def test_the_api_raises_the_exception_itself_with_its_seed_and_a_whole_trace(cli):
    seed = raising_seed()

    with pytest.raises(TypeError) as caught:
        sp.run("s.py:null_deref", seed, trace="t.jsonl")

    assert caught.value.__notes__ == [
        "raised in thread 'reader'",
        f"Seed {seed} gets there, after {caught.value.safepoint_result.steps} steps.",
        "This run's trace is in t.jsonl.",
    ]
    assert [frame.at for frame in caught.value.safepoint_result.frames] == ["s.py:13", "s.py:4"]
    assert sp.replay("t.jsonl").explanation == "thread 'reader' raised TypeError at s.py:4"
    assert sp.view("t.jsonl", "t.html").verdict == "inconclusive"


def test_the_command_shows_the_schedule_the_traceback_and_a_trace(cli):
    status, out, err = cli("run", "s.py:null_deref", "--seed", raising_seed())

    assert status == 2 and err.startswith("safepoint: s.py:4: TypeError")
    assert "write p = None" in out
    assert "s.py:4, in first: return pair[0]\n    locals pair = None\nTypeError: 'None" in out
    again = cli(*out.rpartition("To replay it: safepoint ")[2].split())
    assert again[0] == 2 and "s.py:4: TypeError" in again[2]


def test_json_has_the_same(cli):
    status, out, _ = cli("run", "s.py:null_deref", "--seed", raising_seed(), "--json")

    found = json.loads(out)
    assert (status, found["variables"], found["frames"][1]["at"]) == (2, {"p": None}, "s.py:4")
    assert "TypeError" in found["error"] and sp.replay(found["trace"]).steps == found["steps"]


def test_an_exception_in_a_rule_has_its_schedule_too(tmp_path):
    class Divide(sp.Message, frozen=True):
        def rule(self, value):
            return value, 1 // value

    def scenario(isolate):
        cell = isolate.cell("zero", 0)
        for _ in range(2):
            isolate.background(lambda thread: thread.send(Divide(cell)))

    with pytest.raises(ZeroDivisionError):
        sp.run(scenario, trace=tmp_path / "t.jsonl")

    assert (
        "raised ZeroDivisionError at test_failures" in sp.replay(tmp_path / "t.jsonl").explanation
    )


def test_misuse_is_a_short_message_with_its_seed(cli):
    status, out, err = cli("run", "s.py:does", "--set", "what=store", "--seed", 3)

    assert (status, out) == (2, "")
    assert err.splitlines()[1:] == ["    await t.store(v, 1)", "Seed 3 gets there, after 1 step."]


@pytest.mark.parametrize("error", ["EOFError", "GeneratorExit", "BaseException", "OSError"])
def test_no_exception_has_the_status_of_a_violation(cli, error):
    status, _, err = cli("run", "s.py:does", "--set", f"what=raise {error}")

    assert status == 2 and error in err


def test_nor_has_a_bug_of_ours(cli, monkeypatch):
    monkeypatch.setattr("safepoint.drivers.recording.header", None)

    status, _, err = cli("run", "stress")

    assert status == 2 and err.startswith("safepoint: internal error")


def test_an_integer_of_any_size_is_a_value(cli):
    status, out, _ = cli("run", "s.py:does", "--set", "what=huge", "--trace", "t.jsonl", "--json")

    assert (status, json.loads(out)["returns"]) == (0, {"main": {"int": hex(10**5000)}})
    assert sp.replay("t.jsonl", "s.py:does").returns == {"main": 10**5000}
    for words in (["run", "s.py:does"], ["check", "s.py:does"]):
        assert cli(*words, "--set", "what=huge")[0] == 0
    assert cli("view", "t.jsonl", "-o", "t.html")[0] == 0


def test_a_failed_assert_shows_its_values_and_the_variables(cli):
    status, out, _ = cli("check", "s.py:lost_update")

    assert status == 1
    assert "where  await t.read(counter) = 1\n           len(wanted) = 2\n" in out
    assert "wanted = ['a', 'b']" in out and "Variables: counter = 1" in out


def test_a_failed_result_can_be_pickled(cli):
    result = sp.check("s.py:lost_update")

    assert pickle.loads(pickle.dumps(result)).frames == result.frames


@pytest.mark.parametrize("name", ["t.jsonl", "t.jsonl.gz"])
@pytest.mark.parametrize("what", ["t.pol()", "1 / 0", "raise KeyboardInterrupt"])
def test_a_run_that_is_broken_off_keeps_the_earlier_trace_and_its_own(cli, what, name):
    sp.run("stress", trace=name)
    before, other = Path(name).read_bytes(), name.replace("t.", "t.unfinished.", 1)

    _, _, err = cli("run", "s.py:does", "--set", f"what={what}", "--trace", name)

    assert (Path(name).read_bytes(), sp.replay(other).steps) == (before, 1)
    assert f"trace is in {other}; the earlier one in {name} is kept" in err


def test_a_run_that_reaches_its_step_limit_replaces_the_trace(cli):
    sp.run("stress", trace="t.jsonl")

    assert sp.run("stress", max_steps=5, trace="t.jsonl").trace == "t.jsonl"
    assert sp.replay("t.jsonl").steps == 5


@pytest.mark.parametrize("kill", [signal.SIGTERM, signal.SIGKILL])
def test_a_kill_leaves_the_earlier_trace_and_no_hidden_file(cli, kill):
    sp.run("stress", trace="t.jsonl")
    words = ["run", "s.py:does", "--set=what=forever", "--max-steps=999999999", "--trace=t.jsonl"]
    command = [sys.executable, "-c", "from safepoint.cli import main; main()", *words]

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.readline()
        child.send_signal(kill)
        said = child.stderr.read()

    assert sorted(os.listdir()) == ["s.py", "t.jsonl", "t.unfinished.jsonl"]
    assert sp.replay("t.jsonl").ok
    assert (b"t.unfinished.jsonl" in said) == (kill == signal.SIGTERM)


def test_suffixes_may_be_in_capitals(cli):
    Path("A.JS").write_text("print(6 * 7)")

    assert cli("run", "A.JS")[:2] == (0, "42\n")
    assert cli("copy", "stress", "B.PY")[0] == cli("run", "B.PY")[0] == 0


@pytest.mark.parametrize(
    ("scenario", "name", "shown", "status"),
    [("lost_update", "wanted", "['a', 'b']", 1), ("null_deref", "[pair]", "[None]", 2)],
)
def test_pdb_stops_in_the_failing_frame(cli, scenario, name, shown, status):
    seed = raising_seed()
    words = ["check"] if status == 1 else ["run", "--seed", seed]
    cli(*words, f"s.py:{scenario}", "--trace", "t.jsonl")
    command = [sys.executable, "-c", "from safepoint.cli import main; main()", "replay", "t.jsonl"]

    done = subprocess.run(
        [*command, "--scenario", f"s.py:{scenario}", "--pdb"],
        input=f"p {name}\nquit\n",
        capture_output=True,
        text=True,
    )

    assert (done.returncode, f"(Pdb) {shown}\n" in done.stdout) == (status, True)


def test_two_traces_are_compared_to_where_they_part(cli):
    bad = sp.run("s.py:lost_update", schedule=[("bump", 1), ("bump-2", 1)], trace="bad.jsonl")
    sp.run("s.py:lost_update", schedule=[("bump", 9), ("bump-2", 9)], trace="good.jsonl")

    status, out, _ = cli("compare", "good.jsonl", "bad.jsonl", "--json")

    found = json.loads(out)
    assert (status, found["same"], found["shared"]) == (0, False, 1)
    assert [found[run]["verdict"] for run in ("first", "second")] == ["ok", "invariant"]
    assert [found[run]["steps"][0]["event"] for run in ("first", "second")] == ["Write", "Read"]
    assert f"Both take the same {bad.steps} steps." in cli("compare", "bad.jsonl", "bad.jsonl")[1]
    assert sp.compare("good.jsonl", "good.jsonl").same
    sp.run("stress", trace="other.jsonl")
    assert "is one of stress" in cli("compare", "bad.jsonl", "other.jsonl")[2]


def test_an_exported_test_fails_until_the_bug_is_fixed(cli):
    def outcome():
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "tests"]
        return subprocess.run(command, capture_output=True, text=True).stdout.splitlines()[-1]

    sp.check("s.py:lost_update", trace="t.jsonl")

    sp.export("t.jsonl", "tests/test_lost.py")

    assert outcome().startswith("2 failed")
    Path("s.py").write_text(
        SCENARIOS.replace("bump(t):\n       ", "bump(t):\n        async with t.lock(m):")
    )
    assert outcome().startswith("2 passed")
    with pytest.raises(sp.InputError, match="exists already"):
        sp.export("t.jsonl", "s.py")
