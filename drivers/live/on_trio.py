"""Making trio's loop as predictable as asyncio's, while a seed or a trace decides the order."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import Random
from typing import Any

import trio

# Trio shuffles each batch of tasks, so that no program comes to depend on their order. These are
# the switches that it keeps for Hypothesis. They are private, so they are only ever assigned to.
_SWITCHES = vars(trio._core._run)
_USUAL = {name: _SWITCHES.get(name) for name in ("_ALLOW_DETERMINISTIC_SCHEDULING", "_r")}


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


_users: set[_Runnable] = set()


@contextmanager
def ordered() -> Iterator[Callable[[], bool]]:
    _users.add(runnable := _Runnable())
    _SWITCHES.update(_ALLOW_DETERMINISTIC_SCHEDULING=True, _r=_OldestFirst())
    trio.lowlevel.add_instrument(runnable)
    try:
        yield lambda: not runnable.tasks
    finally:
        trio.lowlevel.remove_instrument(runnable)
        _users.remove(runnable)
        if not _users:
            _SWITCHES.update(_USUAL)
