"""The threads whose message has to wait, kept so that a step looks at few of them."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from ...protocol.message import identity
from ...protocol.mutex import Lock
from ...protocol.waits import AcquireSemaphore, AwaitSignal
from ...protocol.worker_pool import TakeWorkerTask
from .status import BLOCKED

if TYPE_CHECKING:
    from .run import LiveRun
    from .thread import LiveThread

# Each of these uses up what it waited for. So they form a queue, of which only the head is woken;
# once that has been served, the next is looked at.
_QUEUED = frozenset({Lock, AcquireSemaphore, AwaitSignal, TakeWorkerTask})

# A plain dict is slow to find its first key once many have been taken from its front.
Group = OrderedDict["LiveThread", None]


class Waiting:
    def __init__(self, run: "LiveRun") -> None:
        self._run = run
        self._process = run.process
        # For each cell, its waiters in order of arrival, in groups that wait for the same thing.
        self.by_cell: dict[str, dict[Hashable, Group]] = {}

    def add(self, thread: "LiveThread") -> None:
        message: Any = thread.message
        groups, key = self.by_cell.setdefault(message.cell, {}), self._key(message)
        if key not in groups:
            groups[key] = OrderedDict()
        groups[key][thread] = None

    def remove(self, thread: "LiveThread") -> None:
        message: Any = thread.message
        self._take(message.cell, self._key(message), [thread])

    def wake(self, cell: str) -> list["LiveThread"]:
        """Remove and return those whose message can now be answered."""
        woken = []
        for key, group in list(self.by_cell[cell].items()):
            head = self._first_sleeper(cell, group) if key is AwaitSignal else next(iter(group))
            if self._can_go_on(head):
                threads = [head] if key in _QUEUED else list(group)
                self._take(cell, key, threads)
                woken += threads
        return woken

    def _key(self, message: Any) -> Hashable:
        kind: Any = type(message)
        return kind if kind in _QUEUED and kind not in self._process.rules else identity(message)

    def _first_sleeper(self, cell: str, group: Group) -> "LiveThread":
        """A signal is for those who began to wait before it, which is the order in the cell."""
        active = self._run.active
        sleepers = (active[name] for name in self._process.cells[cell] if name in active)
        return next((thread for thread in sleepers if thread in group), next(iter(group)))

    def _can_go_on(self, thread: "LiveThread") -> bool:
        message: Any = thread.message
        try:
            answer = self._process.answer(message, self._process.cells.get(message.cell))
        except Exception:
            return True  # It is raised again when the message is served.
        return answer is not None and (thread.status is BLOCKED or answer[1] is not False)

    def _take(self, cell: str, key: Hashable, threads: list["LiveThread"]) -> None:
        groups = self.by_cell[cell]
        for thread in threads:
            del groups[key][thread]
        if not groups[key]:
            del groups[key]
        if not groups:
            del self.by_cell[cell]
