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


@pytest.mark.parametrize(("node", "order"), [(20, "ba"), (22, "ba"), (24, "ab"), (26, "ab")])
def test_nodes_pool_has_priorities_from_24_on(node, order):
    def scenario(isolate):
        pool, gate = isolate.node_pool(1), isolate.semaphore("gate")
        done, log = isolate.semaphore("done"), isolate.variable("log", "")
        hold = isolate.task(lambda thread: thread.acquire(gate))

        @isolate.task
        async def record(thread, letter):
            await thread.write(log, await thread.read(log) + letter)
            await thread.release(done)

        @isolate.main
        async def main(thread):
            await thread.post_worker_task(pool, hold, priority="user-blocking")
            await thread.post_worker_task(pool, record, "b")
            await thread.post_worker_task(pool, record, "a", priority="user-blocking")
            await thread.release(gate)
            for _ in range(2):
                await thread.acquire(done)
            assert await thread.read(log) == order

    assert sp.check(scenario, node=node).verdict == "ok"


def one_task_in_two_isolates(isolate, *, serves: bool = True):
    """Main serves its own requests. The Worker does only if it `serves`."""
    other = isolate.add_isolate("w")
    pool, done = other.node_pool(1), isolate.semaphore("done")

    async def job(thread):
        async with thread.local_heap(), thread.unparked():
            await thread.collect()
        await thread.release(done)

    tasks = isolate.task(job), other.task(job)

    @other.main
    async def worker(thread):
        await (thread.parked_join if serves else thread.join)(main)

    @isolate.main
    async def main(thread):
        await thread.post_worker_task(pool, tasks[await thread.choose(2)])
        await thread.parked_acquire(done)


@pytest.mark.parametrize(("serves", "verdict"), [(True, "ok"), (False, "deadlock")])
def test_a_task_of_nodes_pool_runs_in_the_isolate_that_declared_it(serves, verdict, tmp_path):
    trace = tmp_path / "trace.jsonl"

    result = sp.check(one_task_in_two_isolates, params={"serves": serves}, trace=trace)

    assert result.verdict == verdict
    assert serves or ("main@w",) in [thread.waits_for for thread in result.threads]
    assert sp.replay(trace, one_task_in_two_isolates).verdict == verdict
    assert sp.view(trace, tmp_path / "page.html").verdict == verdict


def test_a_process_has_one_node_pool():
    def scenario(isolate):
        isolate.node_pool()
        isolate.add_isolate("w").node_pool()

    with pytest.raises(sp.InputError, match="there is a pool named 'worker' already"):
        sp.run(scenario)
