"""The stepped driver: resumes the threads' coroutines directly, one message at a time."""

import itertools
from bisect import bisect_left
from collections.abc import Callable, Coroutine
from operator import attrgetter
from typing import Any

from ..actors.faults import Abandoned, foreign_await, located, place, suspended_at
from ..actors.process import Process, Property, ThreadSpec
from ..actors.properties import breach
from ..actors.service import ServiceActor
from ..actors.services import Services
from ..actors.thread_actor import ThreadActor, live_out
from ..actors.waiters import is_blocked
from ..protocol.errors import ScenarioError, Violation
from ..protocol.lifecycle import Choose
from ..protocol.message import Message
from ..protocol.values import Value
from ..protocol.variables import may_race
from ..traces.events import BLOCKED, PENDING, declaration
from ..traces.journal import Journal
from .ending import Ending, Standing, deadlock_text, standing

_BATCH = 1024
# Under a policy, a longer queue than this wakes only its head. Each loser would be tried again.
CROWD = 16
_NUMBER = attrgetter("number")
_TICKET = attrgetter("ticket")


class SteppedThread(ThreadActor):
    __slots__ = ("coroutine", "message", "number", "patient", "result", "ticket", "waiting")

    def __init__(self, spec: ThreadSpec, journal: Journal, number: int) -> None:
        super().__init__(spec, journal.entries.append)
        self.number = number
        self.coroutine: Coroutine[Any, Any, Value] = live_out(self, spec)
        # The next message, or None once the thread has ended.
        self.message: Message | None = None
        self.result: Value = None
        self.waiting = False
        # Time is the schedule's: a wait may time out at any step.
        self.patient = False
        # `Machine.ready` is in the order of these. None while the thread is not in it.
        self.ticket: int | None = number


def resume(thread: Any, reply: Value) -> Message | None:
    """Give a thread its reply. Returns its next message, or None if it has ended."""
    try:
        message = thread.coroutine.send(reply)
    except StopIteration as stop:
        thread.result = stop.value
        return None
    except (Exception, SystemExit) as error:
        raise located(error, thread.name) from error.__cause__
    if isinstance(message, Message):
        return message
    raise foreign_await(thread.name, suspended_at(thread.coroutine))


def abandon(coroutine: Coroutine[Any, Any, Any]) -> None:
    """End a thread in silence. `close` would not do: a `finally` block may await."""
    for _ in range(1000):  # A bare `except` in a loop never lets go.
        try:
            coroutine.throw(Abandoned)
        except (Abandoned, Exception):
            return


