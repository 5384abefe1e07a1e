"""What every service actor does with a message: answer it by its rule, or keep it until it can.

A service does no I/O. A driver hands it a message, passes on the reply, and sends again the
messages of the threads in `woken`. The stepped driver calls it directly; the live one from a task.
"""

from collections import deque
from collections.abc import Callable
from typing import Generic

from ..protocol.cells import Cell
from ..protocol.errors import Violation
from ..protocol.lifecycle import Choose
from ..protocol.memory.ordering import Miss
from ..protocol.memory.rules import Way
from ..protocol.memory.uses import role_of
from ..protocol.memory.views import Accessed, Stored
from ..protocol.message import Message
from ..protocol.values import Value
from ..traces.events import BLOCKED, NOTE, STALE, Entry, Note, Site
from .faults import place
from .process import Process
from .waiters import S, Sender, Waiters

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
        self._at_hand = (
            process.cells,
            process.rules,
            self._waiters.by_cell,
            log,
            clock,
            process.ordering,
        )

    def receive(self, sender: S, message: Message, choice: int | None, crowd: int | None) -> Value:
        """The reply, or BLOCKED if the sender must wait. Raises Violation, and changes nothing.

        `choice` is the schedule's answer, if the step has `Process.options`. A queue above `crowd`
        wakes only its head.
        """
        cells, rules, awaited, log, clock, ordering = self._at_hand
        if ordering.memory is not None or message.is_weak:
            return self._receive_in_order(sender, message, choice or 0, crowd)
        old = cells.get(cell := message.cell)
        answer = self._process.answer(message, old) if rules else message.rule(old)
        if answer is None:
            return self._block(sender)
        new, reply = answer
        if choice is not None:
            reply = choice
        elif reply is False and sender.patient:
            self._waiters.add(sender)
            return BLOCKED
        sender.waiting = False
        log(entry := (message, sender.actor, sender.site, reply, new, clock and clock()))
        ordering.noted.append(entry)
        if new is not old:
            cells[cell] = new
        if cell in awaited and (new is not old or message.queues):
            self.woken += self._waiters.wake(cell, crowd)
        return reply

    def _block(self, sender: S) -> Value:
        if not sender.waiting:
            sender.waiting = True
            self.record(sender, BLOCKED)
        self._waiters.add(sender)
        return BLOCKED

    def _receive_in_order(
        self, sender: S, message: Message, choice: int, crowd: int | None
    ) -> Value:
        """As `receive`, under weak memory."""
        ordering, cell = self._process.ordering, message.cell
        if not (ways := self._process.ways(sender.name, message)):
            return self._block(sender)
        if ordering.find_races and (rival := ordering.begin().rival(sender.name, message)):
            raise Violation("race", _race_text(rival, sender, message))
        way = Way(0, None, choice) if type(message) is Choose else ways[choice]
        if way.reply is False and sender.patient:
            self._waiters.add(sender)
            return BLOCKED
        sender.waiting, time = False, self._clock and self._clock()
        if way.behind:
            note = _stale(message, way, ordering.miss(cell, way))
            self._log((note, sender.actor, sender.site, NOTE, None, time))
        old = self._cells.get(cell)
        new = ordering.take(sender.name, sender.site, message, old, way)
        self._log((message, sender.actor, sender.site, way.reply, new, time))
        if new is not old:
            self._cells[cell] = new
        if cell in self._waiters.by_cell and not message.read_only:
            self.woken += self._waiters.wake(cell, crowd)
        return way.reply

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
        if violation.verdict == "race":
            return violation
        return Violation(violation.verdict, f"{sender.actor}: {violation.rule}")

    def record(self, sender: S, why: object) -> None:
        """Log a message that has no reply, and why."""
        assert sender.message is not None
        time = self._clock and self._clock()
        self._log((sender.message, sender.actor, sender.site, why, None, time))


def race_text(cell: str, *accesses: tuple[str, str, Site]) -> str:
    """Each access is an actor, a verb such as "read", and a site."""
    both = ", and ".join(f"{actor} {verb}s it at {place(site)}" for actor, verb, site in accesses)
    freed = any(verb == "free" for _, verb, _ in accesses)
    fault = "may be used after it is freed" if freed else "is not atomic"
    return f"{Cell.of(cell).label} {fault}, and nothing orders these two: {both}"


def _race_text(rival: Accessed, sender: Sender, message: Message) -> str:
    verb = "free" if role_of(message) == "free" else message.access or "write"
    first = "write" if rival.wrote else "use" if verb == "free" else "read"
    return race_text(
        message.cell, (rival.thread, first, rival.site), (sender.actor, verb, sender.site)
    )


def _stale(message: Message, way: Way, miss: Miss) -> Note:
    def writer(write: Stored) -> str:
        return "" if write.origin is None else f"{write.origin[0]}, {place(write.origin[1])}"

    values = {"cell": message.cell, "missed": miss.writes, "reads": role_of(message) != "store"}
    values |= {"new": way.new, "met": miss.met.value, "met_by": writer(miss.met)}
    return Note(STALE, values | {"newer": miss.following.value, "newer_by": writer(miss.following)})
