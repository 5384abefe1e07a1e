"""What every service actor does with a message: answer it by its rule, or keep it until it can.

A service does no I/O. A driver hands it a message, passes on the reply, and sends again the
messages of the threads in `woken`. The stepped driver calls it directly; the live one from a task.
"""

from collections import deque
from collections.abc import Callable
from typing import Generic

from ..protocol.errors import Violation
from ..protocol.message import Message
from ..protocol.values import Value
from ..traces.events import BLOCKED, Entry
from .process import Process
from .waiters import S, Waiters

Log = Callable[[Entry], None]
# Microseconds since the run began. Without one, the log keeps a virtual clock.
Clock = Callable[[], int] | None


class ServiceActor(Generic[S]):
    """The owner of some cells, and of the threads that wait on them."""

    def __init__(self, name: str, process: Process, log: Log, clock: Clock) -> None:
        self.name = name
        # The threads whose message no longer has to wait, for the driver to take.
        self.woken: deque[S] = deque()
        self._process = process
        self._cells = process.cells
        self._log = log
        self._clock = clock
        self._waiters: Waiters[S] = Waiters(process)
        # Python is slow to find an attribute where one line sees several classes, so `receive`
        # looks up only this one.
        self._at_hand = process.cells, process.rules, self._waiters.by_cell, log, clock

    def receive(self, sender: S, message: Message, choice: int | None, crowd: int | None) -> Value:
        """The reply, or BLOCKED if the sender must wait. Raises Violation, and changes nothing.

        `choice` is the schedule's answer to a Choose. A queue above `crowd` wakes only its head.
        """
        cells, rules, awaited, log, clock = self._at_hand
        old = cells.get(cell := message.cell)
        answer = self._process.answer(message, old) if rules else message.rule(old)
        if answer is None:
            if not sender.waiting:
                sender.waiting = True
                self.record(sender, BLOCKED)
            self._waiters.add(sender)
            return BLOCKED
        new, reply = answer
        if choice is not None:
            reply = choice
        elif reply is False and sender.patient:
            self._waiters.add(sender)
            return BLOCKED
        sender.waiting = False
        log((message, sender.actor, sender.site, reply, new, clock and clock()))
        if new is not old:
            cells[cell] = new
        if cell in awaited and (new is not old or message.queues):
            self.woken += self._waiters.wake(cell, crowd)
        return reply

    def withdraw(self, sender: S, crowd: int | None) -> None:
        """Forget a message that will not be answered. If it had been woken, the next in line is."""
        assert sender.message is not None
        self._waiters.discard(sender)
        self.woken += self._waiters.wake(sender.message.cell, crowd)

    def impose(self, cell: str, value: Value) -> None:
        """Take a cell's value from a trace, whose step no thread of this run has sent."""
        self._cells[cell] = value
        self.woken += self._waiters.wake(cell, None)

    def refuse(self, sender: S, violation: Violation) -> Violation:
        """Log an illegal message. Returns the run's verdict."""
        self.record(sender, violation)
        return Violation(violation.verdict, f"{sender.actor}: {violation.rule}")

    def record(self, sender: S, why: object) -> None:
        """Log a message that has no reply, and why."""
        assert sender.message is not None
        time = self._clock and self._clock()
        self._log((sender.message, sender.actor, sender.site, why, None, time))