class Machine:
    """One run. Call `start`, then `step` in any order, and `close` at the end."""

    def __init__(self, process: Process, journal: Journal, *, find_races: bool = True) -> None:
        process.sealed = True
        self.process = process
        self.journal = journal
        self.threads = {
            name: SteppedThread(spec, journal, number)
            for number, (name, spec) in enumerate(process.threads.items())
        }
        # The threads that are not known to be blocked.
        self.ready = list(self.threads.values())
        self.steps = 0
        self.ending: Ending | None = None
        self.services: Services[SteppedThread] = Services(process, journal.entries.append)
        self._at_hand = self.services.owners, process.ordering, process.always
        self._tickets = itertools.count(len(self.ready))
        self._find_races = process.ordering.find_races = find_races
        self._daemons = [name for name, spec in process.threads.items() if spec.daemon]
        # With daemons, the run is over when this many more threads have ended.
        self._awaited = len(self.threads) - len(self._daemons) if self._daemons else 0

    def start(self) -> None:
        self.journal.entries += [declaration("daemon", actor=name) for name in self._daemons]
        for thread in self.threads.values():
            thread.message = resume(thread, None)
        self._breaks(self.process.always)
        for thread in self.threads.values():
            if self.ending is None and thread.message and may_race(thread.message):
                self._races(thread)

    def close(self) -> None:
        for thread in self.threads.values():
            abandon(thread.coroutine)

    def is_ready(self, thread: SteppedThread) -> bool:
        """Whether it is in `ready`, without a search."""
        return thread.ticket is not None

    def options(self, thread: SteppedThread) -> int:
        """How many choices its next step has; or 0, if that is no choice."""
        return 0 if thread.message is None else self.process.options(thread.name, thread.message)

    def step(self, thread: SteppedThread, choice: int = 0) -> bool:
        """Try a ready thread's next message. Returns whether it can go on at once."""
        self.advance(thread, 1, lambda options: choice, None)
        return self.is_ready(thread)

    def advance(
        self,
        thread: SteppedThread,
        count: int,
        choose: Callable[[int], int],
        crowd: int | None = CROWD,
    ) -> None:
        """Let a ready thread take up to `count` steps. With a `crowd`, a policy is driving."""
        if crowd and len(self.journal.entries) > _BATCH:
            self.journal.flush()
        owners, ordering, always = self._at_hand
        message: Any = thread.message
        racy = message.access and not message.atomic
        while count:
            service = owners.get(message.cell) or self.services.owner(message.cell)
            choice = None
            if type(message) is Choose or ordering.memory is not None or message.is_weak:
                choice = choose(options) if (options := self.options(thread)) else None
            try:
                reply = service.receive(thread, message, choice, crowd)
            except Violation as violation:
                self.steps += 1  # An illegal message counts as a step.
                return self._end(service.refuse(thread, violation))
            except ScenarioError as error:
                raise ScenarioError(f"{place(thread.site)}: {error}") from None
            if reply is BLOCKED:
                return self._set_aside(thread)
            self.steps += 1
            if service.woken:
                self._make_ready(service)
            if racy:
                self.services.heap.end_access(thread, message.cell)
            thread.message = message = resume(thread, reply)
            if always and self._breaks(always):
                return None
            if message is None:
                return self._retire(thread)
            if (racy := message.access and not message.atomic) and self._races(thread):
                return None
            count -= 1

    def give_up(self, thread: SteppedThread) -> None:
        """Stop looking at the message of a thread that will not be stepped again."""
        if thread.message is not None:
            service = self.services.owner(thread.message.cell)
            service.withdraw(thread, None)
            self._make_ready(service)

    def impose(self, cell: str, value: Value) -> None:
        """Change a cell on behalf of a thread that this machine does not run."""
        service = self.services.owner(cell)
        service.impose(cell, value)
        self._make_ready(service)

    def notice_blocked(self) -> None:
        """Log every thread whose message has to wait, without letting any other step."""
        for thread in list(self.ready):
            message = None if self.ending else thread.message
            if message and is_blocked(self.process, thread.name, message):
                self.step(thread)

    def conclude(self) -> Ending | None:
        """How the run has ended, or None if some thread can still step."""
        self.notice_blocked()
        if self.ending is None and not self.ready:
            stuck = [s for s in self.standings() if s.status == "blocked"]
            if stuck:
                self.ending = Ending("deadlock", deadlock_text(stuck))
            else:
                self._finish()
        return self.ending

    def standings(self) -> list[Standing]:
        return [standing(self.process, thread, thread.message) for thread in self.threads.values()]

    def show_pending(self, thread: SteppedThread) -> None:
        self.services.heap.record(thread, PENDING)

    def _make_ready(self, service: ServiceActor[SteppedThread]) -> None:
        for thread in sorted(service.woken, key=_NUMBER):
            thread.ticket = next(self._tickets)
            self.ready.append(thread)
        service.woken.clear()

    def _set_aside(self, thread: SteppedThread) -> None:
        if thread.ticket is not None:
            del self.ready[bisect_left(self.ready, thread.ticket, key=_TICKET)]
        thread.ticket = None

    def _races(self, thread: SteppedThread) -> bool:
        if self._find_races and (race := self.services.heap.begin_access(thread)):
            self.steps += race.verdict != "race"
            self._end(race)
        return self.ending is not None

    def _retire(self, thread: SteppedThread) -> None:
        self._set_aside(thread)
        if self._awaited and not self.process.threads[thread.name].daemon:
            self._awaited -= 1
            if not self._awaited:
                self._finish()

    def _finish(self) -> None:
        if not self._breaks(self.process.at_end):
            self._end(Violation("ok", ""))

    def _breaks(self, properties: list[Property]) -> bool:
        if (found := breach(properties, self.process.cells.get)) is not None:
            self.journal.entries.append(found.entry())
            self._end(Violation("invariant", str(found)))
        return found is not None

    def _end(self, violation: Violation) -> None:
        self.ending = Ending(violation.verdict, violation.rule)
        for thread in self.ready:
            thread.ticket = None
        self.ready.clear()
