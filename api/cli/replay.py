from pathlib import Path
from typing import Annotated

import typer

from . import output


def command(
    trace: Annotated[
        Path,
        typer.Argument(metavar="TRACE", help="A trace or a host's JSON log; - for standard input."),
    ],
    scenario: Annotated[
        str | None,
        typer.Option("--scenario", metavar="SCENARIO", help="Re-run this scenario's threads too."),
    ] = None,
    run: output.Run = None,
    json: output.Json = False,
) -> None:
    """Re-run a trace and compare every event."""
    from ..running import replay

    with output.only_json(json):
        result = replay(trace, scenario, run)
    if json:
        output.emit_json(result.to_json())
    else:
        output.show(result, 0)
    raise typer.Exit(output.status(result.verdict))
