"""A thread's end of the wire: how it sends a message, and from which line of source.

Each public operation is a plain method that notes its caller's line and returns something to
await. That is how a forgotten `await` is caught, and how every event gets its place.
"""

from collections.abc import Awaitable, Callable, Coroutine, Generator
from sys import _getframe
from types import coroutine
from typing import Any, ClassVar, NoReturn, TypeVar

from ..protocol.errors import ScenarioError, Verdict
from ..protocol.lifecycle import Fail
from ..protocol.message import NO_CELL, Message
from ..protocol.values import Value
from ..traces.events import NOTE, Entry, Note, Site
from .faults import assertion_text, place, raised_at
from .process import Body, ThreadSpec
from .scope import Half, Scope

T = TypeVar("T")


class Endpoint:
    """The part of a Thread that drivers deal with, and may override."""

    __slots__ = ("actor", "isolate", "journal", "name", "site", "source", "unawaited", "wrap")

    scope_type: ClassVar[type[Scope]] = Scope

    def __init__(self, spec: ThreadSpec, journal: Callable[[Entry], None]) -> None:
        self.name = spec.name
        self.isolate = spec.isolate
        self.journal = journal
        # Who the log says is acting: the thread, or the GC actor under its identity.
        self.actor = spec.name
        self.site: Site = ("", 0)
        # Set this to report a line of JavaScript, say, in place of the Python caller's.
        self.source: Site | None = None
        self.unawaited: object = None
        # A driver that needs to see each operation begin and end sets this.
        self.wrap: Callable[[Awaitable[Any]], Awaitable[Any]] | None = None

    @coroutine
    def exchange(self, message: Message) -> Generator[Message, Any, Any]:
        """Send one message and wait for the reply. For use inside an operation."""
        self.unawaited = None
        return (yield message)

    def operation(self, steps: Awaitable[T]) -> Awaitable[T]:
        """Turn steps into a public operation. Call it straight from the method that users call."""
        if self.unawaited is not None:
            try:
                self.check_awaited()
            except ScenarioError:
                discard(steps)
                raise
        caller = _getframe(2)
        self.site = self.source or (caller.f_code.co_filename, caller.f_lineno)
        self.unawaited = steps
        return steps if self.wrap is None else self.wrap(steps)

    def scope(self, enter: Half, leave: Half, *args: object) -> Scope:
        """As `operation`, for a pair that is used with `async with`."""
        self.check_awaited()
        caller = _getframe(2)
        self.site = self.source or (caller.f_code.co_filename, caller.f_lineno)
        self.unawaited = scope = self.scope_type(self, enter, leave, args)  # type: ignore[arg-type]
        return scope

    def perform(self, steps: Awaitable[T]) -> Awaitable[T]:
        return steps if self.wrap is None else self.wrap(steps)

    def check_awaited(self) -> None:
        if (forgotten := self.unawaited) is not None:
            self.unawaited = None
            discard(forgotten)
            needed = "async with" if isinstance(forgotten, Scope) else "await"
            raise ScenarioError(
                f"{place(self.site)}: thread {self.name!r} has forgotten `{needed}` here"
            )

    async def invoke(self, name: str, body: Body, arguments: tuple[Value, ...]) -> None:
        """Run a task or a callback from inside an operation."""
        site = self.site
        await body(self, *arguments)
        self.check_awaited()
        self.site = site

    async def hand_over(self, pause: Coroutine[Any, Any, None]) -> None:
        """Let the GC actor take the steps of a pause. This is not a scheduling choice."""
        actor, self.actor = self.actor, self.isolate.gc_name
        try:
            await pause
        finally:
            self.actor = actor

    async def fail(self, verdict: Verdict, text: str) -> NoReturn:
        await self.exchange(Fail(NO_CELL, verdict, text))
        raise AssertionError("no rule answers Fail")

    def unwinding(self, error: BaseException) -> Awaitable[None] | None:
        """What a scope awaits instead of its exit, when `error` passes through it.

        The run is over once an assertion fails, so that is reported with the locks still held.
        An abandoned or faulty thread sends nothing more.
        """
        if isinstance(error, AssertionError):
            self.site = self.source or raised_at(error) or self.site
            return self.fail("invariant", assertion_text(error))
        if isinstance(error, ScenarioError) or not isinstance(error, Exception):
            return _nothing()
        return None

    def note(self, kind: str, /, **values: Value) -> None:
        """Log an event that is not a step."""
        self.journal((Note(kind, values), self.actor, self.source or self.site, NOTE, None, None))

    def slow_path(self, function: str) -> None:
        self.note("slow_path", function=function)


async def _nothing() -> None:
    pass


def discard(steps: object) -> None:
    # Closing a coroutine that never ran stops Python from warning about it as well.
    if close := getattr(steps, "close", None):
        close()
