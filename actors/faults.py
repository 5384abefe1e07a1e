"""Finding the line of the user's code behind a failure, and saying what went wrong there."""

import ast
import linecache
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import reduce
from inspect import getattr_static
from traceback import walk_stack, walk_tb
from types import FrameType
from typing import Any, NamedTuple

from ..protocol.errors import InputError, ScenarioError
from ..traces.events import Site, short_name

_EVENT_LOOPS = frozenset({"asyncio", "anyio", "trio", "sniffio"})
# What the emulator itself calls.
_LIBRARIES = _EVENT_LOOPS | {
    *("click", "cloudpickle", "distributed", "loky", "msgspec", "numpy", "outcome", "oxidd"),
    *("psutil", "rich", "structlog", "typer"),
}
_ROOT = __name__.partition(".")[0]

_catcher = ContextVar[tuple[list[str], bool] | None]("forgotten_awaits", default=None)
_warn: Callable[[Any], None] = warnings._warn_unawaited_coroutine  # type: ignore[attr-defined]


class Abandoned(BaseException):
    """Thrown into a thread whose run is over."""


def place(site: Site) -> str:
    return f"{short_name(site[0])}:{site[1]}"


def is_library(module: str) -> bool:
    """Whether a module is part of the emulator. Built-in scenarios count as users' code."""
    return module.partition(".")[0] == _ROOT and not module.startswith(f"{_ROOT}.scenarios.")


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def is_users(frame: FrameType) -> bool:
    package = _package(frame)
    foreign = package in _LIBRARIES or package in sys.stdlib_module_names
    return not foreign and not is_library(str(frame.f_globals.get("__name__")))


def site_of(frame: FrameType, line: int | None) -> Site:
    """Some instructions, such as a loop's jump back, have no line, and get the one before."""
    code = frame.f_code
    before = (n for start, _, n in reversed([*code.co_lines()]) if n and start <= frame.f_lasti)
    return code.co_filename, line or next(before, code.co_firstlineno)


def raised_at(error: BaseException) -> Site | None:
    """The innermost line of the user's code in a traceback."""
    lines = [(frame, line) for frame, line in walk_tb(error.__traceback__) if is_users(frame)]
    return (lines[-1][0].f_code.co_filename, lines[-1][1]) if lines else None


def is_misuse(error: BaseException) -> bool:
    """Whether the user's code has only called the emulator wrongly, so that its line says all."""
    *_, (innermost, _) = walk_tb(error.__traceback__)
    if isinstance(error, AttributeError) and is_library(type(error.obj).__module__):
        return True
    if isinstance(error, TypeError) and re.match(r"(Thread|Isolate)\.\w+\(\)", str(error)):
        return True
    return isinstance(error, InputError) or is_library(innermost.f_globals.get("__name__", ""))


def assertions() -> tuple[type[BaseException], ...]:
    """What a failed assertion raises. `pytest.fail` and `pytest.raises` have their own class."""
    pytest = sys.modules.get("pytest")
    return (AssertionError, pytest.fail.Exception) if pytest else (AssertionError,)


def assertion_text(error: BaseException) -> str:
    if text := str(error).partition("\n")[0]:
        return text
    *_, (frame, line) = walk_tb(error.__traceback__)
    return linecache.getline(frame.f_code.co_filename, line).strip() or "an assertion failed"


def needs_a_loop(what: str) -> str:
    return (
        f"uses {what}, which is not an operation of its Thread. That needs an event loop, and "
        "`run` and `check` have none. To explore async code on the live driver, put "
        "`@pytest.mark.safepoint(runs=N)` on an async test"
    )


class Whereabouts(NamedTuple):
    """The innermost frame of the user's code in a stack."""

    frame: FrameType
    line: int
    # What it has called there of asyncio, anyio or trio, such as "asyncio.Lock"; or "".
    call: str

    @property
    def site(self) -> Site:
        return site_of(self.frame, self.line)

    @property
    def doing(self) -> str:
        return self.call and f"awaiting {self.call}"


def whereabouts(stack: Iterable[tuple[FrameType, int]]) -> Whereabouts | None:
    """`stack` has the outermost frame first."""
    inner: list[FrameType] = []
    for frame, line in reversed([*stack]):
        if is_users(frame):
            called = next((f for f in inner if _package(f) in (*_EVENT_LOOPS, _ROOT)), None)
            return Whereabouts(frame, line, _loop_name(called) if called else "")
        inner.insert(0, frame)
    return None


