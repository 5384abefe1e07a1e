"""One line on a terminal that says how far a search has got."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from ..checker.options import Report
from ..checker.verdict import count
from ..checking import Progress


@contextmanager
def showing_progress() -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    start = monotonic()
    line = Live(
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    )

    def show(report: Report) -> None:
        if report.findings:
            last = report.findings[-1]
            done = f"{count(report.states)} states, {last.verdict} in {len(last.steps):,} steps"
        elif report.planned_runs:
            done = f"{report.runs:,} of {report.planned_runs:,} schedules"
        else:
            done = f"{count(report.states)} states"
        text = f"{report.method}: {done}, {monotonic() - start:.0f} s. Ctrl-C stops."
        line.update(Text(text), refresh=True)

    with line:
        yield show
