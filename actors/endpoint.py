"""A thread's end of the wire: how it sends a message, and what it remembers between messages.

The protocol's operations (`local_heap`, `safepoint`, `collector` and the rest) are written against
an Endpoint. Users never see one: they hold a `Thread`, whose methods start those operations.
"""

from collections.abc import Awaitable, Callable, Coroutine, Generator
from types import coroutine
from typing import Any, NoReturn, Protocol, TypeVar

from ..protocol.errors import ScenarioError, Verdict
from ..protocol.lifecycle import Fail
from ..protocol.message import NO_CELL, Message
from ..protocol.thread_state import state_cell
from ..protocol.values import Value
from ..traces.events import NOTE, Entry, Note, Site
from .faults import assertion_text, assertions, place, raised_at
from .process import Body, ThreadSpec

T = TypeVar("T")


# All that an operation remembers. The checker keys a thread by these.
MEMORY = (
    "actor",
    "handle_scopes",
    "handle_scopes_opened",
    "has_local_heap",
    "has_persistent_handles",
    "ignoring_gc_requests",
    "is_parked",
    "no_handle_dereference",
    "no_safepoints",
    "pointer_epoch",
)


class Endpoint:
    """Drivers subclass this through `ThreadActor`, and may override its methods."""

    __slots__ = (
        *("is_main", "isolate", "journal", "name", "site", "source", "state_cell", "thread"),
        *("unawaited", "weakened", "wrap", *MEMORY),
    )

    # What the user's code is handed.
    thread: "Front"

    def __init__(self, spec: ThreadSpec, journal: Callable[[Entry], None]) -> None:
        self.name = spec.name
        self.isolate = spec.isolate
        self.weakened = spec.isolate.process.weakened
        self.journal = journal
        # Who the log says is acting: the thread, or the GC actor under its identity.
        self.actor = spec.name
        self.site: Site = ("", 0)
        # Set this to report a line of JavaScript, say, in place of the Python caller's.
        self.source: Site | None = None
        self.unawaited: object = None
        # A driver that needs to see each operation begin and end sets this.
        self.wrap: Callable[[Awaitable[Any]], Awaitable[Any]] | None = None

        self.is_main = spec.main
        self.state_cell = state_cell(spec.name)
        # Only its owner changes a Parked bit, so a thread knows its own.
        self.is_parked = not spec.main
        self.has_local_heap = spec.started and spec.registered
        self.has_persistent_handles = False
        self.ignoring_gc_requests = 0
        self.no_safepoints = 0
        self.no_handle_dereference = 0
        self.handle_scopes: tuple[int, ...] = ()
        self.handle_scopes_opened = 0
        self.pointer_epoch = 0

    @coroutine
    def exchange(self, message: Message) -> Generator[Message, Any, Any]:
        """Send one message and wait for the reply. For use inside an operation."""
        self.unawaited = None
        return (yield message)

    def perform(self, steps: Awaitable[T]) -> Awaitable[T]:
        return steps if self.wrap is None else self.wrap(steps)

    def check_awaited(self) -> None:
        if (forgotten := self.unawaited) is not None:
            self.unawaited = None
            discard(forgotten)
            needed = "async with" if hasattr(forgotten, "__aenter__") else "await"
            raise ScenarioError(
                f"{place(self.site)}: thread {self.name!r} has forgotten `{needed}` here"
            )

    async def invoke(self, name: str, body: Body, arguments: tuple[Value, ...]) -> None:
        """Run a task or a callback from inside an operation."""
        site = self.site
        await body(self.thread, *arguments)
        self.check_awaited()
        self.site = site

    def collect_for_background(self) -> Awaitable[None]:
        """Park may collect, and a collection's safepoint may Park. V8's recursion closes here."""
        raise NotImplementedError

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
        if isinstance(error, assertions()):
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

    def disallow_safepoints(self) -> "Counted":
        return Counted(self, "no_safepoints")

    def ignore_local_gc_requests(self) -> "Counted":
        return Counted(self, "ignoring_gc_requests")


class Front(Protocol):
    """A `Thread`, as the code below it knows one."""

    _endpoint: Any


def endpoint_of(thread: Front) -> Endpoint:
    return thread._endpoint  # type: ignore[no-any-return]


class Counted:
    """A plain `with` scope that raises one of a thread's depth counters."""

    __slots__ = ("counter", "thread")

    def __init__(self, thread: Endpoint, counter: str) -> None:
        self.thread = thread
        self.counter = counter

    def __enter__(self) -> None:
        setattr(self.thread, self.counter, getattr(self.thread, self.counter) + 1)

    def __exit__(self, *exc_info: object) -> None:
        setattr(self.thread, self.counter, getattr(self.thread, self.counter) - 1)


async def _nothing() -> None:
    pass


def discard(steps: object) -> None:
    # Closing a coroutine that never ran stops Python from warning about it as well.
    if close := getattr(steps, "close", None):
        close()
