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


class Pauses(Struct):
    minor: Durations
    major: Durations
    by_reason: dict[str, Durations]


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


class BackgroundWaits(Struct):
    safepoint: Durations
    unpark: Durations
    total: Durations
    by_job: dict[str, int]
    by_phase: dict[str, int]


class TierJobs(Durations, kw_only=True):
    """The durations are of the background step. None stands for what a trace does not record."""

    prepared: int
    finalized: int
    installed: int | None
    discarded: int | None
    declined: int | None
    reasons: dict[str, int]


class Jobs(Struct):
    maglev: TierJobs
    turbofan: TierJobs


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
