"""The type of each operator's result, given those of its inputs. Every rule is monotonic."""

import operator
from collections.abc import Callable
from typing import Any

from . import operators as ops
from . import types
from .graph import Node, Nodes
from .js.cons_string import LONG_STRING
from .js.values import MAX_STRING_LENGTH, SMI_MAX, SMI_MIN
from .operators import Operator, Sort
from .semantics import evaluate
from .types import BOOLEAN, DOUBLE, NONE, NUMBER, SMI, Type, integers

_TRUE, _FALSE = types.constant(True), types.constant(False)


def type_of(node: Node) -> Type:
    """The type of a node that is not a phi."""
    op, inputs = node.op, [each.type for each in node.values]
    if op.sort is Sort.PURE:
        if all(each.is_constant for each in inputs) and _can_fold(op, inputs):
            return types.constant(evaluate(node, [each.value for each in inputs]))
        return result_type(op, inputs)
    if op.sort is Sort.CHECK:
        return _checked(node, inputs)
    if op.sort is Sort.LOAD:
        loaded: Type = node.param.type
        return loaded
    if op.sort is Sort.ALLOCATE:
        return types.OBJECT
    if op is ops.Constant:
        return node.type
    return inputs[0] if op is ops.LoopExitValue else types.ANY


def result_type(op: Operator, inputs: list[Type]) -> Type:
    if NONE in inputs:
        return NONE
    rule = _RULES[op]
    return rule if isinstance(rule, Type) else rule(*inputs)


def always_passes(op: Operator, param: Any, values: Nodes) -> bool:
    """Whether the types of its inputs prove that a check cannot deoptimise."""
    first, *rest = [each.type for each in values]
    if op is ops.CheckType:
        return first.within(param.type)
    if op is ops.CheckMaps:
        return rest[0].literal in param
    if op is ops.CheckValue:
        return first == rest[0] != NONE
    if op is ops.CheckFloat64Hole:
        return first.within(types.NOT_HOLE)
    if op is ops.CheckTrue:
        return first == _TRUE
    if op is ops.CheckBounds:
        return first.low >= 0 and first.high < rest[0].low
    if op is ops.CheckMinusZero:
        a, b = rest
        # With one factor positive, the product is zero only if the other is, and then it is +0.
        return min(a.low, b.low) >= 0 or max(a.low, b.low) > 0
    if op is ops.CheckDivision:
        (divisor,) = rest
        exact = first.is_constant and divisor.low > 0 and first.low % divisor.low == 0
        return divisor.is_constant and (exact or divisor.low == 1)
    return False


def _checked(check: Node, inputs: list[Type]) -> Type:
    op, value = check.op, inputs[0]
    if op is ops.CheckType:
        return value.narrowed(check.param.type)
    if op is ops.TypeGuard:
        return value.narrowed(check.param)
    if op is ops.CheckFloat64Hole:
        return value.narrowed(types.NOT_HOLE)
    if op is ops.CheckMaps:
        return value.narrowed(types.OBJECT)
    if op is ops.CheckBounds:
        return value.narrowed(integers(0, SMI_MAX - 1))
    if op is ops.CheckConcatenation and len(value.literal or "") >= LONG_STRING:
        return NONE  # It fails. Folding on from here could double the string again and again.
    return value


def _can_fold(op: Operator, inputs: list[Type]) -> bool:
    if op is ops.IntDiv or op is ops.IntMod:
        return inputs[1].low != 0
    # A heap constant is only a reference here. Its map can be compared, but it cannot be read.
    return op is ops.MapIsOneOf or all(each.bits != types.HEAP for each in inputs)


