import pytest

import safepoint as sp


def test_tasks_run_by_priority_and_then_in_order():
    def scenario(isolate):
        pool, gate = isolate.worker_pool(), isolate.semaphore("gate")
        order = isolate.variable("order", "")

        @isolate.task
        async def record(thread, letter):
            await thread.write(order, await thread.read(order) + letter)

        hold = isolate.task(lambda thread: thread.acquire(gate))

        @isolate.main
        async def main(thread):
            await thread.post_worker_task(pool, hold, priority="user-blocking")
            await thread.post_worker_task(pool, record, "d", priority="best-effort")
            await thread.post_worker_task(pool, record, "b")
            await thread.post_worker_task(pool, record, "c")
            await thread.post_worker_task(pool, record, "a", priority="user-blocking")
            await thread.release(gate)
            await thread.drain(pool)
            return await thread.read(order)

    result = sp.check(scenario)

    assert (result.verdict, result.outcomes) == ("ok", 1)
    assert sp.run(scenario).returns["main"] == "abcd"


@pytest.mark.parametrize(
    ("ending", "drained", "verdict"),
    [
        ("drain", "best-effort", "ok"),
        ("drain", "user-visible", "ok"),
        ("drain", "user-blocking", "invariant"),
        ("shut_down", "best-effort", "invariant"),
    ],
)
def test_only_a_drain_of_its_priority_promises_that_a_task_has_run(ending, drained, verdict):
    def scenario(isolate):
        pool = isolate.worker_pool(2, drained=drained)
        done = isolate.variable("done", False, atomic=True)
        inner = isolate.task(lambda thread: thread.write(done, True))
        outer = isolate.task(lambda thread: thread.post_worker_task(pool, inner))

        @isolate.main
        async def main(thread):
            await thread.post_worker_task(pool, outer)
            await getattr(thread, ending)(pool)
            await thread.check(await thread.read(done), "the task has not run")

    assert sp.check(scenario).verdict == verdict


@pytest.mark.parametrize(("broadcast", "verdict"), [(True, "ok"), (False, "deadlock")])
def test_a_signal_strands_the_second_thread_that_drains(broadcast, verdict):
    def scenario(isolate):
        pool = isolate.worker_pool(broadcast=broadcast)
        task = isolate.task(lambda thread: thread.pause_point("work"))

        async def main(thread):
            await thread.post_worker_task(pool, task)
            await thread.drain(pool)

        isolate.main(main)
        isolate.add_isolate("other").main(main)

    assert sp.check(scenario).verdict == verdict


def test_a_task_must_end_parked():
    def scenario(isolate):
        pool, task = isolate.worker_pool(), isolate.task(lambda thread: thread.unpark())
        isolate.main(lambda thread: thread.post_worker_task(pool, task))

    assert sp.check(scenario).explanation == "worker-1: a worker task must end Parked"


def test_a_pool_refuses_another_isolates_task():
    def scenario(isolate):
        pool = isolate.worker_pool()
        task = isolate.add_isolate("other").task(lambda thread: thread.poll())
        isolate.main(lambda thread: thread.post_worker_task(pool, task))

    with pytest.raises(sp.InputError, match="only tasks of the isolate"):
        sp.run(scenario)
