"""The stepped driver: resumes the threads' coroutines directly, one message at a time."""

from collections.abc import Callable, Coroutine
from operator import attrgetter
from typing import Any

from ..actors.faults import Abandoned, foreign_await, located, suspended_at
from ..actors.process import Process, ThreadSpec
from ..actors.thread_actor import ThreadActor, live_out
from ..actors.waiters import Waiters, is_blocked
from ..protocol.errors import Verdict, Violation
from ..protocol.lifecycle import Choose
from ..protocol.message import Message
from ..protocol.values import Value
from ..protocol.variables import conflict, may_race
from ..traces.events import BLOCKED, PENDING
from ..traces.journal import Journal
from .ending import Ending, Standing, deadlock_text, race_text, standing

_BATCH = 1024
_NUMBER = attrgetter("number")


class SteppedThread(ThreadActor):
    __slots__ = ("coroutine", "message", "number", "result", "waiting")

    def __init__(self, spec: ThreadSpec, journal: Journal, number: int) -> None:
        super().__init__(spec, journal.entries.append)
        self.number = number
        self.coroutine: Coroutine[Any, Any, Value] = live_out(self, spec)
        # The next message, or None once the thread has ended.
        self.message: Message | None = None
        self.result: Value = None
        # The log says that it is blocked.
        self.waiting = False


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
        self._cells = process.cells
        self._rules = process.rules
        self._log = journal.entries.append
        self._waiters = Waiters[SteppedThread](process)
        self._find_races = find_races
        self._accessing: dict[str, list[SteppedThread]] = {}

    def start(self) -> None:
        for thread in self.threads.values():
            thread.message = resume(thread, None)
        for thread in self.threads.values():
            self._watch_for_race(thread)

    def close(self) -> None:
        for thread in self.threads.values():
            abandon(thread.coroutine)

    def step(self, thread: SteppedThread, choice: int = 0) -> bool:
        """Try a ready thread's next message. Returns whether it can go on at once."""
        message = thread.message
        assert message is not None
        cell = message.cell
        old = self._cells.get(cell)
        try:
            answer = self.process.answer(message, old) if self._rules else message.rule(old)
        except Violation as violation:
            return self._violate(thread, message, violation)
        if answer is None:
            return self._block(thread, message)
        new, reply = answer
        if type(message) is Choose:
            reply = choice
        self.steps += 1
        self._log((message, thread.actor, thread.site, reply, new, None))
        if new is not old:
            self._cells[cell] = new
            if cell in self._waiters.by_cell:
                self.ready += sorted(self._waiters.wake(cell), key=_NUMBER)
        if self._accessing and thread in (accessing := self._accessing.get(cell, ())):
            accessing.remove(thread)  # type: ignore[union-attr]
        thread.waiting = False
        thread.message = message = resume(thread, reply)
        if message is None:
            self.ready.remove(thread)
            return False
        if message.access and not message.atomic:  # type: ignore[attr-defined]
            self._watch_for_race(thread)
        return self.ending is None

    def advance(self, thread: SteppedThread, count: int, choose: Callable[[int], int]) -> None:
        """Let a ready thread take up to `count` steps."""
        while count:
            message = thread.message
            if not self.step(thread, choose(message.options) if type(message) is Choose else 0):
                break
            count -= 1
        if len(self.journal.entries) > _BATCH:
            self.journal.flush()

    def give_up(self, thread: SteppedThread) -> None:
        """Stop looking at the message of a thread that will not be stepped again."""
        if thread.message is not None:
            self._waiters.discard(thread.message, thread)

    def impose(self, cell: str, value: Value) -> None:
        """Change a cell on behalf of a thread that this machine does not run."""
        self._cells[cell] = value
        if cell in self._waiters.by_cell:
            self.ready += self._waiters.wake(cell)

    def notice_blocked(self) -> None:
        """Log every thread whose message has to wait, without letting any other step."""
        for thread in list(self.ready):
            if self.ending is None and thread.message and is_blocked(self.process, thread.message):
                self.step(thread)

    def conclude(self) -> Ending | None:
        """How the run has ended, or None if some thread can still step."""
        self.notice_blocked()
        if self.ending is None and not self.ready:
            stuck = [s for s in self.standings() if s.status == "blocked"]
            self.ending = Ending("deadlock", deadlock_text(stuck)) if stuck else Ending("ok", "")
        return self.ending

    def standings(self) -> list[Standing]:
        return [standing(self.process, thread, thread.message) for thread in self.threads.values()]

    def show_pending(self, thread: SteppedThread) -> None:
        assert thread.message is not None
        self._log((thread.message, thread.actor, thread.site, PENDING, None, None))

    def _block(self, thread: SteppedThread, message: Message) -> bool:
        if not thread.waiting:
            thread.waiting = True
            self._log((message, thread.actor, thread.site, BLOCKED, None, None))
        self.ready.remove(thread)
        self._waiters.add(message, thread)
        return False

    def _violate(self, thread: SteppedThread, message: Message, violation: Violation) -> bool:
        self.steps += 1
        self._log((message, thread.actor, thread.site, violation, None, None))
        self._end(violation.verdict, f"{thread.actor}: {violation.rule}")
        return False

    def _watch_for_race(self, thread: SteppedThread) -> None:
        message = thread.message
        if not self._find_races or self.ending or message is None or not may_race(message):
            return
        accessing = self._accessing.setdefault(message.cell, [])
        for other in accessing:
            assert other.message is not None
            if conflict(message, other.message):
                return self._race(other, thread)
        accessing.append(thread)

    def _race(self, *pair: SteppedThread) -> None:
        for thread in pair:
            assert thread.message is not None
            try:
                self.process.answer(thread.message, self._cells.get(thread.message.cell))
            except Violation as violation:  # A step that is also illegal is reported as that.
                self._violate(thread, thread.message, violation)
                return
        for thread in pair:
            self.show_pending(thread)
        self._end("race", race_text([(t.actor, t.site, t.message) for t in pair if t.message]))

    def _end(self, verdict: Verdict, explanation: str) -> None:
        self.ending = Ending(verdict, explanation)
        self.ready.clear()
