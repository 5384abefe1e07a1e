"""Whether a scenario can see the order of a set, which for most members differs between processes.

There are three answers. If no use of a set can see its order (`set_uses`), or the sets hold only
numbers (`sets`), that is a proof. If the order of a set of anything else is made into a value, as
by `list`, `iter` or `pop`, the scenario is refused. What is left, such as a loop that does more
than count, is `doubt`, and `hash_seeds` tests it.
"""

import ast
import gc
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from types import CellType, CodeType, FrameType, FunctionType
from typing import Any

from ...actors.faults import place
from ...actors.process import Process
from ...actors.scenario import Setup
from .bytecode import REFLECTION, nested
from .libraries import Refusal, is_known
from .parts import is_ours
from .reach import Reach
from .set_uses import MAKERS, SetUses, Use, name_of
from .sets import fills_sets, is_numeric, is_suspect, makes_sets
from .source import History, Namespace, Piece, pieces_of

CURE = "Use `sorted`, or `await thread.choose(n)` to try each order."
_UNKNOWN: Any = object()
_SETS = (set, frozenset, type(dict[str, str]().keys()))
_OPERATIONS: dict[type, Any] = {
    ast.Sub: set.difference,
    ast.BitAnd: set.intersection,
    ast.BitOr: set.union,
    ast.BitXor: set.symmetric_difference,
}


