"""What `analyze` returns, and how it reads as text."""

from collections.abc import Iterator
from functools import reduce
from itertools import chain
from typing import Any, Literal

from msgspec import Struct, to_builtins

from ..columns import Paint, plain
from ..describe import printable
from ..events import Event
from . import answers, comparison
from .figures import (
    BackgroundGC,
    BackgroundWaits,
    Budget,
    Change,
    Deopt,
    Durations,
    Holdup,
    Http,
    Jobs,
    LockCycle,
    LockEdge,
    LockUse,
    Paths,
    Pauses,
    Place,
    Race,
    Recompilation,
    ThreadTime,
    TimeToSafepoint,
    Waits,
)
from .spans import Span
from .text import MOST_ROWS, Row, figures_table, time_text

MODELLED = "Times are modelled: a step costs 1 µs and a collection 100 µs, on one virtual clock."
EMULATOR_ONLY = ("paths", "slow_paths", "locks", "races", "lock_cycles")
# The rows that are worth seeing even if they are empty.
_ALWAYS_SHOWN = (
    "gc_pauses.minor",
    "gc_pauses.major",
    "time_to_safepoint",
    "background_waits.total",
    "background_collection_requests",
    "jobs.maglev",
    "jobs.turbofan",
)
_LOG_HINTS = {
    "gc_pauses": "--trace-gc (pauses)",
    "jobs": "--trace-opt (compile jobs)",
    "deopts": "--trace-deopt (deoptimisations)",
}


class Analysis(Struct, kw_only=True):
    """What `analyze` found in a trace. The fields are also the keys of `analyze --json`.

    A figure that this kind of file never has is None.
    """

    trace: str
    source: Literal["emulator", "node"]
    clock: Literal["modelled", "real"]
    title: str
    # Whose protocol the emulator ran.
    version: str | None = None
    # How the recorded run ended. A trace of Node has no verdict.
    verdict: str | None = None
    explanation: str = ""
    complete: bool = True
    events: int
    duration_us: int
    gc_pauses: Pauses
    time_to_safepoint: TimeToSafepoint
    time_to_local_safepoint: Durations | None = None
    time_to_global_safepoint: Durations | None = None
    global_safepoint_interrupts: Durations | None = None
    background_waits: BackgroundWaits
    main_waits: Waits
    background_collection_requests: Durations
    background_gc: BackgroundGC | None = None
    jobs: Jobs
    deopts: list[Deopt]
    deopt_time: Durations | None = None
    invalidations: list[Deopt] | None = None
    never_optimized: list[Deopt] | None = None
    recompilation: Recompilation | None = None
    http: Http | None = None
    threads: list[ThreadTime]
    paths: dict[str, Paths] = {}
    slow_paths: dict[str, int] = {}
    locks: list[LockUse] = []
    races: list[Race] = []
    lock_cycles: list[LockCycle] = []
    missing_categories: list[str] = []
    # The flags whose lines a text log has.
    flags: list[str] = []
    # The fields that are empty or 0 only because the file does not record them.
    unrecorded: list[str] = []
    # Of a log that is not complete, the fields that have lost lines. The others are whole.
    incomplete: list[str] = []
    # What a reader must know before trusting the figures.
    warnings: list[str] = []
    # The earlier run that this one was compared with.
    baseline: "Analysis | None" = None
    changes: list[Change] = []
    budgets: list[Budget] = []

    @property
    def ok(self) -> bool:
        """Whether the trace shows no violation, predicts none, and is within its budgets."""
        return self.status == "ok"

    @property
    def status(self) -> Literal["ok", "violation", "inconclusive"]:
        broken = self.verdict not in (None, "ok", "inconclusive")
        if broken or self.races or self.lock_cycles or any(b.over for b in self.budgets):
            return "violation"
        unsure = self.verdict == "inconclusive" or not all(b.sure for b in self.budgets)
        return "inconclusive" if unsure else "ok"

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
    if analysis.baseline:
        headings = chain(
            _heading(analysis.baseline, paint, "A  "), _heading(analysis, paint, "B  ")
        )
        body = [headings, *comparison.differences(analysis.changes, paint)]
    else:
        body = [_heading(analysis, paint), *_figures(analysis, paint)]
    earlier = analysis.baseline.warnings if analysis.baseline else []
    sections = [
        *body,
        *(_race(race, paint) for race in analysis.races),
        *(_cycle(cycle, paint) for cycle in analysis.lock_cycles),
        _coverage(analysis),
        [paint(printable(text), "bold") for text in dict.fromkeys(earlier + analysis.warnings)],
        comparison.budgets(analysis.budgets, paint),
    ]
    return "\n\n".join(filter(None, map("\n".join, sections)))


