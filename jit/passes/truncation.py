"""Removes the checks for a difference that no use of the value can see.

`Math.abs(x * y)` is the same whether the product is 0 or -0, so the product need not be checked
for -0. A hole in a double array reads as undefined, which arithmetic takes for NaN, so there it
need not be checked either. V8 calls what a use ignores its *truncation*.

A frame state can see any difference, since the interpreter may go on to do anything with the value.
It is given an exact one, which is computed only if the code deoptimises.
"""

import math

from .. import operators as ops
from ..graph import Graph, Node
from ..typer import type_of

_IGNORE_SIGN_OF_ZERO = frozenset(
    {
        *(ops.Equal, ops.LessThan, ops.LessThanOrEqual, ops.ToBoolean, ops.ToInt32),
        *(ops.BitAnd, ops.BitOr, ops.BitXor, ops.ShiftLeft, ops.ShiftRight),
        *("Math.abs", "Math.clz32", "Math.imul"),
    }
)
# The result of one of these can differ only by the sign of a zero in its turn.
_PASS_SIGN_OF_ZERO = frozenset(
    {
        ops.CheckType,
        ops.NumberModulus,
        *(f"Math.{name}" for name in ("ceil", "floor", "round", "trunc", "max", "min")),
    }
)
_TAKE_UNDEFINED_FOR_NAN = frozenset(
    {ops.FloatAdd, ops.FloatSub, ops.FloatMul, ops.FloatDiv, ops.ToInt32}
)
MAX_PASSED = 8


def apply_truncations(graph: Graph) -> None:
    for node in graph.trim():
        if node.op is ops.CheckMinusZero and (passed := _carriers_of_zero(node)) is not None:
            exact = {node: _pure(graph, node, ops.SignZero, *node.values)}
            for each in passed:
                values = [exact.get(value, value) for value in each.values]
                is_check = each.op is ops.CheckType
                exact[each] = values[0] if is_check else _pure(graph, each, each.op, *values)
            _give_to_states(exact)
            node.remove(node.values[0])
        elif node.op is ops.CheckFloat64Hole and _uses_are_arithmetic(node):
            undefined, nan = (
                _pure(graph, node, ops.ReplaceHole, node.values[0], graph.constant(each))
                for each in (None, math.nan)
            )
            _give_to_states({node: undefined})
            node.remove(nan)


def _value_users(node: Node) -> list[Node]:
    return [user for user in node.users("values") if user.op is not ops.FrameState]


def _uses_are_arithmetic(node: Node) -> bool:
    return all(user.op in _TAKE_UNDEFINED_FOR_NAN for user in _value_users(node))


def _carriers_of_zero(check: Node) -> list[Node] | None:
    """The nodes through which its value flows, inputs first. None if a use can see the sign."""
    found = [check]
    for node in found:
        for user in _value_users(node):
            kind = user.param if user.op is ops.MathFunction else user.op
            if kind in _PASS_SIGN_OF_ZERO and len(found) <= MAX_PASSED:
                found += [user] * (user not in found)
            elif kind not in _IGNORE_SIGN_OF_ZERO:
                return None
    return sorted(found[1:], key=lambda node: node.id)


def _pure(graph: Graph, like: Node, op: ops.Operator, *values: Node) -> Node:
    node = graph.add(op, like.param if op is like.op else None, values)
    node.type, node.line = type_of(node), like.line
    return node


def _give_to_states(exact: dict[Node, Node]) -> None:
    for node in exact:
        for state in node.users("values"):
            if state.op is ops.FrameState:
                state.set("values", tuple(exact.get(each, each) for each in state.values))