class HashOrder:
    """While entered, it watches the user's code fill sets and take their order."""

    def __init__(self) -> None:
        # Whether anything but numbers may have been put in a set.
        self._suspect = False
        # The first place that is not shown to be blind to the order.
        self._unproved: str | None = None
        self._takers: dict[tuple[str, int], list[Use]] = {}
        self._taken: Use | None = None
        self._called: dict[CodeType, Namespace] = {}

    @property
    def doubt(self) -> str | None:
        return self._unproved if self._suspect else None

    @property
    def must_watch(self) -> bool:
        return bool(self._takers or (self._unproved and not self._suspect))

    def verify(self) -> None:
        if use := self._taken:
            what = "`hash`" if use.kind == "hashes" else "the order of a set"
            cure = "Use a number of your own, or `zlib.crc32`." if use.kind == "hashes" else CURE
            raise Refusal(
                f"the code at {place((use.piece.file, use.line))} uses {what}, which changes with "
                f"PYTHONHASHSEED, so the scenario has no one verdict. {cure}"
            )

    def study(self, setup: Setup, process: Process, reach: Reach) -> None:
        """Call once, after watching the build that `reach` has explored."""
        codes = [*reach.codes, *(each for code in self._called for each in nested(code))]
        earlier = [] if setup.scenario.builtin else self._history(setup, reach)
        suspects = [piece for piece in earlier if _is_suspect(piece)]
        held = [f.obj for f in reach.found.values() if isinstance(f.obj, set | frozenset)]
        # The emulator's own code never follows the order of the protections that are removed.
        ours = (found.obj for found in reach.found.values() if is_ours(type(found.obj)))
        removed = {id(getattr(each, "__dict__", {}).get("without")) for each in ours}
        held = [each for each in held if id(each) not in removed]
        reads_removed = len(process.without) > 1 and any("without" in c.co_names for c in codes)
        self._suspect |= reads_removed
        given = any(map(_holds_unsteady_set, setup.params.values()))
        handed_on = given or id(set) in reach.libraries or id(frozenset) in reach.libraries
        if not (suspects or held or handed_on or self._suspect or any(map(makes_sets, codes))):
            return
        self._suspect |= bool(suspects) or given or not all(map(is_numeric, held))

        pieces = [piece for code in dict.fromkeys(codes) for piece in pieces_of(code)]
        names = _names_of(held, reach) | {n for n, v in setup.params.items() if _is_unsteady(v)}
        analysis = SetUses([*pieces, *earlier], [*names, *["without"] * reads_removed])
        uses = analysis.find()
        places = [(use.piece.file, use.line) for use in uses]
        places += _unread(codes, pieces, analysis.holders)
        if places:
            self._unproved = place(places[0])
        elif given or _is_contained(held, reach) or not REFLECTION.isdisjoint(reach.names):
            self._unproved = f"scenario {setup.scenario.name}"

        for use in uses + (analysis.possible_takers() if self._unproved else []):
            if takes := use.kind in ("takes", "hashes"):
                self._takers.setdefault((use.piece.file, use.line), []).append(use)
            if use.piece.ran_in is not None and use.kind != "escapes":
                # Without a file to load, another process is sent the globals as they are here.
                untestable = setup.scenario.reference is None and bool(suspects)
                if (takes or untestable) and _is_taken(
                    use, use.piece.ran_in, unsure=untestable and use in uses
                ):
                    self._taken = self._taken or use
        if self._takers:
            with self:
                setup.build()
        self.verify()

    def _history(self, setup: Setup, reach: Reach) -> list[Piece]:
        history = History()
        for bindings in reach.bindings.values():
            if type(bindings.namespace) is dict:
                history.add(bindings.namespace, bindings.watched())
        functions = {found.obj.__code__: found.obj.__globals__ for found in reach.functions}
        for code, namespace in (functions | self._called).items():
            own = [code.co_qualname.partition(".")[0]] * ("<locals>" not in code.co_qualname)
            history.add(namespace, [*own, *(n for each in nested(code) for n in each.co_names)])
        # Those that a build has made were watched as it made them.
        made = {each for code in self._called for each in nested(code) if each is not code}
        for function in (setup.scenario.declare, *(found.obj for found in reach.functions)):
            if type(function) is FunctionType and function.__code__ not in made:
                history.add_nonlocals(function, _nonlocals(function))
        return list(history.pieces.values())

    def __enter__(self) -> None:
        self._previous = sys.gettrace()
        sys.settrace(self._call)

    def __exit__(self, *exc_info: object) -> None:
        sys.settrace(self._previous)

    def _call(self, frame: FrameType, event: str, argument: object) -> Any:
        if is_known(frame.f_globals.get("__name__")):
            return None
        self._called[frame.f_code] = frame.f_globals
        # A coroutine goes on in the middle of a line, which is then not announced again.
        return self._line(frame, "line", None) if self._takers or fills_sets(frame.f_code) else None

    def _line(self, frame: FrameType, event: str, argument: object) -> Any:
        if event == "line":
            code, line = frame.f_code, frame.f_lineno
            if not self._suspect and fills_sets(code, line):
                self._suspect = is_suspect(code, {**frame.f_globals, **frame.f_locals}, line)
            for use in self._takers.get((code.co_filename, line), ()):
                if not self._taken and _is_taken(use, {**frame.f_globals, **frame.f_locals}):
                    self._taken = use
        elif event == "return" and _is_unsteady(argument) and (caller := frame.f_back):
            for use in self._takers.get((caller.f_code.co_filename, caller.f_lineno), ()):
                call = use.operand.value if isinstance(use.operand, ast.Await) else use.operand
                if (
                    use.kind == "takes"
                    and name_of(getattr(call, "func", None)) == frame.f_code.co_name
                ):
                    self._taken = self._taken or use
        return self._line


def _is_suspect(piece: Piece) -> bool:
    """Whether code that has run already might have put anything but numbers in a set."""
    node = piece.node
    if not any(
        isinstance(each, ast.Set | ast.SetComp)
        or name_of(each) in (*MAKERS, "hash", "keys", "items", "add", "update")
        for each in piece.nodes()
    ):
        return False
    tree: Any = ast.Expression(node) if isinstance(node, ast.expr) else ast.Module([node], [])  # type: ignore[list-item]
    code = compile(tree, piece.file, "eval" if isinstance(node, ast.expr) else "exec")
    return any(is_suspect(each, piece.ran_in or {}) for each in nested(code))


def _unread(
    codes: list[CodeType], pieces: list[Piece], holders: set[str]
) -> Iterator[tuple[str, int]]:
    """The code that touches a set and has no source, as after `exec`."""
    files = {piece.file for piece in pieces}
    for code in codes:
        inner = code.co_name.endswith(("comp>", "expr>")) or not code.co_flags & 1
        names = {*code.co_names, *code.co_freevars, *code.co_varnames}
        lost = code.co_filename not in files or not (inner or pieces_of(code))
        if lost and (makes_sets(code) or names & holders):
            yield code.co_filename, code.co_firstlineno


