"""The command line. Each command is the function `command` of a module here.

Those modules import the emulator only once they run, so that `--help` is quick.
"""

import os
import sys
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from ..protocol import VERSION
from .errors import explain, fail, with_notes
from .output import BAD_INPUT, INCONCLUSIVE, emit_json

COMMANDS = (
    "list",
    "run",
    "check",
    "replay",
    "compare",
    "analyze",
    "view",
    "export",
    "diagnose",
    "watch",
    "ir",
    "copy",
)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"safepoint {VERSION}")
        raise typer.Exit


def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    """Emulate and check how V8's main thread, compiler threads and collector synchronise.

    Exit status: 0 no violation, 1 violation, 2 bad input, 3 inconclusive.
    """


def main(arguments: list[str] | None = None) -> NoReturn:
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    app = typer.Typer(
        callback=_about,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [name for name in COMMANDS if [name] == arguments[:1]] or COMMANDS:
        app.command(name)(import_module(f"{__name__}.{name}").command)
    sys.exit(_invoke(app, arguments))


def _invoke(app: typer.Typer, arguments: list[str]) -> int:
    try:
        try:
            app(arguments, prog_name="safepoint")
        finally:
            sys.stdout.flush()
    except SystemExit as stop:
        # Typer ends with 130 after Ctrl-C. What a run wrote before it is kept.
        if stop.code == 130:
            return fail(with_notes("interrupted", stop), arguments, INCONCLUSIVE)
        if isinstance(stop.__context__, BrokenPipeError):
            return BAD_INPUT  # Typer's own status for it, 1, would pass for a violation.
        if isinstance(stop.__context__, typer.Abort):  # And likewise for an EOFError.
            return explain(stop.__context__.__context__ or stop.__context__, arguments)
        if stop.code == BAD_INPUT and "--json" in arguments:
            emit_json({"error": "the command line is not valid; see standard error"})
        return stop.code if isinstance(stop.code, int) else 0
    except OSError as error:
        if error.filename is not None or getattr(error, "__notes__", None):
            return explain(error, arguments)
        # Standard output is closed or full. Python would try it again on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return BAD_INPUT
        return fail(f"cannot write the output: {error.strerror}", [])
    except BaseException as error:
        return explain(error, arguments)
    return 0
