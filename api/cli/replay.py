from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..protocol.errors import InputError
from . import output

if TYPE_CHECKING:
    from ..drivers.result import Result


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
    pdb: Annotated[
        bool, typer.Option("--pdb", help="Then debug the failing thread, in its own frame.")
    ] = False,
    json: output.Json = False,
) -> None:
    """Re-run a trace and compare every event."""
    from ..drivers.result import result_in
    from ..running import replay

    if pdb and (json or str(trace) == "-"):
        raise InputError("--pdb needs the terminal, so it cannot go with --json or with -")
    try:
        with output.only_json(json):
            result = replay(trace, scenario, run)
    except Exception as error:
        if not pdb or (raised := result_in(error)) is None:
            raise
        output.show(raised, 0)
        _debug(raised)
        raise typer.Exit(output.BAD_INPUT) from None
    if json:
        output.emit_json(result.to_json())
    else:
        output.show(result, 0)
    if pdb and not result.ok:
        _debug(result)
    raise typer.Exit(output.status(result.verdict))


def _debug(result: "Result") -> None:
    import pdb

    if result.traceback is None:
        remedy = "it needs --scenario, and a failing thread in Python"
        if result.scenario == "live":
            remedy = "for a live test, use `pytest --safepoint-replay=TRACE --pdb`"
        raise InputError(f"--pdb has no frame to stop in: {remedy}")
    pdb.post_mortem(result.traceback)
