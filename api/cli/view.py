import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..protocol.errors import InputError
from . import output
from .analyze import AnyTrace

if TYPE_CHECKING:
    from ..traces.analysis.report import Analysis


def command(
    trace: AnyTrace,
    file: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The page to write.")
    ],
    run: output.Run = None,
    json: output.Json = False,
) -> None:
    """Draw a trace as a timeline: one HTML file that works offline."""
    from ..analysis import view

    check_room(file, json)
    announce(view(trace, file, run), file, "html", "Open it in a browser.", json)


def check_room(file: Path, json: bool) -> None:
    if json and file.as_posix() in ("-", "/dev/stdout", "/dev/fd/1"):
        raise InputError(f"--json and -o {file} both need standard output; name a file")


def announce(analysis: "Analysis", file: Path, format: str, hint: str, json: bool) -> None:
    from ..traces.describe import printable
    from ..traces.files import is_stream

    if json:
        written = {"output": str(file), "format": format, "events": analysis.events}
        return output.emit_json(written | {"warnings": analysis.warnings})
    for warning in analysis.warnings:
        print("safepoint:", printable(warning), file=sys.stderr)
    # With `-o -` the file is all that standard output should carry.
    if not is_stream(file):
        print(f"Wrote {printable(str(file))}. {hint}")
