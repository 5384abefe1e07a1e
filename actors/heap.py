"""The heap actor, which owns the heap, its objects and the variables, and so spots data races.

Two plain accesses race if both are pending at once and one of them writes: nothing has ordered
them, so either could go first. Weak memory also finds those that lie further apart.
"""

from collections import OrderedDict
from typing import Any

from ..protocol.errors import Violation
from ..protocol.variables import conflict
from ..traces.events import PENDING
from .process import Process
from .service import Clock, Log, ServiceActor, race_text
from .waiters import S


class HeapActor(ServiceActor[S]):
    def __init__(self, process: Process, log: Log, clock: Clock) -> None:
        super().__init__("heap", process, log, clock)
        # For each cell, the threads that are about to make a plain access: readers, or one writer.
        self._pending: dict[str, OrderedDict[S, None]] = {}

    def begin_access(self, sender: S) -> Violation | None:
        """Note that a thread's next message is a plain access. Returns the verdict, if it races."""
        message: Any = sender.message
        if (pending := self._pending.get(message.cell)) is None:
            pending = self._pending[message.cell] = OrderedDict()
        elif pending and conflict(message, (other := next(iter(pending))).message):  # type: ignore[arg-type]
            return self._race(other, sender)
        pending[sender] = None
        return None

    def end_access(self, sender: S, cell: str) -> None:
        if pending := self._pending.get(cell):
            pending.pop(sender, None)

    def _race(self, *pair: Any) -> Violation:
        cell = pair[0].message.cell
        for sender in pair:
            try:
                self._process.answer(sender.message, self._cells.get(cell))
            except Violation as violation:  # A step that is also illegal is reported as that.
                return self.refuse(sender, violation)
        for sender in pair:
            self.record(sender, PENDING)
        accesses = ((each.actor, each.message.access, each.site) for each in pair)
        return Violation("race", race_text(cell, *accesses))
