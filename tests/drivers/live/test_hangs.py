"""A run that is cancelled while it hangs says what it was waiting for."""

import asyncio

import anyio
import pytest

import safepoint as sp


def line_of(function, offset):
    return f"test_hangs.py:{function.__code__.co_firstlineno + offset}"


async def running_at_a_lock(isolate, lock):
    async with isolate.attach("h") as thread, thread.unparked(), lock:
        await thread.poll()


async def collect_then_time_out(isolate, time_out):
    async with isolate.attach(main=True) as main, anyio.create_task_group() as tasks:
        tasks.start_soon(main.collect)
        await isolate.run_until_blocked(main)
        time_out()


async def hang(isolate, time_out):
    async with anyio.create_task_group() as tasks:
        await (lock := anyio.Lock()).acquire()
        tasks.start_soon(running_at_a_lock, isolate, lock)
        await isolate.run_until(lambda: isolate.events.select("Unpark"))
        await collect_then_time_out(isolate, time_out)


def expire(scope):
    scope.deadline = anyio.current_time() - 1


@pytest.mark.anyio
@pytest.mark.parametrize("shuffle", [False, True])
async def test_a_timeout_names_the_running_thread_and_its_await(shuffle, tmp_path):
    trace = tmp_path / "t.jsonl"
    with pytest.raises(TimeoutError) as caught:
        async with sp.live(trace=trace, shuffle=shuffle) as isolate:
            with anyio.fail_after(60) as scope:
                await hang(isolate, lambda: expire(scope))

    [report] = caught.value.__notes__
    cause = (
        "main, waiting for Running threads to stop, waits for h, which is "
        f"Running+SafepointRequested at {line_of(running_at_a_lock, 1)}, awaiting anyio.Lock"
    )
    assert cause in report
    assert "blocked: waiting for Running threads" in report
    assert "cleaning up" not in report
    assert cause in sp.replay(trace).explanation


@pytest.mark.asyncio
async def test_a_lock_is_traced_to_its_owners_task_after_an_earlier_timeout():
    async def owner(thread):
        async with thread.lock(mutex):
            await asyncio.Queue().get()

    async def locks(name):
        async with isolate.attach(name) as thread, thread.lock(mutex):
            pass

    with pytest.raises(asyncio.CancelledError) as caught:
        async with sp.live() as isolate:
            mutex = isolate.mutex("m")
            isolate.background(owner)
            await isolate.run_until(lambda: isolate.owner_of(mutex))
            for name in ("early", "late"):
                task = asyncio.create_task(locks(name))
                await isolate.run_until_blocked(name)
                task.cancel()
                await asyncio.wait([task])
            await task

    cause = f"late, locking m, waits for owner, which is Parked at {line_of(owner, 2)}"
    assert f"{cause}, awaiting asyncio.Queue" in caught.value.__notes__[0]


@pytest.mark.anyio
async def test_another_error_gets_no_such_report():
    with pytest.raises(KeyError) as caught:
        async with sp.live() as isolate:
            isolate.main(lambda thread: anyio.sleep_forever())
            raise KeyError

    assert not hasattr(caught.value, "__notes__")


@pytest.mark.anyio
async def test_a_trace_ends_at_its_race_and_neither_write_happens(tmp_path):
    async with sp.live(trace=tmp_path / "t.jsonl") as isolate:
        shared = isolate.variable("shared", 0)

        async def writer(thread, value):
            await thread.write(shared, value)

        writers = [isolate.background(writer, value) for value in (1, 2)]
        result = await isolate.finish()

    assert result.verdict == "race"
    assert result.steps == sp.replay(tmp_path / "t.jsonl").steps
    assert [event["event"] for event in sp.Events(result)] == ["pending", "pending"]
    assert isolate.value_of(shared) == 0
    locals_of = {frame.actor: frame.locals for frame in result.frames}
    assert locals_of == {writers[0].name: {"value": "1"}, writers[1].name: {"value": "2"}}
