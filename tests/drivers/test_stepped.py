import asyncio
import os
import subprocess
import sys

import anyio
import pytest
from schedules import alone, verdicts

import safepoint as sp


def counter(isolate, *, locked=False):
    count, mutex = isolate.variable("count", 0), isolate.mutex("mutex")

    async def worker(thread):
        async with thread.lock(mutex) if locked else thread.unparked():
            await thread.write(count, await thread.read(count) + 1)

    isolate.background(worker)
    isolate.background(worker)


def test_unordered_accesses_race_and_locked_ones_do_not():
    assert "race" in verdicts(counter)
    assert verdicts(counter, params={"locked": True}) == {"ok"}


def test_a_step_that_is_both_illegal_and_a_race_is_illegal():
    def scenario(isolate):
        field = isolate.variable("field", 0, on_heap=True)

        async def writer(thread):
            await thread.write(field, 1)

        isolate.main(writer)
        isolate.background(writer)

    assert verdicts(scenario) == {"state"}
    assert sp.check(scenario).verdict == "state"


def test_compare_exchange_tells_a_smi_from_a_double():
    def scenario(isolate):
        field = isolate.variable("field", 1)

        @isolate.main
        async def main(thread):
            return [await thread.compare_exchange(field, old, 2) for old in (1.0, True, 1)]

    assert sp.run(scenario).returns == {"main": (False, False, True)}


def test_a_failed_assert_is_reported_with_its_line_and_its_locks_still_held():
    async def main(thread, isolate):
        async with thread.lock(isolate.map_updater_access):
            assert thread.is_parked, "not parked"

    result = sp.run(alone(main, main=True))

    assert (result.verdict, result.explanation) == ("invariant", "main: not parked")
    assert result.threads[0].text == 'assert thread.is_parked, "not parked"'
    assert "Unlock" not in [event["event"] for event in result.events]


def test_any_other_exception_is_raised_as_it_is():
    async def main(thread, isolate):
        async with thread.parked():
            raise KeyError("mine")

    for entry in (sp.run, sp.check):
        with pytest.raises(KeyError, match="mine"):
            entry(alone(main, main=True))


def test_a_run_that_never_ends_stops_at_the_limit():
    async def main(thread, isolate):
        while True:
            await thread.poll()

    result = sp.run(alone(main, main=True), max_steps=500)

    assert (result.verdict, result.steps) == ("inconclusive", 500)


async def forgets(thread, isolate):
    thread.unpark()
    await thread.poll()


async def forgets_last(thread, isolate):
    thread.poll()


async def forgets_in_a_scope(thread, isolate):
    async with thread.unparked():
        thread.poll()


async def forgets_in_a_loop(thread, isolate):
    while thread.choose(2):
        pass


async def forgets_a_scope(thread, isolate):
    thread.unparked()


async def forgets_a_helper(thread, isolate):
    forgets(thread, isolate)


async def forgets_async(thread, isolate):
    with thread.unparked():
        pass


async def sleeps(thread, isolate):
    await asyncio.sleep(1)


async def yields(thread, isolate):
    await asyncio.sleep(0)


async def sleeps_on_anyio(thread, isolate):
    await anyio.sleep(1)


async def declares_late(thread, isolate):
    isolate.variable("late", 0)


async def shares_a_list(thread, isolate):
    await thread.start(sp.ThreadHandle("main"), [1])


@pytest.mark.parametrize("entry", [sp.run, sp.check])
@pytest.mark.parametrize(
    ("body", "offset", "cause"),
    [
        (forgets, 1, "forgotten `await`"),
        (forgets_last, 1, "forgotten `await`"),
        (forgets_in_a_scope, 2, "forgotten `await`"),
        (forgets_in_a_loop, 1, "forgotten `await`"),
        (forgets_a_scope, 1, "forgotten `async with`"),
        (forgets_a_helper, 1, "`await` has been forgotten"),
        (forgets_async, 1, "needs `async with`"),
        (sleeps, 1, "not an operation of its Thread"),
        (yields, 1, "not an operation of its Thread"),
        (sleeps_on_anyio, 1, "not an operation of its Thread"),
        (declares_late, 1, "declared before the run"),
        (shares_a_list, 1, "type list cannot pass"),
    ],
)
def test_a_mistake_is_named_with_its_line(entry, body, offset, cause):
    with pytest.raises(sp.ScenarioError) as caught:
        entry(alone(body))

    assert str(caught.value).startswith(f"test_stepped.py:{body.__code__.co_firstlineno + offset}:")
    assert cause in str(caught.value)


@pytest.mark.asyncio
async def test_run_and_check_work_inside_a_running_loop(tmp_path):
    path = tmp_path / "t.jsonl"

    assert sp.run("stress").verdict == sp.check("stress").verdict == "ok"
    assert (await sp.run_async("stress", 3, trace=path)).steps == (
        await sp.replay_async(path)
    ).steps
    assert (await sp.check_async("stress", without=["parked-wait"])).verdict == "deadlock"
    with pytest.raises(sp.ScenarioError, match="not an operation"):
        sp.run(alone(sleeps))


@pytest.mark.parametrize("suffix", [".jsonl", ".jsonl.gz"])
def test_a_seed_gives_the_same_bytes_in_any_process(tmp_path, suffix):
    here, there = tmp_path / f"a{suffix}", tmp_path / f"b{suffix}"
    sp.run("maglev", 7, trace=here)
    code = "import sys, safepoint; safepoint.run('maglev', 7, trace=sys.argv[1])"
    subprocess.run(
        [sys.executable, "-c", code, there], env=os.environ | {"PYTHONHASHSEED": "99"}, check=True
    )

    assert here.read_bytes() == there.read_bytes()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("entry", [sp.run, sp.check])
def test_a_thread_that_awaits_in_its_clean_up_is_abandoned_in_silence(entry):
    async def nested(thread, isolate, depth=4):
        try:
            await (nested(thread, isolate, depth - 1) if depth else thread.check(False, "stop"))
        finally:
            await thread.poll()

    assert entry(alone(nested)).verdict == "invariant"
