"""Who held up a real safepoint. V8 records a stop at a poll, but not a thread that parks."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter

from ...traces.analysis.figures import Holdup
from ...traces.analysis.spans import GLOBAL, MAIN, Span, duration_text
from .importer import Importer

_START = attrgetter("start")
# The initiator takes some time to wake after the last thread has stopped. So a wait that is no
# longer than this is nobody's fault.
WAKING_US = 50
_WAKING_SHARE = 0.1
# More than any job has.
_MOST_PHASES = 400
_TIER_NAMES = {"maglev": "a Maglev job", "turbofan": "a TurboFan job"}
# These run Parked but for brief moments, so a safepoint does not wait for them.
_PARKED_PHASE = re.compile(
    r"V8\.Maglev\.(DeadCodeMarking|RegisterAllocation)"
    r"|V8\.TF(EarlyGraphTrimming|EarlyOptimization|Scheduling|Turboshaft(?!BuildGraph)"
    r"|SelectInstructions|RegisterAllocation|MeetRegisterConstraints|Resolve|BuildLiveRange"
    r"|Allocate\w+Registers|DecideSpillingMode|AssignSpillSlots|CommitAssignment|ConnectRanges"
    r"|Populate\w+Maps|OptimizeMoves|FrameElision|JumpThreading)"
)
_CANNOT = "the trace cannot name the culprit"


class Activity:
    """What each thread was doing at any time."""

    def __init__(self, trace: Importer) -> None:
        self._processes = trace.threads
        self._spans: defaultdict[tuple[str, str], list[Span]] = defaultdict(list)
        for span in trace.spans:
            self._spans[span.kind, span.thread].append(span)
        self._owners: dict[tuple[str, int], str] = {}
        # Ids are used again, so a job belongs to the isolate that last prepared its id.
        prepared = {}
        for span, flow in sorted(trace.flows, key=lambda f: (f[0].start, f[0].kind == "job")):
            key = self._processes[span.thread], flow
            if span.kind != "job":
                prepared[key] = span.thread
            elif key in prepared:
                self._owners[span.thread, span.start] = prepared[key]

    def owner(self, job: Span) -> str | None:
        return self._owners.get((job.thread, job.start))

    def at(self, kind: str, thread: str, time: int) -> Span | None:
        """The innermost span of a kind that is under way."""
        spans = self._spans[kind, thread]
        index = bisect_right(spans, time, key=_START)
        earlier = spans[max(0, index - (_MOST_PHASES if kind == "phase" else 1)) : index]
        return next((span for span in reversed(earlier) if span.end > time), None)

    def during(self, kind: str, thread: str, start: int, end: int) -> list[Span]:
        spans = self._spans[kind, thread]
        inside = spans[bisect_left(spans, start, key=_START) : bisect_right(spans, end, key=_START)]
        first = self.at(kind, thread, start)
        return [first, *inside] if first and first.start < start else inside

    def holdup(self, safepoint: Span) -> Holdup:
        holdup = Holdup(
            start_us=safepoint.start,
            duration_us=safepoint.duration,
            initiator=safepoint.thread,
            reached=safepoint.finished,
            certainty="unknown",
        )
        recent = safepoint.end - round(max(WAKING_US, safepoint.duration * _WAKING_SHARE))
        stop = max(self._stops(safepoint), key=_START, default=None)
        if stop and stop.start >= recent:
            self._blame_stop(holdup, safepoint, stop)
        elif jobs := list(self._unstopped_jobs(safepoint, recent)):
            self._suspect(holdup, safepoint, jobs)
        elif stop:
            holdup.explanation = (
                f"{_CANNOT}: {stop.thread} stopped after "
                f"{duration_text(stop.start - safepoint.start)}; then a thread that has no span "
                f"was Running, or {safepoint.thread} was waiting for a CPU"
            )
        else:
            holdup.explanation = (
                f"{_CANNOT}: no thread stopped at a poll, and no job seems to have parked"
            )
        return holdup

    def _others(self, safepoint: Span) -> list[str]:
        process = self._processes[safepoint.thread]
        return [t for t, pid in self._processes.items() if pid == process and t != safepoint.thread]

    def _is_for(self, safepoint: Span, job: Span | None) -> bool:
        """Only a global safepoint stops another isolate's jobs."""
        return (
            job is None or safepoint.detail == GLOBAL or self.owner(job) in (None, safepoint.thread)
        )

    def _stops(self, safepoint: Span) -> Iterator[Span]:
        for thread in self._others(safepoint):
            for wait in self.during("wait", thread, safepoint.start, safepoint.end):
                polled = wait.name == "safepoint" and wait.start >= safepoint.start
                ours = wait.detail != MAIN or safepoint.detail == GLOBAL
                if polled and ours and self._is_for(safepoint, self.at("job", thread, wait.start)):
                    yield wait

    def _unstopped_jobs(self, safepoint: Span, recent: int) -> Iterator[Span]:
        for thread in self._others(safepoint):
            job = self.at("job", thread, safepoint.start)
            if job and job.end >= recent and self._is_for(safepoint, job):
                waits = self.during("wait", thread, safepoint.start, safepoint.end)
                asleep = any(wait.start >= safepoint.start or wait.end >= recent for wait in waits)
                phase = self._longest_phase(thread, safepoint.start, safepoint.end)
                parked = phase and _PARKED_PHASE.match(phase)
                if (
                    not asleep
                    and not parked
                    and self._may_have_parked(thread, recent, safepoint.end)
                ):
                    yield job

    def _may_have_parked(self, thread: str, start: int, end: int) -> bool:
        """A job parks between phases, so one that stayed inside a phase was Parked all along."""
        phases = self.during("phase", thread, start, end)
        return not phases or any(p.start >= start or p.end <= end for p in phases)

    def _longest_phase(self, thread: str, start: int, end: int) -> str | None:
        phases = self.during("phase", thread, start, end)
        # Of nested phases only the innermost count. Spans are sorted with the outer first.
        leaves = [
            a
            for a, b in zip(phases, [*phases[1:], None], strict=False)
            if not b or b.start >= a.end
        ]
        longest = max(leaves, key=lambda p: min(p.end, end) - max(p.start, start), default=None)
        return longest.name if longest else None

    def _blame_stop(self, holdup: Holdup, safepoint: Span, stop: Span) -> None:
        holdup.thread = stop.thread
        phase = self._longest_phase(stop.thread, safepoint.start, stop.start)
        holdup.phase = None if _PARKED_PHASE.match(phase or "") else phase
        job = self.at("job", stop.thread, stop.start)
        if stop.detail == MAIN:
            holdup.certainty = "likely"
            holdup.explanation = f"{stop.thread} was the last to stop for this global safepoint"
        elif doing := holdup.phase or (job and _TIER_NAMES[job.name]):
            holdup.certainty = "likely"
            holdup.explanation = f"{stop.thread} was in {doing}, and was the last to stop at a poll"
        else:
            holdup.explanation = (
                f"{_CANNOT}: {stop.thread} was the last to stop, but no span says what it was "
                "doing (concurrent Sparkplug, for one, records none)"
            )

    def _suspect(self, holdup: Holdup, safepoint: Span, jobs: list[Span]) -> None:
        if len(jobs) > 1:
            threads = ", ".join(job.thread for job in jobs)
            holdup.explanation = (
                f"{_CANNOT}: {threads} were all compiling, and none was seen to stop"
            )
            return
        holdup.certainty, holdup.thread = "suspect", jobs[0].thread
        holdup.phase = self._longest_phase(jobs[0].thread, safepoint.start, safepoint.end)
        holdup.explanation = (
            f"only a suspect: {holdup.thread} was in {holdup.phase or _TIER_NAMES[jobs[0].name]} "
            "and was not seen to stop, but V8 does not record whether it was Parked"
        )
