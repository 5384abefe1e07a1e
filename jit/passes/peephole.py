"""Local rewrites and global value numbering, driven by a worklist."""

from collections import deque
from collections.abc import Callable, Hashable
from random import Random

from .. import operators as ops
from .. import types
from ..graph import Graph, Node, trivial_input
from ..js.values import SMI_MAX
from ..operators import Kind, Operator, Sort
from ..typer import always_passes, type_of
from ..types import DOUBLE, NUMBER, SMI, Type

_NUMBERED = frozenset({Sort.PURE, Sort.STATE, Sort.PHI, Sort.BUNDLE, Sort.LOAD})
_EXACT = 2**53
_ON_INTEGERS = {ops.FloatAdd: ops.IntAdd, ops.FloatSub: ops.IntSub, ops.FloatMul: ops.IntMul}


def reduce(graph: Graph, shuffle: Random | None = None) -> None:
    """Rewrite until no node can be improved."""
    nodes = graph.trim()
    if shuffle:
        shuffle.shuffle(nodes)
    work, queued = deque(nodes), set(nodes)
    numbers: dict[Hashable, Node] = {}
    while work:
        node = work.popleft()
        queued.discard(node)
        if not node.uses:
            continue
        before = node.type
        better = simplify(graph, node) or _equal_to(node, numbers)
        affected = list(node.uses) if better or node.type != before else []
        if better:
            replace(node, better)
            affected.insert(0, better)
        for each in affected:
            if each not in queued:
                queued.add(each)
                work.append(each)


def _key(node: Node) -> Hashable:
    return node.op, node.param, node.inputs


def _equal_to(node: Node, numbers: dict[Hashable, Node]) -> Node | None:
    if node.op.sort not in _NUMBERED:
        return None
    key = _key(node)
    known = numbers.get(key, node)
    # An entry is stale if its node was edited or removed after it went in.
    if known is not node and _key(known) == key:
        return known
    numbers[key] = node
    return None


def replace(node: Node, better: Node) -> None:
    sort = node.op.sort
    if sort in (Sort.PHI, Sort.STATE, Sort.BUNDLE):
        kinds: dict[Sort, Kind] = {Sort.STATE: "state", Sort.BUNDLE: "memory"}
        node.disconnect()
        node.redirect(kinds.get(sort, node.op.carries), better)
    else:
        node.remove(better)


def simplify(graph: Graph, node: Node) -> Node | None:
    """Retype a node, and give a simpler one with the same value if there is one."""
    sort = node.op.sort
    if sort is Sort.PHI:
        return trivial_input(node)
    if sort is Sort.CHECK:
        node.type = type_of(node).narrowed(node.type)
        return simplify_check(node)
    if sort is not Sort.PURE:
        return None
    node.type = type_of(node).narrowed(node.type)
    if node.type.is_constant:
        return graph.singleton(node.type)
    rule = _RULES.get(node.op)
    if rule is None or node.type == types.NONE:
        return None
    graph.line = node.line
    better = rule(graph, node, *node.values)
    graph.line = 0
    return better


def simplify_check(check: Node) -> Node | None:
    if not always_passes(check.op, check.param, check.values):
        return None
    if check.op in (ops.CheckMaps, ops.CheckBounds):
        # It passes because of a store or an allocation, which its users must still follow.
        weaken(check, types.OBJECT if check.op is ops.CheckMaps else types.INDEX)
        return None
    return check.values[0]


def weaken(check: Node, type: Type) -> None:
    """Turn a check that cannot fail where it stands into a guard."""
    check.op, check.param = ops.TypeGuard, type
    check.set("values", check.values[:1])
    check.set("state", ())
    check.type = type_of(check).narrowed(check.type)


def _new(graph: Graph, op: Operator, *values: Node) -> Node:
    node = graph.add(op, None, values)
    node.type = type_of(node)
    return node


