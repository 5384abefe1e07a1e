import json
import subprocess
import sys
from contextlib import suppress

import anyio
import pytest
from live_checks import (
    assert_ended_clean,
    assert_replays,
    checked_live,
    isolate_tasks,
    on_both_loops,
)

import safepoint as sp

pytestmark = on_both_loops


async def test_each_actor_is_a_task_of_its_own():
    async with checked_live() as isolate, isolate.attach(main=True) as main:
        async with main.map_updater_guard():
            await main.collect()

        assert isolate_tasks() == [
            "coordinator",
            "gc",
            "heap",
            "lock local_heaps_mutex",
            "lock map_updater_access",
        ]


async def test_a_thread_joins_and_leaves_by_the_protocol():
    async with checked_live() as isolate, isolate.attach("worker"):
        assert isolate.states() == {"main": 1, "worker": 1}

    kinds = [event["event"] for event in isolate.events]
    assert kinds == ["Lock", "AddLocalHeap", "Unlock", "Lock", "RemoveLocalHeap", "Unlock", "Exit"]


async def test_a_thread_that_is_declared_late_waits_out_a_safepoint():
    async with checked_live() as isolate, isolate.attach(main=True) as main:
        async with main.safepoint_scope():

            @isolate.background
            async def late(thread):
                async with thread.unparked():
                    pass

            await isolate.run_until_blocked()
            assert isolate.standing_of(late).wait == "locking local_heaps_mutex"
        await main.join(late)

    isolate.events.assert_order("Disarm", "AddLocalHeap", sp.Match("Unpark", thread=late))


async def test_a_name_is_free_again_only_after_its_block():
    async with checked_live() as isolate:
        for _ in range(2):
            async with isolate.attach("worker"), isolate.attach(main=True):
                with pytest.raises(sp.ScenarioError, match="named 'worker' already"):
                    await isolate.attach("worker").__aenter__()


async def test_one_task_enters_and_another_leaves():
    block, opened = sp.live(), []

    async def enter():
        opened.append(await block.__aenter__())
        sp.load("stress")(opened[0])

    for half in (enter, lambda: block.__aexit__(None, None, None)):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(half)

    assert (await opened[0].finish()).ok
    assert_ended_clean(opened[0])


async def test_isolates_on_one_loop_do_not_stop_each_other():
    async with sp.live() as first, sp.live() as second, first.attach(main=True) as main:
        async with main.safepoint_scope(), second.attach("w") as other, other.unparked():
            assert (first.barrier_state().armed, second.barrier_state().armed) == (True, False)
        first.events.assert_absent("AddLocalHeap")


async def test_a_swallowed_violation_is_raised_on_exit():
    with pytest.raises(sp.Violation, match="Park needs a Running thread") as caught:
        async with sp.live() as isolate:
            with suppress(sp.Violation):
                async with isolate.attach("worker") as thread:
                    await thread.park()

    assert caught.value.verdict == "state"
    assert_ended_clean(isolate)
    assert_replays(await isolate.finish())


async def test_an_expected_verdict_must_happen():
    async with checked_live(expect="state") as isolate, isolate.attach("worker") as thread:
        await thread.unpark()

    with pytest.raises(AssertionError, match="expected the verdict 'race'"):
        async with sp.live(expect="race"):
            pass


async def test_a_failed_assert_is_an_invariant_and_is_raised_as_itself():
    with pytest.raises(AssertionError, match="no good"):
        async with sp.live() as isolate, isolate.attach(main=True) as main, main.safepoint_scope():
            assert main.is_parked, "no good"

    assert (await isolate.finish()).verdict == "invariant"
    assert_ended_clean(isolate)


async def test_an_exception_in_an_attached_task_frees_all_and_fails_nobody_else():
    async with checked_live() as isolate:
        with pytest.raises(KeyError):
            async with isolate.attach("worker") as thread:
                await thread.unpark()
                await thread.map_updater_guard().__aenter__()
                raise KeyError
        assert isolate.leftovers() == []


