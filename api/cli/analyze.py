import sys
from pathlib import Path
from typing import Annotated

import typer

from ..protocol.errors import InputError
from . import output

AnyTrace = Annotated[
    Path,
    typer.Argument(
        metavar="TRACE",
        help="A trace of the emulator, or a trace or log of Node; - for standard input.",
    ),
]


def command(
    trace: AnyTrace,
    later: Annotated[
        Path | None, typer.Argument(metavar="[LATER]", help="A later run to compare it with.")
    ] = None,
    budget: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=LIMIT",
            help="Exit with 1 if a figure is over: gc_pauses.major.max_us=50ms, deopts.count=+10%.",
        ),
    ] = None,
    run: output.Run = None,
    json: output.Json = False,
) -> None:
    """Measure pauses, waits and deopts; predict races and deadlocks; compare two runs."""
    from ..analysis import analyze
    from ..traces.analysis.report import report

    analysis = analyze(later or trace, run, baseline=later and trace, budget=_limits(budget or []))
    if json:
        output.emit_json(analysis.to_json())
    else:
        text = report(analysis, output.paint)
        has_micro = "µ".encode(sys.stdout.encoding or "utf-8", "ignore")
        print(text if has_micro else text.replace(" µs", " us"))
    raise typer.Exit(output.status(analysis.status))


def _limits(budgets: list[str]) -> dict[str, str]:
    limits = {}
    for budget in budgets:
        field, _, limit = map(str.strip, budget.rpartition("="))
        if not field:
            raise InputError(f"--budget takes FIELD=LIMIT, not {budget!r}")
        if field in limits:
            raise InputError(f"--budget gives {field} two limits")
        limits[field] = limit
    return limits
