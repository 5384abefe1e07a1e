"""What all commands share: their common options, their exit statuses, and how they print."""

import json
import os
import re
import shlex
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..protocol.errors import InputError

if TYPE_CHECKING:
    from ..actors.scenario import Scenario
    from ..drivers.result import Result

VIOLATION, BAD_INPUT, INCONCLUSIVE = 1, 2, 3
# Where `check` saves a schedule, unless it is told.
TRACES = Path(".safepoint")

ScenarioArgument = Annotated[
    str,
    typer.Argument(metavar="SCENARIO", help="A built-in, file.py, file.py:function or file.js."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead.")]
Set = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Set a parameter.")
]
Without = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Remove a protection; `list` names them.")
]
Node = Annotated[
    str | None,
    typer.Option(metavar="VERSION", help="Whose rules: 20, 22, 24, 26 or next. [default: 26]"),
]
Trace = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Save the schedule (.jsonl or .jsonl.gz).")
]
Run = Annotated[
    str | None, typer.Option(metavar="ID", help="Which run of a log: its id or its position.")
]
Tier = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="JavaScript's highest tier: interpreter, maglev, turbofan."),
]
Model = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="TurboFan's graph: click, c2, firm, graal, turbofan."),
]
MaxSteps = Annotated[
    int | None,
    typer.Option(metavar="N", help="End a longer run as inconclusive. [default: 1,000,000]"),
]
MaxMemory = Annotated[
    int, typer.Option(metavar="MB", min=1, help="End as inconclusive past this much memory.")
]
Events = Annotated[
    int | None, typer.Option(metavar="N", min=0, help="Show at most the last N events.")
]

_STYLES = {"bold": "bold", "dim": "dim", "red": "bold red", "green": "bold green"}
_ACTOR_COLOURS = ("cyan", "magenta", "green", "yellow", "blue")


def paint(text: str, style: str) -> str:
    """Colour on a terminal, and plain text in a pipe."""
    if not text or not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        return text
    from rich.style import Style

    name = _STYLES.get(style) or _ACTOR_COLOURS[int(style[5:]) % len(_ACTOR_COLOURS)]
    return Style.parse(name).render(text)


def width() -> int:
    return shutil.get_terminal_size((140, 24)).columns


def emit_json(data: Any) -> None:
    # ASCII, so that it stays valid JSON in a pipe of any encoding.
    print(json.dumps(data))


@contextmanager
def only_json(wanted: bool) -> Iterator[None]:
    """Under --json, send whatever a scenario prints to standard error."""
    with redirect_stdout(sys.stderr if wanted else sys.stdout):
        yield


@contextmanager
def interruptible(wanted: bool) -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C, so that a trace gets its last steps and is named."""
    if not wanted:
        yield
        return
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual)


def parameters(
    scenario: "Scenario", settings: list[str] | None, **shorthands: str | None
) -> dict[str, Any]:
    """The values of --set, and of options such as --tier that stand for a parameter."""
    texts = {name: text for name, text in shorthands.items() if text is not None}
    for setting in settings or ():
        name, equals, texts[name] = setting.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {setting!r}")
    return {name: scenario.parameter(name).accept(text, text=True) for name, text in texts.items()}


def show(result: "Result", events: int | None) -> None:
    print(result.report(width=width(), paint=paint, events=events))


def save_by_default(result: "Result", *suffix: str) -> None:
    """Give a schedule that has no trace yet one in TRACES."""
    if result.trace is None and result.journal is not None and result.journal.whole:
        # A place of our own choosing must not cost the user a verdict if it cannot be written.
        with suppress(InputError):
            result.save(TRACES / f"{file_stem(result.scenario, result.journal.run, *suffix)}.jsonl")


def replay_command(trace: str, scenario: "Scenario | Result | None") -> str:
    words = ["safepoint", "replay", trace]
    if scenario and scenario.reference and not getattr(scenario, "builtin", False):
        words += ["--scenario", scenario.reference]
    return shlex.join(words)


def status(verdict: str) -> int:
    return {"ok": 0, "inconclusive": INCONCLUSIVE}.get(verdict, VIOLATION)


def show_printed(text: str) -> None:
    """What a script printed. A terminal gets its control characters as text."""
    from ..traces.describe import printable

    if sys.stdout.isatty():
        text = "\n".join(printable(line.expandtabs()) for line in text.split("\n"))
    sys.stdout.write(text)


def check_status(result: "Result", expect: str | None) -> int:
    if expect is not None and result.verdict == expect:
        return 0
    if result.ok and (expect is not None or result.reached is False):
        return VIOLATION
    return status(result.verdict)


def file_stem(*words: str) -> str:
    return ".".join(re.sub(r"[^\w-]+", "_", word)[:60] for word in words if word != "-")


def again(**changed: object) -> str:
    """This command line, with other values for some options."""
    words, names = [], {f"--{name}" for name in changed}
    arguments = iter(sys.argv[1:])
    for word in arguments:
        if word in names:
            next(arguments, None)
        elif word.partition("=")[0] not in names:
            words.append(word)
    words += [word for name, value in changed.items() for word in (f"--{name}", str(value))]
    return shlex.join(["safepoint", *words])
