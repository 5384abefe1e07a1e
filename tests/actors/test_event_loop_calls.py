"""A thread that uses asyncio, anyio or trio under `run` or `check` is told so, and what to do."""

import asyncio
from asyncio import gather

import anyio
import pytest
import trio

import safepoint as sp


async def sleeps(thread, lock):
    await asyncio.sleep(1)


async def sleeps_on_anyio(thread, lock):
    await anyio.sleep(1)


async def sleeps_on_trio(thread, lock):
    await trio.sleep(1)


async def locks(thread, lock):
    async with lock, lock:
        await thread.pause_point("inside")


async def gathers(thread, lock):
    await asyncio.gather(thread.pause_point("a"), thread.pause_point("b"))


async def gathers_a_list(thread, lock):
    operations = [thread.pause_point(name) for name in "ab"]
    await gather(*operations)


async def gathers_from_a_generator(thread, lock):
    await asyncio.gather(*(thread.pause_point(name) for name in "ab"))


async def waits_for(thread, lock):
    await asyncio.wait_for(thread.pause_point("a"), 1)


async def forgets(thread, lock):
    thread.pause_point("a")
    await thread.pause_point("b")
    await asyncio.sleep(1)


def error_of(entry, body):
    def scenario(isolate):
        lock = asyncio.Lock()
        isolate.background(lambda thread: body(thread, lock))

    with pytest.raises(sp.ScenarioError) as caught:
        entry(scenario)
    return str(caught.value)


@pytest.mark.parametrize("entry", [sp.run, sp.check])
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (sleeps, "asyncio.sleep"),
        (sleeps_on_anyio, "anyio.sleep"),
        (sleeps_on_trio, "trio.sleep"),
        (locks, "asyncio.Lock"),
        (gathers, "asyncio.gather"),
        (gathers_a_list, "asyncio.gather"),
        (gathers_from_a_generator, "asyncio.gather"),
        (waits_for, "asyncio.wait_for"),
    ],
)
def test_the_call_is_named_with_its_line_and_the_way_out(entry, body, cause):
    text = error_of(entry, body)

    assert f"test_event_loop_calls.py:{body.__code__.co_firstlineno + 1}" in text
    assert f"uses {cause}," in text
    assert "runs=N" in text


def test_a_forgotten_await_is_still_called_that():
    assert "forgotten `await`" in error_of(sp.run, forgets)
