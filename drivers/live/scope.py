"""A scope that gives back what it took, however its block ends."""

from sys import _getframe
from types import TracebackType
from typing import TYPE_CHECKING

from ...actors.scope import Scope

if TYPE_CHECKING:
    from .thread import LiveThread

# Under its locks the object model changes several words, and awaits nothing but its thread. A
# cancellation in between would hand the lock to a compiler with a map half updated.
_OBJECT_MODEL = f"{__name__.rsplit('.', 3)[0]}.actors.objects."


class LiveScope(Scope):
    __slots__ = ("before", "tracked")

    thread: "LiveThread"

    async def __aenter__(self) -> None:
        thread = self.thread
        self.indivisible = _getframe(1).f_globals.get("__name__", "").startswith(_OBJECT_MODEL)
        self.before = thread.mark()
        await super().__aenter__()
        # Whether going back to `before` does all that the scope's exit would.
        self.tracked = thread.mark() != self.before
        thread.updating += self.indivisible

    async def __aexit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        thread = self.thread
        thread.updating -= self.indivisible
        thread.drop_cancelled()
        if thread.is_abandoned(error):
            return
        if error is not None and (report := thread.unwinding(error)) is not None:
            await report
        orderly = thread.can_leave_as_usual(error)
        try:
            if error is None and not thread.busy:
                thread.check_awaited()
            thread.site, thread.untouched = self.site, False
            if orderly or not self.tracked:
                await self.leave(thread, *self.args)
        except BaseException as raised:
            await thread.recover(self.before, raised)
            raise
        if not orderly or thread.must_raise:
            await thread.recover(self.before, error)
