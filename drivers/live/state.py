"""A live thread's state machine: what it is doing (its Phase), and where its message is (Status).

               an operation begins                  it owes something
    STARTING <--------------------- ACTIVE ------------------------------> CATCHING_UP
        |    ---------------------> ^    |  <------------------------------
        |       its first reply     |    | it is cancelled, or the run fails
        |                           |    v
        +------------------------> UNDOING            LEAVING         any phase --> ENDED

cancellation.py says why these phases exist. A message moves on its own, within any of them:

    SENT --> ANSWERED | FAILED          SENT <--> BLOCKED | TIMED | HELD --> withdrawn
"""

from contextvars import Context
from enum import Enum
from itertools import dropwhile
from sys import _getframe
from traceback import walk_stack
from typing import NamedTuple

from anyio import CancelScope, TaskInfo

from ...actors.faults import Whereabouts, awaiting, is_users, place, suspended_at
from ...actors.process import ThreadSpec
from ...actors.service import Log
from ...actors.thread_actor import ThreadActor
from ...protocol.message import Message, Messages
from ...protocol.thread_state import ThreadState
from ...protocol.values import Value
from ...traces.events import INTERRUPTED, source_line
from ..ending import Standing, standing
from ..postmortem import Stack
from .gc_actor import Pause
from .loops import Alarm, Interruptible, is_cancellation


class Phase(Enum):
    ACTIVE = "runs its own code, or an operation that has had a reply"
    STARTING = "is in an operation that has had no reply, so can be dropped without a trace"
    UNDOING = "goes back to a Mark, as far as it can without waiting"
    CATCHING_UP = "does what it owes before its next operation, and may wait"
    LEAVING = "stands in for a thread whose task has moved on, to give back the rest"
    ENDED = "has ended"


class Status(Enum):
    SENT = "is in a mailbox"
    ANSWERED = "has its reply, or there is none out"
    FAILED = "has made its rule raise"
    BLOCKED = "must wait"
    TIMED = "must wait, but has a timeout"
    HELD = "is kept back by the test"


# A module's name is several times as quick to look up as an Enum's member.
ACTIVE, STARTING, UNDOING, CATCHING_UP, LEAVING, ENDED = Phase
SENT, ANSWERED, FAILED, BLOCKED, TIMED, HELD = Status

_NEXT = {
    ACTIVE: {STARTING, UNDOING, CATCHING_UP, ENDED},
    STARTING: {ACTIVE, UNDOING, CATCHING_UP, ENDED},
    UNDOING: {ACTIVE, ENDED},
    CATCHING_UP: {ACTIVE, ENDED},
    LEAVING: {ENDED},
}


class Mark(NamedTuple):
    """All of a thread that a cancellation puts back."""

    debts: Messages
    parked: bool
    no_safepoints: int = 0


class LiveState(ThreadActor, Interruptible):
    def __init__(self, spec: ThreadSpec, log: Log, phase: Phase) -> None:
        super().__init__(spec, log)
        self.spec = spec
        self.phase = phase
        # The task that attached, or else the scope that cancels the isolate's own task.
        self.attached_to: object = None
        self.cancel_scope: CancelScope | None = None
        # Either of those, for a report of where it is.
        self.task: TaskInfo | None = None

        self.message: Message | None = None
        self.status = ANSWERED
        self.reply: Value = None
        self.waiting = self.patient = False  # As for any Sender.
        # While it sleeps: what wakes it; and its task, if it sleeps because it must wait.
        self.sleep: tuple[Alarm, TaskInfo | None] | None = None
        self.pause: Pause | None = None
        # The context variables as of its last message, if a logger may want them.
        self.context: Context | None = None

        # The messages that would give back what it holds, oldest first.
        self.debts: Messages = ()
        # Where its code believes it to be, if getting there would have meant a wait.
        self.owed: Mark | None = None
        # What has interrupted this operation, as the log has it.
        self.cause: str | None = None
        self.was_interrupted = False
        # How many indivisible scopes it is inside.
        self.updates = 0

    def become(self, phase: Phase) -> None:
        if self.phase is not ENDED:
            assert phase in _NEXT[self.phase], f"{self.name} {self.phase.value}: not {phase.name}"
            self.phase = phase

    @property
    def is_cleaning_up(self) -> bool:
        return self.phase in (UNDOING, CATCHING_UP, LEAVING)

    @property
    def is_busy(self) -> bool:
        """Whether some task is in the middle of one of its operations."""
        changing_hands = self.pause is not None and not self.pause.is_running
        return self.message is not None or changing_hands or self.is_cleaning_up

    @property
    def is_stuck(self) -> bool:
        """Whether only another thread's step could move it."""
        if self.status is not BLOCKED or self.sleep is None or self.interrupt is not None:
            return False
        alarm, task = self.sleep
        return not alarm.is_set() and task is not None and not task.has_pending_cancellation()

    def mark(self) -> Mark:
        return Mark((self.owed or self).debts, self.is_parked, self.no_safepoints)

    def take(self, error: BaseException) -> None:
        self.announce(error)
        self.defer(error)

    def abort(self, error: Exception) -> None:
        """From another task: make the operation under way raise."""
        self.interrupt = self.interrupt or error
        if self.sleep is not None:
            self.sleep[0].set()
        if self.pause is not None:
            self.pause.interrupt = self.pause.interrupt or error
            self.pause.scope.cancel()

    def announce(self, cause: BaseException | str | None) -> None:
        """Log, once, that what follows is the driver's clean-up and not the thread's own code."""
        if self.cause is None:
            if isinstance(cause, BaseException):
                cause = "cancelled" if is_cancellation(cause) else type(cause).__name__
            self.cause, self.was_interrupted = cause or "clean-up", True
            self.note(INTERRUPTED, cause=self.cause)

    def stack(self) -> Stack:
        """The user's calls that its task is in."""
        if self.task is None:
            return []
        is_running = getattr(self.task.coro, "cr_running", False)
        frames = [*walk_stack(_getframe())][::-1] if is_running else [*awaiting(self.task.coro)]
        # Those before its coroutine's are the calls that started the loop.
        start = getattr(self.task.coro, "cr_frame", None)
        return [
            each
            for each in dropwhile(lambda each: each[0] is not start, frames)
            if is_users(each[0])
        ]

    def standing(self, at: Whereabouts | None = None) -> Standing:
        """Between operations it is where its task is suspended, unless that is known to be `at`."""
        process = self.isolate.process
        if self.phase is ENDED or (self.message is not None and self.status is BLOCKED):
            return standing(process, self, self.message)
        state = str(ThreadState(process.cells[self.state_cell]))
        if self.is_busy or self.task is None:
            at = None
        elif at is None and not getattr(self.task.coro, "cr_running", True):
            at = suspended_at(self.task.coro)
        site = self.site if at is None else self.source or at.site
        wait = "held by the test" if self.status is HELD else at.doing if at else ""
        return Standing(self.name, state, "ready", place(site), source_line(site), wait)
