"""The little that differs between asyncio and trio, and how a cancellation is put off."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import copy_context
from functools import partial
from math import inf
from typing import Any, NamedTuple, Protocol

from anyio import CancelScope, current_effective_deadline, get_cancelled_exc_class

from ...protocol.errors import ScenarioError

# pytest then shows a timeout or a violation at the line of the test.
__tracebackhide__ = True


Job = Callable[[], Coroutine[Any, Any, None]]


class Alarm(Protocol):
    def set(self) -> None: ...

    def is_set(self) -> bool: ...

    async def wait(self) -> object: ...


class Loop(NamedTuple):
    name: str
    # Starts a task outside any task group. Calls back when it ends, even if it never began.
    start: Callable[[Job, str, Callable[[], None]], object]
    # The running task. Raises RuntimeError if there is none.
    running: Callable[[], object]
    # Lets other tasks run. No shield stops `Task.cancel()`, so asyncio's has none.
    turn: Callable[[], Awaitable[None]]
    # Raises if the task has been cancelled. None where `turn` does that.
    probe: Callable[[], Awaitable[None]] | None
    # An Event whose wait is cancelled only as `turn` is. anyio's would double the cost of a step.
    alarm: Callable[[], Alarm]
    # Whether any timer may be set.
    has_timers: Callable[[], bool]
    # A block in which tasks run in a fixed order. It gives a test of whether no other task can run.
    ordered: Callable[[], AbstractContextManager[Callable[[], bool]]]
    # Gives a function with which another Python thread can have the loop make a call.
    thread_safe_caller: Callable[[], Callable[[Callable[[], None]], object]]

    def current_task(self) -> object:
        """The running task, or None if this loop is not the one that is running."""
        try:
            return self.running()
        except RuntimeError:
            return None


def current_loop() -> Loop:
    if "trio" in sys.modules and (trio := _trio()).current_task():
        return trio
    with suppress(RuntimeError):
        return _asyncio(asyncio.get_running_loop())
    raise ScenarioError("a live isolate needs a running asyncio or trio loop")


def _asyncio(loop: asyncio.AbstractEventLoop) -> Loop:
    def start(job: Job, name: str, done: Callable[[], None]) -> object:
        task = loop.create_task(job(), name=name)
        task.add_done_callback(lambda task: done())
        return task

    def running() -> object:
        return asyncio.current_task(loop) if asyncio.get_running_loop() is loop else None

    def ordered() -> AbstractContextManager[Callable[[], bool]]:
        # No public call tells. A loop without this queue, such as uvloop, is never taken for idle.
        ready = getattr(loop, "_ready", True)
        return nullcontext(lambda: not ready)

    return Loop(
        "asyncio",
        start,
        running,
        turn=partial(asyncio.sleep, 0),
        probe=None,
        alarm=asyncio.Event,
        has_timers=lambda: bool(getattr(loop, "_scheduled", True)),
        ordered=ordered,
        thread_safe_caller=lambda: loop.call_soon_threadsafe,
    )


def _trio() -> Loop:
    from trio import lowlevel

    from .on_trio import ShieldedEvent, ordered

    def start(job: Job, name: str, done: Callable[[], None]) -> object:
        async def task() -> None:
            try:
                await job()
            finally:
                done()

        return lowlevel.spawn_system_task(task, name=name, context=copy_context())

    return Loop(
        "trio",
        start,
        lowlevel.current_task,
        turn=lowlevel.cancel_shielded_checkpoint,
        probe=lowlevel.checkpoint_if_cancelled,
        alarm=ShieldedEvent,
        has_timers=lambda: lowlevel.current_statistics().seconds_to_next_deadline < inf,
        ordered=ordered,
        thread_safe_caller=lambda: lowlevel.current_trio_token().run_sync_soon,
    )


def is_cancellation(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return all(map(is_cancellation, error.exceptions))
    return isinstance(error, get_cancelled_exc_class())


class Interruptible:
    """Keeps an exception that arrives at a bad moment, to raise it at a good one."""

    interrupt: BaseException | None = None

    def defer(self, error: BaseException) -> None:
        """Keep the one of two that would otherwise be lost.

        A cancelled scope raises again at its next await. `Task.cancel()` comes only once, and
        outside such a scope, or behind a shield, a cancellation can be nothing else.
        """
        if self.interrupt is None:
            self.interrupt = error
        elif current_effective_deadline() == -inf:
            self.interrupt = error if isinstance(error, Exception) else self.interrupt
        elif isinstance(self.interrupt, Exception) or not isinstance(error, Exception):
            self.interrupt = error

    # What `outlast` does with a cancellation. A subclass may do more.
    take = defer

    async def outlast(self, wait: Awaitable[object]) -> None:
        """Wait, and take any cancellation. After the first, cancel scopes are shut out."""
        with nullcontext() if self.interrupt is None else CancelScope(shield=True):
            try:
                await wait
            except GeneratorExit:
                raise
            except BaseException as error:
                self.take(error)
