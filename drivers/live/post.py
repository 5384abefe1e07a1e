"""The service actors as tasks: each has a mailbox, in which a thread posts itself with its message.

The reply is left on the thread, which finds it one turn of the loop later. Only a thread that must
wait goes to sleep, since waking one costs more than a whole step.
"""

from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial
from random import Random
from typing import Any

from anyio import WouldBlock

from ...actors.faults import place
from ...actors.service import ServiceActor
from ...protocol.cells import Cell
from ...protocol.errors import ScenarioError, Violation
from ...protocol.lifecycle import Choose
from ...traces import events
from ..ending import Ending
from .debts import account
from .gc_actor import Pause, collect_garbage
from .host import Inbox, Mailbox
from .run import LiveRun
from .state import ANSWERED, BLOCKED, FAILED, HELD, SENT, TIMED, LiveState

Service = ServiceActor[LiveState]

# Other cells come into being when they are first written.
_DECLARED = ("variable", "mutex", "shared_mutex", "condition", "semaphore", "pool", "life")
# An actor stays awake for this many idle turns, in case the threads come straight back.
_LINGER = 2


class Post:
    def __init__(self, run: LiveRun) -> None:
        self.run = run
        self._services = run.services
        self._mailboxes: dict[str, Mailbox] = {}
        self._random = Random(run.seed or 0)
        run.host.on_close = self._serve_the_rest

    def start(self) -> None:
        """The host has opened."""

    def wake(self) -> None:
        """The run has stopped. No message may be kept waiting any more."""

    def reply_waiter(self, thread: LiveState) -> Callable[[], Awaitable[None]]:
        """What a thread awaits while its message is SENT."""
        return self.run.loop.turn

    def send(self, thread: LiveState) -> None:
        """Put a thread's message in the mailbox of the actor that owns its cell."""
        message: Any = thread.message
        if (service := self._services.owners.get(message.cell)) is None:
            cell = Cell.of(message.cell)
            if cell.kind in _DECLARED and message.cell not in self.run.process.services:
                stranger = f"{place(thread.site)}: {cell.label!r} is another isolate's"
                thread.status, thread.reply = FAILED, ScenarioError(stranger)
                return
            service = self._services.owner(message.cell)
        thread.status = SENT
        if message.access and not message.atomic and self.run.ending is None:  # noqa: SIM102
            if race := self._services.heap.begin_access(thread):
                self.run.steps += race.verdict != "race"  # It may be illegal as well.
                self._stop(race)
        self._deliver(service, thread)

    def serve_now(self, thread: LiveState) -> None:
        """Answer a message in the caller's own task, past its mailbox and past any hold."""
        service, thread.status = self._owner(thread), SENT
        self._serve(service, thread, partial(self._deliver, service), holds=False)
        self.run.checkpoint()

    def withdraw(self, thread: LiveState) -> None:
        """Forget a message that is held, waiting or refused."""
        service = self._owner(thread)
        self._services.heap.end_access(thread, thread.message.cell)  # type: ignore[union-attr]
        service.withdraw(thread, 1)
        self._rouse(service, partial(self._deliver, service))

    def retry(self, thread: LiveState) -> None:
        """Send a held or timed message again."""
        self.withdraw(thread)
        self.run.moving[thread] = None
        self.send(thread)

    def release_held(self) -> None:
        """Send again each held message that no hold keeps back any more."""
        for thread in list(self.run.active.values()):
            if thread.status is HELD and not self.run.holds.is_holding(thread.name):
                self.retry(thread)

    def send_pause(self, gc_name: str, pause: Pause) -> None:
        if gc_name not in self._mailboxes:
            self._mailboxes[gc_name] = self.run.host.actor(collect_garbage, gc_name)
        self._mailboxes[gc_name].send_nowait(pause)

    def _owner(self, thread: LiveState) -> Service:
        assert thread.message is not None
        return self._services.owner(thread.message.cell)

    def _deliver(self, service: Service, thread: LiveState) -> None:
        if not self.run.host.is_open:
            return self.serve_now(thread)
        if (mailbox := self._mailboxes.get(service.name)) is None:
            work = partial(self._work, service, deque())
            mailbox = self._mailboxes[service.name] = self.run.host.actor(work, service.name)
        mailbox.send_nowait(thread)

    async def _work(self, service: Service, urgent: deque[LiveState], inbox: Inbox) -> None:
        """Those who have waited are `urgent`: they go ahead of the mailbox."""
        run, watchers, idle = self.run, self.run.watchers, 0
        while True:
            try:
                while not watchers.frozen:
                    thread = urgent.popleft() if urgent else inbox.receive_nowait()
                    idle = 0
                    if run.host.is_open:
                        self._serve(service, thread, urgent.append)
            except WouldBlock:
                idle += 1
            run.checkpoint()
            if idle > _LINGER and not urgent:
                urgent.append(await inbox.receive())
            else:
                await run.loop.turn()

    def _serve_the_rest(self) -> None:
        """The loop is ending, and the actors with it. Threads must still be able to clean up."""
        for thread in list(self.run.active.values()):
            if thread.status is SENT:
                self.serve_now(thread)
            if thread.pause is not None and not thread.pause.taken:
                thread.pause.returned.set()

    def _serve(
        self,
        service: Service,
        thread: LiveState,
        resend: Callable[[LiveState], None],
        holds: bool = True,
    ) -> None:
        run, process = self.run, self.run.process
        message: Any = thread.message
        if run.holds.active and holds and self._holds_back(thread):
            thread.status = HELD
            service.withdraw(thread, 1)
        elif run.ending is not None and message.access and not thread.is_cleaning_up:
            self._refuse(service, thread, run.failure())  # Neither side of a race happens.
        else:
            try:
                choice = None
                if type(message) is Choose or process.ordering.memory or message.is_weak:
                    options = process.options(thread.name, message)
                    choice = self._choose(thread, options) if options else None
                reply = service.receive(thread, message, choice, 1)
            except Exception as error:
                self._refuse(service, thread, error)
            else:
                if reply is events.BLOCKED:
                    thread.status = TIMED if thread.patient else BLOCKED
                else:
                    run.steps += 1
                    thread.status, thread.reply = ANSWERED, reply
                    thread.debts = account(thread.debts, message, reply)
                    if message.access:
                        self._services.heap.end_access(thread, message.cell)
                    if process.always:
                        run.check_properties(process.always)
        if thread.sleep is not None:
            thread.sleep[0].set()
        if thread.context is not None:
            thread.context.run(run.flush)
        if service.woken:
            self._rouse(service, resend)
        if run.watchers.active:
            run.watchers.check()

    def _holds_back(self, thread: LiveState) -> bool:
        assert thread.message is not None
        if thread.interrupt is not None or thread.is_cleaning_up:
            return False
        return self.run.holds.attempt(thread.name, thread.message)

    def _choose(self, thread: LiveState, options: int) -> int:
        choice = self.run.holds.choices.pop(thread.name, None)
        return self._random.randrange(options) if choice is None else choice

    def _rouse(self, service: Service, resend: Callable[[LiveState], None]) -> None:
        while service.woken:
            thread = service.woken.popleft()
            thread.status = SENT
            self.run.moving[thread] = None
            resend(thread)

    def _refuse(self, service: Service, thread: LiveState, error: Exception) -> None:
        thread.status, thread.reply = FAILED, error
        if isinstance(error, Violation) and self.run.ending is None:
            self.run.steps += 1  # An illegal message counts as a step.
            self._stop(service.refuse(thread, error))
        self.withdraw(thread)

    def _stop(self, violation: Violation) -> None:
        self.run.stop(Ending(violation.verdict, violation.rule))