def _nonlocals(function: FunctionType) -> Namespace:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: value for name, cell in cells for value in gc.get_referents(cell)}


def _names_of(sets: list[Any], reach: Reach) -> set[str]:
    """The globals and nonlocals that hold these sets."""
    ids = set(map(id, sets))
    pairs = [p for b in reach.bindings.values() for p in zip(b.watched(), b.values(), strict=True)]
    pairs += [pair for found in reach.functions for pair in _nonlocals(found.obj).items()]
    return {name for name, value in pairs if id(value) in ids}


def _is_contained(sets: list[Any], reach: Reach) -> bool:
    """Whether one of these sets can be got at other than by its name."""
    holders = [found.obj for found in reach.found.values() if type(found.obj) is not CellType]
    inside = gc.get_referents(*holders)
    inside += gc.get_referents(*(each for each in inside if type(each) in (tuple, list)))
    inside += [value for each in holders if isinstance(each, type) for value in vars(each).values()]
    return not set(map(id, sets)).isdisjoint(map(id, inside))


def _holds_unsteady_set(value: object) -> bool:
    if isinstance(value, tuple):
        return any(map(_holds_unsteady_set, value))
    return isinstance(value, frozenset) and not is_numeric(value)


def _is_unsteady(value: Any) -> bool:
    return type(value) in (set, frozenset) and len(value) > 1 and not is_numeric(value)


def _is_taken(use: Use, names: Mapping[str, Any], *, unsure: bool = False) -> bool:
    """Whether a use sees what differs between processes; `unsure`, if there is no telling."""
    value = _value(use.operand, names)
    if value is _UNKNOWN:
        return unsure
    return type(value) in (str, bytes) if use.kind == "hashes" else _is_unsteady(value)


def _value(node: ast.AST, names: Mapping[str, Any]) -> Any:
    """An expression's value, or one of its sort, if that shows without running the user's code."""
    match node:
        case ast.Constant(value):
            return value
        case ast.JoinedStr():
            return ast.dump(node)
        case ast.Name(name):
            return names.get(name, _UNKNOWN)
        case ast.Attribute(owner, name):
            return getattr(_value(owner, names), "__dict__", {}).get(name, _UNKNOWN)
        case ast.Subscript(owner, index):
            items, key = _value(owner, names), _value(index, names)
            if type(items) in (list, tuple, dict) and _is_atom(key):
                with suppress(LookupError, TypeError):
                    return items[key]
        case ast.Call(ast.Attribute(owner, "keys")) if type(items := _value(owner, names)) is dict:
            return items.keys()
        case ast.SetComp(ast.JoinedStr()):
            return {"some", "strings"}
        case ast.List(members) | ast.Tuple(members):
            return [_value(member, names) for member in members]
        case ast.Set(members):
            return _set_of([_value(member, names) for member in members])
        case ast.Call(ast.Name("set" | "frozenset"), [source]):
            return _set_of(_value(source, names))
        case ast.SetComp(ast.Name(name), [ast.comprehension(ast.Name(each), source, [])]):
            return _set_of(_value(source, names)) if name == each else _UNKNOWN
        case ast.BinOp(left, op, right) if type(op) in _OPERATIONS:
            operands = [_value(left, names), _value(right, names)]
            if all(type(each) in _SETS for each in operands):
                one, other = map(_set_of, operands)
                known = one is not _UNKNOWN and other is not _UNKNOWN
                return _OPERATIONS[type(op)](one, other) if known else _UNKNOWN
    return _UNKNOWN


def _set_of(items: Any) -> Any:
    plain = type(items) in (str, tuple, list, dict, range, *_SETS)
    return set(items) if plain and all(map(_is_atom, items)) else _UNKNOWN


def _is_atom(value: object) -> bool:
    """Whether it can be put in a set without running the user's code."""
    return type(value) in (str, bytes, int, bool, float) or type(value).__hash__ is Enum.__hash__
