"""Handlers for operators, each good for just the operands that its site has recorded."""

import operator
from collections.abc import Callable

from ..jit.js.bytecode import Op
from ..jit.js.cons_string import LONG_STRING, ConsString
from ..jit.js.feedback import Hint
from ..jit.js.operators import BINARY, UNARY, strict_equals
from ..jit.js.values import NUMBERS, PRIMITIVES, STRINGS, Value
from ..protocol.objects import Oddball
from .feedback_vector import Frame, Handler
from .operands import Operands

Operator = Callable[[Value, Value], Value]

# Python's own operators, where they are JavaScript's for any two numbers of the same type.
_ON_DOUBLES: dict[Op, Operator] = {Op.Add: operator.add, Op.Sub: operator.sub, Op.Mul: operator.mul}
_ON_SMIS: dict[Op, Operator] = _ON_DOUBLES | {
    Op.BitwiseAnd: operator.and_,
    Op.BitwiseOr: operator.or_,
    Op.BitwiseXor: operator.xor,
    Op.Mod: lambda a, b: a % b if a >= 0 < b else BINARY[Op.Mod](a, b),
    Op.Mul: lambda a, b: a * b or BINARY[Op.Mul](a, b),
}
_COMPARE: dict[Op, Operator] = {
    Op.TestEqual: operator.eq,
    Op.TestEqualStrict: operator.eq,
    Op.TestLessThan: operator.lt,
    Op.TestLessThanOrEqual: operator.le,
    Op.TestGreaterThan: operator.gt,
    Op.TestGreaterThanOrEqual: operator.ge,
}
_CONCATENATED = frozenset({(str, str), (str, int), (int, str)})
_COVERED: dict[int, frozenset[type]] = {
    0: frozenset(),
    Hint.SIGNED_SMALL: frozenset({int}),
    Hint.NUMBER: NUMBERS,
    Hint.STRING: STRINGS,
    Hint.ANY: PRIMITIVES,
}
_NULLISH = frozenset({type(None), Oddball})
# Objects are of many types, so these hints are known by the types that they leave out.
_EXCLUDED: dict[int, frozenset[type]] = {
    Hint.RECEIVER: PRIMITIVES,
    Hint.RECEIVER_OR_NULLISH: PRIMITIVES - _NULLISH,
}


def widened(hint: int, *values: Value) -> int:
    """The narrowest hint that covers `hint` and these values."""
    if hint == Hint.ANY or _COVERED[hint].issuperset(map(type, values)):
        return hint
    types = set(map(type, values))
    covering = (each for each, covered in _COVERED.items() if types <= covered and not hint & ~each)
    return next(covering, Hint.ANY)


def widened_for_equality(hint: int, a: Value, b: Value) -> int:
    for wider, excluded in _EXCLUDED.items():
        if not hint & ~wider and type(a) not in excluded and type(b) not in excluded:
            return wider
    return Hint.ANY if hint in _EXCLUDED else widened(hint, a, b)


def is_concatenation(a: Value, b: Value) -> bool:
    """Whether `a + b` is what Hint.STRING promises of an Add."""
    return (type(a), type(b)) in _CONCATENATED and len(f"{a}{b}") < LONG_STRING


def _concatenation(at: Operands) -> Handler:
    source, accumulator, result, following = at.flow
    (left,), slow = at.registers, at.slow()

    def concatenate(r: Frame) -> int:
        a, b = r[left], r[source]
        if (type(a), type(b)) in _CONCATENATED and len(text := f"{a}{b}") < LONG_STRING:
            r[accumulator] = r[result] = text
            return following
        return slow(r)

    return concatenate


def binary(at: Operands) -> Handler:
    if at.op is Op.Add and at.site.hint == Hint.STRING:
        return _concatenation(at)
    source, accumulator, result, following = at.flow
    (left,), slow, hint = at.registers, at.slow(), at.site.hint
    # Long strings are left to the slow path, which knows their limit.
    general, covered = BINARY[at.op], _COVERED[hint] - {ConsString}
    on_smis, on_doubles = _ON_SMIS.get(at.op, general), _ON_DOUBLES.get(at.op, general)

    def smis(r: Frame) -> int:
        a, b = r[left], r[source]
        if type(a) is int and type(b) is int:
            value = on_smis(a, b)
            if type(value) is int and -0x80000000 <= value <= 0x7FFFFFFF:
                r[accumulator] = r[result] = value
                return following
        return slow(r)

    def numbers(r: Frame) -> int:
        a, b = r[left], r[source]
        if type(a) is float and type(b) in NUMBERS:
            r[accumulator] = r[result] = on_doubles(a, b)
        elif type(a) in NUMBERS and type(b) in NUMBERS:
            r[accumulator] = r[result] = general(a, b)
        else:
            return slow(r)
        return following

    def primitives(r: Frame) -> int:
        a, b = r[left], r[source]
        if type(a) in covered and type(b) in covered and type(value := general(a, b)) in covered:
            r[accumulator] = r[result] = value
            return following
        return slow(r)

    return smis if hint == Hint.SIGNED_SMALL else numbers if hint == Hint.NUMBER else primitives


def comparison(at: Operands) -> Handler:
    (left,), source, accumulator = at.registers, at.source, at.vector.accumulator
    if_true, if_false = at.branch_at(at.offset + 1)
    slow, hint = at.slow(), at.site.hint
    compare, covered = (BINARY if hint == Hint.ANY else _COMPARE)[at.op], _COVERED.get(hint, ())
    excluded, is_loose = _EXCLUDED.get(hint, ()), at.op is Op.TestEqual

    def receivers(r: Frame) -> int:
        a, b = r[left], r[source]
        if type(a) in excluded or type(b) in excluded:
            return slow(r)
        value = r[accumulator] = a is b or (
            is_loose and type(a) in _NULLISH and type(b) in _NULLISH
        )
        return if_true if value else if_false

    def identity(r: Frame) -> int:
        value = r[accumulator] = strict_equals(r[left], r[source])
        return if_true if value else if_false

    def primitives(r: Frame) -> int:
        a, b = r[left], r[source]
        if type(a) in covered and type(b) in covered:
            value = r[accumulator] = compare(a, b)
            return if_true if value else if_false
        return slow(r)

    if excluded:
        return receivers
    return identity if hint == Hint.ANY and at.op is Op.TestEqualStrict else primitives


def unary(at: Operands) -> Handler:
    source, accumulator, result, following = at.flow
    slow, general, covered = at.slow(), UNARY[at.op], _COVERED[at.site.hint]
    step = {Op.Inc: 1, Op.Dec: -1}.get(at.op, 0)

    def count(r: Frame) -> int:
        a = r[source]
        if type(a) is int and -0x80000000 < a < 0x7FFFFFFF:
            r[accumulator] = r[result] = a + step
            return following
        return primitive(r)

    def primitive(r: Frame) -> int:
        a = r[source]
        if type(a) in covered and type(value := general(a)) in covered:
            r[accumulator] = r[result] = value
            return following
        return slow(r)

    return count if step and int in covered else primitive
