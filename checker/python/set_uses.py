"""What some code does with its sets, read from its source.

Each set is followed from where it is made, through names, attributes, arguments and returns. Names
are told apart only by their spelling, which errs on the safe side. A closed list of uses cannot see
a set's order: `in`, `len`, `sorted`, algebra, a loop that only counts. Every other use is reported.
"""

import ast
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from .source import Function, Piece, function_around, parent_of

MAKERS = frozenset({"set", "frozenset"})
_BLIND = MAKERS | {"len", "bool", "sorted", "min", "max", "sum", "any", "all", "isinstance"}
_PURE = _BLIND | {"abs", "int", "str", "ord", "startswith", "endswith", "lower", "upper", "get"}
_SEQUENCES = frozenset({"list", "tuple", "iter", "enumerate", "zip", "map", "filter", "deque"})
_TAKERS = _SEQUENCES | {"next", "join", "extend", "fromkeys", "str", "repr"}
_OUTLETS = frozenset({"print", "debug", "info", "warning", "error"})
_ALGEBRA = frozenset({"copy", "union", "intersection", "difference", "symmetric_difference"})
_TESTS = frozenset({"issubset", "issuperset", "isdisjoint"})
_CHANGES = frozenset({"add", "discard", "remove", "clear", "update"}) | {
    f"{name}_update" for name in _ALGEBRA
}
_OPERATORS = (ast.Sub, ast.BitAnd, ast.BitOr, ast.BitXor)

# "takes" makes a value of the order, and "hashes" one of a hash. "loops" goes through the members,
# which may or may not matter. "escapes" hands the set to where it cannot be followed.
Kind = Literal["takes", "hashes", "loops", "escapes"]


class Use(NamedTuple):
    kind: Kind
    operand: ast.AST
    piece: Piece

    @property
    def line(self) -> int:
        return getattr(self.operand, "lineno", 0)


def name_of(node: ast.AST | None) -> str:
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")


