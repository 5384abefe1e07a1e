"""A thread's operations in the hands of other tasks, loops and isolates."""

import asyncio
import gc

import pytest
from live_checks import assert_ended_clean, assert_replays, checked_live, turns

import safepoint as sp

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.parametrize("anyio_backend", ["asyncio"]),
    pytest.mark.filterwarnings("error"),
]


async def test_an_operation_whose_task_is_cancelled_at_its_start_never_happens():
    async with checked_live() as isolate, isolate.attach(main=True) as main:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(main.park(), 0)
        await main.poll()
        with pytest.raises(TimeoutError):
            async with main.safepoint_scope():
                await asyncio.wait_for(main.collect(), 0)
        task = asyncio.create_task(main.collect())
        task.cancel()
        await asyncio.wait([task])

    gc.collect(1)
    isolate.events.assert_absent("BeginCollection")
    assert len(isolate.events.select("Park")) == 1


async def test_two_operations_at_once_are_refused_without_a_stray_warning():
    async with checked_live() as isolate, isolate.attach(main=True) as main:
        with pytest.raises(sp.ScenarioError, match="forgotten `await` here, or is used by two"):
            await asyncio.gather(main.poll(), main.poll())
        await main.poll()

    gc.collect(1)


async def test_a_thread_is_refused_on_another_loop():
    async def elsewhere():
        await main.poll()

    async with checked_live() as isolate, isolate.attach(main=True) as main:
        with pytest.raises(sp.ScenarioError, match="another event loop"):
            await asyncio.to_thread(asyncio.run, elsewhere())


async def test_what_another_isolate_declared_is_refused():
    async with sp.live() as other, sp.live() as isolate, isolate.attach("a") as thread:
        with pytest.raises(sp.ScenarioError, match="'v' is another isolate's"):
            await thread.read(other.variable("v", 1))
        with pytest.raises(sp.ScenarioError, match="'m' is another isolate's"):
            async with thread.lock(other.mutex("m")):
                pass


async def test_an_isolate_is_entered_once():
    async with (opening := sp.live()):
        with pytest.raises(sp.ScenarioError, match="entered once"):
            await opening.__aenter__()


@pytest.mark.parametrize("delay", range(16))
async def test_a_late_thread_sends_nothing_after_its_exit_whenever_it_is_cancelled(delay):
    async with checked_live() as isolate:
        async with isolate.attach("first"):
            pass
        late = isolate.background(lambda thread: thread.pause_point("p"), name="late")
        await turns(delay)
        isolate.cancel(late)

    assert isolate.events.select(thread=late, cell=bool)[-1]["event"] == "Exit"


async def test_task_cancel_during_the_exit_is_raised_after_it():
    async def host():
        async with sp.live() as isolate:
            opened.append(isolate)
            sp.load("stress")(isolate, polls=10**6)

    opened = []
    task = asyncio.create_task(host())
    await turns(25)
    while task.cancel():
        await turns(1)

    assert task.cancelled()
    assert_ended_clean(opened[0])
    assert_replays(await opened[0].finish())