async def test_an_exception_in_a_declared_thread_stops_the_others_and_is_raised():
    with pytest.raises(ZeroDivisionError) as caught:
        async with sp.live() as isolate:
            isolate.main(lambda thread: anyio.sleep_forever())

            @isolate.background
            async def faulty(thread):
                await thread.unpark()
                return 1 / 0

    assert caught.value.__notes__ == ["raised in thread 'faulty'"]
    assert_ended_clean(isolate)


async def test_an_exception_in_the_gc_actor_reaches_main_and_ends_the_safepoint():
    async def callback(thread):
        raise KeyError

    async with checked_live() as isolate, isolate.attach(main=True) as main:
        async with main.gc_epilogue_callback(isolate.task(callback)):
            with pytest.raises(KeyError):
                await main.collect()
        assert isolate.leftovers() == ["main is Running"]


async def test_cancelling_main_reaches_a_callback_in_the_gc_actor():
    async def callback(thread):
        scope.cancel()
        await anyio.sleep_forever()

    async with checked_live() as isolate, isolate.attach(main=True) as main:
        with anyio.CancelScope() as scope:
            async with main.gc_epilogue_callback(isolate.task(callback)):
                await main.collect()
        assert scope.cancelled_caught
        assert isolate.leftovers() == ["main is Running"]
        assert await main.collect()


async def test_a_cancelled_collection_does_not_wait_for_a_thread_that_never_polls():
    async with checked_live() as isolate, isolate.attach("slow") as slow, slow.unparked():
        async with isolate.attach(main=True) as main, anyio.create_task_group() as tasks:
            tasks.start_soon(main.collect)
            await isolate.run_until_blocked(main)
            tasks.cancel_scope.cancel()
        assert isolate.leftovers() == ["slow is Running"]
        await slow.poll()

    isolate.events.assert_order("Arm", "interrupted", "WithdrawSafepointRequested", "Disarm")


async def test_a_task_that_is_cancelled_in_a_safepoint_ends_before_the_safepoint_does():
    async def worker():
        attachment = isolate.attach("worker")
        async with attachment as thread, thread.unparked(), thread.map_updater_guard():
            while True:
                await thread.poll()

    async with checked_live() as isolate, isolate.attach(main=True) as main:
        safepoint = main.safepoint_scope()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(worker)
            await isolate.run_until(lambda: isolate.owner_of("map_updater_access"))
            await safepoint.__aenter__()
            tasks.cancel_scope.cancel()
        assert isolate.owner_of("map_updater_access") is None
        await safepoint.__aexit__(None, None, None)

    isolate.events.assert_order("Disarm", "RemoveLocalHeap", sp.Match("Exit", thread="worker"))


async def test_a_cancelled_condition_wait_takes_its_mutex_again():
    async with checked_live() as isolate, isolate.attach("worker") as thread:
        mutex = isolate.mutex("m")
        condition = isolate.condition_variable("c", mutex, spurious=False)
        async with thread.lock(mutex):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(thread.wait, condition)
                await isolate.run_until_blocked(thread)
                assert isolate.owner_of(mutex) is None
                tasks.cancel_scope.cancel()
            assert isolate.owner_of(mutex) == "worker"


async def test_a_held_write_that_is_cancelled_never_happens():
    async with checked_live() as isolate:
        word = isolate.variable("word", 0)
        writer = isolate.background(lambda thread: thread.write(word, 1))
        await isolate.advance(writer, before="Write")

        isolate.cancel(writer)
        await isolate.join(writer)

        assert isolate.value_of(word) == 0


async def test_closing_a_generator_leaves_the_scopes_that_it_is_in():
    async def stream():
        async with isolate.attach("worker") as thread, thread.unparked():
            yield

    async with checked_live() as isolate:
        await anext(items := stream())
        await items.aclose()

        assert isolate.leftovers() == []


async def test_cancelling_the_host_cancels_the_threads():
    with anyio.CancelScope() as scope:
        async with sp.live() as isolate:

            @isolate.main
            async def main(thread):
                async with thread.safepoint_scope():
                    scope.cancel()
                    await anyio.sleep_forever()

    assert scope.cancelled_caught
    assert_ended_clean(isolate)
    assert (await isolate.finish()).verdict == "inconclusive"


