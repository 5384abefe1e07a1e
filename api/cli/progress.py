"""One line on a terminal that says how far a search has got."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from ..checker.search import Report
from ..checker.verdict import count
from ..checking import Progress

_CLEAR = "\r\x1b[K"


@contextmanager
def showing_progress() -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    start = monotonic()

    def show(report: Report) -> None:
        if report.finding is not None:
            done = f"{report.finding.verdict} in {len(report.finding.steps):,} steps; shrinking"
        elif report.planned_runs:
            done = f"{report.runs:,} of {report.planned_runs:,} schedules"
        else:
            done = f"{count(report.states)} states"
        text = f"{report.method}: {done}, {monotonic() - start:.0f} s. Ctrl-C stops."
        print(_CLEAR + text, end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        print(_CLEAR, end="", file=sys.stderr, flush=True)
