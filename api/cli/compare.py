from pathlib import Path
from typing import Annotated

import typer

from . import output


def command(
    first: Annotated[Path, typer.Argument(metavar="TRACE")],
    second: Annotated[Path, typer.Argument(metavar="OTHER")],
    run: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Which run of a log; give it twice if they differ."),
    ] = None,
    json: output.Json = False,
) -> None:
    """Show the first step at which two traces of one scenario part."""
    from ..traces.comparison import compare

    comparison = compare(first, second, tuple(run or [None]))
    if json:
        output.emit_json(comparison.to_json())
    else:
        print(comparison)