class SetUses:
    """`holders` are the names known to hold sets. It grows to all that may hold or return one."""

    def __init__(self, pieces: Iterable[Piece], holders: Iterable[str]) -> None:
        self.holders = set(holders)
        self._nodes = {node: piece for piece in pieces for node in piece.nodes()}
        self._functions = [node for node in self._nodes if isinstance(node, Function)]
        self._reading: set[ast.Name] = set()
        self._assigned = {
            node.arg if isinstance(node, ast.arg) else name_of(node)
            for node in self._nodes
            if isinstance(node, ast.arg) or isinstance(getattr(node, "ctx", None), ast.Store)
        }

    def find(self) -> list[Use]:
        while True:
            known = len(self.holders)
            uses = [Use(*found, p) for node, p in self._nodes.items() if (found := self._at(node))]
            if len(self.holders) == known:
                return uses

    def possible_takers(self) -> list[Use]:
        """Where the order of any value is taken. A set that has escaped may turn up there."""
        holders = set(self.holders)
        loads = (n for n in self._nodes if isinstance(getattr(n, "ctx", None), ast.Load))
        found = [(self._follow(node), node) for node in loads]
        self.holders = holders
        return [
            Use(*each, self._nodes[node]) for each, node in found if each and each[0] == "takes"
        ]

    def _at(self, node: ast.AST) -> tuple[Kind, ast.AST] | None:
        parent = parent_of(node)
        match node:
            case ast.Name("hash") | ast.Attribute(attr="__hash__"):
                if getattr(function_around(node), "name", "") != "__hash__":
                    return "hashes", next(iter(getattr(parent, "args", ())), node)
            case ast.Call(ast.Attribute(attr="keys" | "items")):
                # A view keeps its dictionary's order, but algebra makes a set of it.
                read = isinstance(parent, ast.For | ast.comprehension) or self._builtin(parent)
                return None if read else self._follow(node)
            case ast.alias(name, str(alias)) if name in self.holders:
                self.holders.add(alias)
            case ast.Set() | ast.SetComp():
                return self._follow(node)
            case ast.Name(name, ast.Load()) if name in MAKERS:
                return self._follow(node)
            case ast.Name(name, ast.Load()) | ast.Attribute(_, name, ast.Load()):
                return self._follow(node) if name in self.holders else None
        return None

    def _follow(self, node: ast.AST) -> tuple[Kind, ast.AST] | None:
        """What becomes of a set, or of a function that returns one."""
        match parent := parent_of(node):
            case ast.Compare() | ast.Expr() | ast.If() | ast.While() | ast.Assert() | ast.UnaryOp():
                return None
            case ast.IfExp(test) if test is node:
                return None
            case ast.IfExp() | ast.BoolOp() | ast.Await():
                return self._follow(parent)
            case ast.BinOp(op=op) if isinstance(op, _OPERATORS):
                return self._follow(parent)
            case ast.Call(function) if function is node:
                return self._follow(parent)
            case ast.Attribute(attr=method) as bound if _is_called(bound):
                if method in _ALGEBRA:
                    return self._follow(bound)
                if method == "pop":
                    return "loops" if _is_drained(node) else "takes", node
                return None if method in _TESTS | _CHANGES else ("escapes", node)
            case ast.Assign(targets):
                return self._store(node, targets)
            case ast.AugAssign(op=ast.Add()):
                return "takes", node
            case ast.AnnAssign(target) | ast.AugAssign(target):
                return self._store(node, [target])
            case ast.Return() if (around := function_around(node)) and _is_plain(around):
                self.holders.add(around.name)
                return None
            case ast.Call() if self._pass(node, parent):
                return None
        kind = self._consume(node, "escapes")
        return kind and (kind, node)

    def _store(self, node: ast.AST, targets: Sequence[ast.expr]) -> tuple[Kind, ast.AST] | None:
        if any(isinstance(target, ast.Tuple | ast.List) for target in targets):
            return "takes", node
        self.holders.update(filter(None, map(name_of, targets)))
        return None if all(map(name_of, targets)) else ("escapes", node)

    def _pass(self, node: ast.AST, call: ast.Call) -> bool:
        """Follow an argument into one of the user's functions, if it is clear which."""
        name = name_of(call.func)
        callees = [function for function in self._functions if function.name == name]
        spread = any(isinstance(argument, ast.Starred) for argument in call.args)
        if not callees or spread or name in self._assigned or not isinstance(call.func, ast.Name):
            return False
        index = [*map(id, call.args)].index(id(node))
        names = [[*each.args.posonlyargs, *each.args.args][index : index + 1] for each in callees]
        self.holders.update(parameter.arg for each in names for parameter in each)
        return all(names) and all(map(_is_plain, callees))

    def _consume(self, node: ast.AST, otherwise: Kind) -> Kind | None:
        """What becomes of something that gives its members in a set's order."""
        if self._is_message(node):
            return None
        match parent := parent_of(node):
            case ast.For(target, _, body, orelse):
                if not orelse and self._commutes(body, target):
                    return None
                return "takes" if self._keeps_order(parent) else "loops"
            case ast.Assign([ast.Name() as copy]) if self._is_list(node):
                return "takes" if self._is_read_in_order(copy) else "loops"
            case ast.comprehension(iter=source) if source is node:
                whole = parent_of(parent)
                assert whole is not None
                rest = None if isinstance(whole, ast.SetComp) else self._consume(whole, "takes")
                if isinstance(whole, ast.DictComp):  # Most are only looked up in.
                    return "loops"
                return rest or (None if self._is_pure(whole) else "loops")
            case ast.Starred() if isinstance(parent_of(parent), ast.Set):
                return None
            case ast.Starred() | ast.FormattedValue():
                return "takes"
            case ast.Call(function):
                name = name_of(function)
                if self._builtin(parent) in _BLIND:
                    return "loops" if self._may_see_order(parent, node) else None
                # A dictionary has an `update` too, and keeps the order.
                if name in _TESTS | _ALGEBRA | _CHANGES - {"add", "update"} or (
                    name == "update" and name_of(getattr(function, "value", None)) in self.holders
                ):
                    return None if self._is_unchanged(name) else otherwise
                if name in _TAKERS and self._is_unchanged(name):
                    rest = self._consume(parent, "takes")
                    # A loop over a plain copy sees no more than a loop over the set.
                    return rest or (None if name in ("list", "tuple") else "loops")
        return otherwise

    def _may_see_order(self, call: ast.Call, members: ast.AST) -> bool:
        """The few ways in which a function of `_BLIND` is not."""
        match name_of(call.func):
            case "sorted" | "min" | "max":  # Ties stay in the order in which they came.
                keyed = any(each.arg == "key" for each in call.keywords)
                own = not {"__lt__", "__gt__"}.isdisjoint(each.name for each in self._functions)
                return keyed or own or len(call.args) > 1
            case "sum":  # Given a start, it joins sequences.
                return len(call.args) > 1
            case "any" | "all":  # These stop early, perhaps before a lookup that would fail.
                return any(isinstance(each, ast.Subscript) for each in ast.walk(members))
        return False

    def _keeps_order(self, loop: ast.For) -> bool:
        """Whether a loop stops at its first member, or lines them up in a list that is read so."""
        if any(isinstance(each, ast.Break | ast.Return) for each in loop.body):
            return all(isinstance(each, ast.Assign) for each in loop.body[:-1])
        for statement in loop.body:
            match statement:
                case ast.Expr(ast.Call(ast.Attribute(ast.Name() as copy, "append"), [item])):
                    uses_member = name_of(loop.target) in map(name_of, ast.walk(item))
                    if uses_member and self._is_read_in_order(copy):
                        return True
        return False

    def _is_read_in_order(self, copy: ast.Name) -> bool:
        """Whether the list of this name is used other than to sort, count or search it."""
        scope = function_around(copy)
        if scope is None or copy in self._reading:  # Anyone may read a global.
            return True
        named = (n for n in ast.walk(scope) if isinstance(n, ast.Name) and n.id == copy.id)
        loads = {n: parent_of(n) for n in named if isinstance(n.ctx, ast.Load)}
        if any(getattr(parent, "attr", "") == "sort" for parent in loads.values()):
            return False
        self._reading.add(copy)
        try:
            return any(
                self._consume(load, "takes") == "takes"
                for load, parent in loads.items()
                if not _ignores_order(parent)
            )
        finally:
            self._reading.remove(copy)

    def _is_message(self, node: ast.AST) -> bool:
        """Whether a value is only shown: printed, logged, or given as an assertion's reason."""
        match parent := parent_of(node):
            case ast.FormattedValue() | ast.JoinedStr():
                return self._is_message(parent)
            case ast.Call(function, _, []) if name_of(function) in _OUTLETS:
                return self._is_unchanged(name_of(function))
        return isinstance(parent, ast.Assert) and parent.msg is node

    def _is_list(self, node: ast.AST) -> bool:
        return isinstance(node, ast.ListComp) or self._builtin(node) in ("list", "tuple")

    def _builtin(self, call: ast.AST | None) -> str:
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
            name = call.func.id
            return name if name in _BLIND | _TAKERS and self._is_unchanged(name) else ""
        return ""

    def _is_unchanged(self, name: str) -> bool:
        """Whether a name still means what Python or a library gave it."""
        if any(function.name == name for function in self._functions):
            return False
        return name not in self._assigned

    def _is_pure(self, node: ast.AST) -> bool:
        return not any(
            isinstance(each, ast.Await | ast.Yield | ast.YieldFrom | ast.NamedExpr)
            or (
                isinstance(each, ast.Call)
                and not (name_of(each.func) in _PURE and self._is_unchanged(name_of(each.func)))
            )
            for each in ast.walk(node)
        )

    def _commutes(self, body: list[ast.stmt], target: ast.expr) -> bool:
        """Whether a loop only asserts, counts and fills sets, and reads none of what it changes."""
        changed: list[ast.expr] = []
        read: list[ast.expr] = []
        pending = list(body)
        while pending:
            match pending.pop():
                case ast.If(test, then, orelse):
                    read.append(test)
                    pending += then + orelse
                case ast.Assert(test):
                    read.append(test)
                case ast.AugAssign(
                    ast.Name() as total,
                    ast.Add() | ast.Sub(),
                    ast.Constant(int()) | ast.Call(ast.Name("len" | "int" | "ord")) as amount,
                ):
                    changed.append(total)
                    read.append(amount)
                case ast.Expr(ast.Call(ast.Attribute(ast.Name(name) as into, "add"), [member])) if (
                    name in self.holders and self._is_unchanged("add")
                ):
                    changed.append(into)
                    read.append(member)
                case ast.Pass() | ast.Continue():
                    pass
                case _:
                    return False
        members, scope = set(map(name_of, ast.walk(target))), function_around(target)
        # After the loop, its variable holds the member that came last.
        outlives = scope is None or any(
            isinstance(node, ast.Nonlocal | ast.Global)
            or (isinstance(node, ast.Name) and node.id in members and not _is_bound_by_a_loop(node))
            for node in ast.walk(scope)
        )
        names = {name_of(node) for each in read for node in ast.walk(each)}
        pure = all(map(self._is_pure, read))
        return pure and not outlives and names.isdisjoint(map(name_of, changed))


def _ignores_order(user: ast.AST | None) -> bool:
    """Whether this use of a list gives the same in any order."""
    match user:
        case ast.Attribute(attr="append" | "count") | ast.Compare(ops=[ast.In() | ast.NotIn()]):
            return True
    return isinstance(user, ast.If | ast.While | ast.Assert | ast.UnaryOp)


def _is_called(node: ast.AST) -> bool:
    return getattr(parent_of(node), "func", None) is node


def _is_bound_by_a_loop(name: ast.Name) -> bool:
    node = parent_of(name)
    while node is not None:
        loops = [node] if isinstance(node, ast.For) else getattr(node, "generators", ())
        if any(name.id in map(name_of, ast.walk(loop.target)) for loop in loops):
            return True
        node = parent_of(node)
    return False


def _is_plain(function: Function) -> bool:
    """Whether only those who name a function can call it."""
    return not function.decorator_list and not function.name.startswith("__")


def _is_drained(popped: ast.AST) -> bool:
    """Whether a set is popped in `while that_set:`, which is a loop over it."""
    node = parent_of(popped)
    while node is not None and not (
        isinstance(node, ast.While) and name_of(node.test) == name_of(popped) != ""
    ):
        node = parent_of(node)
    return node is not None
