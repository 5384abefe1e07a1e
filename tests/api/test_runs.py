"""`runs=N` on async tests. One suite is run once, and each test here reads a part of its report."""

import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from suites import replay_words, run_pytest

import safepoint as sp

SERVICE = Path(__file__).parents[1] / "data" / "service"
SUITE = """
import asyncio, itertools, os
import anyio, pytest, safepoint as sp

FIXED = bool(os.environ.get("FIXED"))
runs = pytest.mark.safepoint
isolates = []

async def add(isolate, name, box, pause=0):
    async with isolate.attach(name) as thread:
        for _ in range(pause):
            await thread.pause_point("idle")
        seen = box[0]
        await thread.pause_point("between")
        box[0] = (box[0] if FIXED else seen) + 1

@pytest.mark.anyio
@runs(runs=100)
async def test_lost_update(isolate):
    box = [0]
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(add, isolate, "a", box)
        tasks.start_soon(add, isolate, "b", box, 5)
    assert box == [2]

@pytest.mark.asyncio
@runs(runs=1, schedule="kept.jsonl", seed=1, strategy="pct")
async def test_kept(isolate):
    box = [0]
    await asyncio.gather(add(isolate, "a", box), add(isolate, "b", box, 5))
    assert box == [2]

class TestFresh:
    @pytest.mark.asyncio
    @runs(runs=7)
    async def test_counted(self, isolate, tmp_path):
        isolates.append((isolate, tmp_path))
        isolate.main(lambda thread: thread.collect())

    def test_each_run_had_its_own_isolate_and_the_same_fixture(self):
        assert [len(set(each)) for each in zip(*isolates)] == [7, 1]

@pytest.mark.anyio
@runs(runs=20, virtual_time=True)
async def test_an_hour_is_nothing(isolate, anyio_backend):
    assert anyio_backend in ("asyncio", "trio")
    start = anyio.current_time()
    async with isolate.attach(main=True) as main:
        with anyio.move_on_after(3600):
            await anyio.sleep_forever()
        await main.collect()
    assert anyio.current_time() - start == pytest.approx(3600)

@pytest.mark.anyio
@runs(runs=100, virtual_time=True)
async def test_trusts_a_sleep(isolate):
    ready = []

    @isolate.background
    async def quick(thread):
        await thread.pause_point("working")
        ready.append(True)

    @isolate.background
    async def patient(thread):
        await anyio.sleep(0.5)
        assert ready

@pytest.mark.asyncio
@runs(runs=30)
async def test_stale_read(isolate):
    flag = isolate.variable("flag", 0, atomic=True)
    written = asyncio.Event()

    @isolate.background
    async def writer(thread):
        await thread.write(flag, await thread.choose(3), order="relaxed")
        written.set()

    @isolate.background
    async def reader(thread):
        await written.wait()
        assert await thread.read(flag, order="relaxed") == isolate.value_of(flag)

@pytest.mark.asyncio
@runs(runs=200, without=["parked-wait"], expect="deadlock")
async def test_expected(isolate):
    sp.load("stress")(isolate)

@pytest.mark.asyncio
@runs(runs=3, expect="race")
async def test_not_as_expected(isolate):
    isolate.main(lambda thread: thread.poll())

@pytest.mark.asyncio
@runs(runs=3, max_steps=500)
async def test_spins(isolate):
    async with isolate.attach(main=True) as main:
        while True:
            await main.poll()

@pytest.mark.anyio
@runs(runs=3, virtual_time=True, timeout=0.1)
async def test_waits_for_ever(isolate):
    async with isolate.attach("waiter"):
        await anyio.Event().wait()

@pytest.fixture
def seen():
    return []

@pytest.mark.asyncio
@runs(runs=5)
async def test_dirty_fixture(isolate, seen):
    async with isolate.attach(main=True):
        seen.append(1)
    assert seen == [1]

calls = itertools.count()

@pytest.mark.asyncio
@runs(runs=5)
async def test_not_deterministic(isolate):
    async with isolate.attach(main=True) as main:
        if next(calls) == 0:
            await main.poll()
            raise KeyError
        await main.access_heap()

@pytest.mark.asyncio
@runs(runs=5)
async def test_skips(isolate):
    pytest.skip("not here")

@pytest.mark.asyncio
@runs(runs=5)
async def test_no_thread(isolate):
    pass

@pytest.mark.asyncio
@runs(runs=0)
async def test_no_runs(isolate):
    pass

@pytest.mark.asyncio
@pytest.mark.usefixtures("isolate")
@runs(runs=5)
async def test_no_argument():
    pass

@pytest.fixture
def service(isolate):
    return isolate

@pytest.mark.asyncio
@runs(runs=5)
async def test_isolate_in_a_fixture(service):
    pass

@pytest.mark.asyncio
async def test_unmarked_race(isolate):
    shared = isolate.variable("shared", 0)
    for _ in range(2):
        isolate.background(lambda thread: thread.write(shared, 1))
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    (folder / "test_suite.py").write_text(SUITE)
    return folder, *run_pytest(folder, "--safepoint-traces=traces")


@pytest.mark.parametrize(
    "name",
    [
        "test_counted",
        "test_each_run_had_its_own_isolate_and_the_same_fixture",
        "test_an_hour_is_nothing[asyncio]",
        "test_an_hour_is_nothing[trio]",
        "test_expected",
    ],
)
def test_these_pass(project, name):
    assert project[1][name] == ""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("test_lost_update[asyncio]", "assert [1] == [2]"),
        ("test_lost_update[trio]", "assert [1] == [2]"),
        ("test_trusts_a_sleep[asyncio]", "delayed by 0.5 s"),
        ("test_trusts_a_sleep[trio]", "delayed by 0.5 s"),
        ("test_stale_read", "assert 0 == "),
        ("test_spins", "limit of 500 steps"),
        ("test_waits_for_ever[asyncio]", "waiter is Parked at test_suite.py:"),
        ("test_waits_for_ever[trio]", "awaiting anyio.Event"),
    ],
)
def test_these_are_found_and_come_again(project, name, text):
    outcome = project[1][name]

    assert outcome.startswith("failure: ")
    assert text in outcome
    assert "failed, with seed=" in outcome
    assert "did not fail like this" not in outcome


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("test_not_as_expected", "expected race, but all 3 runs were ok"),
        ("test_dirty_fixture", "the runs share state"),
        ("test_dirty_fixture", "All runs shared these fixtures: seen."),
        ("test_not_deterministic", "which is `main: poll`"),
        ("test_not_deterministic", "This time it sent AccessHeap"),
        ("test_skips", "skipped: "),
        ("test_no_thread", "no order to vary"),
        ("test_no_argument", "the test must take `isolate`"),
        ("test_no_runs", "`runs` is a whole number, 1 or more"),
        ("test_isolate_in_a_fixture", "the fixture 'service' cannot use `isolate`"),
        ("test_kept", "kept.jsonl"),
    ],
)
def test_these_say_what_is_wrong(project, name, text):
    assert text in project[1][name]


def test_a_failure_is_shrunk_to_the_switches_that_it_needs(project):
    [trace] = project[0].glob("traces/test_lost_update_asyncio-*")
    actors = [event["actor"] for event in sp.Events(trace)]

    assert sum(a != b for a, b in pairwise(actors)) <= 3


@pytest.mark.parametrize("name", ["test_lost_update[trio]", "test_unmarked_race"])
def test_the_printed_command_runs_that_schedule_and_keeps_its_trace(project, name):
    folder, outcomes, output = project
    words = replay_words(output[output.index(f"_ {name} _") :])
    trace = folder / words[-1].partition("=")[2]
    before = trace.read_bytes()

    again, shown = run_pytest(folder, words[-1], "--safepoint-traces=traces")

    def schedule(text):
        rows = (line.removeprefix("E").split() for line in text.splitlines())
        return [row for row in rows if row and row[0].isdigit() and ".py:" in row[-1]]

    assert list(again) == [name]
    assert "This run has followed the trace" in shown
    assert schedule(again[name]) == schedule(outcomes[name]) != []
    assert trace.read_bytes() == before


def test_a_kept_schedule_fails_until_the_bug_is_fixed(project, tmp_path):
    (tmp_path / "test_suite.py").write_text(SUITE)
    [trace] = project[0].glob("traces/test_lost_update_asyncio-*")
    shutil.copy(trace, tmp_path / "kept.jsonl")

    broken, _ = run_pytest(tmp_path, "-k", "test_kept")
    fixed, _ = run_pytest(tmp_path, "-k", "test_kept", FIXED="1")

    assert "The schedule of kept.jsonl failed" in broken["test_kept"]
    assert fixed == {"test_kept": ""}
    with pytest.raises(sp.InputError, match="schedule=TRACE"):
        sp.export(trace, tmp_path / "test_exported.py")


RACE = """
import pytest

