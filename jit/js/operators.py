"""JavaScript's operators on primitives: one definition for every tier and for constant folding."""

import math
import operator
from collections.abc import Callable

from .bytecode import Op
from .cons_string import concatenate
from .values import (
    NULL,
    NUMBERS,
    PRIMITIVES,
    SMI_MAX,
    SMI_MIN,
    STRINGS,
    Number,
    Value,
    canonical,
    to_int32,
    to_number,
    to_unflattened_string,
)


def to_boolean(value: Value) -> bool:
    if type(value) in PRIMITIVES:
        return bool(value) and value is not NULL and value == value
    return True


def strict_equals(left: Value, right: Value) -> bool:
    if type(left) in NUMBERS:
        return type(right) in NUMBERS and left == right
    return left is right or (type(left) in STRINGS and bool(left == right))


def same_value(left: Value, right: Value) -> bool:
    """`Object.is`."""
    if type(left) in NUMBERS and type(right) in NUMBERS:
        return repr(float(left)) == repr(float(right))
    return strict_equals(left, right)


_TYPES = {type(None): "undefined", bool: "boolean", int: "number", float: "number"}
_TYPES |= dict.fromkeys(STRINGS, "string")


def type_of(value: Value) -> str:
    return _TYPES.get(type(value)) or ("function" if hasattr(value, "shared") else "object")


def loose_equals(left: Value, right: Value) -> bool:
    if left is None or left is NULL or right is None or right is NULL:
        return (left is None or left is NULL) and (right is None or right is NULL)
    if type(left) in STRINGS and type(right) in STRINGS:
        return bool(left == right)
    return to_number(left) == to_number(right)


def _relation(test: Callable[[Value, Value], bool]) -> Callable[[Value, Value], bool]:
    def compare(left: Value, right: Value) -> bool:
        if type(left) in STRINGS and type(right) in STRINGS:
            return test(left, right)
        return test(to_number(left), to_number(right))

    return compare


def _boxed(result: Number) -> Number:
    """A Smi result that overflowed becomes a double. A whole double stays one, as in V8."""
    return result if SMI_MIN <= result <= SMI_MAX else float(result)


def add(left: Value, right: Value) -> Value:
    if type(left) in STRINGS or type(right) in STRINGS:
        return concatenate(to_unflattened_string(left), to_unflattened_string(right))
    return _boxed(to_number(left) + to_number(right))


def subtract(left: Value, right: Value) -> Number:
    return _boxed(to_number(left) - to_number(right))


def multiply(left: Value, right: Value) -> Number:
    a, b = to_number(left), to_number(right)
    product = a * b
    if type(product) is int and not product and (a < 0 or b < 0):
        return -0.0
    return _boxed(product)


def divide(left: Value, right: Value) -> Number:
    a, b = to_number(left), to_number(right)
    if not b:
        return a * math.copysign(math.inf, b)
    return canonical(a / b) if type(a) is int and type(b) is int else a / b


def modulo(left: Value, right: Value) -> Number:
    a, b = to_number(left), to_number(right)
    if not b or math.isinf(a):
        return math.nan
    remainder = math.fmod(a, b)
    return canonical(remainder) if type(a) is int and type(b) is int else remainder


def exponentiate(left: Value, right: Value) -> Number:
    a, b = to_number(left), to_number(right)
    if abs(a) == 1 and not math.isfinite(b):
        return math.nan
    try:
        return canonical(math.pow(a, b))
    except (OverflowError, ValueError):
        if a < 0 and b % 1:
            return math.nan
        return math.copysign(math.inf, a) if b % 2 == 1 else math.inf


def _int32(value: Value) -> int:
    return value if type(value) is int else to_int32(to_number(value))


def bitwise_and(left: Value, right: Value) -> int:
    return _int32(left) & _int32(right)


def bitwise_or(left: Value, right: Value) -> int:
    return _int32(left) | _int32(right)


def bitwise_xor(left: Value, right: Value) -> int:
    return _int32(left) ^ _int32(right)


def shift_left(left: Value, right: Value) -> int:
    return (((_int32(left) << (_int32(right) & 31)) + 0x80000000) & 0xFFFFFFFF) - 0x80000000


def shift_right(left: Value, right: Value) -> int:
    return _int32(left) >> (_int32(right) & 31)


def shift_right_logical(left: Value, right: Value) -> Number:
    return _boxed((_int32(left) & 0xFFFFFFFF) >> (_int32(right) & 31))


def negate(value: Value) -> Number:
    return multiply(value, -1)


BINARY: dict[Op, Callable[[Value, Value], Value]] = {
    Op.Add: add,
    Op.Sub: subtract,
    Op.Mul: multiply,
    Op.Div: divide,
    Op.Mod: modulo,
    Op.Exp: exponentiate,
    Op.BitwiseAnd: bitwise_and,
    Op.BitwiseOr: bitwise_or,
    Op.BitwiseXor: bitwise_xor,
    Op.ShiftLeft: shift_left,
    Op.ShiftRight: shift_right,
    Op.ShiftRightLogical: shift_right_logical,
    Op.TestEqual: loose_equals,
    Op.TestEqualStrict: strict_equals,
    Op.TestLessThan: _relation(operator.lt),
    Op.TestLessThanOrEqual: _relation(operator.le),
    Op.TestGreaterThan: _relation(operator.gt),
    Op.TestGreaterThanOrEqual: _relation(operator.ge),
}

UNARY: dict[Op, Callable[[Value], Value]] = {
    Op.Negate: negate,
    Op.BitwiseNot: lambda value: ~_int32(value),
    Op.Inc: lambda value: _boxed(to_number(value) + 1),
    Op.Dec: lambda value: _boxed(to_number(value) - 1),
    Op.ToNumber: to_number,
}
