"""Spans laid out in lanes. Within a lane's track no two spans overlap."""

from collections import defaultdict
from typing import Any

from ..analysis.report import WholeTrace
from ..analysis.spans import Span, span_label
from ..describe import describe
from ..events import isolate_of
from ..routes import COORDINATOR, HEAP, LOCK, SERVICE
from .rows import Rows

# The kinds that share a track, and the tracks' order from the top.
_GROUPS = {
    **dict.fromkeys(("running", "parked", "blocked"), 0),
    **dict.fromkeys(("pause", "collecting"), 1),
    **dict.fromkeys(("time_to_safepoint", "stopped"), 2),
    "job": 3,
    "phase": 4,
    **dict.fromkeys(("wait", "request"), 5),
    **dict.fromkeys(("hold", "http"), 6),
}
_DEEPEST = 4
# What the services and the states are to a run that uses none of V8's protocol.
_PLAIN_NAMES = {COORDINATOR: "signals", HEAP: "variables"}
_PLAIN_STYLES = {
    **dict.fromkeys(("running", "parked"), "ready"),
    **dict.fromkeys(("blocked_running", "blocked_parked"), "blocked"),
}


class Lanes:
    """A span's ends are points: rows, or for Node further times that follow those of the rows."""

    def __init__(self, trace: WholeTrace, rows: Rows) -> None:
        self.extra_times: list[int] = []
        self._trace = trace
        self._rows = rows
        self._threads = [thread.thread for thread in trace.analysis.threads]
        # Each track is flat: from, to, style, label; and again.
        self._tracks: defaultdict[str, dict[tuple[int, int], list[int]]] = defaultdict(dict)
        self._ends: dict[tuple[str, int, int], int] = {}
        self._bands: defaultdict[str, list[int]] = defaultdict(list)

    def add_real(self, span: Span) -> None:
        row = len(self._rows.rows)
        self._rows.add_span(span)
        self.extra_times.append(span.end)
        end = len(self._trace.spans) + row
        self._add(span.thread, span, (row, end), (span.start, span.end), span_label(span))
        if span.kind in ("time_to_safepoint", "stopped"):
            self._bands[span.thread] += self._flat(span, (row, end), "")

    def add_emulated(self, span: Span) -> None:
        rows, lane, label = self._rows, span.thread, span_label(span)
        points = (
            rows.row_of(span.first),
            rows.row_of(span.last) if span.finished else len(rows.rows),
        )
        if rows.is_plain and span.kind in ("running", "parked"):
            label = ""
        if rows.seqs[points[0] : points[0] + 1] == [span.first]:
            rows.tags[points[0]] += f"\n{self._style(span)}\n{label}"
        elif span.kind == "hold":
            return  # It was taken in housekeeping, which has no rows.
        if span.kind in ("wait", "request") or points[0] >= points[1]:
            return
        if span.kind == "hold":
            lane, label = LOCK + span.name, span.thread
        elif span.kind in ("time_to_safepoint", "stopped"):
            lane = COORDINATOR
            self._bands[span.detail] += self._flat(span, points, "")
        elif span.kind == "blocked":
            label = describe(self._trace.events[span.first]).removeprefix("blocked: ")
        self._add(lane, span, points, points, label)

    def _flat(self, span: Span, points: tuple[int, int], label: str) -> list[int]:
        return [*points, self._rows.texts[self._style(span)], self._rows.texts[label]]

    def _style(self, span: Span) -> str:
        style: str = span.kind
        if span.kind == "blocked":
            waits = {"Running": "blocked_running", "Parked": "blocked_parked"}
            style = waits.get(span.detail, "deadlocked")
        return _PLAIN_STYLES.get(style, style) if self._rows.is_plain else style

    def _add(
        self, lane: str, span: Span, points: tuple[int, int], extent: tuple[int, int], label: str
    ) -> None:
        if (group := _GROUPS.get(span.kind)) is None:
            return
        for depth in range(_DEEPEST):
            if self._ends.get((lane, group, depth), extent[0]) <= extent[0]:
                self._ends[lane, group, depth] = extent[1]
                track = self._tracks[lane].setdefault((group, depth), [])
                track += self._flat(span, points, label)
                return

    def described(self) -> list[dict[str, Any]]:
        """In the order of `rows.lanes`."""
        self._rows.lanes.include(self._tracks)
        return [self._describe(name) for name in self._rows.lanes]

    def _describe(self, name: str) -> dict[str, Any]:
        tracks = [track for _, track in sorted(self._tracks[name].items())]
        if not (self._trace.events and name.startswith(SERVICE)):
            return {"name": name, "kind": "thread", "tracks": tracks}
        kind, prefix = ("lock", LOCK) if name.startswith(LOCK) else ("service", SERVICE)
        shown = self._rows.is_plain and _PLAIN_NAMES.get(name)
        return {"name": shown or name.removeprefix(prefix), "kind": kind, "tracks": tracks}

    def bands(self) -> list[dict[str, Any]]:
        return [
            {
                "spans": spans,
                "lanes": [self._rows.lanes[t] for t in self._threads if self._stops(key, t)],
            }
            for key, spans in self._bands.items()
        ]

    def _stops(self, isolate: str, thread: str) -> bool:
        if self._trace.events:
            return isolate_of(thread) == isolate
        # Node's isolates share the pool.
        return thread == isolate or thread not in self._bands