async def test_a_task_that_outstays_the_isolate_is_named_and_evicted():
    go = anyio.Event()

    async def straggler():
        async with isolate.attach("straggler") as thread, thread.unparked():
            await go.wait()
            with pytest.raises(sp.ScenarioError, match="still attached"):
                await thread.poll()

    async with anyio.create_task_group() as tasks:
        with pytest.raises(sp.ScenarioError, match="'straggler' is still attached"):
            async with sp.live() as isolate:
                tasks.start_soon(straggler)
                await isolate.run_until(lambda: isolate.states().get("straggler") == 0)
        assert_ended_clean(isolate)
        go.set()


async def test_a_timed_wait_ends_by_its_signal_or_by_its_timeout():
    async with checked_live() as isolate:
        permits = isolate.semaphore("permits")
        waiter = isolate.background(lambda thread: thread.acquire(permits, 3600), name="waiter")
        await isolate.run_until_blocked()
        async with isolate.attach(main=True) as main:
            await main.release(permits)
            await main.join(waiter)
            assert await main.acquire(permits, 0.001) is False

    assert (await isolate.finish()).returns == {"waiter": True}


async def test_accesses_that_are_pending_together_race():
    async with checked_live(expect="race") as isolate:
        plain = isolate.variable("plain", 0)
        isolate.background(lambda thread: thread.write(plain, 1), name="writer")
        isolate.hold("writer")
        await isolate.wait_until_held()
        async with isolate.attach(main=True) as main:
            await main.read(plain)


async def test_misuse_is_named():
    async with checked_live() as isolate:
        flag = isolate.variable("flag", False, atomic=True)
        with pytest.raises(sp.ScenarioError, match="main=True"):
            isolate.attach("main")
        with pytest.raises(sp.ScenarioError, match="forgotten `async with`"):
            async with isolate.attach("forgetful") as thread:
                thread.unparked()
        with pytest.raises(sp.ScenarioError, match="used after its end"):
            await thread.poll()
        async with isolate.attach("shared") as thread, anyio.create_task_group() as tasks:
            tasks.start_soon(thread.wait_until, flag, True)
            await isolate.run_until_blocked(thread)
            with pytest.raises(sp.ScenarioError, match="two tasks at once"):
                await thread.poll()
            tasks.cancel_scope.cancel()


async def test_a_hold_on_a_thread_that_never_comes_is_an_error():
    with pytest.raises(sp.InputError, match="Did you mean 'worker'"):
        async with sp.live() as isolate:
            isolate.hold("wroker")
            async with isolate.attach("worker"):
                pass


async def test_a_crowd_queues_for_a_mutex_in_order_of_arrival():
    order = []

    async def take_a_turn(thread):
        async with thread.lock(isolate.map_updater_access):
            order.append(thread.name)

    async with checked_live() as isolate:
        for number in range(50):
            isolate.background(take_a_turn, name=f"t{number}")

    assert order[1:] == [event["actor"] for event in isolate.events.select("blocked")]
    assert len(order) == 50


async def test_each_step_is_in_the_file_before_its_thread_goes_on(tmp_path):
    async with sp.live(trace=tmp_path / "t.jsonl") as isolate, isolate.attach(main=True) as main:
        await main.pause_point("here")

        last = json.loads((tmp_path / "t.jsonl").read_text().splitlines()[-1])
        assert last["point"] == "here"
        assert sp.replay(tmp_path / "t.jsonl").verdict == "inconclusive"


ABANDONED = """
import anyio, asyncio, sys, safepoint as sp

async def main():
    isolate = await sp.live().__aenter__()
    sp.load("stress")(isolate, polls=10**6)
    await isolate.run_until(lambda: isolate.barrier_state().armed)
    return isolate

print(anyio.run(main, backend=sys.argv[1]).leftovers())
"""


def test_a_loop_that_ends_with_an_isolate_open_does_not_hang(anyio_backend):
    command = [sys.executable, "-W", "error", "-c", ABANDONED, anyio_backend]

    done = subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert (done.stdout, done.stderr) == ("[]\n", "")
