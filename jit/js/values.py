"""Primitive values, and the conversions between them.

Undefined is `None`. A Smi is an `int`, always within int32; every other number is a `float`.
A string is a `str` or, if it is long, perhaps a `ConsString`. Each of its characters is one UTF-16
code unit.
"""

import math
import re
from typing import Any, TypeAlias

from ...protocol.objects import HOLE as HOLE
from ...protocol.objects import NULL as NULL
from ...protocol.objects import Oddball
from .cons_string import ConsString, String

Value: TypeAlias = Any  # Any JavaScript value. Objects belong to the heap, a layer above.
Number: TypeAlias = int | float
Key: TypeAlias = str | int  # Of a property. An `int` is an array index.

SMI_MIN, SMI_MAX = -(2**31), 2**31 - 1
MAX_STRING_LENGTH = 2**26
NUMBERS: frozenset[type] = frozenset({int, float})
STRINGS: frozenset[type] = frozenset({str, ConsString})
PRIMITIVES: frozenset[type] = NUMBERS | STRINGS | {type(None), Oddball, bool}

WHITE_SPACE = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200B))
)
DECIMAL = re.compile(r"[+-]?(?:Infinity|(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)")
_PREFIXED = re.compile(r"0(?:[xX][0-9a-fA-F]+|[oO][0-7]+|[bB][01]+)")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")


def canonical(number: Number) -> Number:
    """The Smi with this value if there is one, and otherwise the double."""
    if SMI_MIN <= number <= SMI_MAX:
        whole = int(number)
        if whole == number and not is_minus_zero(number):
            return whole
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def is_minus_zero(number: Number) -> bool:
    return number == 0 and math.copysign(1, number) < 0


def to_int32(number: Number) -> int:
    if type(number) is int:
        return number
    if not math.isfinite(number):
        return 0
    return ((int(number) + 0x80000000) & 0xFFFFFFFF) - 0x80000000


def to_integer(number: Number) -> Number:
    """ToIntegerOrInfinity."""
    if number != number:
        return 0
    return number if math.isinf(number) else int(number)


def to_number(primitive: Value) -> Number:
    if type(primitive) in NUMBERS:
        return primitive  # type: ignore[no-any-return]
    if type(primitive) in STRINGS:
        return string_to_number(str(primitive))
    return math.nan if primitive is None else int(primitive is True)


def string_to_number(text: str) -> Number:
    text = text.strip(WHITE_SPACE)
    if DECIMAL.fullmatch(text):
        return canonical(float(text))
    if _PREFIXED.fullmatch(text):
        return canonical(int(text, 0))
    return math.nan if text else 0


def to_string(primitive: Value) -> str:
    if type(primitive) is str:
        return primitive
    if type(primitive) in (int, ConsString):
        return str(primitive)
    if type(primitive) is float:
        return _double_to_string(primitive)
    if type(primitive) is bool:
        return "true" if primitive else "false"
    return "undefined" if primitive is None else "null"


def to_unflattened_string(primitive: Value) -> String:
    return primitive if type(primitive) is ConsString else to_string(primitive)


def _double_to_string(number: float) -> str:
    if number != number:
        return "NaN"
    if number <= 0:
        return "-" + _double_to_string(-number) if number else "0"
    if number == math.inf:
        return "Infinity"
    # Python finds the same shortest digits, and only lays them out differently.
    mantissa, _, power = repr(number).partition("e")
    if not power:
        return mantissa.removesuffix(".0")
    digits, exponent = mantissa.replace(".", ""), int(power)
    if 0 < exponent < 21:
        return digits.ljust(exponent + 1, "0")
    if -7 < exponent < 0:
        return "0." + "0" * (-exponent - 1) + digits
    return f"{mantissa}e{exponent:+}"


def array_index(key: str) -> int | None:
    """The index that a property name spells, if it spells one."""
    if key.isascii() and key.isdigit() and len(key) <= 10 and (key[0] != "0" or key == "0"):
        return int(key) if int(key) < 2**32 - 1 else None
    return None


def to_code_units(text: str) -> str:
    def surrogates(match: re.Match[str]) -> str:
        high, low = divmod(ord(match[0]) - 0x10000, 0x400)
        return chr(0xD800 + high) + chr(0xDC00 + low)

    return _ASTRAL.sub(surrogates, text)


def from_code_units(text: str) -> str:
    """Text fit to print: pairs are joined, and a lone surrogate becomes U+FFFD."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
