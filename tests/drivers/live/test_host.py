"""The host task, and what it must survive."""

import asyncio
import gc

import anyio
import pytest
from live_checks import assert_ended_clean, turns

import safepoint as sp
from safepoint.drivers import watchdog
from safepoint.drivers.result import result_in

pytestmark = [pytest.mark.filterwarnings("error")]
both_loops = pytest.mark.parametrize("backend", ["asyncio", "trio"])


async def helper(thread):
    await thread.poll()


async def forgetful(thread):
    helper(thread)
    await thread.pause_point("p")


@both_loops
def test_a_forgotten_await_is_an_error_in_a_thread_that_the_isolate_runs(backend):
    with pytest.raises(sp.ScenarioError, match=r"test_host.py:\d+: coroutine 'helper' was never"):
        anyio.run(sp.run_live, lambda isolate: isolate.main(forgetful), backend=backend)


@both_loops
def test_a_forgotten_await_is_an_error_in_an_attached_task(backend):
    async def main():
        async with sp.live() as isolate:
            with pytest.raises(sp.ScenarioError, match="'helper' was never awaited"):
                async with isolate.attach(main=True) as thread:
                    await forgetful(thread)
        assert_ended_clean(isolate)

    anyio.run(main, backend=backend)


@both_loops
def test_a_loop_may_end_at_any_turn_with_an_isolate_open(backend):
    async def abandon(delay):
        isolate = await sp.live().__aenter__()
        sp.load("stress")(isolate, polls=10**6)
        await turns(delay)
        return isolate

    for delay in range(3, 60):
        assert anyio.run(abandon, delay, backend=backend).leftovers() == [], delay
    gc.collect()


@pytest.mark.parametrize("delay", range(6))
def test_cancelling_the_entry_leaves_no_task(delay):
    async def use():
        async with sp.live():
            await asyncio.Event().wait()

    async def main():
        task = asyncio.create_task(use())
        await turns(delay)
        task.cancel()
        await turns(20)
        assert task.cancelled()
        assert len(asyncio.all_tasks()) == 1

    asyncio.run(main())


def test_a_task_cancel_is_not_mistaken_for_a_scopes_whatever_it_says():
    async def work(isolate, scopes):
        async with isolate.attach(main=True) as thread:
            with anyio.CancelScope() as scope:
                scopes.append(scope)
                async with thread.safepoint_scope(), thread.map_updater_guard():
                    await anyio.sleep_forever()

    async def main():
        async with sp.live() as isolate:
            task = asyncio.create_task(work(isolate, scopes := []))
            await isolate.run_until(lambda: isolate.owner_of("map_updater_access"))
            await turns(3)
            scopes[0].cancel()
            await turns(2)
            task.cancel("mine")
            await asyncio.wait([task])
        assert task.cancelled()
        assert_ended_clean(isolate)

    asyncio.run(main())


@both_loops
@pytest.mark.parametrize("in_a_thread", [False, True])
def test_a_loop_with_no_await_ends_a_live_run(backend, in_a_thread, monkeypatch):
    monkeypatch.setattr(watchdog, "STEP_SECONDS", 0.1)
    monkeypatch.setattr(watchdog, "_TICK", 0.01)

    def spin():
        while True:
            pass

    async def main(thread):
        async with thread.map_updater_guard():
            spin()

    def scenario(isolate):
        isolate.main(main) if in_a_thread else spin()

    result = anyio.run(sp.run_live, scenario, backend=backend)

    assert result.verdict == "inconclusive"
    assert ("of CPU in thread 'main' at" if in_a_thread else "of CPU at") in result.explanation


@both_loops
@pytest.mark.parametrize("indivisible", [False, True])
def test_only_a_scope_that_is_marked_outlasts_a_cancellation(backend, indivisible):
    async def main():
        async with sp.live() as isolate, isolate.attach(main=True) as thread:
            word, guard = isolate.variable("word", 0), thread.map_updater_guard()
            with anyio.CancelScope() as scope:
                async with guard.indivisibly() if indivisible else guard:
                    scope.cancel()
                    for value in (1, 2, 3):
                        await thread.write(word, value)
            return isolate.value_of(word)

    assert (anyio.run(main, backend=backend) == 3) is indivisible


def test_a_threads_exception_carries_the_way_to_it():
    async def main(thread):
        await thread.pause_point("before")
        raise KeyError

    with pytest.raises(KeyError) as caught:
        anyio.run(sp.run_live, lambda isolate: isolate.main(main))

    assert sp.Events(result_in(caught.value)).select("PausePoint", point="before")
