"""The few things that the driver needs from asyncio or trio and cannot get through anyio.

A task group must be left by the task that entered it, which an isolate cannot promise, so tasks
are spawned on the loop itself. And an anyio Event costs more than a whole protocol step.
"""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Coroutine, Generator
from contextvars import copy_context
from types import coroutine
from typing import Any, Protocol

from ...protocol.errors import ScenarioError

Job = Callable[[], Coroutine[Any, Any, None]]

# Releases of anyio differ in the wording.
_FROM_A_SCOPE = ("Cancelled via cancel scope", "Cancelled by cancel scope")


class Sleeper(Protocol):
    """Lets one task at a time sleep until it is woken or cancelled."""

    @property
    def asleep(self) -> bool: ...

    def sleep(self) -> Awaitable[object]: ...

    def wake(self) -> None: ...


class Loop(Protocol):
    name: str
    # Raises if the task has been cancelled. None where that shows only at the next await.
    probe: Callable[[], Awaitable[None]] | None

    def turn(self) -> Awaitable[None]:
        """Let other tasks run. Only asyncio can raise a cancellation here."""

    def sleeper(self) -> Sleeper: ...

    def spawn(self, job: Job, name: str, done: Callable[[], None]) -> None:
        """Start a task. `done` is called even if it is cancelled before it starts."""

    def current_task(self) -> object:
        """The running task, or None if this loop is not the one that is running."""

    def is_cancellation(self, error: BaseException) -> bool: ...

    def is_repeated(self, error: BaseException) -> bool:
        """Whether this comes from a cancel scope, which raises it again at each await."""


def current_loop() -> Loop:
    if "trio" in sys.modules and (trio := Trio()).current_task():
        return trio
    try:
        return Asyncio()
    except RuntimeError:
        raise ScenarioError("a live isolate needs a running asyncio or trio loop") from None


class Asyncio:
    name = "asyncio"
    probe: Callable[[], Awaitable[None]] | None = None

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        # The loop itself keeps only weak references.
        self._tasks: set[asyncio.Task[None]] = set()

    @staticmethod
    @coroutine
    def turn() -> Generator[None, None, None]:
        yield

    def sleeper(self) -> Sleeper:
        return _AsyncioSleeper(self._loop)

    def spawn(self, job: Job, name: str, done: Callable[[], None]) -> None:
        def finished(task: asyncio.Task[None]) -> None:
            self._tasks.remove(task)
            done()

        # Not through the loop's task factory: an eager task would run in the middle of a step.
        task = asyncio.Task(job(), loop=self._loop, name=name)
        self._tasks.add(task)
        task.add_done_callback(finished)

    def current_task(self) -> object:
        try:
            task = asyncio.current_task()
        except RuntimeError:
            return None
        return task if task and task.get_loop() is self._loop else None

    def is_cancellation(self, error: BaseException) -> bool:
        return isinstance(error, asyncio.CancelledError)

    def is_repeated(self, error: BaseException) -> bool:
        # anyio tells its own cancellations from `Task.cancel()` in the same way.
        return self.is_cancellation(error) and str(error).startswith(_FROM_A_SCOPE)


class _AsyncioSleeper:
    __slots__ = ("_future", "_loop")

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._future: asyncio.Future[None] | None = None

    @property
    def asleep(self) -> bool:
        return self._future is not None and not self._future.done()

    def sleep(self) -> Awaitable[object]:
        self._future = self._loop.create_future()
        return self._future

    def wake(self) -> None:
        if (future := self._future) is not None:
            self._future = None
            if not future.done():
                future.set_result(None)


class Trio:
    name = "trio"

    def __init__(self) -> None:
        import trio

        self._trio = trio
        self.probe: Callable[[], Awaitable[None]] | None = trio.lowlevel.checkpoint_if_cancelled

    def turn(self) -> Awaitable[None]:
        return self._trio.lowlevel.cancel_shielded_checkpoint()

    def sleeper(self) -> Sleeper:
        return _TrioSleeper(self._trio.lowlevel)

    def spawn(self, job: Job, name: str, done: Callable[[], None]) -> None:
        async def task() -> None:
            try:
                await job()
            finally:
                done()

        self._trio.lowlevel.spawn_system_task(task, name=name, context=copy_context())

    def current_task(self) -> object:
        try:
            return self._trio.lowlevel.current_task()
        except RuntimeError:
            return None

    def is_cancellation(self, error: BaseException) -> bool:
        return isinstance(error, self._trio.Cancelled)

    is_repeated = is_cancellation


class _TrioSleeper:
    __slots__ = ("_lowlevel", "_task")

    def __init__(self, lowlevel: Any) -> None:
        self._lowlevel = lowlevel
        self._task: object = None

    @property
    def asleep(self) -> bool:
        return self._task is not None

    def sleep(self) -> Awaitable[object]:
        self._task = self._lowlevel.current_task()
        return self._lowlevel.wait_task_rescheduled(self._abort)  # type: ignore[no-any-return]

    def wake(self) -> None:
        if (task := self._task) is not None:
            self._task = None
            self._lowlevel.reschedule(task)

    def _abort(self, raise_cancel: object) -> object:
        self._task = None
        return self._lowlevel.Abort.SUCCEEDED


def prevailing(loop: Loop, old: BaseException | None, new: BaseException) -> BaseException:
    """Which of two exceptions to raise. A `Task.cancel()` comes only once, so it is never lost."""
    if old is None:
        return new
    yields = isinstance(old, Exception) or loop.is_repeated(old)
    return new if yields and not loop.is_repeated(new) else old
