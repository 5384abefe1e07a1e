"""A stretch of time on one thread: what the timeline draws and `export` writes."""

from typing import Literal

from msgspec import Struct

SpanKind = Literal[
    "running",
    "parked",
    "blocked",
    "pause",
    "time_to_safepoint",
    "stopped",
    "wait",
    "job",
    "phase",
    "hold",
    "request",
    "collecting",
    "http",
]

# How many of Node's may be held in memory.
MAX_SPANS = 4_000_000
GLOBAL, MAIN = "global", "main"
TIER_NAMES = {"maglev": "Maglev", "turbofan": "TurboFan"}

_LABELS = {
    "running": "Running",
    "parked": "Parked",
    "time_to_safepoint": "time to safepoint",
    "stopped": "world stopped",
    "request": "a thread's request for a GC",
}


class Span(Struct, gc=False):
    kind: SpanKind
    thread: str
    start: int
    end: int
    # "minor" or "major"; "safepoint" or "unpark"; a tier, a phase, a lock, or the awaited message;
    # V8's name for the pool's GC work; "server" or "client".
    name: str = ""
    # A pause's reason, a job's function, a blocked thread's state, or a request's URL. Of a
    # safepoint, its isolate or GLOBAL; of a wait in Node, MAIN if the thread runs JavaScript.
    detail: str = ""
    # The `seq` of the events that begin and end it, in a trace of the emulator.
    first: int = 0
    last: int = 0
    # False if the trace ends first. Such a span is drawn, but not counted.
    finished: bool = True

    @property
    def duration(self) -> int:
        return self.end - self.start


def duration_text(microseconds: int) -> str:
    if microseconds < 10_000:
        return f"{microseconds:,} µs"
    if microseconds < 10_000_000:
        return f"{microseconds / 1e3:,.1f} ms"
    return f"{microseconds / 1e6:,.1f} s"


def span_label(span: Span) -> str:
    match span.kind:
        case "pause":
            return f"{span.name} GC ({span.detail})"
        case "job":
            tier = TIER_NAMES.get(span.name, span.name)
            return f"{tier} job" + (f" for {span.detail}" if span.detail else "")
        case "wait":
            return "asleep in Unpark" if span.name == "unpark" else "stopped at a poll"
        case "blocked":
            return f"blocked in {span.name}"
        case "time_to_safepoint" if span.detail == GLOBAL:
            return "time to global safepoint"
        case "http":
            return f"HTTP {span.name} request {span.detail}".strip()
        case "hold":
            return f"holds {span.name}"
    return _LABELS.get(span.kind, span.name)


def span_text(span: Span) -> str:
    ending = duration_text(span.duration) if span.finished else "not over when the trace ends"
    return f"{span_label(span)}, {ending}"
