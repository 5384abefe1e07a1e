"""What `analyze` returns, and how it reads as text."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct, to_builtins

from .. import v8_names as names
from ..columns import Paint, plain
from ..describe import printable
from ..events import Event
from ..tables import table
from .figures import (
    BackgroundWaits,
    Durations,
    Holdup,
    Jobs,
    LockCycle,
    LockEdge,
    LockUse,
    Paths,
    Pauses,
    Place,
    Race,
    ThreadTime,
    TimeToSafepoint,
)
from .spans import Span, duration_text

_MOST_ROWS = 20
MODELLED = "Times are modelled: a step costs 1 µs and a collection 100 µs, on one virtual clock."

_Row = Sequence[str]


class Analysis(Struct, kw_only=True):
    """What `analyze` found in a trace. The fields are also the keys of `analyze --json`."""

    trace: str
    source: Literal["emulator", "node"]
    clock: Literal["modelled", "real"]
    title: str
    # How the recorded run ended. A trace of Node has no verdict.
    verdict: str | None = None
    explanation: str = ""
    complete: bool = True
    events: int
    duration_us: int
    gc_pauses: Pauses
    time_to_safepoint: TimeToSafepoint
    background_waits: BackgroundWaits
    background_collection_requests: Durations
    jobs: Jobs
    threads: list[ThreadTime]
    paths: dict[str, Paths] = {}
    slow_paths: dict[str, int] = {}
    locks: list[LockUse] = []
    races: list[Race] = []
    lock_cycles: list[LockCycle] = []
    missing_categories: list[str] = []
    # What a reader must know before trusting the figures.
    warnings: list[str] = []

    @property
    def ok(self) -> bool:
        """Whether the trace shows no violation, and predicts none."""
        return self.verdict in ("ok", None) and not self.races and not self.lock_cycles

    def to_json(self) -> dict[str, Any]:
        return dict(to_builtins(self))

    def __str__(self) -> str:
        return report(self)


class WholeTrace(Struct):
    """What `view` and `export` draw from."""

    analysis: Analysis
    spans: list[Span]
    # The emulator's events; none for a trace of Node.
    events: list[Event]


def report(analysis: Analysis, paint: Paint = plain) -> str:
    sections = [
        _heading(analysis, paint),
        _table(_durations(analysis), paint),
        _worst(analysis.time_to_safepoint.worst, paint),
        _table(_threads(analysis), paint),
        _table(_jobs(analysis), paint),
        _reasons(analysis),
        _table(_locks(analysis), paint),
        *(_unended(wait, paint) for use in analysis.locks for wait in use.unended),
        _table(_paths(analysis), paint),
        *(_race(race, paint) for race in analysis.races),
        *(_cycle(cycle, paint) for cycle in analysis.lock_cycles),
        _coverage(analysis),
        [paint(printable(warning), "bold") for warning in analysis.warnings],
    ]
    return "\n\n".join(filter(None, map("\n".join, sections)))


def _table(rows: Iterable[_Row], paint: Paint) -> Iterator[str]:
    """A table with only its heading is left out."""
    heading, *body = rows
    if body:
        yield table([heading, *body[:_MOST_ROWS]], paint, figures=True)
    if len(body) > _MOST_ROWS:
        yield f"... and {len(body) - _MOST_ROWS:,} more, which --json lists"


def _time(microseconds: int | None) -> str:
    return "-" if microseconds is None else duration_text(microseconds)


def _heading(analysis: Analysis, paint: Paint) -> Iterator[str]:
    size = f"{analysis.events:,} events over {_time(analysis.duration_us)}"
    yield f"{paint(printable(analysis.title), 'bold')}: {size}"
    if analysis.clock == "modelled":
        yield MODELLED
    if analysis.verdict not in (None, "ok"):
        first, *rest = map(printable, analysis.explanation.split("\n"))
        yield f"{paint(printable(str(analysis.verdict)), 'red')}: {first}"
        yield from rest


def _durations(analysis: Analysis) -> Iterator[_Row]:
    waits = analysis.background_waits
    rows: list[tuple[str, Durations, str]] = [
        ("minor GC pauses", analysis.gc_pauses.minor, "v8"),
        ("major GC pauses", analysis.gc_pauses.major, "v8"),
        ("time to safepoint", analysis.time_to_safepoint, names.GC),
        ("background waits", waits.total, names.GC),
        ("  at a poll", waits.safepoint, names.GC),
        ("  in Unpark", waits.unpark, names.GC),
        ("requests for a GC", analysis.background_collection_requests, names.GC),
        ("Maglev jobs", analysis.jobs.maglev, names.COMPILE),
        ("TurboFan jobs", analysis.jobs.turbofan, names.COMPILE),
    ]
    yield "", "count", "total", "median", "p90", "p99", "max"
    for name, d, category in rows:
        if d.count:
            times = d.sum_us, d.p50_us, d.p90_us, d.p99_us, d.max_us
            yield name, f"{d.count:,}", *map(_time, times)
        elif not name.startswith(" "):
            yield name, "not recorded" if category in analysis.missing_categories else "0"


def holdup_duration(holdup: Holdup) -> str:
    return _time(holdup.duration_us) if holdup.reached else "not reached"


def _worst(holdups: list[Holdup], paint: Paint) -> Iterator[str]:
    if holdups:
        yield paint("Who made the collector wait", "bold")
    for holdup in holdups:
        when = f"{printable(holdup.initiator)} at {_time(holdup.start_us)}"
        yield f"{holdup_duration(holdup):>11}  {when}: {printable(holdup.explanation)}"


def _threads(analysis: Analysis) -> Iterator[_Row]:
    # V8 records no Park, so a trace of Node has only the last three.
    skip = 0 if analysis.source == "emulator" else 2
    yield "thread", *("Running", "Parked", "blocked", "compiling", "collecting")[skip:]
    for t in analysis.threads:
        times = t.running_us, t.parked_us, t.blocked_us, t.compiling_us, t.collecting_us
        yield t.thread, *map(_time, times[skip:])


def _jobs(analysis: Analysis) -> Iterator[_Row]:
    columns = ["prepared", "finalized"]
    if analysis.source == "emulator":
        columns += ["installed", "discarded", "declined"]
    yield "jobs", *columns
    for name, jobs in (("Maglev", analysis.jobs.maglev), ("TurboFan", analysis.jobs.turbofan)):
        if jobs.prepared or jobs.finalized:
            yield name, *(f"{getattr(jobs, column):,}" for column in columns)


def _reasons(analysis: Analysis) -> Iterator[str]:
    for name, jobs in (("Maglev", analysis.jobs.maglev), ("TurboFan", analysis.jobs.turbofan)):
        for reason, count in list(jobs.reasons.items())[:_MOST_ROWS]:
            yield f"{count:>6,}  {name} {printable(reason)}"


def _locks(analysis: Analysis) -> Iterator[_Row]:
    yield "lock", "taken", "contended", "waited", "max wait", "held", "max hold", "depth"
    for use in analysis.locks:
        times = use.waits.sum_us, use.waits.max_us, use.holds.sum_us, use.holds.max_us
        counts = f"{use.acquisitions:,}", f"{use.waits.count:,}"
        yield use.lock, *counts, *map(_time, times), str(use.max_depth)


def _paths(analysis: Analysis) -> Iterator[_Row]:
    yield "path", "fast", "slow"
    for name, paths in analysis.paths.items():
        if paths.fast or paths.slow:
            yield name, f"{paths.fast:,}", f"{paths.slow:,}"


def _place(place: Place, lead: str, paint: Paint) -> Iterator[str]:
    yield printable(f"  {lead} {place.action} at {place.at} (event {place.seq})")
    yield paint(printable(f"      {place.text}"), "dim")


def _unended(wait: LockEdge, paint: Paint) -> Iterator[str]:
    yield paint("A wait for a lock never ended", "bold")
    for place in (wait.wants, wait.holds):
        yield from _place(place, place.thread, paint)


def _race(race: Race, paint: Paint) -> Iterator[str]:
    yield paint(printable(f"data race on {race.variable}"), "red") + ": nothing orders these two"
    for place in (race.first, race.second):
        yield from _place(place, place.thread, paint)


def _cycle(cycle: LockCycle, paint: Paint) -> Iterator[str]:
    locks = printable(" -> ".join([*cycle.locks, cycle.locks[0]]))
    yield f"{paint('lock-order cycle', 'red')}: {locks}. Another schedule may deadlock."
    for edge in cycle.edges:
        if edge.holds.seq == edge.wants.seq:
            yield from _place(edge.wants, f"{edge.holds.thread} {edge.holds.action} and", paint)
        else:
            yield from _place(edge.holds, edge.holds.thread, paint)
            yield from _place(edge.wants, "  and then", paint)


def _coverage(analysis: Analysis) -> Iterator[str]:
    if analysis.source == "node":
        yield "V8 does not trace parking, locks or memory accesses, so nothing is predicted."
    elif analysis.ok:
        yield "No race or lock-order cycle is predicted. That covers only what this run did."
