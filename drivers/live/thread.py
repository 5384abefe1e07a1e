"""A thread on an event loop. Each operation and scope is all or nothing: see cancellation.py."""

from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from types import TracebackType
from typing import Any, TypeVar

import anyio

from ...actors.endpoint import discard
from ...actors.process import ThreadSpec
from ...actors.scope import Scope
from ...protocol.errors import ScenarioError, Violation
from .cancellation import restore
from .loops import Interruptible, is_cancellation
from .messaging import LiveEndpoint, WouldWait
from .post import Post
from .state import ACTIVE, CATCHING_UP, ENDED, STARTING, UNDOING, Mark, Phase

# pytest then shows a timeout or a violation at the line of the test.
__tracebackhide__ = True


T = TypeVar("T")


class LiveScope(Scope):
    """A scope that gives back what it took, however its block ends."""

    __slots__ = ("before", "tracked")

    thread: "LiveThread"

    async def __aenter__(self) -> None:
        thread = self.thread
        self.before = thread.mark()
        await super().__aenter__()
        # Whether going back to `before` does all that the scope's exit would.
        self.tracked = thread.mark() != self.before
        thread.updates += self.indivisible

    async def __aexit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        thread = self.thread
        thread.updates -= self.indivisible
        if not await thread.begin_leaving(error):
            return
        orderly = thread.can_leave_as_usual(error)
        try:
            if error is None and not thread.is_busy:
                thread.check_awaited()
            thread.site = self.site
            if orderly or not self.tracked:
                await self.leave(thread, *self.args)
        except BaseException as raised:
            await thread.recover(self.before, raised)
            raise
        if not orderly or thread.must_raise:
            await thread.recover(self.before, error)


class LiveThread(LiveEndpoint):
    scope_type = LiveScope

    def __init__(self, spec: ThreadSpec, post: Post, phase: Phase = ACTIVE) -> None:
        super().__init__(spec, post, phase)
        self.wrap = self._prepare
        self._latest: Any = None

    def _prepare(self, steps: Awaitable[T]) -> Awaitable[T]:
        self._latest = operation = self._all_or_nothing(steps)
        return operation

    async def _all_or_nothing(self, steps: Awaitable[T]) -> T:
        run, debts, parked, depth = self.run, self.debts, self.is_parked, self.no_safepoints
        usable = self.phase is ACTIVE and not (self.message or self.pause or run.ending)
        if not usable or run.loop.probe or not run.loop.current_task():
            await self._check_usable(steps)
        try:
            if self.owed is not None:
                debts, self.unawaited = self.owed.debts, None
                await self._go_back(self.mark(), CATCHING_UP)
            if self.interrupt is None:
                self.cause = None
            if self.phase is ACTIVE and not self.updates:
                self.phase = STARTING
            result = await steps
            if self.interrupt is not None and self.must_raise:
                raise self.interrupt
        except BaseException as error:
            discard(steps)
            await self.recover(Mark(debts, parked, depth), error)
            if isinstance(error, Violation):
                # Its report gives the place. The driver's own frames would only bury that.
                error.__traceback__ = None
            raise
        finally:
            if self.phase is STARTING:
                self.phase = ACTIVE
        if self.debts is not debts:
            self.debts = tuple(debt for debt in self.debts if not debt.lapses)
        return result

    async def _check_usable(self, steps: object) -> None:
        run = self.run
        try:
            if run.ending is not None and not self.is_busy:
                await anyio.lowlevel.checkpoint()  # A loop that catches the error can be cancelled.
                raise run.failure()
            if self.phase is ENDED:
                raise self.used_after_its_end()
            run.check_loop()
            if self.is_busy:
                raise ScenarioError(f"thread {self.name!r} is used by two tasks at once")
            if run.loop.probe is not None and not self.updates:
                await run.loop.probe()
        except BaseException as error:
            self.unawaited = None
            discard(steps)
            if not isinstance(error, Exception | GeneratorExit):
                self.announce(error)
            raise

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

    @property
    def must_raise(self) -> bool:
        return self.interrupt is not None and not (self.updates and self.run.ending is None)

    def unwinding(self, error: BaseException) -> Awaitable[None] | None:
        if isinstance(error, AssertionError) and self.run.ending is None and not self.is_busy:
            return self._report(error)
        return None

    async def _report(self, error: AssertionError) -> None:
        """The run fails, and the assertion goes on its way with its own traceback."""
        self.run.assertion = error
        if (fail := super().unwinding(error)) is not None:
            with suppress(Violation):
                await fail

    def is_abandoned(self, error: BaseException | None) -> bool:
        """Whether to send nothing more: it has ended, or is being closed with its loop gone."""
        closed = isinstance(error, GeneratorExit) and self.run.loop.current_task() is None
        return closed or self.phase is ENDED

    async def begin_leaving(self, error: BaseException | None) -> bool:
        """At the end of a block: report a failed assertion. Returns whether to clean up."""
        self.drop_cancelled()
        if self.is_abandoned(error):
            return False
        if error is not None and (report := self.unwinding(error)) is not None:
            await report
        return True

    def can_leave_as_usual(self, error: BaseException | None) -> bool:
        ordinary = error is None or isinstance(error, Exception)
        disturbed = self.owed or self.run.ending or self.must_raise or self.is_busy
        return ordinary and not disturbed and not isinstance(error, ScenarioError)

    async def recover(self, mark: Mark, error: BaseException | None) -> None:
        """Go back to a mark without waiting for any thread. What would need a wait is owed.

        Raises a cancellation that has come meanwhile, if that must take the place of `error`.
        """
        if self.is_abandoned(error):
            return
        # End any operation that another task has begun inside the scope that is being left.
        meanwhile = Interruptible()
        while self.is_busy and self.phase is not ENDED:
            self.abort(ScenarioError(f"thread {self.name!r} left a scope during this operation"))
            await meanwhile.outlast(self.turn())
        for each in (error, meanwhile.interrupt):
            if each is not None:
                self.defer(each)
        if self.owed or mark != self.mark() or not isinstance(error, Exception | None):
            self.announce(error)
            with suppress(WouldWait):
                await self._go_back(mark, UNDOING)
        pending, self.interrupt = self.interrupt, None
        if pending not in (None, error) and (error is None or is_cancellation(pending)):
            raise pending

    async def _go_back(self, mark: Mark, phase: Phase) -> None:
        self.become(phase)
        try:
            await restore(self, mark)
        finally:
            self.become(ACTIVE)
