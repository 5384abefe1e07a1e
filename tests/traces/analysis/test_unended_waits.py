"""A wait that was cancelled, or that the trace ends in, still counts and still has a culprit."""

import asyncio

import anyio
import pytest
from tracing import events_of

import safepoint as sp


def hang(path, holds, waits, first):
    """The analysis of a live run in which main waits for h, until both are cancelled."""

    async def host():
        async with sp.live(trace=path) as isolate:
            mutex = isolate.mutex("m")

            async def h():
                async with isolate.attach("h") as thread, holds(thread, mutex):
                    await asyncio.Event().wait()

            async def main():
                async with isolate.attach(main=True) as thread:
                    await waits(thread, mutex)

            tasks = []
            for function in (h, main):
                tasks.append(asyncio.create_task(function(), name=function.__name__))
                await anyio.wait_all_tasks_blocked()
            for task in sorted(tasks, key=lambda task: task.get_name() != first):
                task.cancel()
            await asyncio.wait(tasks)

    asyncio.run(host())
    return sp.analyze(path)


async def lock(thread, mutex):
    async with thread.lock(mutex):
        pass


async def guard(thread, mutex):
    async with thread.parked_lock(mutex):
        pass


@pytest.mark.parametrize("first", ["h", "main"])
def test_a_cancelled_wait_for_a_safepoint_names_the_running_thread(tmp_path, first):
    path = tmp_path / "t.jsonl"

    analysis = hang(path, lambda t, _: t.unparked(), lambda t, _: t.collect(), first)

    events, waits = events_of(path), analysis.time_to_safepoint
    armed = next(e["t"] for e in events if e["event"] == "Arm")
    cancelled = next(e["t"] for e in events if e["event"] == "interrupted" and e["actor"] == "gc")
    assert (waits.count, waits.sum_us) == (1, cancelled - armed)
    [worst] = waits.worst
    assert (worst.reached, worst.initiator, worst.thread) == (False, "main", "h")
    assert worst.at.startswith("test_unended_waits.py:")
    assert "(cancelled)" in worst.explanation


@pytest.mark.parametrize("first", ["h", "main"])
@pytest.mark.parametrize("waits", [lock, guard])
def test_a_cancelled_wait_for_a_lock_names_the_holder(tmp_path, waits, first):
    analysis = hang(tmp_path / "t.jsonl", lambda t, mutex: t.lock(mutex), waits, first)

    [use] = [use for use in analysis.locks if use.lock == "m"]
    assert use.waits.count == 1
    assert [(wait.wants.thread, wait.holds.thread) for wait in use.unended] == [("main", "h")]
    assert "h holds m at test_unended_waits.py:" in str(analysis)


def test_the_wait_for_a_lock_in_a_deadlock_is_counted(tmp_path):
    sp.check("maglev", without=["parked-wait"], trace=tmp_path / "t.jsonl")

    [use] = [use for use in sp.analyze(tmp_path / "t.jsonl").locks if use.unended]

    [wait] = use.unended
    assert (use.waits.count, wait.wants.thread, wait.holds.thread) == (1, "maglev", "main")


def test_waits_that_end_are_not_called_unended(tmp_path):
    sp.run("stress", 1, params={"compilers": 3, "collections": 5}, trace=tmp_path / "t.jsonl")

    analysis = sp.analyze(tmp_path / "t.jsonl")

    assert any(use.waits.count for use in analysis.locks)
    assert not any(use.unended for use in analysis.locks)
    assert all(holdup.reached for holdup in analysis.time_to_safepoint.worst)
