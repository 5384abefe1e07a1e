from pathlib import Path
from typing import Annotated

import typer

from ..protocol.errors import InputError
from . import output


def command(
    dump: Annotated[
        Path | None,
        typer.Argument(metavar="[DUMP]", help="A dump, a core file, or - for standard input."),
    ] = None,
    pid: Annotated[
        int | None,
        typer.Option("--pid", "-p", metavar="PID", min=1, help="Look into a live process (Linux)."),
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep what was seen, to diagnose later.")
    ] = None,
    json: output.Json = False,
) -> None:
    """Say why a Node process is stuck.

    Reads a live process, a core file, a debugger's output, or frames pasted into an issue.
    Exit status: 1 deadlock, blocked or spinning; 3 stall or incomplete; 0 none.
    """
    from ..diagnosis import diagnose

    if dump and pid:
        raise InputError("give a dump or --pid, not both")
    found = diagnose(None if pid else dump or "-", pid=pid, save=save)
    if json:
        output.emit_json(found.to_json())
    else:
        word, _, rest = str(found).partition(":")
        print(output.paint(word, "red" if found.is_stuck else "bold"), rest, sep=":")
    if found.diagnosis != "none":
        raise typer.Exit(output.VIOLATION if found.is_stuck else output.INCONCLUSIVE)