def _figures(analysis: Analysis, paint: Paint) -> list[Iterator[str]]:
    return [
        figures_table(_durations(analysis), paint),
        answers.longest_pauses(analysis.gc_pauses.longest, paint),
        *answers.slow_requests(analysis.http, paint),
        _worst(analysis.time_to_safepoint.worst, paint),
        figures_table(_threads(analysis), paint),
        figures_table(_jobs(analysis), paint),
        _reasons(analysis),
        answers.functions("Deoptimisations", analysis.deopts, paint),
        answers.meanings(analysis.deopts, paint),
        answers.functions(
            "Code thrown away when an assumption failed", analysis.invalidations, paint
        ),
        answers.functions("Never optimised", analysis.never_optimized, paint),
        answers.queue(analysis.recompilation, paint),
        figures_table(_locks(analysis), paint),
        *(_unended(wait, paint) for use in analysis.locks for wait in use.unended),
        figures_table(_paths(analysis), paint),
    ]


def _heading(analysis: Analysis, paint: Paint, side: str = "") -> Iterator[str]:
    size = f"{analysis.events:,} " + (
        f"lines of {' '.join(analysis.flags)}" if analysis.flags else "events"
    )
    if "duration_us" not in analysis.unrecorded:
        size += f" over {time_text(analysis.duration_us)}"
    if analysis.version:
        size += f"; rules: {analysis.version}"
    name = f"{side}{analysis.trace}, " if side else ""
    yield f"{paint(printable(name + analysis.title), 'bold')}: {size}"
    if analysis.clock == "modelled" and side != "A  ":
        yield MODELLED
    if analysis.verdict not in (None, "ok"):
        first, *rest = map(printable, analysis.explanation.split("\n"))
        yield f"{paint(printable(str(analysis.verdict)), 'red')}: {first}"
        yield from rest


def _durations(analysis: Analysis) -> Iterator[Row]:
    yield "", "count", "total", "median", "p90", "p99", "max"
    for field, name in comparison.GROUPS.items():
        d: Any = reduce(
            lambda group, key: group and getattr(group, key), field.split("."), analysis
        )
        if d and d.count:
            times = d.sum_us, d.p50_us, d.p90_us, d.p99_us, d.max_us
            yield name, f"{d.count:,}", *map(time_text, times)
        elif field in _ALWAYS_SHOWN:
            if field.partition(".")[0] not in analysis.unrecorded:
                yield name, "0"
            elif not analysis.flags:
                yield name, "not recorded"


def holdup_duration(holdup: Holdup) -> str:
    return time_text(holdup.duration_us) if holdup.reached else "not reached"


def _worst(holdups: list[Holdup], paint: Paint) -> Iterator[str]:
    if holdups:
        yield paint("Who made the collector wait", "bold")
    for holdup in holdups:
        when = f"{printable(holdup.initiator)} at {time_text(holdup.start_us)}"
        yield f"{holdup_duration(holdup):>11}  {when}: {printable(holdup.explanation)}"


def _threads(analysis: Analysis) -> Iterator[Row]:
    # V8 records no Park, and its text logs have only the pauses.
    skip = 0 if analysis.source == "emulator" else 4 if analysis.flags else 2
    yield "thread", *("Running", "Parked", "blocked", "compiling", "collecting")[skip:]
    for t in analysis.threads:
        times = t.running_us, t.parked_us, t.blocked_us, t.compiling_us, t.collecting_us
        yield t.thread, *map(time_text, times[skip:])


def _jobs(analysis: Analysis) -> Iterator[Row]:
    stages = "prepared", "finalized", "installed", "discarded", "declined", "osr"
    columns = [stage for stage in stages if getattr(analysis.jobs.maglev, stage) is not None]
    yield "jobs", *columns
    for name, jobs in (("Maglev", analysis.jobs.maglev), ("TurboFan", analysis.jobs.turbofan)):
        if jobs.prepared or jobs.finalized:
            yield name, *(f"{getattr(jobs, column):,}" for column in columns)


def _reasons(analysis: Analysis) -> Iterator[str]:
    for name, jobs in (("Maglev", analysis.jobs.maglev), ("TurboFan", analysis.jobs.turbofan)):
        for reason, count in list(jobs.reasons.items())[:MOST_ROWS]:
            yield f"{count:>6,}  {name} {printable(reason)}"


def _locks(analysis: Analysis) -> Iterator[Row]:
    yield "lock", "taken", "contended", "waited", "max wait", "held", "max hold", "depth"
    for use in analysis.locks:
        times = use.waits.sum_us, use.waits.max_us, use.holds.sum_us, use.holds.max_us
        counts = f"{use.acquisitions:,}", f"{use.waits.count:,}"
        yield use.lock, *counts, *map(time_text, times), str(use.max_depth)


def _paths(analysis: Analysis) -> Iterator[Row]:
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
    if analysis.flags:
        if absent := [text for field, text in _LOG_HINTS.items() if field in analysis.unrecorded]:
            yield f"The log has no line of {' or '.join(absent)}."
        if analysis.deopts and not any(deopt.at for deopt in analysis.deopts):
            yield "--trace-deopt-verbose adds the file and line of each deoptimisation."
    elif analysis.source == "node":
        if analysis.deopt_time and analysis.deopt_time.count:
            yield "A trace does not say which functions deoptimise; a log of --trace-deopt does."
        yield "V8 does not trace parking, locks or memory accesses, so nothing is predicted."
    elif analysis.verdict == "ok" and not analysis.races and not analysis.lock_cycles:
        yield "No race or lock-order cycle is predicted. That covers only what this run did."
