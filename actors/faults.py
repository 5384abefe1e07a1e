"""Finding the line of the user's code behind a failure, and saying what went wrong there."""

import linecache
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_tb
from types import FrameType
from typing import Any

from ..protocol.errors import InputError, ScenarioError
from ..traces.events import Site, short_name

_EVENT_LOOPS = frozenset({"asyncio", "anyio", "trio", "sniffio"})
_ROOT = __name__.partition(".")[0]


class Abandoned(BaseException):
    """Thrown into a thread whose run is over."""


def place(site: Site) -> str:
    return f"{short_name(site[0])}:{site[1]}"


def is_library(module: str) -> bool:
    """Whether a module is part of the emulator. Built-in scenarios count as users' code."""
    return module.partition(".")[0] == _ROOT and not module.startswith(f"{_ROOT}.scenarios.")


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_users(frame: FrameType) -> bool:
    from sys import stdlib_module_names

    package = _package(frame)
    foreign = package in _EVENT_LOOPS or package in stdlib_module_names
    return not foreign and not is_library(str(frame.f_globals.get("__name__")))


def raised_at(error: BaseException) -> Site | None:
    """The innermost line of the user's code in a traceback."""
    lines = [(frame, line) for frame, line in walk_tb(error.__traceback__) if _is_users(frame)]
    return (lines[-1][0].f_code.co_filename, lines[-1][1]) if lines else None


def assertion_text(error: AssertionError) -> str:
    if text := str(error).partition("\n")[0]:
        return text
    *_, (frame, line) = walk_tb(error.__traceback__)
    return linecache.getline(frame.f_code.co_filename, line).strip() or "an assertion failed"


def foreign_await(thread: str, site: Site | None) -> ScenarioError:
    return ScenarioError(
        f"{place(site) + ': ' if site else ''}thread {thread!r} awaits something that is not an "
        "operation of its Thread. Only the live driver has an event loop; under a seed or the "
        "checker, model the wait with a variable or a pause point."
    )


def suspended_at(coroutine: Any) -> Site | None:
    """The innermost line of the user's code at which a coroutine is suspended."""
    site = None
    while frame := getattr(coroutine, "cr_frame", None):
        if _is_users(frame):
            site = frame.f_code.co_filename, frame.f_lineno
        coroutine = coroutine.cr_await
    return site


def located(error: Exception | SystemExit, thread: str | None = None) -> Exception:
    """An exception from a scenario, made to say where it happened."""
    site = raised_at(error)
    if isinstance(error, SystemExit):  # Its status would pass for a verdict.
        return ScenarioError(f"{place(site or ('', 0))}: a scenario must not exit the process")
    frames = [frame for frame, _ in walk_tb(error.__traceback__)]
    if thread and frames and _package(frames[-1]) in _EVENT_LOOPS:
        return foreign_await(thread, site)
    if not isinstance(error, InputError):
        error.add_note(f"raised in {f'thread {thread!r}' if thread else 'the scenario'}")
    elif site and not str(error).startswith(f"{short_name(site[0])}:"):
        error.args = (f"{place(site)}: {error}",)
    return error


@contextmanager
def catching_forgotten_awaits() -> Iterator[None]:
    """Turn Python's warning about a coroutine that never ran into an error.

    A thread that calls its own helper without `await` would otherwise pass, having done nothing.
    """
    if threading.current_thread() is not threading.main_thread():
        yield  # The warning filters are global, and only one thread may swap them safely.
        return
    forgotten: list[str] = []
    with warnings.catch_warnings():
        show = warnings.showwarning

        def intercept(text: Any, category: Any, file: str, line: int, *rest: Any) -> None:
            if "was never awaited" in str(text) and _inside_a_thread():
                forgotten.append(f"{place((file, line))}: {text}; `await` has been forgotten")
            else:
                show(text, category, file, line, *rest)

        warnings.filterwarnings("always", "coroutine .* was never awaited")
        warnings.showwarning = intercept  # type: ignore[assignment]
        yield
    if forgotten:
        raise ScenarioError(forgotten[0])


def _inside_a_thread() -> bool:
    from traceback import walk_stack

    body = f"{__package__}.thread_actor"
    return any(frame.f_globals.get("__name__") == body for frame, _ in walk_stack(None))
