"""What the failing threads held when a run ended: their frames, locals and asserted values.

Nothing is recorded while a run goes well. A thread that has failed is still suspended at its last
message, or is in the traceback of its exception, and is read from there.
"""

import ast
import gc
import linecache
import re
import reprlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from traceback import walk_tb
from types import FrameType, ModuleType, TracebackType
from typing import Any

from msgspec import Struct

from ..actors.faults import is_library, is_users, place, site_of
from ..protocol.variables import Access
from ..traces.events import Entry, Marker, source_line

# The user's frames with their lines, outermost first.
Stack = list[tuple[FrameType, int]]

_MOST_FRAMES = 20
# An expression made of these can be evaluated again, and gives what the assertion saw.
_PURE = (
    *(ast.Name, ast.Attribute, ast.Subscript, ast.Slice, ast.Constant, ast.Tuple, ast.BinOp),
    *(ast.UnaryOp, ast.operator, ast.unaryop, ast.expr_context),
)


class _Brief(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxstring = self.maxother = 80
        self.maxtuple = self.maxlist = self.maxdict = self.maxset = self.maxfrozenset = 12
        self.maxlevel = 3

    def repr_instance(self, value: Any, level: int) -> str:
        """An address says nothing, and differs from run to run. Attributes say something."""
        kind: Any = type(value)
        if kind.__repr__ is not object.__repr__:
            return re.sub(" at 0x[0-9a-f]+", "", super().repr_instance(value, level))
        attributes = getattr(value, "__dict__", {}) if level == self.maxlevel else {}
        shown = [f"{k}={self.repr1(v, 1)}" for k, v in attributes.items() if _is_data(v)]
        shown[6:] = ["..."] * (not shown or len(shown) > 6)
        return f"{kind.__name__}({', '.join(shown)})"


class Frame(Struct, frozen=True):
    """One call of the user's code. Values are given as text."""

    actor: str
    function: str
    at: str
    text: str
    locals: dict[str, str]
    # In an `assert` that failed: its subexpressions.
    values: dict[str, str]


def brief(value: object) -> str:
    try:
        return _Brief().repr(value)
    except Exception:
        return f"<{type(value).__name__}>"


def raised_in(error: BaseException) -> Stack:
    return [(frame, line) for frame, line in walk_tb(error.__traceback__) if is_users(frame)]


def suspended_in(coroutine: Any, *, asserting: bool) -> Stack:
    """The stack of a suspended thread; or, if it is reporting an `assert`, the stack at that."""
    stack: dict[FrameType, int] = {}
    failure = None
    while frame := getattr(coroutine, "cr_frame", None):
        if is_users(frame):
            stack[frame] = frame.f_lineno
        # An `async with` that is being left holds its exception under no name.
        for held in gc.get_referents(coroutine) if asserting else ():
            failure = held if isinstance(held, AssertionError) else failure
        coroutine = coroutine.cr_await
    return list((stack | dict(raised_in(failure) if failure else ())).items())


def as_traceback(stack: Stack) -> TracebackType | None:
    """What `pdb.post_mortem` takes, and `with_traceback`."""
    traceback = None
    for frame, line in reversed(stack):
        traceback = TracebackType(traceback, frame, -1, site_of(frame, line)[1])
    return traceback


def frames_of(actor: str, stack: Stack, recent: Sequence[Entry] | None) -> Iterator[Frame]:
    """`recent` holds the run's last steps, if the innermost line may be an assertion."""
    for frame, line in stack[-_MOST_FRAMES:]:
        site = site_of(frame, line)
        innermost = frame is stack[-1][0]
        # pytest's rewritten assertions leave names such as `@py_assert1`.
        own = {name: value for name, value in frame.f_locals.items() if name.isidentifier()}
        shown = {name: brief(value) for name, value in own.items() if _is_data(value)}
        values = _asserted(frame, site[1], actor, recent) if innermost and recent else {}
        yield Frame(actor, frame.f_code.co_name, place(site), source_line(site), shown, values)


def _is_data(value: object) -> bool:
    """Functions, and handles such as the Thread, are the same on every schedule."""
    if isinstance(value, list | tuple) and value:
        value = value[0]
    module = type(value).__module__
    handle = is_library(module) and ".protocol." not in module
    return not (handle or callable(value) or isinstance(value, ModuleType))


def _asserted(frame: FrameType, line: int, actor: str, recent: Sequence[Entry]) -> dict[str, str]:
    file = frame.f_code.co_filename
    if (test := _assertions("".join(linecache.getlines(file))).get(line)) is None:
        return {}
    # What was awaited is in no variable, but the log has the replies.
    awaits = [node for node in _operands(test) if isinstance(node, ast.Await)]
    lines = range(test.lineno, (test.end_lineno or line) + 1)
    replies = [
        reply
        for message, sender, site, reply, _, _ in recent
        if sender == actor and site[0] == file and site[1] in lines
        if isinstance(message, Access) and type(reply) is not Marker
    ]
    # If `and` or `or` has left some out, the replies of a loop's earlier turn could stand in.
    skippable = any(isinstance(node, ast.BoolOp | ast.IfExp) for node in ast.walk(test))
    certain = len(awaits) == 1 or not skippable
    single = all(getattr(getattr(n.value, "func", 0), "attr", 0) == "read" for n in awaits)
    awaited = dict(zip(awaits[::-1], replies[::-1], strict=False)) if certain and single else {}

    values: dict[str, str] = {}
    for node in _operands(test):
        text = ast.unparse(node)
        if node in awaited:
            values[f"{text} (again)" if text in values else text] = brief(awaited[node])
        elif not isinstance(node, ast.Await):
            with suppress(Exception):  # The assertion itself may have stopped short of this.
                value = eval(text, {**frame.f_globals, **frame.f_locals})
                if _is_data(value) and brief(value) != text:
                    values[text] = brief(value)
    return values


@lru_cache(maxsize=16)
def _assertions(source: str) -> dict[int, ast.expr]:
    """For each line of an `assert`, its condition."""
    try:
        nodes = ast.walk(ast.parse(source))
    except SyntaxError:
        return {}
    found = (node for node in nodes if isinstance(node, ast.Assert))
    return {n: each.test for each in found for n in range(each.lineno, (each.end_lineno or 0) + 1)}


def _operands(node: ast.AST) -> Iterator[ast.AST]:
    """The largest parts that are pure or awaited, from left to right."""
    if isinstance(node, ast.expr) and (isinstance(node, ast.Await) or _is_pure(node)):
        yield node.operand if isinstance(getattr(node, "op", 0), ast.Not) else node  # type: ignore[attr-defined]
    elif not hasattr(node, "generators") and not isinstance(node, ast.Lambda):
        for child in ast.iter_child_nodes(node):
            yield from _operands(child)


def _is_pure(node: ast.AST) -> bool:
    is_len = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "len"
    return (is_len or isinstance(node, _PURE)) and all(map(_is_pure, ast.iter_child_nodes(node)))
