import anyio
import pytest
from live_checks import checked_live, on_both_loops, turns

import safepoint as sp

pytestmark = on_both_loops


async def take_both(thread, first, second):
    async with thread.lock(first):
        await thread.pause_point("between")
        async with thread.lock(second):
            pass


async def test_a_closed_wait_fails_at_once_though_a_bystander_is_still_busy():
    async with checked_live(expect="deadlock") as isolate:
        a, b = isolate.mutex("a"), isolate.mutex("b")
        isolate.background(lambda thread: anyio.sleep_forever(), name="bystander")
        isolate.background(take_both, a, b, name="one")
        isolate.background(take_both, b, a, name="two")

        with pytest.raises(sp.Violation) as caught:
            await isolate.join("one")

    assert sorted(caught.value.rule.split("; ")) == [
        "one, locking b, needs two",
        "two, locking a, needs one",
    ]


async def test_a_thread_can_wait_for_itself():
    async with checked_live(expect="deadlock") as isolate, isolate.attach("w") as thread:
        with pytest.raises(sp.Violation, match="needs itself"):
            await take_both(thread, *[isolate.mutex("a")] * 2)


async def test_a_wait_for_a_held_thread_is_not_closed_until_it_is_resumed():
    async with checked_live(expect="deadlock") as isolate:
        a, b = isolate.mutex("a"), isolate.mutex("b")
        isolate.hold("one", before="Lock", cell=b)
        isolate.background(take_both, a, b, name="one")
        await isolate.wait_until_held("one")
        isolate.background(take_both, b, a, name="two")
        await isolate.run_until_blocked()
        assert isolate.standing_of("two").waits_for == ("one",)

        isolate.resume("one")
        with pytest.raises(sp.Violation, match="deadlock"):
            await isolate.join("one")


async def test_a_wait_for_a_slow_task_is_no_deadlock():
    async with checked_live() as isolate:
        async with isolate.attach("slow") as slow, slow.unparked():
            isolate.main(lambda thread: thread.collect())
            await isolate.run_until_blocked()
            await turns(50)
            assert isolate.standing_of("main").waits_for == ("slow",)
        await isolate.join("main")


async def test_a_wait_that_a_later_task_ends_is_no_deadlock():
    async with checked_live() as isolate:
        flag = isolate.variable("flag", False, atomic=True)
        waiter = isolate.background(lambda thread: thread.wait_until(flag, True))
        isolate.main(lambda thread: thread.join(waiter))
        await isolate.run_until_blocked()

        async with isolate.attach("latecomer") as thread:
            await thread.write(flag, True)


async def test_a_wait_that_nobody_ends_is_reported_on_exit():
    with pytest.raises(sp.Violation, match="waiter is waiting until flag == True"):
        async with sp.live() as isolate:
            flag = isolate.variable("flag", False, atomic=True)
            isolate.background(lambda thread: thread.wait_until(flag, True), name="waiter")
            await isolate.run_until_blocked()
            reached_the_exit = True

    assert reached_the_exit


async def test_a_cycle_with_a_timed_wait_is_no_deadlock():
    async with checked_live() as isolate:
        permits = isolate.semaphore("permits")
        waiter = isolate.background(lambda thread: thread.acquire(permits, 0.001))
        isolate.main(lambda thread: thread.join(waiter))


async def test_a_cancelled_thread_closes_no_cycle():
    async with checked_live() as isolate:
        a, b = isolate.mutex("a"), isolate.mutex("b")
        isolate.hold("one", before="Lock", cell=b)
        isolate.background(take_both, a, b, name="one")
        await isolate.wait_until_held("one")
        isolate.background(take_both, b, a, name="two")
        await isolate.run_until_blocked()

        isolate.cancel("two")
        isolate.resume("one")


async def test_a_drain_that_another_worker_can_end_is_no_deadlock():
    go = anyio.Event()

    async def stuck(thread):
        async with thread.lock(isolate.map_updater_access):
            pass

    async with checked_live() as isolate, isolate.attach(main=True) as main:
        pool = isolate.worker_pool(2, drained="user-blocking")
        async with main.lock(isolate.map_updater_access), anyio.create_task_group() as tasks:
            await main.post_worker_task(pool, isolate.task(stuck))
            await main.post_worker_task(pool, isolate.task(lambda thread: go.wait()))
            await isolate.run_until(lambda: len(isolate.events.select("TakeWorkerTask")) == 2)
            quick = isolate.task(lambda thread: turns(1))
            await main.post_worker_task(pool, quick, priority="user-blocking")
            tasks.start_soon(main.drain, pool)
            await isolate.run_until_blocked(main)
            go.set()
