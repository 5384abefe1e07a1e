"""The parts of an Analysis. The names are also the keys of `analyze --json`."""

from typing import Literal

from msgspec import Struct


class Durations(Struct, kw_only=True):
    """Percentiles are by nearest rank, so each is a duration that occurred."""

    count: int = 0
    sum_us: int = 0
    max_us: int = 0
    p50_us: int = 0
    p90_us: int = 0
    p99_us: int = 0


class Pause(Struct):
    thread: str
    # "minor" or "major".
    kind: str
    reason: str
    start_us: int
    duration_us: int
    seq: int | None = None


class Pauses(Struct):
    minor: Durations
    major: Durations
    total: Durations
    by_reason: dict[str, Durations]
    # By thread, and then by "minor" or "major".
    by_thread: dict[str, dict[str, Durations]]
    longest: list[Pause]


class Holdup(Struct, kw_only=True):
    """One safepoint, and the thread that kept it waiting."""

    start_us: int
    duration_us: int
    initiator: str
    # False if the initiator gave up, or was still waiting when the trace ended.
    reached: bool = True
    thread: str | None = None
    phase: str | None = None
    at: str | None = None
    certainty: Literal["certain", "likely", "suspect", "unknown"] = "certain"
    explanation: str = ""
    seq: int | None = None


class TimeToSafepoint(Durations, kw_only=True):
    worst: list[Holdup]


class Waits(Struct):
    safepoint: Durations
    unpark: Durations
    total: Durations


class BackgroundWaits(Waits):
    by_job: dict[str, int]
    by_phase: dict[str, int]


class BackgroundGC(Durations, kw_only=True):
    """The pool's share of collecting, summed over its threads."""

    concurrent_marking: Durations
    by_event: dict[str, Durations]


class TierJobs(Durations, kw_only=True):
    """The durations are of the background step. None stands for what a trace does not record."""

    prepared: int | None
    finalized: int
    installed: int | None
    discarded: int | None
    declined: int | None
    reasons: dict[str, int]
    # How many were for on-stack replacement.
    osr: int | None = None


class Jobs(Struct):
    maglev: TierJobs
    turbofan: TierJobs


class Deopt(Struct):
    """How often the functions of one name lost their optimised code, and why."""

    function: str
    count: int
    reasons: dict[str, int]
    # "eager" or "lazy".
    kinds: dict[str, int] = {}
    # By file, line and column.
    at: dict[str, int] = {}


class Recompilation(Struct):
    # By tier.
    marked: dict[str, int]
    queued: int
    queued_by_function: dict[str, int]
    # By reason.
    postponed: dict[str, int]


class Request(Struct):
    url: str
    thread: str
    start_us: int
    duration_us: int
    # How many pauses of its thread it overlaps, for how long in all, and the longest of them.
    pauses: int
    paused_us: int
    longest_pause: Pause | None


class Requests(Durations, kw_only=True):
    unfinished: int
    overlapping_a_pause: int | None
    slowest: list[Request]
    # The slowest of those that overlap a pause.
    paused: list[Request]


class Http(Struct):
    server: Requests
    client: Requests


class ThreadTime(Struct):
    thread: str
    running_us: int | None
    parked_us: int | None
    blocked_us: int
    compiling_us: int
    collecting_us: int


class Paths(Struct):
    fast: int = 0
    slow: int = 0


class Place(Struct, frozen=True):
    """Something that a thread did, and the line that did it."""

    thread: str
    action: str
    at: str
    text: str
    seq: int


class Race(Struct):
    variable: str
    first: Place
    second: Place


class LockEdge(Struct):
    holds: Place
    wants: Place


class LockUse(Struct):
    lock: str
    acquisitions: int
    max_depth: int
    waits: Durations
    holds: Durations
    longest_holder: str | None
    longest_at: str | None
    # The first few waits that never ended, each with the thread that held the lock.
    unended: list[LockEdge]


class LockCycle(Struct):
    locks: list[str]
    edges: list[LockEdge]


class Change(Struct):
    """A figure that differs between two runs."""

    field: str
    before: int
    after: int


class Budget(Struct):
    field: str
    limit: int
    value: int
    over: bool
    # False if the file has lost something that might have put the figure over.
    sure: bool = True
