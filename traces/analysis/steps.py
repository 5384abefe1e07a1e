"""The few keys of an event that analysis reads, and what it remembers about each thread."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta, Struct

from ...protocol.message import Message, own_messages
from ..events import DECLARATIONS
from .figures import Place
from .spans import Span, SpanKind
from .tally import Tally


class Step(Struct, gc=False):
    """The keys are in the trace's own order, which decodes fastest.

    A scenario's own kinds may use the later ones for anything, so those have no type.
    """

    event: str
    run: str
    seq: int
    t: Annotated[int, Meta(ge=0, le=1 << 53)] = 0
    actor: str = ""
    at: str = ""
    cell: Any = ""
    reply: Any = None
    flags: Any = None
    atomic: Any = None
    order: Any = None
    missed: Any = None
    on: Any = None
    function: Any = None
    point: Any = None
    reason: Any = None
    tier: Any = None
    stage: Any = None
    cause: Any = None
    violation: Any = None
    # Of declarations.
    kind: Any = None
    text: Any = None
    step: Any = None
    scenario: Any = None
    driver: Any = None
    seed: Any = None
    without: Any = None
    node: Any = None
    verdict: Any = None
    explanation: Any = None


class Traits(Struct, gc=False):
    """A kind of message's traits. The defaults are for an event that is no message."""

    acquires: bool = False
    releases: bool = False
    tries: bool = False
    signals: bool = False
    access: str = ""
    idle: bool = False

    @classmethod
    def of(cls, kind: type[Message]) -> "Traits":
        acquires, releases = (kind.orders in (half, "acq_rel") for half in ("acquire", "release"))
        return cls(acquires, releases, kind.tries, kind.signals, kind.access, kind.idle)


NOTE = Traits()

Handlers: TypeAlias = dict[str, Callable[[Step], None]]
State: TypeAlias = Literal["running", "parked", "blocked"]


@dataclass(slots=True)
class Lane:
    """One thread, as far as the trace has been read. Slots are written faster than a Struct."""

    name: str
    # "" for the first isolate, and "@name" for another.
    isolate: str
    main: bool
    # The way to its entry in a vector clock.
    branch: tuple[int, ...]
    time: dict[str, int]
    parked: bool = True
    state: State = "parked"
    since: Step | None = None
    # Its wait is one of a deadlock.
    stuck: bool = False
    # The mutexes and barriers that it holds, each with the step that took it.
    held: dict[str, Step] = field(default_factory=dict)
    # The mutexes that it has found busy and not yet got, each with the step that did.
    wanted: dict[str, Step] = field(default_factory=dict)
    # While a guard has parked it: the step of another that made the mutex busy.
    contender: Step | None = None
    # While it sleeps through a safepoint: the step with which it went to sleep.
    asleep: Step | None = None
    phase: Step | None = None
    job: Step | None = None
    # While a safepoint waits for it: the time that it has spent in each phase since the request.
    delay: dict[str, int] | None = None
    delay_since: int = 0
    # If it has been cancelled since the request: the note that says so.
    interrupted: Step | None = None

    @property
    def phase_name(self) -> str:
        return str(self.phase.point) if self.phase else ""

    def charge_delay(self, now: int) -> None:
        if self.delay is not None:
            phase = self.phase_name
            self.delay[phase] = self.delay.get(phase, 0) + now - self.delay_since
            self.delay_since = now


class Run:
    """What the parts of the tracker share."""

    def __init__(self, *, keep_spans: bool) -> None:
        # By actor, so that the GC actor leads to main.
        self.lanes: dict[str, Lane] = {}
        self.traits = dict.fromkeys((*DECLARATIONS, "blocked", "pending"), Traits())
        self.traits |= {name: Traits.of(kind) for name, kind in own_messages().items()}
        self.sources: dict[str, str] = {}
        self.tally = Tally()
        self.spans: list[Span] | None = [] if keep_spans else None
        # The spans that are recorded from now on were cut short by the end of the trace.
        self.over = False
        # Its times are real.
        self.live = False

    def span(
        self, kind: SpanKind, lane: Lane, first: Step, last: Step, name: str = "", detail: str = ""
    ) -> None:
        if self.spans is not None:
            bounds = first.seq, last.seq, not self.over
            self.spans.append(Span(kind, lane.name, first.t, last.t, name, detail, *bounds))

    def place(self, step: Step, action: str) -> Place:
        return Place(step.actor, action, step.at, self.sources.get(step.at, ""), step.seq)
