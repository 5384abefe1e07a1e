"""The figures of a trace of Node."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from heapq import nlargest
from pathlib import Path

from msgspec import structs

from ...protocol.errors import InputError
from ...traces import v8_names as names
from ...traces.analysis.figures import BackgroundGC, ThreadTime
from ...traces.analysis.report import EMULATOR_ONLY, Analysis, WholeTrace
from ...traces.analysis.spans import GLOBAL, MAIN, MAX_SPANS, Span
from ...traces.analysis.tally import WORST, Histogram, Tally, durations, histogram, summarise
from .culprits import WAKING_US, Activity
from .events import EventArray, TraceEvent
from .importer import Importer
from .requests import http_figures, pause_of

# The figures that each category gives.
_FIGURES = {
    "v8": ["gc_pauses", "deopt_time"],
    names.GC: [
        "time_to_safepoint",
        "time_to_local_safepoint",
        "time_to_global_safepoint",
        "global_safepoint_interrupts",
        "background_waits",
        "main_waits",
        "background_collection_requests",
        "background_gc",
    ],
    names.COMPILE: ["jobs"],
}
_KILLED = (
    "the closing brackets are missing, so the process was probably killed. "
    "Events that Node had not yet written are lost."
)


def analyse(path: Path, array: EventArray, batches: Iterable[list[TraceEvent]]) -> WholeTrace:
    trace = Importer(path)
    for events in batches:
        trace.feed(events)
        if len(trace.spans) + len(trace.epilogues) > MAX_SPANS:
            raise InputError(
                f"{path}:{array.line}: the trace has over {MAX_SPANS:,} pauses, waits, jobs and "
                "phases, which is the limit. Record a shorter run."
            )
    return WholeTrace(_analysis(path, trace, array), trace.spans, [])


def _analysis(path: Path, trace: Importer, array: EventArray) -> Analysis:
    """Also adds to the trace's spans what only the whole of it shows."""
    missing = _missing_categories(path, trace, array)
    trace.settle()
    _drop_isolates_tasks(trace)
    activity, tally = Activity(trace), Tally()
    tally.stages = trace.stages
    times = {thread: Counter[str]() for thread in trace.threads}
    for span in trace.spans:
        if span.finished or span.kind == "time_to_safepoint":
            _count(span, activity, tally)
            times[span.thread][span.kind] += span.duration
    safepoints = [span for span in trace.spans if span.kind == "time_to_safepoint"]
    slow = (span for span in safepoints if span.duration > WAKING_US or not span.finished)
    for span in nlargest(WORST, slow, key=lambda span: (not span.finished, span.duration)):
        tally.add_holdup(activity.holdup(span))
    trace.spans += _stopped_worlds(trace, activity)
    warnings = [] if array.closed else [f"{path}:{array.line}: {_KILLED}"]
    if missing:
        absent = " or ".join(names.CATEGORIES[category] for category in missing)
        warnings.append(
            f"The trace has no event of {' or '.join(missing)}, so it shows no {absent}. "
            f"To record them: {names.RECORD}"
        )
    return Analysis(
        trace=str(path),
        source="node",
        clock="real",
        title=f"Node {trace.version}".strip(),
        complete=array.closed,
        events=array.count,
        duration_us=trace.duration,
        **tally.figures(outcomes=False),
        time_to_local_safepoint=durations(s for s in safepoints if s.detail != GLOBAL),
        time_to_global_safepoint=durations(s for s in safepoints if s.detail == GLOBAL),
        global_safepoint_interrupts=summarise(trace.timed[names.GLOBAL_INTERRUPT]),
        background_gc=_background_gc(trace.spans),
        deopt_time=summarise(trace.timed[names.DEOPTIMIZE]),
        http=http_figures(trace.spans, has_pauses="v8" not in missing),
        threads=[
            ThreadTime(thread, None, None, t["wait"], t["job"], t["pause"] + t["collecting"])
            for thread, t in times.items()
        ],
        missing_categories=missing,
        unrecorded=_unrecorded(missing),
        warnings=warnings,
    )


def _missing_categories(path: Path, trace: Importer, array: EventArray) -> list[str]:
    present = {category for listed in trace.categories for category in listed.split(",")}
    missing = [category for category in names.CATEGORIES if category not in present]
    if not array.count and not array.closed:
        raise InputError(f"{path}:{array.line}: the trace is cut off before its first whole event")
    if len(missing) == len(names.CATEGORIES) and not trace.spans:
        raise InputError(
            f"{path}:1: the file holds no trace event of V8. To record them: {names.RECORD}"
        )
    return missing


def _unrecorded(missing: list[str]) -> list[str]:
    # A trace does not say which function was deoptimised.
    fields = ["deopts", *EMULATOR_ONLY]
    fields += [field for category in missing for field in _FIGURES[category]]
    needs = {"blocked_us": {names.GC}, "compiling_us": {names.COMPILE}}
    needs["collecting_us"] = {"v8", names.GC}
    return fields + [f"threads.*.{time}" for time, need in needs.items() if need & set(missing)]


def _drop_isolates_tasks(trace: Importer) -> None:
    """An isolate may join in the pool's GC work, but its share is in its pauses already."""
    isolates = {span.thread for span in trace.spans if span.kind in ("pause", "time_to_safepoint")}
    trace.spans = [s for s in trace.spans if s.kind != "collecting" or s.thread not in isolates]


def _background_gc(spans: list[Span]) -> BackgroundGC:
    by_event: defaultdict[str, Histogram] = defaultdict(histogram)
    for span in spans:
        if span.kind == "collecting" and span.finished:
            by_event[span.name][span.duration] += 1
    return BackgroundGC(
        **structs.asdict(summarise(*by_event.values())),
        by_event={name: summarise(each) for name, each in sorted(by_event.items())},
        concurrent_marking=summarise(by_event[names.CONCURRENT_MARKING]),
    )


def _count(span: Span, activity: Activity, tally: Tally) -> None:
    match span.kind:
        case "pause":
            tally.pauses[span.name, span.detail, span.thread][span.duration] += 1
            if span.duration > tally.least_longest:
                tally.add_longest(pause_of(span))
        case "time_to_safepoint":
            tally.time_to_safepoint[span.duration] += 1
        case "job":
            tally.jobs[span.name][span.duration] += 1
        case "request":
            tally.requests[span.duration] += 1
        case "wait" if span.detail == MAIN:
            tally.main_waits[span.name,][span.duration] += 1
        case "wait":
            job, phase = (activity.at(kind, span.thread, span.start) for kind in ("job", "phase"))
            key = span.name, job.name if job else "", phase.name if phase else ""
            tally.waits[key][span.duration] += 1
        case "phase" if span.detail:
            if job := activity.at("job", span.thread, span.start):
                job.detail = span.detail


def _stopped_worlds(trace: Importer, activity: Activity) -> list[Span]:
    """From when each collection's safepoint is reached to the last event known to be inside it."""
    stopped = []
    for epilogue in trace.epilogues:
        if pause := activity.at("pause", epilogue.thread, epilogue.start):
            reached = activity.during(
                "time_to_safepoint", pause.thread, pause.start, epilogue.start
            )
            if reached and reached[-1].end <= epilogue.end:
                stopped.append(Span("stopped", pause.thread, reached[-1].end, epilogue.end))
    return stopped
