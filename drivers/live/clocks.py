"""Time in a run that is explored: the loop's, which may be virtual, and real time beside it."""

import asyncio
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any

from anyio import get_running_tasks

from ...actors.faults import awaiting
from ...protocol.errors import ScenarioError
from .loops import Loop

TICK = 0.02


def sleeps() -> list[float]:
    """How long each task that is in a `sleep` has asked for. anyio's calls one of these two."""
    modules = (sys.modules.get("asyncio"), sys.modules.get("trio"))
    codes = [module.sleep.__code__ for module in modules if module is not None]
    frames = (frame for task in get_running_tasks() for frame, _ in awaiting(task.coro))
    return [f.f_locals[f.f_code.co_varnames[0]] for f in frames if f.f_code in codes]


@contextmanager
def ticking(loop: Loop, tick: Callable[[], None]) -> Iterator[None]:
    """Call `tick` on the loop for each TICK of real time. A timer could not: its time may jump.

    There is no tick until the last has been taken, so time in a debugger or a long computation
    counts as one.
    """
    call_soon, stopped, taken = loop.thread_safe_caller(), Event(), Event()

    def take() -> None:
        taken.set()
        if not stopped.is_set():
            tick()

    def count() -> None:
        while not stopped.wait(TICK):
            if taken.is_set():
                taken.clear()
                call_soon(take)

    taken.set()
    thread = Thread(target=count, name="safepoint ticks", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def trio_clock() -> object:
    """What `trio.run` takes as its `clock`, for `virtual_time` to hold."""
    from trio.testing import MockClock

    return MockClock(autojump_threshold=0)


@contextmanager
def virtual_time(loop: Loop) -> Iterator[None]:
    """Whenever no task can run, the loop's clock jumps to its next timer."""
    if loop.name == "trio":
        import trio.testing

        if not isinstance(trio.lowlevel.current_clock(), trio.testing.MockClock):
            raise ScenarioError(
                "an async fixture has started trio on its real clock. For virtual time, let "
                '`anyio_backend` return ("trio", {"clock": MockClock(autojump_threshold=0)})'
            )
        yield
        return
    from unittest.mock import patch

    from aiotools import VirtualClock

    running = asyncio.get_running_loop()
    if not isinstance(running, asyncio.BaseEventLoop):
        raise ScenarioError(
            f"virtual time needs asyncio's own loop, not {type(running).__module__}"
        )
    clock, call_at = VirtualClock(), running.call_at
    clock.vtime = (
        running.time() // 1 + 1
    )  # So that timers which are already set keep their meaning.

    def call_on_time(when: float, callback: Any, *args: Any, **kwargs: Any) -> asyncio.TimerHandle:
        def call() -> None:
            clock.vtime = max(clock.vtime, when)  # anyio sets a timer again if it is at all early.
            callback(*args)

        # Unrounded, the clock's reading would decide whether 0.1 + 0.2 comes before 0.3.
        return call_at(round(when, 6), call, **kwargs)

    # The library would fire together all timers that are within a millisecond.
    with clock.patch_loop(), patch.multiple(running, call_at=call_on_time, _clock_resolution=5e-7):
        yield
