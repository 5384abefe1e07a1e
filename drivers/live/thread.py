"""A Thread on an event loop: its messages go to mailboxes, and it may be cancelled at any await.

A cancellation is put off while a message is being answered, and raised where the thread has to
wait or when the operation ends. The operation is then undone, so it either happens or raises.
"""

from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from contextvars import Context, copy_context
from typing import TYPE_CHECKING, Any, TypeVar

import anyio

from ...actors.endpoint import discard
from ...actors.faults import place
from ...actors.process import ThreadSpec
from ...actors.thread_actor import ThreadActor
from ...protocol.errors import ScenarioError, Violation
from ...protocol.message import Message
from ...protocol.thread_state import ThreadState
from ...protocol.values import Value
from ...traces.events import INTERRUPTED, NOTE, Note, source_line
from ..ending import Standing, standing
from . import gc_actor
from .ledger import Ledger, Mark, Refused, keep_permits, restore
from .loops import prevailing
from .scope import LiveScope
from .status import ANSWERED, BLOCKED, FAILED, HELD, SENT, TIMED

if TYPE_CHECKING:
    from .run import LiveRun

T = TypeVar("T")


class _WouldWait(Exception):
    """A clean-up cannot go on until some other thread moves."""


class LiveThread(ThreadActor):
    scope_type = LiveScope

    def __init__(self, spec: ThreadSpec, run: "LiveRun") -> None:
        super().__init__(spec, run.entries.append)
        self.spec = spec
        self.run = run
        self.wrap = self._prepare
        self._latest: Any = None
        self.sleeper = run.loop.sleeper()
        # The message that is out, where it is, and its reply.
        self.message: Message | None = None
        self.status: str = ANSWERED
        self.reply: Value = None
        self.waited = False
        self.timed_out = False
        # The host's context variables as of the last message, if a logger may want them.
        self.context: Context | None = None
        self.pause: gc_actor.Pause | None = None
        # The task that attached, or else the scope that cancels the driver's own task.
        self.host: object = None
        self.cancel_scope: anyio.CancelScope | None = None

        self.held: Ledger = ()
        # A cancellation or a failure of the run that is yet to be raised.
        self.interrupt: BaseException | None = None
        # The operation under way has had no reply yet.
        self.untouched = False
        # How many updates of the heap it is inside. A cancellation waits for them, if they can end.
        self.updating = 0
        # Where its code believes the thread to be, if getting there would have meant a wait.
        self.owed: Mark | None = None
        self.restoring = False
        self.impatient = False
        # It only finishes the clean-up of a thread whose task has moved on.
        self.stand_in = False
        self.gone = False
        self.was_interrupted = False
        self._announced = False
        self._turn = run.loop.turn

    # Messages

    async def exchange(  # type: ignore[override]
        self, message: Message, deliver: Callable[["LiveThread"], None] | None = None
    ) -> Any:
        self.unawaited = None
        if self.gone:
            raise self._has_ended()
        self.message = message
        if self.run.has_logger:
            self._follow_context()
        (deliver or self.run.services.post)(self)
        try:
            await self._turn()
        except GeneratorExit:
            raise
        except BaseException as error:
            self.take(error)
        if self.status is not ANSWERED:
            await self._wait()
        self.message = None
        self.untouched = self.waited = False
        return self.reply

    async def pass_turn(self) -> None:
        await self._unless_cancelled(self._turn())

    async def _unless_cancelled(self, wait: Awaitable[object]) -> None:
        try:
            await wait
        except GeneratorExit:
            raise
        except BaseException as error:
            self.take(error)

    async def _wait(self) -> None:
        deadline = None
        try:
            while (status := self.status) is not ANSWERED:
                if status is SENT:
                    await self.pass_turn()
                elif status is FAILED:
                    raise self._refusal()
                elif self.interrupt is not None or self.impatient:
                    self._give_up()
                elif status is TIMED:
                    timeout = self.message.timeout  # type: ignore[union-attr]
                    deadline = deadline or anyio.current_time() + timeout
                    await self._unless_cancelled(self._sleep_until(deadline))
                else:
                    await self._sleep()
        except Exception:
            self.message, self.waited = None, False
            raise
        finally:
            self.timed_out = False

    async def _sleep(self) -> None:
        self.run.stall(self)
        try:
            if self.interrupt is None:
                await self._unless_cancelled(self.sleeper.sleep())
        finally:
            self.run.unstall(self)

    async def _sleep_until(self, deadline: float) -> None:
        with anyio.CancelScope(deadline=deadline) as timer:
            await self.sleeper.sleep()
        if timer.cancelled_caught and self.status is TIMED:
            self.timed_out = True
            self.run.services.retry(self)

    def _give_up(self) -> None:
        """End a wait. A message held in mid-operation goes ahead, to reach a point of return."""
        if self.status is HELD and not self.untouched:
            return self.run.services.retry(self)
        self.run.services.withdraw(self)
        self.message, self.status, self.waited = None, ANSWERED, False
        raise _WouldWait if self.impatient or self.interrupt is None else self.interrupt

    def _refusal(self) -> BaseException:
        if self.restoring:
            return Refused()
        return self.run.failure() if isinstance(self.reply, Violation) else self.reply

    def _has_ended(self) -> ScenarioError:
        return ScenarioError(f"{place(self.site)}: thread {self.name!r} is used after its end")

    def note(self, kind: str, /, **values: Value) -> None:
        if not self.gone:
            site, time = self.source or self.site, self.run.services.now()
            self.journal((Note(kind, values), self.actor, site, NOTE, None, time))
            if self.pause is not None and self.context is not None:
                self.context.copy().run(self.run.flush)
            self.run.checkpoint()

    def _follow_context(self) -> None:
        # The GC actor's steps are logged in the context of the task that it acts for.
        if self.pause is None:
            self.context = copy_context()

    async def hand_over(self, pause: Coroutine[Any, Any, None]) -> None:
        if self.run.has_logger:
            self._follow_context()
        await super().hand_over(gc_actor.hand_over(self, pause))

    # Operations

    def mark(self) -> Mark:
        held = self.held if self.owed is None else self.owed.held
        return Mark(held, self.is_parked, self.no_safepoints)

    @property
    def in_transit(self) -> bool:
        """Whether the driver itself will move the thread on within a turn or two."""
        if self.message is not None:
            return self.status in (SENT, ANSWERED, FAILED)
        return self.restoring or (self.pause is not None and not self.pause.running)

    @property
    def busy(self) -> bool:
        return self.message is not None or self.in_transit

    def _prepare(self, steps: Awaitable[T]) -> Awaitable[T]:
        self._latest = operation = self._all_or_nothing(steps)
        return operation

    def check_awaited(self) -> None:
        if self.unawaited is None:
            return None
        self.drop_cancelled()
        if not isinstance(self.unawaited, Coroutine):
            return super().check_awaited()
        if not self._latest.cr_suspended:
            discard(self._latest)
        try:
            super().check_awaited()
        except ScenarioError as error:
            raise ScenarioError(f"{error}, or is used by two tasks at once") from None

    def drop_cancelled(self) -> None:
        """An operation was given to a task, as by `wait_for`, which was cancelled at its start."""
        if isinstance(self.unawaited, Coroutine) and self._latest.cr_frame is None:
            discard(self.unawaited)
            self.unawaited = None

    async def _all_or_nothing(self, steps: Awaitable[T]) -> T:
        run, held, parked, depth = self.run, self.held, self.is_parked, self.no_safepoints
        usable = self.message is None and not (self.pause or self.gone or run.ending)
        if not usable or run.loop.probe or not run.loop.current_task():
            await self._check_usable(steps)
        try:
            if self.owed is not None:
                held = self.owed.held
                self.unawaited = None
                await restore(self, self.mark())
            self.untouched, self._announced = not self.updating, self.interrupt is not None
            result = await steps
            if self.interrupt is not None and self.must_raise:
                raise self.interrupt
        except BaseException as error:
            discard(steps)
            await self.recover(Mark(held, parked, depth), error)
            if isinstance(error, Violation):
                # Its report gives the place. The driver's own frames would only bury that.
                __tracebackhide__ = True
                error.__traceback__ = None
            raise
        if self.held is not held:
            self.held = keep_permits(self.held)
        return result

    async def _check_usable(self, steps: object) -> None:
        try:
            if self.run.ending is not None and not self.busy:
                await anyio.lowlevel.checkpoint()  # A loop that catches the error can be cancelled.
                raise self.run.failure()
            if self.gone:
                raise self._has_ended()
            self.run.check_loop()
            if self.busy:
                raise ScenarioError(f"thread {self.name!r} is used by two tasks at once")
            if self.run.loop.probe is not None and not self.updating:
                await self.run.loop.probe()
        except BaseException as error:
            self.unawaited = None
            discard(steps)
            if self.run.loop.is_cancellation(error):
                self.announce(error)
            raise

    # Cancellation and failure

    @property
    def must_raise(self) -> bool:
        return self.interrupt is not None and not (self.updating and self.run.ending is None)

    def take(self, error: BaseException) -> None:
        """Remember an exception, to raise it where that is safe."""
        self.announce(error)
        self.interrupt = prevailing(self.run.loop, self.interrupt, error)

    def abort(self, error: Exception) -> None:
        """From another task: make the operation under way raise."""
        self.interrupt = self.interrupt or error
        self.sleeper.wake()
        if self.pause is not None:
            self.pause.scope.cancel()

    def announce(self, cause: BaseException | str | None, *, again: bool = False) -> None:
        """Log that what follows is the driver's clean-up, and not the thread's own code."""
        if isinstance(cause, BaseException):
            cancelled = self.run.loop.is_cancellation(cause)
            cause = "cancelled" if cancelled else type(cause).__name__
        if again or not self._announced:
            self._announced = self.was_interrupted = True
            self.note(INTERRUPTED, cause=cause or "clean-up")

    def unwinding(self, error: BaseException) -> Awaitable[None] | None:
        if isinstance(error, AssertionError) and self.run.ending is None and not self.busy:
            return self._report(error)
        return None

    async def _report(self, error: AssertionError) -> None:
        """The run fails, and the assertion goes on its way with its own traceback."""
        self.run.cause, self.untouched = error, False
        if (fail := super().unwinding(error)) is not None:
            with suppress(Violation):
                await fail

    def is_abandoned(self, error: BaseException | None) -> bool:
        """Whether to send nothing more: it has ended, or is being closed with its loop gone."""
        closed = isinstance(error, GeneratorExit) and self.run.loop.current_task() is None
        return closed or self.gone

    def can_leave_as_usual(self, error: BaseException | None) -> bool:
        ordinary = error is None or isinstance(error, Exception)
        disturbed = self.owed or self.run.ending or self.must_raise or self.busy
        return ordinary and not disturbed and not isinstance(error, ScenarioError)

    async def recover(self, mark: Mark, error: BaseException | None) -> None:
        """Go back to a mark without waiting for any thread. What would need a wait is owed.

        Raises a cancellation that has come meanwhile, if that must take the place of `error`.
        """
        if self.is_abandoned(error):
            return
        cancellation = await self._stop_other_task()
        if error is not None:
            self.interrupt = prevailing(self.run.loop, self.interrupt, error)
        if cancellation is not None:
            self.take(cancellation)
        if self.owed or mark != self.mark() or not isinstance(error, Exception | None):
            self.announce(error)
            self.owed, self.impatient, self.untouched = mark, True, False
            try:
                with suppress(_WouldWait):
                    await restore(self, mark)
            finally:
                self.impatient = False
        pending, self.interrupt = self.interrupt, None
        if pending is not None and pending is not error:  # noqa: SIM102
            if error is None or not isinstance(pending, Exception):
                raise pending

    async def _stop_other_task(self) -> BaseException | None:
        """End an operation that another task has begun inside the scope that is being left."""
        cancellation = None
        while self.busy and not self.gone:
            self.abort(ScenarioError(f"thread {self.name!r} left a scope during this operation"))
            try:
                await self._turn()
            except BaseException as error:
                cancellation = prevailing(self.run.loop, cancellation, error)
        return cancellation

    def standing(self) -> Standing:
        process = self.run.process
        if self.gone or (self.message is not None and self.status is BLOCKED):
            return standing(process, self, self.message)
        state = str(ThreadState(process.cells[self.state_cell]))
        return Standing(self.name, state, "ready", place(self.site), source_line(self.site))
