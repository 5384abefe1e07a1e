"""Threads whose message was answered with "not yet", kept so that a step looks at few of them.

They wait in groups, and one look at a rule decides for a whole group. Equal messages are a group.
So are the messages of a kind that `queues`, such as Lock: only one of those can win, so waking
them all would have each of n threads lose n times.
"""

from collections import OrderedDict
from collections.abc import Hashable, Iterable
from itertools import islice
from typing import Any, Generic, Protocol, TypeVar

from ..protocol.errors import ScenarioError, Violation
from ..protocol.message import Message, identity
from ..protocol.values import is_own
from ..protocol.variables import VARIABLE
from ..traces.events import Site
from .process import Process


class Sender(Protocol):
    """A thread, as a service knows it."""

    name: str
    actor: str
    site: Site
    message: Message | None
    # The log says that its message is blocked.
    waiting: bool
    # Its message has a timeout that has not run out, so a reply of False means "not yet".
    patient: bool


S = TypeVar("S", bound=Sender)


class Waiters(Generic[S]):
    def __init__(self, process: Process) -> None:
        self._process = process
        # Each group is by name, oldest first. A plain dict would be slow to give up its front.
        self.by_cell: dict[str, dict[Hashable, OrderedDict[str, S]]] = {}

    def add(self, sender: S) -> None:
        message: Any = sender.message
        groups, key = self.by_cell.setdefault(message.cell, {}), self._key(message)
        if key not in groups:
            groups[key] = OrderedDict()
        groups[key][sender.name] = sender

    def discard(self, sender: S) -> None:
        message: Any = sender.message
        if sender.name in self.by_cell.get(message.cell, {}).get(key := self._key(message), ()):
            self._take(message.cell, key, [sender.name])

    def wake(self, cell: str, crowd: int | None) -> list[S]:
        """Remove and return those who need wait no longer; of a queue above `crowd`, the first."""
        woken: list[S] = []
        for key, group in list(self.by_cell.get(cell, {}).items()):
            queues = isinstance(key, type)
            most = 1 if queues and crowd is not None and len(group) > crowd else None
            if names := list(islice(self._eligible(group, queues), most)):
                woken += self._take(cell, key, names)
        return woken

    def _key(self, message: Message) -> Hashable:
        kind = type(message)
        if message.queues and is_own(kind) and kind not in self._process.rules:
            return kind
        return identity(message)

    def _eligible(self, group: OrderedDict[str, S], queues: bool) -> Iterable[Any]:
        first = next(iter(group.values()))
        message: Any = first.message
        value = self._process.cells.get(message.cell)
        if queues and (called := message.called(value)) is not None:
            return filter(group.__contains__, called)
        if self._process.ordering.memory and message.cell.startswith(VARIABLE):
            return group  # Each may have older values to read.
        try:
            answer = self._process.answer(message, value)
        except Exception:
            return group  # It is raised again, for the thread that sent the message.
        return () if answer is None or (first.patient and answer[1] is False) else group

    def _take(self, cell: str, key: Hashable, names: list[str]) -> list[S]:
        groups = self.by_cell[cell]
        taken = [groups[key].pop(name) for name in names]
        if not groups[key]:
            del groups[key]
        if not groups:
            del self.by_cell[cell]
        return taken


def is_blocked(process: Process, thread: str, message: Message) -> bool:
    try:
        if process.ordering.memory or message.is_weak:
            return not process.ways(thread, message)
        return process.answer(message, process.cells.get(message.cell)) is None
    except (Violation, ScenarioError):
        return False
