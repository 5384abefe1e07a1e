"""What the service actors do with a message: answer it, or keep it until it can be answered."""

from random import Random
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any

from ...actors.faults import place
from ...protocol.errors import ScenarioError, Violation
from ...protocol.lifecycle import Choose
from ...protocol.message import NO_CELL, Message
from ...protocol.variables import conflict
from ...traces import events
from ...traces.describe import cell_name
from ..ending import Ending, race_text
from .gc_actor import GCActor
from .ledger import ACCOUNTED, account
from .mailbox import Actor, Service
from .status import ANSWERED, BLOCKED, FAILED, HELD, SENT, TIMED
from .waiting import Waiting

if TYPE_CHECKING:
    from .run import LiveRun
    from .thread import LiveThread

# Other cells come into being when they are first written.
_DECLARED = ("variable:", "mutex:", "condition:", "semaphore:", "pool:", "life:")


class Services:
    def __init__(self, run: "LiveRun", seed: int) -> None:
        self.run = run
        self.steps = 0
        self._process = run.process
        self._cells = run.process.cells
        self._seed = seed
        self._random: Random | None = None
        self._epoch = perf_counter_ns()
        self._services: dict[str, Service] = {}
        self._routes: dict[str, Service] = {}
        self._gc_actors: dict[str, GCActor] = {}
        self._waiting = Waiting(run)
        self._accessing: dict[str, list[LiveThread]] = {}

    def actors(self) -> list[Actor[Any]]:
        return [*self._services.values(), *self._gc_actors.values()]

    def gc_actor(self, name: str) -> GCActor:
        if name not in self._gc_actors or self._gc_actors[name].stopping:
            self._gc_actors[name] = GCActor(self.run, name)
        return self._gc_actors[name]

    def now(self) -> int:
        return (perf_counter_ns() - self._epoch) // 1000

    def post(self, thread: "LiveThread") -> None:
        """Put a thread's message in the mailbox of the actor that owns its cell."""
        message: Any = thread.message
        thread.status = SENT
        if message.access and not message.atomic:
            self._watch_for_race(thread, message)
        if service := self._routes.get(message.cell):
            service.post(thread)
        elif message.cell.startswith(_DECLARED) and message.cell not in self._process.services:
            stranger = f"{place(thread.site)}: {cell_name(message.cell)!r} is another isolate's"
            self._refuse(thread, message, ScenarioError(stranger))
        else:
            self._route(message.cell).post(thread)

    def serve(self, thread: "LiveThread", *, despite_holds: bool = False) -> None:
        run = self.run
        message: Any = thread.message
        cell = message.cell
        if run.holds.active and not despite_holds and self._holds_back(thread, message):
            thread.status = HELD
        else:
            try:
                self._answer(thread, message, cell)
            except Exception as error:
                self._refuse(thread, message, error)
        thread.sleeper.wake()
        if cell in self._waiting.by_cell:
            self._wake(cell)
        if thread.context is not None:
            thread.context.run(run.flush)
        if run.watchers.active:
            run.watchers.check()

    def serve_now(self, thread: "LiveThread") -> None:
        """Answer a message past its mailbox and past any hold, in the caller's own task."""
        assert thread.message is not None
        service = self._routes.get(thread.message.cell) or self._route(thread.message.cell)
        self.serve(thread, despite_holds=True)
        if service.mailbox:
            service.rouse()
        self.run.checkpoint()

    def retry(self, thread: "LiveThread") -> None:
        """Send a held or timed message again."""
        self.withdraw(thread)
        self.run.moving.add(thread)
        self.post(thread)

    def withdraw(self, thread: "LiveThread") -> None:
        """Forget a message that is held or waiting."""
        assert thread.message is not None
        cell = thread.message.cell
        self._end_access(thread, cell)
        if thread.status in (BLOCKED, TIMED):
            self._waiting.remove(thread)

    def _route(self, cell: str) -> Service:
        name: str = self._process.services.get(cell, "coordinator" if cell == NO_CELL else "heap")
        if name == "lock":
            name = f"lock {cell_name(cell)}"
        if name not in self._services:
            self._services[name] = Service(self.run, name)
        self._routes[cell] = self._services[name]
        return self._services[name]

    def _holds_back(self, thread: "LiveThread", message: Message) -> bool:
        if thread.interrupt is not None or thread.restoring:
            return False
        return self.run.holds.attempt(thread.name, message)

    def _answer(self, thread: "LiveThread", message: Message, cell: str) -> None:
        process, old = self._process, self._cells.get(cell)
        answer = process.answer(message, old) if process.rules else message.rule(old)
        if answer is None:
            if not thread.waited:
                thread.waited = True
                self._log(thread, events.BLOCKED)
            return self._enlist(thread, BLOCKED)
        new, reply = answer
        if reply is False and getattr(message, "timeout", None) and not thread.timed_out:
            return self._enlist(thread, TIMED)
        kind = type(message)
        if kind in ACCOUNTED:
            thread.held = account(thread.held, message, reply)
        elif isinstance(message, Choose):
            reply = self._choose(thread, message.options)
        self.steps += 1
        time = (perf_counter_ns() - self._epoch) // 1000
        self.run.entries.append((message, thread.actor, thread.site, reply, new, time))
        if new is not old:
            self._cells[cell] = new
        if self._accessing:
            self._end_access(thread, cell)
        thread.status, thread.reply = ANSWERED, reply

    def _choose(self, thread: "LiveThread", options: int) -> int:
        if (choice := self.run.holds.choices.pop(thread.name, None)) is not None:
            return choice
        self._random = self._random or Random(self._seed)
        return self._random.randrange(options)

    def _refuse(self, thread: "LiveThread", message: Message, error: Exception) -> None:
        self._end_access(thread, message.cell)
        thread.status, thread.reply = FAILED, error
        if isinstance(error, Violation) and self.run.ending is None:
            self.steps += 1
            self._log(thread, error)
            self.run.stop(Ending(error.verdict, f"{thread.actor}: {error.rule}"))

    def _log(self, thread: "LiveThread", why: object) -> None:
        assert thread.message is not None
        self.run.entries.append((thread.message, thread.actor, thread.site, why, None, self.now()))

    def _enlist(self, thread: "LiveThread", status: str) -> None:
        self._waiting.add(thread)
        thread.status = status

    def _wake(self, cell: str) -> None:
        """Put the messages that can now be answered at the front of the mailbox."""
        if woken := self._waiting.wake(cell):
            for thread in woken:
                thread.status = SENT
            self.run.moving.update(woken)
            self._routes[cell].mailbox.extendleft(reversed(woken))

    def _watch_for_race(self, thread: "LiveThread", message: Message) -> None:
        accessing = self._accessing.setdefault(message.cell, [])
        for other in accessing:
            assert other.message is not None
            if conflict(message, other.message) and self._is_race(other, thread):
                self._race(other, thread)
                break
        accessing.append(thread)

    def _is_race(self, *pair: "LiveThread") -> bool:
        """A step that is also illegal is reported as that, once it is served."""
        illegal = any(getattr(thread.message, "parked_on_heap", False) for thread in pair)
        return self.run.ending is None and not illegal

    def _race(self, *pair: "LiveThread") -> None:
        for thread in pair:
            self._log(thread, events.PENDING)
        accesses = [(t.actor, t.site, t.message) for t in pair if t.message]
        self.run.stop(Ending("race", race_text(accesses)))

    def _end_access(self, thread: "LiveThread", cell: str) -> None:
        if thread in (accessing := self._accessing.get(cell, [])):
            accessing.remove(thread)
            if not accessing:
                del self._accessing[cell]
