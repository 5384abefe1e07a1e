"""LocalHeaps and safepoints. Most of these restate V8's own unit tests, with small counts."""

import pytest
from schedules import alone, proved, verdicts

import safepoint as sp


def steps_of(result, kind):
    return [event for event in result.events if event["event"] == kind]


def test_a_fresh_isolate_has_only_mains_local_heap():
    async def main(thread, isolate):
        await thread.collect()

    [entered] = steps_of(sp.run(alone(main, main=True)), "EnterSafepointScope")

    assert entered["reply"] == ["main"]


def test_a_thread_has_a_local_heap_only_during_its_scope():
    def scenario(isolate):
        @isolate.background(registered=False)
        async def worker(thread):
            before = thread.has_local_heap
            async with thread.local_heap():
                during = thread.has_local_heap
            return before, during, thread.has_local_heap

        @isolate.main
        async def main(thread):
            await thread.collect()
            return thread.has_local_heap

    proved(scenario)
    assert sp.run(scenario).returns == {"worker": (False, True, False), "main": True}


def test_a_thread_without_a_local_heap_cannot_unpark():
    async def worker(thread):
        await thread.unpark()

    assert verdicts(lambda i: i.background(worker, registered=False), 1) == {"state"}


def test_epilogue_callbacks_run_for_parked_and_running_threads_alike():
    def scenario(isolate):
        names = ("main", "parked", "running")
        ran = {name: isolate.variable(name, False, atomic=True) for name in names}
        ready = {name: isolate.variable(f"{name}-ready", False, atomic=True) for name in names}

        def callback_for(name):
            async def callback(thread):
                await thread.write(ran[name], True)

            return isolate.task(callback)

        async def worker(thread, name, callback):
            async with (
                thread.unparked(),
                thread.gc_epilogue_callback(callback),
                thread.parked() if name == "parked" else thread.unparked_if_needed(),
            ):
                await thread.write(ready[name], True)
                while not await thread.read(ran[name]):
                    await thread.poll()

        for name in names[1:]:
            isolate.background(worker, name, callback_for(name), name=name)
        own = callback_for("main")

        @isolate.main
        async def main(thread):
            async with thread.gc_epilogue_callback(own):
                for name in names[1:]:
                    await thread.wait_until(ready[name], True)
                await thread.collect()
            assert [await thread.read(ran[name]) for name in names] == [True] * 3

    proved(scenario)


def test_a_safepoint_is_reached_with_no_other_thread_and_its_initiator_may_poll():
    async def main(thread, isolate):
        async with thread.safepoint_scope():
            await thread.poll()
            return "ran"

    assert sp.run(alone(main, main=True)).returns == {"main": "ran"}


def test_a_safepoint_does_not_wait_for_parked_threads():
    def scenario(isolate, *, rounds=1):
        mutex = isolate.mutex("mutex")

        async def worker(thread, blocks):
            if blocks:
                async with thread.lock(mutex):
                    pass

        groups = [
            [isolate.background(worker, blocks, started=False) for blocks in (True, False)]
            for _ in range(rounds)
        ]

        @isolate.main
        async def main(thread):
            for group in groups:
                async with thread.lock(mutex):
                    for handle in group:
                        await thread.start(handle)
                    async with thread.safepoint_scope():
                        pass
                for handle in group:
                    await thread.join(handle)

    proved(scenario)
    assert len(steps_of(sp.run(scenario, 1, params={"rounds": 5}), "Disarm")) == 5


def test_back_to_back_safepoints_stop_running_threads():
    def scenario(isolate, *, workers=2):
        counter = [isolate.variable(f"n{i}", 0, on_heap=True) for i in range(workers)]

        async def worker(thread, own):
            async with thread.unparked():
                for count in range(2):
                    await thread.write(own, count)
                    await thread.poll()

        for own in counter:
            isolate.background(worker, own)

        @isolate.main
        async def main(thread):
            for _ in range(3):
                async with thread.safepoint_scope():
                    # Not atomic, so this would be a race if any worker were still running.
                    for own in counter:
                        await thread.write(own, -1)

    proved(scenario)
    assert verdicts(scenario, params={"workers": 10}) == {"ok"}


def test_a_nested_safepoint_stops_the_world_once():
    async def main(thread, isolate):
        async with thread.safepoint_scope(), thread.safepoint_scope():
            await thread.collect()

    result = sp.run(alone(main, main=True))

    assert [len(steps_of(result, kind)) for kind in ("Arm", "EnterSafepointScope")] == [1, 3]


def test_a_running_thread_that_never_polls_blocks_the_initiator():
    def scenario(isolate):
        done = isolate.variable("done", False, atomic=True)

        @isolate.background
        async def worker(thread):
            async with thread.unparked():
                await thread.wait_until(done, True)

        @isolate.main
        async def main(thread):
            await thread.collect()
            await thread.write(done, True)

    assert verdicts(scenario) == {"ok", "deadlock"}


def test_the_log_names_the_gc_actor_apart_from_main():
    async def main(thread, isolate):
        await thread.collect()

    result = sp.run(alone(main, main=True))

    assert [steps_of(result, kind)[0]["actor"] for kind in ("Arm", "Exit")] == ["gc", "main"]


async def park_twice(thread, isolate):
    await thread.park()


async def end_running(thread, isolate):
    await thread.unpark()


async def poll_where_forbidden(thread, isolate):
    with thread.disallow_safepoints():
        await thread.poll()


async def allocate_under_the_transition_lock(thread, isolate):
    async with thread.unparked(), thread.lock(isolate.full_transition_array_access):
        await thread.allocate()


async def start_a_safepoint(thread, isolate):
    async with thread.unparked(), thread.safepoint_scope():
        pass


async def guard_while_parked(thread, isolate):
    async with thread.map_updater_guard():
        pass


async def collect_while_parked(thread, isolate):
    await thread.collect()


@pytest.mark.parametrize(
    "body",
    [
        *(park_twice, end_running, poll_where_forbidden, allocate_under_the_transition_lock),
        *(start_a_safepoint, guard_while_parked, collect_while_parked),
    ],
)
def test_what_a_background_threads_state_forbids_is_a_violation(body):
    assert sp.run(alone(body)).verdict == "state"


def test_a_guard_nests_but_not_inside_a_plain_hold():
    async def nested(thread, isolate):
        async with thread.map_updater_guard(), thread.map_updater_guard():
            pass

    async def plain(thread, isolate):
        async with thread.lock(isolate.map_updater_access), thread.map_updater_guard():
            pass

    assert sp.run(alone(nested, main=True)).verdict == "ok"
    assert sp.run(alone(nested, main=True), without=["recursive-guard"]).verdict == "deadlock"
    assert sp.run(alone(plain, main=True)).verdict == "deadlock"
