"""Threads whose message was answered with "not yet"."""

from collections.abc import Hashable
from typing import Generic, TypeVar

from ..protocol.errors import Violation
from ..protocol.message import Message, identity
from .process import Process

T = TypeVar("T")


class Waiters(Generic[T]):
    """Equal messages wait together, so a thousand sleepers cost one look at the rule."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self.by_cell: dict[str, dict[Hashable, tuple[Message, list[T]]]] = {}

    def add(self, message: Message, waiter: T) -> None:
        groups = self.by_cell.setdefault(message.cell, {})
        groups.setdefault(identity(message), (message, []))[1].append(waiter)

    def discard(self, message: Message, waiter: T) -> None:
        groups, key = self.by_cell.get(message.cell, {}), identity(message)
        if key in groups and waiter in groups[key][1]:
            groups[key][1].remove(waiter)
            if not groups[key][1]:
                del groups[key]

    def wake(self, cell: str) -> list[T]:
        """Remove and return those whose message no longer has to wait."""
        groups = self.by_cell[cell]
        woken = []
        for key, (message, waiters) in list(groups.items()):
            if not is_blocked(self._process, message):
                woken += waiters
                del groups[key]
        if not groups:
            del self.by_cell[cell]
        return woken


def is_blocked(process: Process, message: Message) -> bool:
    try:
        return process.answer(message, process.cells.get(message.cell)) is None
    except Violation:
        return False