def _corners(function: Callable[[int, int], int]) -> Callable[[Type, Type], Type]:
    def rule(a: Type, b: Type) -> Type:
        corners = [function(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
        return integers(min(corners), max(corners))

    return rule


def _quotient(a: Type, b: Type) -> Type:
    if b.low == b.high == 0:
        return NONE
    largest = max(-a.low, a.high)
    return integers(0 if a.low >= 0 and b.low >= 0 else -largest, largest)


def _remainder(a: Type, b: Type) -> Type:
    return integers(0, max(0, min(a.high, b.high - 1)))


def _bit_and(a: Type, b: Type) -> Type:
    masks = [each.high for each in (a, b) if each.low >= 0]
    return integers(0, min(masks)) if masks else _bit_or(a, b)


def _bit_or(a: Type, b: Type) -> Type:
    limit = 1 << max(a.high, b.high, ~a.low, ~b.low).bit_length()
    return integers(0 if a.low >= 0 and b.low >= 0 else -limit, limit - 1)


def _to_int32(a: Type) -> Type:
    return a if a.within(SMI) else SMI


def _box(a: Type) -> Type:
    small = a.narrowed(SMI)
    return small.union(DOUBLE) if a.high > SMI_MAX else small


def _decided(true: bool, false: bool) -> Type:
    return _TRUE if true else _FALSE if false else BOOLEAN


def _relation(test: Callable[[int, int], bool]) -> Callable[[Type, Type], Type]:
    def rule(a: Type, b: Type) -> Type:
        if a.bits == b.bits == types.INT:
            return _decided(test(a.high, b.low), not test(a.low, b.high))
        return BOOLEAN

    return rule


def _equal(a: Type, b: Type) -> Type:
    if a.bits == b.bits == types.INT:
        return _decided(False, a.high < b.low or b.high < a.low)
    if a.bits == b.bits == types.HEAP and a.is_constant and b.is_constant:
        return _decided(a == b, a != b)
    numbers = a.bits & NUMBER.bits and b.bits & NUMBER.bits
    return _decided(False, not numbers and not a.bits & b.bits)


def _is(tested: Type) -> Callable[[Type], Type]:
    return lambda a: _decided(a.within(tested), not a.bits & tested.bits)


def _to_boolean(a: Type) -> Type:
    falsy = types.NULLISH.bits | types.FALSE
    return _decided(not a.bits & ~(types.HEAP | types.TRUE), not a.bits & ~falsy)


_RULES: dict[Operator, Type | Callable[..., Type]] = {
    ops.IntAdd: _corners(operator.add),
    ops.IntSub: _corners(operator.sub),
    ops.IntMul: _corners(operator.mul),
    ops.IntDiv: _quotient,
    ops.IntMod: _remainder,
    ops.BitAnd: _bit_and,
    ops.BitOr: _bit_or,
    ops.BitXor: _bit_or,
    ops.ShiftLeft: _corners(operator.lshift),
    ops.ShiftRight: _corners(operator.rshift),
    ops.WrapInt32: _to_int32,
    ops.ToInt32: _to_int32,
    ops.BoxUint32: _box,
    ops.ToNumber: lambda a: a if a.within(NUMBER) else NUMBER,
    ops.DropZeroSign: lambda a: a.union(types.constant(0)) if a.bits & types.FLOAT else a,
    ops.SignZero: lambda product, _a, _b: product.union(DOUBLE),
    ops.ReplaceHole: lambda a, other: a.narrowed(types.NOT_HOLE).union(other),
    ops.ToFloat: DOUBLE,
    ops.FloatAdd: DOUBLE,
    ops.FloatSub: DOUBLE,
    ops.FloatMul: DOUBLE,
    ops.FloatDiv: DOUBLE,
    ops.NumberModulus: NUMBER,
    ops.NumberPow: NUMBER,
    ops.MathFunction: NUMBER,
    ops.LessThan: _relation(operator.lt),
    ops.LessThanOrEqual: _relation(operator.le),
    ops.Equal: _equal,
    ops.ReferenceEqual: _equal,
    ops.StrictEqual: _equal,
    ops.SameValue: BOOLEAN,
    ops.IsNullish: _is(types.NULLISH),
    ops.IsObject: _is(types.OBJECT),
    ops.IsIndex: BOOLEAN,
    ops.MapIsOneOf: BOOLEAN,
    ops.ToBoolean: _to_boolean,
    ops.Not: BOOLEAN,
    ops.StringConcat: types.STRING,
    ops.StringLength: integers(0, MAX_STRING_LENGTH),
    ops.StringCharAt: types.STRING,
    ops.StringCharCodeAt: integers(0, 0xFFFF).union(DOUBLE),
    ops.TypeOf: types.STRING,
    ops.OuterContext: types.ANY,
    ops.ClosureContext: types.ANY,
}


def widened(old: Type, new: Type) -> Type:
    """A loop phi's range jumps to a few fixed bounds, or it would grow by one for ever."""
    joined = old.union(new)
    if not old.bits & types.INT:
        return joined
    low = old.low if joined.low == old.low else 0 if joined.low >= 0 else SMI_MIN
    return joined._replace(low=low, high=old.high if joined.high == old.high else SMI_MAX)
