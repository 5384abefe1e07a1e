"""All that the page's scripts are told about a trace."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from ..analysis.figures import Place
from ..analysis.report import MODELLED, Analysis, WholeTrace, holdup_duration
from ..analysis.spans import duration_text
from .lanes import Lanes
from .rows import NONE, VIOLATION, Rows


def page_data(trace: WholeTrace) -> dict[str, Any]:
    analysis, rows = trace.analysis, Rows()
    lanes = Lanes(trace, rows)
    rows.lanes.include(thread.thread for thread in analysis.threads)
    for event in trace.events:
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
        **_heading(analysis),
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
        "holdups": list(_holdups(trace, rows)),
        "texts": list(rows.texts),
    }


def _heading(analysis: Analysis) -> dict[str, Any]:
    pauses, jobs = analysis.gc_pauses, analysis.jobs
    figures = {
        "events": f"{analysis.events:,}",
        "modelled time" if analysis.clock == "modelled" else "time": duration_text(
            analysis.duration_us
        ),
        "GC pauses": f"{pauses.minor.count + pauses.major.count:,}",
        "longest time to safepoint": duration_text(analysis.time_to_safepoint.max_us),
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


def _culpable(trace: WholeTrace, rows: Rows, tones: tuple[int, ...]) -> list[int]:
    """The rows that break a rule or race; or, in a deadlock, each wait that never ends."""
    if trace.analysis.verdict == "deadlock":
        waits = (
            span for span in trace.spans if span.kind == "blocked" and span.detail == "deadlocked"
        )
        return sorted(rows.row_of(span.first) for span in waits)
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


def _holdups(trace: WholeTrace, rows: Rows) -> Iterator[dict[str, Any]]:
    for holdup in trace.analysis.time_to_safepoint.worst:
        if holdup.seq is None:
            key = "time_to_safepoint", holdup.initiator, holdup.start_us
            row = next(i for i, s in enumerate(trace.spans) if (s.kind, s.thread, s.start) == key)
        else:
            row = rows.row_of(holdup.seq)
        yield {
            "row": row,
            "until": holdup.start_us + holdup.duration_us,
            "duration": holdup_duration(holdup),
            "text": holdup.explanation,
        }
