import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from ..protocol.errors import InputError, unknown
from . import output


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A built-in scenario.")],
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="A new .py file, or a folder for it.")
    ] = None,
    json: output.Json = False,
) -> None:
    """Copy a built-in scenario's source to a file, to edit. Never overwrites."""
    from ..scenarios import BUILTINS, builtin
    from ..traces.files import write_file

    if name not in BUILTINS:
        raise unknown("scenario", name, BUILTINS)
    source = builtin(name).file
    assert source is not None
    target = file or Path()
    if os.path.isdir(target):
        target /= source.name
    if target.suffix.lower() != ".py":
        raise InputError(f"{target} must end in .py, or it could not be run as a scenario")
    if os.path.lexists(target):
        raise InputError(f"{target} exists already; name another file")
    write_file(target, [source.read_bytes()])
    if json:
        return output.emit_json({"scenario": name, "file": str(target)})
    print(f"Wrote {target}. Edit it, then:", shlex.join(["safepoint", "check", str(target)]))