def _identity(neutral: int, commutes: bool) -> Callable[..., Node | None]:
    def rule(_graph: Graph, _node: Node, a: Node, b: Node) -> Node | None:
        if b.type == types.constant(neutral):
            return a
        return b if commutes and a.type == types.constant(neutral) else None

    return rule


def _unless_within(type: Type) -> Callable[..., Node | None]:
    return lambda _graph, _node, value: value if value.type.within(type) else None


def _mask(graph: Graph, _node: Node, a: Node, b: Node) -> Node | None:
    mask = b.type.low
    if not b.type.is_constant or mask < 0:
        return None
    if not mask & (mask + 1) and a.type.within(types.integers(0, mask)):
        return a
    # Wrapping changes only bits that the mask drops.
    return _new(graph, ops.BitAnd, a.values[0], b) if a.op is ops.WrapInt32 else None


def _truncate(graph: Graph, _node: Node, number: Node) -> Node | None:
    """`(a + b) | 0` needs no floats, so long as they would have been exact."""
    if number.type.within(SMI):
        return number
    exact = _as_integer(graph, number, depth=3)
    return exact and _new(graph, ops.WrapInt32, exact)


def _as_integer(graph: Graph, node: Node, depth: int) -> Node | None:
    if node.op in (ops.ToFloat, ops.BoxUint32):
        node = node.values[0]
    if node.type.bits == types.INT:
        return node
    if node.type.is_constant and abs(node.type.value) <= _EXACT and node.type.value.is_integer():
        return graph.constant(int(node.type.value))
    if node.op not in _ON_INTEGERS or not depth:
        return None
    a, b = (_as_integer(graph, each, depth - 1) for each in node.values)
    exact = _new(graph, _ON_INTEGERS[node.op], a, b) if a and b else None
    return exact if exact and exact.type.within(types.integers(-_EXACT, _EXACT)) else None


def _mixed(graph: Graph, node: Node, a: Node, b: Node) -> Node | None:
    if a.op is ops.ToFloat and b.type.within(DOUBLE):
        return _new(graph, node.op, a.values[0], b)
    return None


def _modulus(graph: Graph, _node: Node, a: Node, b: Node) -> Node | None:
    positive = a.type.within(types.INDEX) and b.type.within(types.integers(1, SMI_MAX))
    return _new(graph, ops.IntMod, a, b) if positive else None


def _strict_equal(graph: Graph, _node: Node, a: Node, b: Node) -> Node | None:
    if a.type.within(NUMBER) and b.type.within(NUMBER):
        return _new(graph, ops.Equal, a, b)
    by_identity = a.type.within(types.BY_IDENTITY) or b.type.within(types.BY_IDENTITY)
    return _new(graph, ops.ReferenceEqual, a, b) if by_identity else None


# There is no algebra on floats: NaN and -0 break nearly every identity.
_RULES: dict[Operator, Callable[..., Node | None]] = {
    ops.IntAdd: _identity(0, commutes=True),
    ops.IntSub: _identity(0, commutes=False),
    ops.IntMul: _identity(1, commutes=True),
    ops.IntDiv: _identity(1, commutes=False),
    ops.BitOr: _identity(0, commutes=True),
    ops.BitXor: _identity(0, commutes=True),
    ops.ShiftLeft: _identity(0, commutes=False),
    ops.ShiftRight: _identity(0, commutes=False),
    ops.BitAnd: _mask,
    ops.ToInt32: _truncate,
    ops.WrapInt32: _unless_within(SMI),
    ops.BoxUint32: _unless_within(SMI),
    ops.ToFloat: _unless_within(DOUBLE),
    ops.ToNumber: _unless_within(NUMBER),
    ops.DropZeroSign: _unless_within(SMI),
    ops.ToBoolean: _unless_within(types.BOOLEAN),
    ops.Not: lambda _graph, _node, value: value.values[0] if value.op is ops.Not else None,
    ops.NumberModulus: _modulus,
    ops.StrictEqual: _strict_equal,
    **dict.fromkeys(_ON_INTEGERS, _mixed),
}
