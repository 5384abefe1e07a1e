"""Operators, specialised by the kinds of operand that the interpreter saw."""

from .. import operators as ops
from .. import types
from ..graph import Node
from ..js.bytecode import Op
from ..js.feedback import Hint
from ..js.values import SMI_MAX
from ..types import DOUBLE, NUMBER, SMI
from .frame import AbstractFrame
from .strings import concatenate

_ON_INTEGERS = {Op.Add: ops.IntAdd, Op.Sub: ops.IntSub, Op.Mul: ops.IntMul, Op.Div: ops.IntDiv}
_ON_FLOATS = {Op.Add: ops.FloatAdd, Op.Sub: ops.FloatSub, Op.Mul: ops.FloatMul}
_LOGICAL = {Op.BitwiseAnd: ops.BitAnd, Op.BitwiseOr: ops.BitOr, Op.BitwiseXor: ops.BitXor}
_SHIFTS = frozenset({Op.ShiftLeft, Op.ShiftRight, Op.ShiftRightLogical})
_AS_BINARY = {
    Op.Negate: (Op.Mul, -1),
    Op.BitwiseNot: (Op.BitwiseXor, -1),
    Op.Inc: (Op.Add, 1),
    Op.Dec: (Op.Sub, 1),
}
# The operator, and whether its operands change places.
_RELATIONS = {
    Op.TestEqual: (ops.Equal, False),
    Op.TestEqualStrict: (ops.Equal, False),
    Op.TestLessThan: (ops.LessThan, False),
    Op.TestLessThanOrEqual: (ops.LessThanOrEqual, False),
    Op.TestGreaterThan: (ops.LessThan, True),
    Op.TestGreaterThanOrEqual: (ops.LessThanOrEqual, True),
}
_SPECULATIONS = {
    Hint.SIGNED_SMALL: (SMI, "not a Smi"),
    Hint.NUMBER: (NUMBER, "not a Number"),
    Hint.STRING: (types.STRING, "not a String"),
}
_RECEIVERS = {
    Hint.RECEIVER: (types.OBJECT, "not a JSReceiver"),
    Hint.RECEIVER_OR_NULLISH: (types.OBJECT_OR_NULLISH, "not a JSReceiver or null or undefined"),
}


def _operands(frame: AbstractFrame, *hints: Hint) -> list[Node] | None:
    """The inputs, checked against the feedback, if that is one of `hints`."""
    if frame.feedback in hints:
        return [frame.check_type(each, *_SPECULATIONS[frame.feedback]) for each in frame.inputs]
    return frame.inputs if all(each.type.within(NUMBER) for each in frame.inputs) else None


def arithmetic(frame: AbstractFrame) -> Node | None:
    if frame.instruction.op is Op.Add and frame.feedback == Hint.STRING:
        return concatenate(frame)
    op, operands = frame.instruction.op, _operands(frame, Hint.SIGNED_SMALL, Hint.NUMBER)
    if operands is None:
        return None
    if op is Op.ToNumber:
        return operands[0]
    if op in _AS_BINARY:
        op, right = _AS_BINARY[op]
        operands.append(frame.constant(right))
    a, b = operands
    if op in _LOGICAL:
        return frame.emit(_LOGICAL[op], _to_int32(frame, a), _to_int32(frame, b))
    if op in _SHIFTS:
        return _shift(frame, op, _to_int32(frame, a), _to_int32(frame, b))
    if op is Op.Mod:
        return _modulus(frame, a, b)
    if op is Op.Exp:
        return frame.emit(ops.NumberPow, a, b)
    # Without feedback, Smis stay Smis: a float counter would spoil the feedback of all its uses.
    are_smis = a.type.within(SMI) and b.type.within(SMI) and op is not Op.Div
    if frame.feedback == Hint.SIGNED_SMALL or (frame.feedback is None and are_smis):
        return _on_integers(frame, op, a, b)
    return _on_floats(frame, op, a, b)


def _on_integers(frame: AbstractFrame, op: Op, a: Node, b: Node) -> Node:
    if op is Op.Div:
        a = frame.check(ops.CheckDivision, a, b)
    result = frame.emit(_ON_INTEGERS[op], a, b)
    if op is Op.Mul:
        result = frame.check(ops.CheckMinusZero, result, a, b)
    return frame.check_type(result, SMI, "overflow")


