"""What is known about a value: a set of kinds, a range for its integers, and perhaps a literal."""

from typing import Any, NamedTuple

from ..protocol.objects import HOLE, NULL, UNINITIALIZED
from .js.values import SMI_MAX, SMI_MIN

INT, FLOAT, TRUE, FALSE, STR, UNDEFINED_BIT, NULL_BIT, HOLE_BIT, FILLER, HEAP = (
    1 << bit for bit in range(10)
)
_SINGLETONS: dict[int, Any] = {
    TRUE: True,
    FALSE: False,
    UNDEFINED_BIT: None,
    NULL_BIT: NULL,
    HOLE_BIT: HOLE,
    FILLER: UNINITIALIZED,
}
_NAMES = (
    "Int",
    "Float",
    "true",
    "false",
    "String",
    "undefined",
    "null",
    "hole",
    "uninitialized",
    "Object",
)


class Type(NamedTuple):
    """Equal types are the same set of values, so a type also serves as the key of a constant.

    Python's own equality would confuse 1, 1.0 and True, or 0.0 and -0.0.
    """

    bits: int
    low: int = 0
    high: int = 0
    literal: Any = None  # The only float (in hex), string or heap reference, if there is one.

    @property
    def is_constant(self) -> bool:
        if self.bits == INT:
            return self.low == self.high
        return self.literal is not None or self.bits in _SINGLETONS

    @property
    def value(self) -> Any:
        if self.bits == INT:
            return self.low
        if self.bits == FLOAT:
            return float.fromhex(self.literal)
        return _SINGLETONS.get(self.bits, self.literal)

    def within(self, other: "Type") -> bool:
        if self.bits & ~other.bits:
            return False
        if self.bits & INT and not other.low <= self.low <= self.high <= other.high:
            return False
        return other.literal is None or not self.bits or self.literal == other.literal

    def union(self, other: "Type") -> "Type":
        if not other.bits or self == other:
            return self
        if not self.bits:
            return other
        bits = self.bits | other.bits
        if self.bits & other.bits & INT:
            return Type(bits, min(self.low, other.low), max(self.high, other.high))
        ranged = self if self.bits & INT else other
        return Type(bits, ranged.low, ranged.high)

    def narrowed(self, other: "Type") -> "Type":
        """The part of this type that lies within `other`."""
        if other.literal is not None and self.literal is None:
            return other if self.bits & other.bits else NONE
        bits = self.bits & other.bits
        low, high = max(self.low, other.low), min(self.high, other.high)
        if bits & INT and low <= high:
            return Type(bits, low, high)
        bits &= ~INT
        return Type(bits, literal=self.literal) if bits else NONE

    def __str__(self) -> str:
        if self.is_constant and self.bits not in _SINGLETONS:
            return self.literal.name if self.bits == HEAP else repr(self.value)
        if self in _NAMED:
            return _NAMED[self]
        names = [name for bit, name in enumerate(_NAMES) if self.bits >> bit & 1]
        if self.bits & INT:
            whole = (self.low, self.high) == (SMI_MIN, SMI_MAX)
            names[0] = "Smi" if whole else f"Range({self.low}, {self.high})"
        return "|".join(names)


def integers(low: int, high: int) -> Type:
    return Type(INT, low, high)


def constant(value: Any) -> Type:
    if type(value) is int:
        return integers(value, value)
    if type(value) is float:
        return Type(FLOAT, literal=value.hex())
    for bits, singleton in _SINGLETONS.items():
        if value is singleton:
            return Type(bits)
    return Type(STR if type(value) is str else HEAP, literal=value)


NONE = Type(0)
SMI = integers(SMI_MIN, SMI_MAX)
INDEX = integers(0, SMI_MAX)
DOUBLE = Type(FLOAT)
NUMBER = SMI.union(DOUBLE)
BOOLEAN = Type(TRUE | FALSE)
STRING = Type(STR)
STRING_OR_SMI = SMI.union(STRING)
OBJECT = Type(HEAP)
NULLISH = Type(UNDEFINED_BIT | NULL_BIT)
OBJECT_OR_NULLISH = OBJECT.union(NULLISH)
NUMBER_OR_ODDBALL = NUMBER.union(BOOLEAN).union(NULLISH)
THE_HOLE = Type(HOLE_BIT)
ANY = SMI._replace(bits=2 * HEAP - 1)
NOT_HOLE = ANY._replace(bits=ANY.bits & ~HOLE_BIT)
NOT_SMI = Type(ANY.bits & ~INT)
NOT_NUMBER = Type(ANY.bits & ~NUMBER.bits)
BY_IDENTITY = Type(NOT_NUMBER.bits & ~STR)  # Values for which `===` is Python's `is`.

_NAMED = {
    NONE: "None",
    NUMBER: "Number",
    BOOLEAN: "Boolean",
    ANY: "Any",
    NOT_HOLE: "NotHole",
    NOT_SMI: "NotSmi",
    NOT_NUMBER: "NotNumber",
}
