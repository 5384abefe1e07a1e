"""Math, Number, Boolean, and the global functions on numbers."""

import math
import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal

from ...jit.js import values
from ...jit.js.maths import MATH
from ...jit.js.operators import negate, to_boolean
from ...jit.js.values import DECIMAL, NUMBERS, WHITE_SPACE, Number, Value, canonical, to_int32
from ..conversions import to_integer, to_number, to_string
from ..errors import Unsupported, range_error
from ..realm import Native
from ..runtime import Runtime
from .registry import builtin, require_primitive

_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
_ARITY = {"Math.max": None, "Math.min": None, "Math.pow": 2, "Math.imul": 2}


def _on_numbers(function: Callable[..., Value], arity: int | None) -> Native:
    async def call(rt: Runtime, this: Value, *arguments: Value) -> Value:
        return function(*[await to_number(rt, each) for each in arguments[:arity]])

    return call


def _directly(function: Callable[..., Value]) -> Callable[..., Value]:
    def direct(this: Value, *arguments: Value) -> Value:
        return function(*arguments) if NUMBERS.issuperset(map(type, arguments)) else None

    return direct


def _number_test(test: Callable[[Number], bool]) -> Native:
    async def call(rt: Runtime, this: Value, value: Value = None, *_: Value) -> Value:
        return type(value) in NUMBERS and test(value)

    return call


for _name, _function in MATH.items():
    builtin(_name, direct=_directly(_function))(_on_numbers(_function, _ARITY.get(_name, 1)))

builtin("Number", constructor=True)(_on_numbers(lambda x=0: x, 1))
builtin("isNaN")(_on_numbers(lambda x=math.nan: math.isnan(x), 1))
builtin("isFinite")(_on_numbers(lambda x=math.nan: math.isfinite(x), 1))
builtin("Number.isNaN")(_number_test(math.isnan))
builtin("Number.isFinite")(_number_test(math.isfinite))
builtin("Number.isInteger")(_number_test(lambda x: x % 1 == 0))
builtin("Number.isSafeInteger")(_number_test(lambda x: x % 1 == 0 and abs(x) < 2**53))


@builtin("Boolean", constructor=True)
async def boolean(rt: Runtime, this: Value, value: Value = None, *_: Value) -> Value:
    return to_boolean(value)


@builtin("Boolean.prototype.toString")
async def boolean_to_string(rt: Runtime, this: Value, *_: Value) -> Value:
    return values.to_string(require_primitive(this, "Boolean"))


@builtin("Number.prototype.toString")
async def number_to_string(rt: Runtime, this: Value, radix: Value = None, *_: Value) -> Value:
    require_primitive(this, "Number")
    base = 10 if radix is None else await to_integer(rt, radix)
    if not 2 <= base <= 36:
        raise range_error("toString() radix must be between 2 and 36")
    if base == 10 or not math.isfinite(this) or not this:
        return values.to_string(this)
    if this % 1 or abs(this) > 2**53:
        raise Unsupported("a fraction or an unsafe integer in a radix other than 10")
    rest, digits = abs(int(this)), ""
    while rest:
        rest, digit = divmod(rest, int(base))
        digits = _DIGITS[digit] + digits
    return "-" * (this < 0) + digits


@builtin("Number.prototype.toFixed")
async def to_fixed(rt: Runtime, this: Value, digits: Value = None, *_: Value) -> Value:
    require_primitive(this, "Number")
    places = await to_integer(rt, digits)
    if not 0 <= places <= 100:
        raise range_error("toFixed() digits argument must be between 0 and 100")
    if not abs(this) < 1e21:
        return values.to_string(this)
    unit = Decimal(f"1e-{places}")
    return f"{Decimal(this or 0).quantize(unit, ROUND_HALF_UP, Context(prec=130)):f}"


@builtin("parseFloat")
async def parse_float(rt: Runtime, this: Value, text: Value = None, *_: Value) -> Value:
    match = DECIMAL.match((await to_string(rt, text)).lstrip(WHITE_SPACE))
    return canonical(float(match[0])) if match else math.nan


@builtin("parseInt")
async def parse_int(
    rt: Runtime, this: Value, value: Value = None, radix: Value = None, *_: Value
) -> Value:
    text = (await to_string(rt, value)).lstrip(WHITE_SPACE)
    base = to_int32(await to_number(rt, radix))
    if base in (0, 16) and re.match("[+-]?0[xX]", text):
        text, base = re.sub("0[xX]", "", text, count=1), 16
    base = base or 10
    match = 2 <= base <= 36 and re.match(f"([+-]?)0*([{_DIGITS[:base]}]+)", text, re.I | re.A)
    if not match:
        return math.nan
    number = canonical(int(match[2][:1100], base))  # So many digits are infinite in any base.
    return canonical(negate(number)) if match[1] == "-" else number
