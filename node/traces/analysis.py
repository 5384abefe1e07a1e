"""The figures of a trace of Node."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from heapq import nlargest
from pathlib import Path

from ...protocol.errors import InputError
from ...traces import v8_names as names
from ...traces.analysis.figures import ThreadTime
from ...traces.analysis.report import Analysis, WholeTrace
from ...traces.analysis.spans import Span
from ...traces.analysis.tally import WORST, Tally
from .culprits import Activity
from .events import EventArray, TraceEvent
from .importer import Importer

# Only the pauses, waits, jobs and phases are held in memory, but all of those.
MAX_SPANS = 4_000_000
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
    activity, tally = Activity(trace), Tally()
    tally.stages = trace.stages
    times: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for span in trace.spans:
        if span.finished or span.kind == "time_to_safepoint":
            _count(span, activity, tally)
            times[span.thread][span.kind] += span.duration
    safepoints = [span for span in trace.spans if span.kind == "time_to_safepoint"]
    for span in nlargest(WORST, safepoints, key=lambda span: (not span.finished, span.duration)):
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
        threads=[
            ThreadTime(t, None, None, times[t]["wait"], times[t]["job"], times[t]["pause"])
            for t in trace.threads
        ],
        missing_categories=missing,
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


def _count(span: Span, activity: Activity, tally: Tally) -> None:
    match span.kind:
        case "pause":
            tally.pauses[span.name, span.detail][span.duration] += 1
        case "time_to_safepoint":
            tally.time_to_safepoint[span.duration] += 1
        case "job":
            tally.jobs[span.name][span.duration] += 1
        case "request":
            tally.requests[span.duration] += 1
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
