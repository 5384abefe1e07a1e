"""How a command ends when something has been raised. None of these is the status of a violation."""

import sys
from typing import TYPE_CHECKING, Any

from ..protocol.errors import InputError, suggestion
from . import output

if TYPE_CHECKING:
    from ..drivers.result import Result


def explain(error: BaseException, arguments: list[str]) -> int:
    from traceback import format_tb

    from ..actors.faults import is_misuse, place, raised_at
    from ..drivers.result import result_in
    from ..drivers.watchdog import Overrun
    from ..traces.events import source_line

    if isinstance(error, InputError):
        return fail(with_notes(str(error), error), arguments)
    if isinstance(error, Overrun | MemoryError | KeyboardInterrupt):
        reason = "memory ran out" if isinstance(error, MemoryError) else "interrupted"
        return fail(with_notes(str(error) or reason, error), arguments, output.INCONCLUSIVE)
    text = f"{type(error).__name__}: {error}"
    if (site := raised_at(error)) is None:
        stack = "".join(format_tb(error.__traceback__, -6))
        headline = f"internal error, which is a bug in safepoint: {text}\n{stack.rstrip()}"
        return fail(with_notes(headline, error), arguments)
    origin = "".join(f" ({note})" for note in _notes(error) if note.startswith("raised in"))
    text = f"{place(site)}: {text}{origin}."
    if isinstance(error, AttributeError) and error.name:
        text += suggestion(error.name, (name for name in dir(error.obj) if name[0] != "_"))
    text = with_notes(f"{text}\n    {source_line(site)}", error)
    if (result := result_in(error)) is None or is_misuse(error):
        return fail(text, arguments)
    output.save_by_default(result)
    if "--json" not in arguments:
        _show(result)
    return fail(text, arguments, details=result.to_json())


def _show(result: "Result") -> None:
    output.show(result, 200)
    if result.trace is not None:
        print("To replay it:", output.replay_command(result.trace, result))
    sys.stdout.flush()


def _notes(error: BaseException | None) -> list[str]:
    while error is not None and not hasattr(error, "__notes__"):
        error = error.__context__
    return getattr(error, "__notes__", [])


def with_notes(text: str, error: BaseException) -> str:
    """The notes say how a run got there, and where its trace is."""
    return "\n".join([text, *(note for note in _notes(error) if not note.startswith("raised in"))])


def fail(
    text: str,
    arguments: list[str],
    status: int = output.BAD_INPUT,
    details: dict[str, Any] | None = None,
) -> int:
    from ..traces.describe import printable

    if "--json" in arguments:
        output.emit_json({**(details or {}), "error": text})
    print("safepoint:", "\n".join(map(printable, text.split("\n"))), file=sys.stderr)
    return status
