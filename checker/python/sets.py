"""Whether a scenario might depend on the order of a set, which differs from process to process.

Numbers hash alike everywhere, and strings and most other objects do not. No hook shows a set being
made or iterated. So as each line that makes or fills one is about to run, `SetTracer` looks at the
names that the expression uses. If they hold only numbers, that set is safe. Anything else makes
the scenario suspect, and it is then run again under other hash seeds.
"""

import dis
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from types import CodeType, FrameType
from typing import Any

from ...actors.process import Process
from ...actors.scenario import Scenario
from .bytecode import dotted_names, instructions
from .libraries import is_known
from .reach import Reach

_MAKERS = frozenset({"set", "frozenset"})
_FILLERS = frozenset(
    {"add", "update", "union", "symmetric_difference", "symmetric_difference_update"}
)
# Given numbers, these give numbers.
_ARITHMETIC = (set, frozenset, range, len, min, max, abs, sum, sorted, zip, enumerate, tuple, list)

# What a set's members come from: dotted names, or None for anything that cannot be told.
Sources = list[tuple[str, ...] | None]


def is_numeric(obj: object) -> bool:
    if type(obj) in (tuple, list, set, frozenset):
        return all(map(is_numeric, obj))  # type: ignore[call-overload]
    return type(obj) in (int, bool, float, range)


def makes_sets(code: CodeType) -> bool:
    """Whether a set can begin here. One that is only filled here began somewhere else."""
    return bool(_expressions(code, frozenset()))


@lru_cache(maxsize=4096)
def _expressions(code: CodeType, fillers: frozenset[str]) -> list[tuple[range, Sources]]:
    """The lines of each expression that puts members in a set, and what it uses."""
    if code.co_name in ("__hash__", "<setcomp>"):  # The second is judged where it is called.
        return []
    steps, found = instructions(code), list[tuple[range, Sources]]()
    has_views = bool({"keys", "items"} & {*code.co_names})
    for step, after in pairwise(steps):
        named = step.argval if step.opcode in dis.hasname else None
        if named in ("hash", "__hash__") or (has_views and step.argrepr in ("-", "&", "|", "^")):
            found.append((_lines(step), [None]))
        elif named in (_MAKERS if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") else fillers):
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
    assigned = {step.argval for step in inside if step.opname.startswith("STORE")}
    return [("set",), *(name for name, _ in dotted_names(inside) if name[0] not in assigned)]


def is_suspect(code: CodeType, names: Mapping[str, Any], line: int | None = None) -> bool:
    """Whether the code, or one line of it, might put anything but numbers in a set."""
    return any(
        source is None or not _holds_numbers(source, names)
        for lines, sources in _expressions(code, _FILLERS if line else frozenset())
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


class SetTracer:
    """While entered, notes in `suspect` whether the user's code puts a non-number in a set."""

    def __init__(self) -> None:
        self.suspect = False

    def must_trace(self, reach: Reach, scenario: Scenario, process: Process) -> bool:
        """Judge what can be seen without running the threads. True if that leaves it open."""
        held = (f.obj for f in reach.found.values() if isinstance(f.obj, set | frozenset))
        sets = [each for each in held if each is not process.without]
        self.suspect |= not all(map(is_numeric, sets))
        if scenario.reference and scenario.file and not scenario.builtin and not scenario.source:
            with suppress(SyntaxError, OSError):  # It may have been saved again since it was run.
                module = compile(scenario.file.read_bytes(), scenario.file, "exec")
                self.suspect |= is_suspect(module, getattr(scenario.declare, "__globals__", {}))
        handed_on = id(set) in reach.libraries or id(frozenset) in reach.libraries
        return not self.suspect and bool(sets or handed_on or any(map(makes_sets, reach.codes)))

    def __enter__(self) -> None:
        self._previous = sys.gettrace()
        sys.settrace(self._call)

    def __exit__(self, *exc_info: object) -> None:
        sys.settrace(self._previous)

    def _call(self, frame: FrameType, event: str, argument: object) -> Any:
        if is_known(frame.f_globals.get("__name__")) or not _expressions(frame.f_code, _FILLERS):
            return None
        # A coroutine goes on in the middle of a line, which is then not announced again.
        return self._line(frame, "line", None)

    def _line(self, frame: FrameType, event: str, argument: object) -> Any:
        if event == "line" and not self.suspect:
            expressions, line = _expressions(frame.f_code, _FILLERS), frame.f_lineno
            if any(line in lines for lines, _ in expressions):
                self.suspect = is_suspect(frame.f_code, {**frame.f_globals, **frame.f_locals}, line)
        return self._line
