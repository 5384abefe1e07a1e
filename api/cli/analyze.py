import sys
from pathlib import Path
from typing import Annotated

import typer

from . import output

AnyTrace = Annotated[
    Path,
    typer.Argument(
        metavar="TRACE", help="A trace of the emulator or of Node; - for standard input."
    ),
]


def command(trace: AnyTrace, run: output.Run = None, json: output.Json = False) -> None:
    """Measure pauses, waits and locks, and predict races and deadlocks."""
    from ..analysis import analyze
    from ..traces.analysis.report import report

    analysis = analyze(trace, run)
    if json:
        output.emit_json(analysis.to_json())
    else:
        text = report(analysis, output.paint)
        has_micro = "µ".encode(sys.stdout.encoding or "utf-8", "ignore")
        print(text if has_micro else text.replace(" µs", " us"))
    if analysis.races or analysis.lock_cycles:
        raise typer.Exit(output.VIOLATION)
    raise typer.Exit(output.status(analysis.verdict or "ok"))
