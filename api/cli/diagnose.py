from pathlib import Path
from typing import Annotated

import typer

from . import output


def command(
    dump: Annotated[
        Path, typer.Argument(metavar="[DUMP]", help="A file, or - for standard input.")
    ] = Path("-"),
    json: output.Json = False,
) -> None:
    """Explain a thread dump of a hung process.

    Reads gdb, lldb, eu-stack, macOS sample, and frames pasted into an issue.
    Exit status: 1 deadlock, 3 incomplete, 0 stall or none.
    """
    from ..diagnosis import diagnose

    found = diagnose(dump)
    if json:
        output.emit_json(found.to_json())
    else:
        word, _, rest = str(found).partition(":")
        print(output.paint(word, "red" if word == "deadlock" else "bold"), rest, sep=":")
    statuses = {"deadlock": output.VIOLATION, "incomplete": output.INCONCLUSIVE}
    raise typer.Exit(statuses.get(found.diagnosis, 0))