def _loop_name(frame: FrameType) -> str:
    owner = frame.f_locals.get("self")
    name = frame.f_code.co_name if owner is None else type(owner).__name__
    return f"{_package(frame)}.{name}" if _package(frame) in _EVENT_LOOPS else ""


def awaiting(coroutine: Any) -> Iterator[tuple[FrameType, int]]:
    """The stack of a suspended coroutine."""
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame, frame.f_lineno
        coroutine = coroutine.cr_await


def suspended_at(coroutine: Any) -> Whereabouts | None:
    return whereabouts(awaiting(coroutine))


def foreign_await(thread: str, at: Whereabouts | None) -> ScenarioError:
    what = (at and (at.call or _loop_call_around(at.frame, at.line))) or "an awaitable"
    return ScenarioError(
        f"{f'{place(at.site)}: ' if at else ''}thread {thread!r} {needs_a_loop(what)}"
    )


def _loop_call_around(frame: FrameType, line: int) -> str:
    """A call such as `gather`, to which this line gives its operations. No stack shows that."""
    last = max(number or 0 for _, _, number in frame.f_code.co_lines())
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))):
            if (
                not isinstance(node, ast.Call)
                or not line <= (node.end_lineno or 0)
                or node.lineno > last
            ):
                continue
            if node.lineno <= line or any(isinstance(each, ast.Starred) for each in node.args):
                first, *rest = ast.unparse(node.func).split(".")
                found = frame.f_locals.get(first, frame.f_globals.get(first))
                found = reduce(lambda owner, name: getattr_static(owner, name, None), rest, found)
                if (
                    package := str(getattr(found, "__module__", "")).partition(".")[0]
                ) in _EVENT_LOOPS:
                    return f"{package}.{[first, *rest][-1]}"
    return ""


def located(error: Exception | SystemExit, thread: str | None = None) -> Exception:
    """An exception from a scenario, made to say where it happened."""
    site = raised_at(error)
    if isinstance(error, SystemExit):  # Its status would pass for a verdict.
        return ScenarioError(f"{place(site or ('', 0))}: a scenario must not exit the process")
    stack = list(walk_tb(error.__traceback__))
    if thread and stack and _package(stack[-1][0]) in _EVENT_LOOPS:
        return foreign_await(thread, whereabouts(stack))
    if thread and stack and stack[-1][0].f_code.co_name == "check_awaited":
        # Nothing has been forgotten if the operations are meant for `gather`.
        for frame, line in reversed(stack):
            if is_users(frame) and (call := _loop_call_around(frame, line)):
                return foreign_await(thread, Whereabouts(frame, line, call))
    if not isinstance(error, InputError):
        error.add_note(f"raised in {f'thread {thread!r}' if thread else 'the scenario'}")
    elif site and not str(error).startswith(f"{short_name(site[0])}:"):
        error.args = (f"{place(site)}: {error}",)
    return error


@contextmanager
def catching_forgotten_awaits(*, attached: bool = False) -> Iterator[list[str]]:
    """Turn Python's warning about a coroutine that never ran into an error, on leaving the block.

    A thread that calls its own helper without `await` would otherwise pass, having done nothing.
    This covers the tasks and Python threads that inherit the block's context, and no others. Only
    the threads' code counts, unless the block is itself an `attached` thread. Yields the messages.
    """
    # The interpreter reports through this function. Warning filters are shared by all Python
    # threads, so they could not be swapped safely.
    warnings._warn_unawaited_coroutine = _never_awaited  # type: ignore[attr-defined]
    forgotten: list[str] = []
    outer = _catcher.get()
    _catcher.set((forgotten, attached))
    try:
        yield forgotten
    finally:
        _catcher.set(outer)  # Not `reset`: another task may be the one to leave.
    if forgotten:
        raise ScenarioError(forgotten[0])


def _never_awaited(coroutine: Any) -> None:
    forgotten, attached = _catcher.get() or (None, False)
    stack = list(walk_stack(sys._getframe()))
    body = f"{__package__}.thread_actor"
    inside = attached or any(frame.f_globals.get("__name__") == body for frame, _ in stack)
    if forgotten is None or not inside:
        return _warn(coroutine)
    frame, line = next((each for each in stack if is_users(each[0])), stack[-1])
    forgotten.append(
        f"{place(site_of(frame, line))}: coroutine {coroutine.__qualname__!r} "
        "was never awaited; `await` has been forgotten"
    )
