"""What can be told about a thread's code without running it."""

import dis
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from types import CodeType
from typing import NamedTuple

# Code that uses one of these may touch a name that it holds only as a string, or not at all.
REFLECTION = frozenset(
    {"globals", "vars", "getattr", "setattr", "eval", "exec", "__dict__", "__globals__"}
    | {"attrgetter", "methodcaller", "__getattribute__", "__setattr__", "modules", "import_module"}
)
_LOADS = re.compile("LOAD_(FAST(?!_AND_CLEAR)|GLOBAL|DEREF|NAME)")
_SHRINK_SETS = frozenset(
    {"pop", "remove", "discard", "clear", "difference_update", "intersection_update"}
    | {"symmetric_difference_update", "isub", "iand", "ixor", "__isub__", "__iand__", "__ixor__"}
    | REFLECTION
)
_LITERALS = ("LOAD_CONST", "LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT")


class Usage(NamedTuple):
    """What one code object does, leaving out the functions that it defines."""

    # The attributes that it assigns or deletes.
    stored: tuple[str, ...]
    # Dotted names that it hands on without calling them, as in `iter(time.time, 0)`.
    passed: tuple[tuple[str, ...], ...]
    # Each `import` statement's module, and the members that it asks for.
    imports: tuple[tuple[str, tuple[str, ...]], ...]
    pause_points: tuple[str, ...]
    shrinks_sets: bool
    # It uses `is`, on something other than a literal such as None.
    compares_identity: bool


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


@lru_cache(maxsize=256)
def instructions(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]


@lru_cache(maxsize=4096)
def usage_of(code: CodeType) -> Usage:
    steps = instructions(code)
    triples = list(zip(steps, steps[1:], steps[2:], strict=False))
    # Operations whose right operand is not a literal. `n -= 1` is no operation on a set.
    general = {b.argrepr or b.opname for a, b in pairwise(steps) if a.opname not in _LITERALS}
    return Usage(
        tuple(step.argval for step in steps if step.opname in ("STORE_ATTR", "DELETE_ATTR")),
        tuple(_passed(steps)),
        tuple(
            ("." * level.argval + step.argval, members.argval or ())
            for level, members, step in triples
            if step.opname == "IMPORT_NAME"
        ),
        tuple(
            argument.argval
            for load, argument, call in triples
            if (load.argval, argument.opname) == ("pause_point", "LOAD_CONST")
            and "CALL" in call.opname
        ),
        not _SHRINK_SETS.isdisjoint(code.co_names) or not general.isdisjoint({"-=", "&=", "^="}),
        not general.isdisjoint({"IS_OP", "is", "is not"})
        or not {"is_", "is_not"}.isdisjoint(code.co_names),
    )


def dotted_names(
    steps: Iterable[dis.Instruction],
) -> Iterator[tuple[tuple[str, ...], dis.Instruction]]:
    """Each name that the code loads, with its attributes, and the instruction that begins it."""
    name: tuple[str, ...] = ()
    first = None
    for step in [*steps, None]:
        if name and step and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            name += (step.argval,)
            continue
        if name and first:
            yield name, first
        name, first = (), step
        if step and _LOADS.search(step.opname):
            # One instruction may load two locals.
            *others, last = step.argval if type(step.argval) is tuple else (step.argval,)
            yield from (((other,), step) for other in others)
            name = (last,)


def start_of(step: dis.Instruction) -> object:
    """A call begins in the source where its callee does, however this Python compiles the two."""
    return step.positions and (step.positions.lineno, step.positions.col_offset)


def _passed(steps: list[dis.Instruction]) -> Iterator[tuple[str, ...]]:
    called = {start_of(step) for step in steps if step.opname.startswith("CALL")}
    for name, step in dotted_names(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF") and start_of(step) not in called:
            yield name
