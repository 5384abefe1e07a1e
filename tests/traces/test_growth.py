"""A trace, and the memory of a run, grow in proportion to the job."""

import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import safepoint as sp
from safepoint.protocol.queues import LONG, inserted
from safepoint.protocol.values import canonical


def tasks(isolate, n):
    @isolate.task
    async def job(thread, number):
        pass

    @isolate.main
    async def main(thread):
        for number in range(n):
            await thread.post_task(job, number)
        await thread.run_foreground_tasks()


def pool(isolate, n):
    workers, go = isolate.worker_pool(), isolate.variable("go", False, atomic=True)

    @isolate.task
    async def job(thread):
        await thread.wait_until(go, True)

    @isolate.main
    async def main(thread):
        for _ in range(n):
            await thread.post_worker_task(workers, job)
        await thread.write(go, True)


def local_heaps(isolate, n):
    async def sleep(thread):
        await thread.wait_until(go, True)

    go = isolate.variable("go", False, atomic=True)
    threads = [isolate.background(sleep, started=False) for _ in range(n)]

    @isolate.main
    async def main(thread):
        for each in threads:
            await thread.start(each)
        await thread.write(go, True)


def sleepers(isolate, n):
    mutex = isolate.mutex("m")
    condition = isolate.condition_variable("c", mutex, spurious=False)
    asleep = isolate.variable("asleep", 0, atomic=True)

    async def sleep(thread):
        async with thread.lock(mutex):
            await thread.write(asleep, await thread.read(asleep) + 1)
            await thread.wait(condition)

    for _ in range(n):
        isolate.background(sleep)

    @isolate.main
    async def main(thread):
        await thread.wait_until(asleep, n)
        async with thread.lock(mutex):
            await thread.notify_all(condition)


def own_tuple(isolate, n):
    seen = isolate.variable("seen", ())

    @isolate.main
    async def main(thread):
        for number in range(n):
            await thread.write(seen, (*await thread.read(seen), number))
        for _ in range(n):
            await thread.write(seen, (await thread.read(seen))[1:])


class Push(sp.Message, frozen=True):
    def rule(self, stack):
        return (*stack, 0), None


def own_cell(isolate, n):
    stack = isolate.cell("stack", ())

    @isolate.main
    async def main(thread):
        for _ in range(n):
            await thread.send(Push(stack))


@pytest.mark.parametrize("scenario", [tasks, pool, local_heaps, sleepers, own_tuple, own_cell])
def test_a_long_value_is_not_logged_at_every_step(tmp_path, scenario):
    sizes = []
    for n in (150, 900):
        result = sp.run(scenario, params={"n": n}, trace=tmp_path / "t.jsonl")
        sizes.append((tmp_path / "t.jsonl").stat().st_size)

    assert result.ok and sizes[1] < 6.5 * sizes[0]
    assert sp.replay(result.trace).ok
    assert sp.replay(result.trace, scenario, run=1).ok


def test_a_long_queue_is_not_copied_at_every_step():
    def peak(n):
        tracemalloc.start()
        sp.run(tasks, params={"n": n})
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(5000) < 12 * peak(500)


def test_an_edit_keeps_values_apart_that_python_calls_equal(tmp_path):
    ones = (1,) * 200
    versions = [ones, (*ones[:99], True, 1.0, *ones[101:]), 0, ones, ones[:150], (), ones, ones]

    def scenario(isolate):
        variable = isolate.variable("v", ones)

        @isolate.main
        async def main(thread):
            for version in versions:
                await thread.write(variable, version)
                await thread.wait_until(variable, version)

    assert sp.replay(sp.run(scenario, trace=tmp_path / "t.jsonl").trace).ok


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 50), st.sampled_from(["push", "pop", "insert"]))))
def test_queues_that_share_their_items_behave_as_tuples(steps):
    start = tuple(range(LONG))
    versions = [(start, start)]
    for item, (back, action) in enumerate(steps):
        queue, model = versions[-1 - back % min(3, len(versions))]
        index = len(model) if action == "push" else back
        if action == "pop":
            versions.append((queue[1:], model[1:]))
        else:
            versions.append((inserted(queue, index, item), (*model[:index], item, *model[index:])))

    assert all(q == model and canonical(q) == canonical(model) for q, model in versions)


def big(isolate, n):
    text = isolate.variable("text", "")
    isolate.main(lambda thread: thread.write(text, "x" * n))


def test_a_line_that_no_reader_would_take_is_refused_when_written(tmp_path):
    with pytest.raises(sp.InputError, match=r"test_growth.py:\d+: this Write would take 17 MiB"):
        sp.run(big, params={"n": 9_000_000}, trace=tmp_path / "t.jsonl")


def test_an_archive_of_ours_is_never_taken_for_a_bomb(tmp_path):
    assert sp.replay(sp.run(big, params={"n": 8_000_000}, trace=tmp_path / "t.gz").trace).ok
