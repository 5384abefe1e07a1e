"""A background thread needs a collection. The first tests restate V8's own."""

import pytest
from schedules import alone, proved, verdicts

import safepoint as sp


async def run_tasks(thread, done):
    while not all([await thread.read(flag) for flag in done]):
        await thread.run_foreground_tasks()


async def stay_parked(thread, done):
    async with thread.parked():
        for flag in done:
            await thread.wait_until(flag, True)


async def park_and_unpark(thread, done):
    for _ in range(2):
        async with thread.parked():
            pass
    await stay_parked(thread, done)


async def poll(thread, done):
    for _ in range(2):
        await thread.poll()
    await stay_parked(thread, done)
    await thread.poll()


async def check_interrupts(thread, done):
    while not all([await thread.read(flag) for flag in done]):
        await thread.handle_interrupts()


def allocating(main, workers, rounds):
    def scenario(isolate):
        done = [isolate.variable(f"done{i}", False, atomic=True) for i in range(workers)]

        async def worker(thread, flag):
            async with thread.unparked():
                for _ in range(rounds):
                    assert await thread.allocate()
            await thread.write(flag, True)

        for flag in done:
            isolate.background(worker, flag)
        isolate.main(main, done)

    return scenario


@pytest.mark.parametrize("main", [run_tasks, stay_parked, park_and_unpark, poll, check_interrupts])
def test_background_allocation_ends_whatever_main_does_meanwhile(main):
    assert verdicts(allocating(main, 4, 5), 25, node=24) == {"ok"}
    proved(allocating(main, 2, 1), node=24)
    # In Node 26 a Parked main can leave one of two waiters asleep.
    parks = main not in (run_tasks, check_interrupts)
    assert sp.check(allocating(main, 2, 1)).verdict == ("deadlock" if parks else "ok")


def test_allocation_on_main_collects_at_once():
    async def main(thread, isolate):
        return await thread.allocate(fails=True)

    result = sp.run(alone(main, main=True))

    assert result.returns == {"main": True}
    assert [e["reason"] for e in result.events if "reason" in e] == ["allocation failure"]


def test_large_objects_are_served_by_the_posted_task_alone():
    def scenario(isolate):
        @isolate.background
        async def worker(thread):
            async with thread.unparked():
                return await thread.collect()

        @isolate.main
        async def main(thread):
            await thread.run_foreground_task(wait=True)

    proved(scenario)
    assert {sp.run(scenario, seed).returns["worker"] for seed in range(20)} == {True}


def test_a_request_is_refused_while_main_is_parked_and_served_when_it_unparks():
    def scenario(isolate):
        @isolate.background(started=False)
        async def worker(thread):
            async with thread.unparked():
                return await thread.collect()

        @isolate.main
        async def main(thread):
            async with thread.parked():
                await thread.start(worker)
                await thread.join(worker)

    result = sp.run(scenario)

    assert result.returns["worker"] is False
    assert [e["event"] for e in result.events].count("EndCollection") == 1


def test_parking_while_ignoring_requests_cancels_the_collection():
    def scenario(isolate):
        @isolate.background
        async def worker(thread):
            async with thread.unparked():
                assert not await thread.collect()

        @isolate.main
        async def main(thread):
            with thread.ignore_local_gc_requests():
                async with thread.parked():
                    await thread.join(worker)
            await thread.start_teardown()

    assert "CollectionBarrier::CancelCollectionAndResumeThreads" not in proved(scenario).unreached


@pytest.mark.parametrize(
    ("retain", "light", "verdict", "collections"),
    [(False, False, "ok", 1), (True, True, "ok", 2), (True, False, "invariant", 3)],
)
def test_a_hard_limit_gets_two_retries_and_a_last_resort(retain, light, verdict, collections):
    def scenario(isolate):
        isolate.limit_heap(3)

        @isolate.main
        async def main(thread):
            await thread.allocate(2, fails=False, retain=retain)
            assert await thread.allocate(2, fails=False, light=light) != retain

    result = sp.run(scenario, node=24)

    assert result.verdict == verdict
    assert [e["event"] for e in result.events].count("EndCollection") == collections


def test_main_runs_tasks_in_order_and_interrupts_once():
    def scenario(isolate):
        log = isolate.variable("log", ())

        @isolate.task
        async def append(thread, item="interrupt"):
            await thread.write(log, (*await thread.read(log), item))

        @isolate.background
        async def worker(thread):
            for item in (1, 2):
                await thread.post_task(append, item)
                await thread.request_interrupt(append)

        @isolate.main
        async def main(thread):
            await thread.join(worker)
            await thread.run_foreground_tasks()
            await thread.handle_interrupts()
            assert await thread.read(log) == (1, 2, "interrupt")

    proved(scenario)
