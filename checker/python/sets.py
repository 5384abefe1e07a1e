"""Whether a line of code might put anything but numbers in a set.

Numbers hash alike in every process, and strings and most other objects do not. No hook shows a set
being made. So as a line that makes or fills one is about to run, `is_suspect` looks at the names
that the expression uses. If they hold only numbers, that set has the same order everywhere.
"""

import dis
import sys
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from types import CodeType
from typing import Any

from .bytecode import dotted_names, instructions
from .set_uses import MAKERS

_FILLERS = frozenset(
    {"add", "update", "union", "symmetric_difference", "symmetric_difference_update"}
)
_ALGEBRA = frozenset({"-", "&", "|", "^", "-=", "&=", "|=", "^="})
# Given numbers, these give numbers.
_ARITHMETIC = (set, frozenset, range, len, min, max, abs, sum, sorted, zip, enumerate, tuple, list)

# What a set's members come from: dotted names, or None for anything that cannot be told.
Sources = list[tuple[str, ...] | None]


def is_numeric(obj: object) -> bool:
    pending: list[Any] = [obj]
    seen: set[int] = set()
    while pending:
        if type(each := pending.pop()) in (tuple, list, set, frozenset):
            if id(each) not in seen:
                seen.add(id(each))
                pending += each
        elif type(each) not in (int, bool, float, range) or each != each:  # NaN hashes by address.
            return False
    return True


def fills_sets(code: CodeType, line: int | None = None) -> bool:
    return any(line is None or line in lines for lines, _ in _expressions(code, _FILLERS))


def makes_sets(code: CodeType) -> bool:
    """Whether a set can begin here. One that is only filled here began somewhere else."""
    return bool(_expressions(code, frozenset()))


@lru_cache(maxsize=4096)
def _expressions(code: CodeType, fillers: frozenset[str]) -> list[tuple[range, Sources]]:
    """The lines of each expression that puts members in a set, and what it uses."""
    # A comprehension is judged where it is called, and `set[str]` makes no set.
    if code.co_name in ("__hash__", "<setcomp>", "__annotate__"):
        return []
    steps, found = instructions(code), list[tuple[range, Sources]]()
    has_views = bool({"keys", "items"} & {*code.co_names})
    for step, after in pairwise(steps):
        named = step.argval if step.opcode in dis.hasname else None
        if named in ("hash", "__hash__") or (has_views and step.argrepr in _ALGEBRA):
            found.append((_lines(step), [None]))
        elif fillers and step.argrepr in ("|=", "^="):
            found.append((_lines(step), _sources(steps, step)))
        elif named in (MAKERS if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") else fillers):
            calls = (s for s in steps if s.opname.startswith("CALL") and _is_within(step, s))
            call = next(calls, None)
            found.append((_lines(call or step), _sources(steps, call) if call else [None]))
        elif step.opname == "BUILD_SET" or getattr(step.argval, "co_name", "") == "<setcomp>":
            found.append((_lines(step), _sources(steps, step)))
        elif type(step.argval) is frozenset and after.opname != "CONTAINS_OP":
            found.append((_lines(step), [("set",) if is_numeric(step.argval) else None]))
    return found


def _span(step: dis.Instruction) -> tuple[tuple[int, int], tuple[int, int]]:
    first, last, start, end = step.positions or (0, 0, 0, 0)
    return (first or 0, start or 0), (last or 0, end or 1 << 30)


def _lines(step: dis.Instruction) -> range:
    (first, _), (last, _) = _span(step)
    return range(first, last + 1)


def _is_within(inner: dis.Instruction, outer: dis.Instruction) -> bool:
    return _span(outer)[0] <= _span(inner)[0] and _span(inner)[1] <= _span(outer)[1]


def _sources(steps: list[dis.Instruction], whole: dis.Instruction) -> Sources:
    inside = [step for step in steps if _is_within(step, whole)]
    for code in [step.argval for step in inside if isinstance(step.argval, CodeType)]:
        inside += instructions(code)
    constants = [step.argval for step in inside if step.opname == "LOAD_CONST"]
    if any(not is_numeric(c) and c is not None and type(c) is not CodeType for c in constants):
        return [None]
    if any(step.opname.startswith(("SEND", "FORMAT", "BUILD_STRING")) for step in inside):
        return [None]
    assigned = {
        name for step in inside if step.opname.startswith("STORE") for name in _stored(step)
    }
    return [("set",), *(name for name, _ in dotted_names(inside) if name[0] not in assigned)]


def _stored(step: dis.Instruction) -> tuple[str, ...]:
    """One instruction may store two locals, or store one and load another."""
    names = step.argval if type(step.argval) is tuple else (step.argval,)
    return names[: step.opname.count("STORE")]


def is_suspect(code: CodeType, names: Mapping[str, Any], line: int | None = None) -> bool:
    """Whether the code, or one line of it, might put anything but numbers in a set."""
    return any(
        source is None or not _holds_numbers(source, names)
        for lines, sources in _expressions(code, _FILLERS)
        if line is None or line in lines
        for source in sources
    )


def _holds_numbers(name: tuple[str, ...], names: Mapping[str, Any]) -> bool:
    obj = names.get(name[0], vars(sys.modules["builtins"]).get(name[0]))
    for attribute in name[1:]:
        if attribute in _FILLERS or is_numeric(obj):
            return is_numeric(obj) or not isinstance(obj, set | frozenset)
        # Only a field is looked at. A property would run the user's code.
        fields = getattr(type(obj), "__struct_fields__", None) or getattr(obj, "__dict__", ())
        obj = getattr(obj, attribute) if attribute in fields else None
    return is_numeric(obj) or any(obj is each for each in _ARITHMETIC) or name[0] == ".0"
