"""Making trio's loop as predictable as asyncio's, while a seed or a trace decides the order."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import Random
from typing import Any

import trio


class _OldestFirst(Random):
    def shuffle(self, batch: Any) -> None:
        batch.reverse()  # Trio has sorted it by age, and takes from its end.


class _Runnable(trio.abc.Instrument):
    def __init__(self) -> None:
        self.tasks: set[trio.lowlevel.Task] = set()

    def task_scheduled(self, task: trio.lowlevel.Task) -> None:
        self.tasks.add(task)

    def before_task_step(self, task: trio.lowlevel.Task) -> None:
        self.tasks.discard(task)


class ShieldedEvent:
    """For the one task that makes it, and which then waits at once."""

    def __init__(self) -> None:
        self._task: trio.lowlevel.Task | None = trio.lowlevel.current_task()

    def set(self) -> None:
        if self._task is not None:
            trio.lowlevel.reschedule(self._task)
            self._task = None

    def is_set(self) -> bool:
        return self._task is None

    async def wait(self) -> None:
        await trio.lowlevel.wait_task_rescheduled(lambda cancel: trio.lowlevel.Abort.FAILED)


# Trio shuffles each batch of tasks, so that no program comes to depend on their order. These are
# the switches that it keeps for Hypothesis. They are private, so nothing here needs them to exist.
_IN_ORDER = {"_ALLOW_DETERMINISTIC_SCHEDULING": True, "_r": _OldestFirst()}
_users: set[_Runnable] = set()
_usual: dict[str, object] = {}


@contextmanager
def ordered() -> Iterator[Callable[[], bool]]:
    switches = trio.run.__globals__
    if not _users:
        _usual.update((name, switches.get(name)) for name in _IN_ORDER)
        switches.update(_IN_ORDER)
    _users.add(runnable := _Runnable())
    trio.lowlevel.add_instrument(runnable)
    try:
        yield lambda: not runnable.tasks
    finally:
        trio.lowlevel.remove_instrument(runnable)
        _users.remove(runnable)
        if not _users:
            switches.update(_usual)
