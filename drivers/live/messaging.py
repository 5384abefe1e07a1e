"""How a live thread sends one message and waits for the reply, whatever cancels it meanwhile."""

from collections.abc import Callable, Coroutine
from contextvars import copy_context
from math import inf
from typing import Any

from anyio import CancelScope, Event, current_time, get_current_task
from anyio.lowlevel import checkpoint_if_cancelled

from ...actors.faults import place
from ...actors.process import ThreadSpec
from ...protocol.errors import ScenarioError, Violation
from ...protocol.message import Message
from ...protocol.thread_state import COLLECTION_REQUESTED
from ...protocol.values import Value
from ...traces.events import NOTE, Note
from .gc_actor import Pause
from .hangs import is_timeout
from .loops import is_cancellation
from .post import Post
from .state import (
    ACTIVE,
    ANSWERED,
    ENDED,
    FAILED,
    HELD,
    SENT,
    STARTING,
    TIMED,
    UNDOING,
    LiveState,
    Phase,
)

# pytest then shows a timeout or a violation at the line of the test.
__tracebackhide__ = True


class WouldWait(Exception):
    """A clean-up cannot go on until some other thread moves."""


class Refused(Exception):
    """A rule has refused a step of a clean-up. The remaining steps are still worth taking."""


class LiveEndpoint(LiveState):
    def __init__(self, spec: ThreadSpec, post: Post, phase: Phase) -> None:
        super().__init__(spec, post.run.process.entries.append, phase)
        self.post = post
        self.run = post.run
        self.turn = post.run.loop.turn
        self.await_reply = post.reply_waiter(self)

    async def exchange(  # type: ignore[override]
        self, message: Message, deliver: Callable[[LiveState], None] | None = None
    ) -> Any:
        self.unawaited = None
        if self.phase is ENDED:
            raise self.used_after_its_end()
        self.message, self.patient = message, bool(getattr(message, "timeout", None))
        if self.run.has_logger:
            self._follow_context()
        (deliver or self.post.send)(self)
        if self.interrupt is None:  # As `outlast`, without its cost to every step.
            try:
                await self.await_reply()
            except GeneratorExit:
                raise
            except BaseException as error:
                self.take(error)
        if self.status is not ANSWERED:
            await self._wait()
        self.message = None
        if self.phase is STARTING:
            self.phase = ACTIVE
        return self.reply

    async def _wait(self) -> None:
        deadline = current_time() + self.message.timeout if self.patient else inf  # type: ignore[union-attr]
        while (status := self.status) is not ANSWERED:
            if status is SENT:
                await self.outlast(self.await_reply())
            elif status is FAILED:
                raise self._drop(self._refusal())
            elif self.interrupt is None and self.phase is not UNDOING:
                await self.outlast(self._sleep(deadline))
            elif status is HELD and self.phase is not STARTING:
                self.post.retry(self)  # It goes ahead, to reach a point of return.
            else:
                self.post.withdraw(self)
                undoing = self.phase is UNDOING or self.interrupt is None
                raise self._drop(WouldWait() if undoing else self.interrupt)  # type: ignore[arg-type]

    async def _sleep(self, deadline: float) -> None:
        self.sleep = (alarm := Event()), get_current_task()
        try:
            if self.status is TIMED:
                with CancelScope(deadline=deadline) as timer:
                    await alarm.wait()
                if timer.cancelled_caught and self.status is TIMED:
                    self.patient = False
                    self.post.retry(self)
            else:
                self.run.stall(self)
                await alarm.wait()
        finally:
            self.sleep = None
            self.run.unstall(self)

    def _drop(self, error: BaseException) -> BaseException:
        self.message, self.status, self.waiting = None, ANSWERED, False
        return error

    def _refusal(self) -> BaseException:
        if self.is_cleaning_up:
            return Refused()
        return self.run.failure() if isinstance(self.reply, Violation) else self.reply

    def announce(self, cause: BaseException | str | None) -> None:
        if self.cause is None and isinstance(cause, BaseException) and is_timeout(cause):
            self.run.bear_witness((self, cause))
        super().announce(cause)

    def used_after_its_end(self) -> ScenarioError:
        return ScenarioError(f"{place(self.site)}: thread {self.name!r} is used after its end")

    def note(self, kind: str, /, **values: Value) -> None:
        if self.phase is not ENDED:
            site = self.source or self.site
            self.journal((Note(kind, values), self.actor, site, NOTE, None, self.run.now()))
            if self.pause is not None and self.context is not None:
                self.context.copy().run(self.run.flush)
            self.run.checkpoint()

    def _follow_context(self) -> None:
        # The GC actor's steps are logged in the context of the task that it acts for.
        if self.pause is None:
            self.context = copy_context()

    async def collect_for_background(self) -> None:
        await super().collect_for_background()
        # If the bit is still set, Node 26's Park spins. That can be cancelled, as a wait can.
        spins = self.run.process.cells[self.state_cell] & COLLECTION_REQUESTED
        if spins and self.phase is not UNDOING:
            if self.interrupt is None:
                await self.outlast(checkpoint_if_cancelled())
            if self.interrupt is not None:
                raise self.interrupt

    async def hand_over(self, pause: Coroutine[Any, Any, None]) -> None:
        if self.run.has_logger:
            self._follow_context()
        free = self.pause is None and self.interrupt is None and self.run.host.is_open
        await super().hand_over(self._await_pause(Pause(pause)) if free else pause)

    async def _await_pause(self, pause: Pause) -> None:
        """Main never leaves before the GC actor is done. If it is cancelled, so is the pause."""
        self.pause = pause
        self.post.send_pause(self.isolate.gc_name, pause)
        while not pause.returned.is_set():
            await pause.outlast(pause.returned.wait())
        self.pause = None
        # A cancellation of the GC actor's task has no meaning in this one.
        if self.interrupt is not None and is_cancellation(self.interrupt):
            self.interrupt = None
        if pause.interrupt is not None:
            self.take(pause.interrupt)
        if pause.error is not None and is_cancellation(pause.error):
            raise self.interrupt or self.run.failure()
        if pause.error is not None:
            raise pause.error
        if not pause.taken:
            await pause.steps
