"""All that the page's scripts are told about a trace."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from ...protocol.versions import title_of
from ..analysis.figures import Place
from ..analysis.report import MODELLED, Analysis, WholeTrace, holdup_duration
from ..analysis.spans import duration_text
from ..housekeeping import without_protocol
from .lanes import Lanes
from .rows import NONE, VIOLATION, Rows


def page_data(trace: WholeTrace) -> dict[str, Any]:
    plain = without_protocol(trace.events) if trace.events else None
    analysis, rows = trace.analysis, Rows(is_plain=plain is not None)
    lanes = Lanes(trace, rows)
    rows.lanes.include(thread.thread for thread in analysis.threads)
    for event in plain or trace.events:
        rows.add_event(event)
    if trace.events:
        for span in sorted(trace.spans, key=lambda span: (span.first, -span.last)):
            lanes.add_emulated(span)
    else:
        # The outer before the inner, but an empty span before one that begins where it ends.
        trace.spans.sort(key=lambda span: (span.start, span.duration > 0, -span.end))
        for span in trace.spans:
            lanes.add_real(span)
    columns = rows.columns()
    culpable = _culpable(trace, rows, columns["tone"])
    return {
        **_heading(analysis, len(rows.rows)),
        "plain": rows.is_plain,
        "rules": "" if rows.is_plain else _rules(trace),
        "events": columns,
        "extraTimes": lanes.extra_times or [analysis.duration_us],
        "duration": analysis.duration_us,
        "lanes": lanes.described(),
        "bands": lanes.bands(),
        "cells": rows.described_cells(),
        "sources": list(rows.sources.items()),
        "loop": rows.loop,
        "violation": _violation(analysis, rows, culpable),
        "culpable": culpable,
        "findings": list(_findings(analysis, rows)),
        "pauses": list(_pauses(trace, rows)),
        "holdups": list(_holdups(trace, rows)),
        "texts": list(rows.texts),
    }


def _heading(analysis: Analysis, rows: int) -> dict[str, Any]:
    pauses, jobs, worst = analysis.gc_pauses, analysis.jobs, analysis.time_to_safepoint.worst
    figures = {
        "events" if analysis.source == "emulator" else "spans": f"{rows:,}",
        "modelled time" if analysis.clock == "modelled" else "time": duration_text(
            analysis.duration_us
        ),
        "GC pauses": f"{pauses.minor.count + pauses.major.count:,}",
        "longest pause": duration_text(pauses.total.max_us),
        "longest time to safepoint": holdup_duration(worst[0]) if worst else "0",
        "background waits": f"{analysis.background_waits.total.count:,}",
        "compile jobs": f"{jobs.maglev.count + jobs.turbofan.count:,}",
    }
    return {
        "title": analysis.title,
        "file": PurePath(analysis.trace).name.encode(errors="replace").decode(),
        "emulated": analysis.source == "emulator",
        "clock": MODELLED if analysis.clock == "modelled" else "",
        "verdict": analysis.verdict,
        "explanation": analysis.explanation if analysis.complete else "",
        # The page may be passed on, so it names the trace without its folder.
        "warnings": [
            warning.replace(f"{analysis.trace}:", "Line ") for warning in analysis.warnings
        ],
        "figures": [item for item in figures.items() if item[1] not in ("0", "0 µs")],
    }


def _rules(trace: WholeTrace) -> str:
    return f"rules: {title_of(str(trace.events[0].get('node')))}" if trace.events else ""


def _culpable(trace: WholeTrace, rows: Rows, tones: tuple[int, ...]) -> list[int]:
    """The rows that break a rule or race; or, in a deadlock, each wait that never ends.

    The threads that others wait for come first, since they hold the cause.
    """
    if trace.analysis.verdict == "deadlock":
        waits = (
            span for span in trace.spans if span.kind == "blocked" and span.detail == "deadlocked"
        )
        standings = (event for event in trace.events if event["event"] == "standing")
        awaited = {str(name) for event in standings for name in event.get("waits_for") or ()}
        ordered = sorted(waits, key=lambda span: (span.thread not in awaited, span.first))
        return [rows.row_of(span.first) for span in ordered]
    return [row for row, tone in enumerate(tones) if tone == VIOLATION]


def _violation(analysis: Analysis, rows: Rows, culpable: list[int]) -> int:
    """The row that a counterexample opens on."""
    if analysis.verdict in (None, "ok", "inconclusive"):
        return NONE
    last = len(rows.rows) - 1
    return min(rows.loop, last) if rows.loop != NONE else max(culpable, default=last)


def _findings(analysis: Analysis, rows: Rows) -> Iterator[dict[str, Any]]:
    def link(place: Place) -> tuple[int, str]:
        return rows.row_of(place.seq), f"{place.thread} {place.action} at {place.at}"

    for race in analysis.races:
        links = [link(race.first), link(race.second)]
        yield {"title": f"Predicted data race on {race.variable}", "links": links}
    for cycle in analysis.lock_cycles:
        links = [link(place) for edge in cycle.edges for place in (edge.holds, edge.wants)]
        yield {"title": f"Predicted lock-order cycle: {', '.join(cycle.locks)}", "links": links}


def _pauses(trace: WholeTrace, rows: Rows) -> Iterator[dict[str, Any]]:
    for pause in trace.analysis.gc_pauses.longest:
        yield {
            "row": _row_of(trace, rows, pause.seq, ("pause", pause.thread, pause.start_us)),
            "until": pause.start_us + pause.duration_us,
            "duration": duration_text(pause.duration_us),
            "text": f"{pause.kind} GC ({pause.reason}) on {pause.thread}, "
            f"at {duration_text(pause.start_us)}",
        }


def _holdups(trace: WholeTrace, rows: Rows) -> Iterator[dict[str, Any]]:
    for holdup in trace.analysis.time_to_safepoint.worst:
        key = "time_to_safepoint", holdup.initiator, holdup.start_us
        yield {
            "row": _row_of(trace, rows, holdup.seq, key),
            "until": holdup.start_us + holdup.duration_us,
            "duration": holdup_duration(holdup),
            "text": holdup.explanation,
        }


def _row_of(trace: WholeTrace, rows: Rows, seq: int | None, span: tuple[str, str, int]) -> int:
    """By an event's number or, in a trace of Node, by a span's kind, thread and start."""
    if seq is not None:
        return rows.row_of(seq)
    return next(row for row, s in enumerate(trace.spans) if (s.kind, s.thread, s.start) == span)