def _on_floats(frame: AbstractFrame, op: Op, a: Node, b: Node) -> Node:
    if op is Op.Div:
        return frame.emit(ops.FloatDiv, a, b)
    # Python converts the other operand itself.
    if b.type.is_constant:
        b = to_float(frame, b)
    elif not b.type.within(DOUBLE):
        a = to_float(frame, a)
    return frame.emit(_ON_FLOATS[op], a, b)


def _modulus(frame: AbstractFrame, a: Node, b: Node) -> Node:
    if a.type.within(types.INDEX) and b.type.within(types.integers(1, SMI_MAX)):
        return frame.emit(ops.IntMod, a, b)
    return frame.emit(ops.NumberModulus, a, b)


def _shift(frame: AbstractFrame, op: Op, value: Node, count: Node) -> Node:
    if not count.type.within(types.integers(0, 31)):
        count = frame.emit(ops.BitAnd, count, frame.constant(31))
    if op is Op.ShiftLeft:
        return frame.emit(ops.WrapInt32, frame.emit(ops.ShiftLeft, value, count))
    if op is Op.ShiftRightLogical:
        value = frame.emit(ops.BitAnd, value, frame.constant(0xFFFFFFFF))
    result = frame.emit(ops.ShiftRight, value, count)
    if frame.feedback == Hint.SIGNED_SMALL or result.type.within(SMI):
        return frame.check_type(result, SMI, "overflow")
    return frame.emit(ops.BoxUint32, result)


def _to_int32(frame: AbstractFrame, number: Node) -> Node:
    return number if number.type.within(SMI) else frame.emit(ops.ToInt32, number)


def to_float(frame: AbstractFrame, number: Node) -> Node:
    if number.type.is_constant:
        return frame.constant(float(number.type.value))
    return number if number.type.within(DOUBLE) else frame.emit(ops.ToFloat, number)


def to_boolean(frame: AbstractFrame, value: Node) -> Node:
    return value if value.type.within(types.BOOLEAN) else frame.emit(ops.ToBoolean, value)


def _compare_receivers(frame: AbstractFrame, a: Node, b: Node) -> Node:
    """Identity decides `===` if either side is an object, so TurboFan checks just one."""
    speculation = _RECEIVERS[frame.feedback]
    a = frame.check_type(a, *speculation)
    is_strict = frame.instruction.op is Op.TestEqualStrict
    if not (is_strict and frame.asm.policy.is_top_tier):
        b = frame.check_type(b, *speculation)
    if is_strict or frame.feedback == Hint.RECEIVER:
        return frame.emit(ops.ReferenceEqual, a, b)
    otherwise = frame.asm.branch(frame.emit(ops.IsNullish, a))
    both_nullish = frame.emit(ops.IsNullish, b)
    nullish, frame.asm.control = (frame.asm.control, both_nullish), otherwise
    identical = frame.emit(ops.ReferenceEqual, a, b)
    return frame.asm.join([nullish, (frame.asm.control, identical)])


def comparison(frame: AbstractFrame) -> Node | None:
    op, (a, b) = frame.instruction.op, frame.inputs
    if op is Op.TestEqualStrict and any(each.type.within(types.BY_IDENTITY) for each in (a, b)):
        return frame.emit(ops.ReferenceEqual, a, b)
    if op is Op.TestEqual:
        for known, other in ((a, b), (b, a)):
            if known.type.within(types.NULLISH):
                return frame.emit(ops.IsNullish, other)
    if frame.feedback in _RECEIVERS:
        return _compare_receivers(frame, a, b)
    if frame.feedback == Hint.SIGNED_SMALL:  # A comparison cannot see the sign of a zero.
        operands: list[Node] | None = [
            frame.check_type(frame.asm.indices.get(each, each), SMI, "not a Smi") for each in (a, b)
        ]
    else:
        operands = _operands(frame, *_SPECULATIONS)
    if operands is None:
        return frame.emit(ops.StrictEqual, a, b) if op is Op.TestEqualStrict else None
    relation, swapped = _RELATIONS[op]
    return frame.emit(relation, *(operands[::-1] if swapped else operands))