@pytest.mark.asyncio
@pytest.mark.safepoint(runs={runs})
async def test_it(isolate):
    shared = isolate.variable("shared", 0)

    async def writer(thread, answer):
        await thread.write(shared, answer)

    isolate.background(writer, 42)
    isolate.background(writer, 42)
"""


@pytest.mark.parametrize("runs", [None, 5])
def test_the_debugger_stops_in_a_live_thread(tmp_path, runs):
    (tmp_path / "test_it.py").write_text(RACE.format(runs=runs))
    command = [sys.executable, "-m", "pytest", "-q", "--pdb"]

    done = subprocess.run(
        command, input="p answer\nc\n", cwd=tmp_path, capture_output=True, text=True, timeout=60
    )

    assert "(Pdb) 42" in done.stdout


@pytest.mark.parametrize(
    ("bug", "test", "cause"),
    [
        ("check-then-act", "test_a_function_is_compiled_once", "assert 2 == 1"),
        ("lost wake-up", "test_a_waiter_gets_the_code", "awaiting asyncio.Condition"),
        ("running across I/O", "test_a_script_is_streamed", "waits for streamer, which is Running"),
    ],
)
def test_each_bug_of_a_service_is_found_and_replays(tmp_path, bug, test, cause):
    shutil.copytree(SERVICE, tmp_path, dirs_exist_ok=True)

    found, _ = run_pytest(tmp_path, f"service_tests.py::{test}", BUG=bug)
    again, _ = run_pytest(tmp_path, *replay_words(found[test]), BUG=bug)

    assert cause in found[test]
    assert cause in again[test]
    assert "This run has followed the trace" in again[test]


def test_the_mended_service_passes(tmp_path):
    shutil.copytree(SERVICE, tmp_path, dirs_exist_ok=True)

    assert list(run_pytest(tmp_path, "service_tests.py")[0].values()) == ["", "", ""]
