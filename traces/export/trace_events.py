"""Trace-event JSON, which Perfetto opens. An event has V8's own name wherever V8 has one."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from msgspec import json

from .. import v8_names as names
from ..analysis.report import WholeTrace
from ..analysis.spans import Span
from ..events import Event, isolate_of, thread_of

_PID = 1
_OURS = "safepoint"
_encode = json.Encoder().encode

_V8_NAMES = {
    **{("pause", kind): (name, "devtools.timeline,v8") for name, kind in names.PAUSES.items()},
    **{("wait", kind): (name, names.GC) for name, kind in names.WAITS.items()},
    **{("main wait", kind): (name, names.GC) for name, kind in names.MAIN_WAITS.items()},
    **{("job", tier): (name, names.COMPILE) for name, tier in names.JOBS.items()},
    ("time_to_safepoint", ""): (names.TIME_TO_SAFEPOINT, names.GC),
}
# Slices on one track must nest. These do not nest with the rest, so each gets a track of its own.
_OWN_TRACKS = {"running": "state", "parked": "state", "blocked": "state", "stopped": "world"}


def converted(trace: WholeTrace) -> Iterator[Event]:
    """A run of the emulator. Its own events come first, and `analyze` reads those."""
    tracks = _Tracks(trace)
    instants = _instants(trace.events, tracks)
    ordered = sorted(trace.spans, key=lambda span: (span.start, -span.end, span.first, -span.last))
    slices = (event for span in ordered for event in _slices(span, tracks))
    return chain(instants, slices, tracks.metadata(trace.analysis.title))


def gzipped(pieces: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(3, wbits=31)
    yield from map(compressor.compress, pieces)
    yield compressor.flush()


def encoded(events: Iterator[Any]) -> Iterator[bytes]:
    yield b'{"traceEvents":['
    separator = b"\n"
    while batch := list(islice(events, 1000)):
        yield separator + b",\n".join(map(_encode, batch))
        separator = b",\n"
    yield b"\n]}\n"


class _Tracks:
    def __init__(self, trace: WholeTrace) -> None:
        self.mains = {
            e["actor"] for e in trace.events if e["event"] == "thread" and e.get("kind") == "main"
        }
        self._ranks = {t.thread: rank for rank, t in enumerate(trace.analysis.threads)}
        self._ids = {(thread, ""): rank + 1 for thread, rank in self._ranks.items()}

    def id(self, thread: str, part: str = "") -> int:
        return self._ids.setdefault((thread, part), len(self._ids) + 1)

    def metadata(self, title: str) -> Iterator[Event]:
        common = {"ph": "M", "cat": "__metadata", "ts": 0, "pid": _PID}
        yield common | {"tid": 1, "name": "process_name", "args": {"name": title}}
        order = sorted(self._ids, key=lambda track: (self._ranks.get(track[0], 0), track[1]))
        for index, (thread, part) in enumerate(order):
            track = common | {"tid": self._ids[thread, part]}
            name = f"{thread}: {part}" if part else thread
            yield track | {"name": "thread_name", "args": {"name": name}}
            yield track | {"name": "thread_sort_index", "args": {"sort_index": index}}


def _instants(events: Iterable[Event], tracks: _Tracks) -> Iterator[Event]:
    time = 0
    for event in events:
        time = event.get("t", time)
        track = tracks.id(thread_of(event["actor"]), "messages") if "actor" in event else 1
        yield {
            "pid": _PID,
            "tid": track,
            "ts": time,
            "ph": "i",
            "cat": names.EMBEDDED,
            "name": event["event"],
            "s": "t",
            "args": event,
        }


def _slices(span: Span, tracks: _Tracks) -> Iterator[Event]:
    main = span.thread in tracks.mains
    part = f"holds {span.name}" if span.kind == "hold" else _OWN_TRACKS.get(span.kind, "")
    if main and span.kind == "phase":
        part = "phase"
    elif span.kind in ("time_to_safepoint", "stopped") and span.detail != isolate_of(span.thread):
        part = f"stops main{span.detail}"
    name, category = _name(span, main)
    event = {"pid": _PID, "tid": tracks.id(span.thread, part), "cat": category, "name": name}
    if span.kind == "request":
        yield event | {
            "ts": span.end,
            "ph": "I",
            "s": "t",
            "args": {"duration": span.duration / 1000},
        }
        return
    detail = {"pause": "type", "job": "function"}.get(span.kind)
    event |= {"ts": span.start, "args": {detail: span.detail} if detail else {}}
    if not span.finished and span.kind == "time_to_safepoint":
        # It counts for as long as it lasted, and a slice with no end would have no duration.
        yield event | {"ph": "X", "dur": span.duration, "args": {"reached": False}}
    elif not span.finished:
        yield event | {"ph": "B"}
    elif span.kind == "pause":
        yield event | {"ph": "B"}
        yield event | {"ph": "E", "ts": span.end, "args": {}}
    else:
        yield event | {"ph": "X", "dur": span.duration}


def _name(span: Span, main: bool) -> tuple[str, str]:
    match span.kind:
        case "wait" if main:
            return _V8_NAMES["main wait", span.name]
        case "job" if main or ("job", span.name) not in _V8_NAMES:
            return f"{span.name} job", _OURS
        case "pause" | "wait" | "job" | "time_to_safepoint":
            return _V8_NAMES[span.kind, span.name]
        case "request":
            return names.REQUEST, names.GC
        case "phase" if span.name.startswith("Maglev"):
            return f"V8.Maglev.{span.name.removeprefix('Maglev')}", names.COMPILE
        case "phase" if span.name.startswith("TF"):
            return f"V8.{span.name}", names.TURBOFAN
        case "blocked":
            return f"blocked in {span.name}", _OURS
        case "stopped":
            return "world stopped", _OURS
    return span.name or span.kind.capitalize(), _OURS
