"""Threads whose message was answered with "not yet"."""

from collections.abc import Hashable
from typing import Generic, TypeVar

from ..protocol.errors import Violation
from ..protocol.message import Message, identity
from ..protocol.waits import AwaitSignal, signalled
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
        woken = [waiter for key in self._unblocked(cell) for waiter in groups.pop(key)[1]]
        if not groups:
            del self.by_cell[cell]
        return woken

    def _unblocked(self, cell: str) -> list[Hashable]:
        process, groups = self._process, self.by_cell[cell].items()
        if process.rules or not cell.startswith("condition:"):
            return [key for key, (message, _) in groups if not is_blocked(process, message)]
        # No two sleepers send the same message, and the rule reads through all of them for each.
        if not (names := signalled(process.cells[cell])):
            return []
        return [
            key
            for key, (message, _) in groups
            if (
                message.owner in names
                if type(message) is AwaitSignal
                else not is_blocked(process, message)
            )
        ]


def is_blocked(process: Process, message: Message) -> bool:
    try:
        return process.answer(message, process.cells.get(message.cell)) is None
    except Violation:
        return False
