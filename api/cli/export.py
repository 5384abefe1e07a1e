from pathlib import Path
from typing import Annotated

import typer

from . import output
from .analyze import AnyTrace
from .view import announce, check_room

_HINTS = {
    "perfetto": "Open it at ui.perfetto.dev.",
    "mermaid": "Paste it into a bug report.",
    "pytest": "Run it with pytest: it fails until the bug is fixed.",
}


def command(
    trace: AnyTrace,
    file: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")
    ],
    format: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="perfetto, mermaid (.mmd, .md) or pytest (.py)."),
    ] = None,
    events: output.Events = None,
    scenario: Annotated[
        str | None,
        typer.Option("--scenario", metavar="SCENARIO", help="For pytest: where the scenario is."),
    ] = None,
    run: output.Run = None,
    json: output.Json = False,
) -> None:
    """Write trace-event JSON for Perfetto, a Mermaid diagram, or a regression test."""
    from ..analysis import export, format_for

    check_room(file, json)
    format = format_for(file, format)
    analysis = export(trace, file, run, format=format, events=events, scenario=scenario)
    announce(analysis, file, format, _HINTS[format], json)
