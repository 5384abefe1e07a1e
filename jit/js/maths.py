"""The functions of `Math`, on numbers. Each is pure, so a compiler may fold or inline it.

Only exactly specified functions are here, and `pow`. V8's `sin`, `exp` and the like differ from
the C library's in the last digit.
"""

import math
import struct
from collections.abc import Callable

from .operators import exponentiate
from .values import Number, canonical, to_int32

CONSTANTS = {
    "PI": math.pi,
    "E": math.e,
    "LN2": 0.6931471805599453,
    "LN10": 2.302585092994046,
    "LOG2E": 1.4426950408889634,
    "LOG10E": 0.4342944819032518,
    "SQRT2": 1.4142135623730951,
    "SQRT1_2": 0.7071067811865476,
}


def _rounding(to_whole: Callable[[float], int]) -> Callable[..., Number]:
    def rounded(x: Number = math.nan, *_: Number) -> Number:
        if type(x) is int or not math.isfinite(x):
            return x
        return canonical(math.copysign(to_whole(x), x))

    return rounded


def _half_up(x: float) -> int:
    below = math.floor(x)
    return below + (x - below >= 0.5)


def _extreme(pick: Callable[..., Number], empty: float) -> Callable[..., Number]:
    def extreme(*numbers: Number) -> Number:
        if any(map(math.isnan, numbers)):
            return math.nan
        return canonical(pick(numbers, default=empty, key=lambda x: (x, math.copysign(1, x))))

    return extreme


def _fround(x: Number = math.nan, *_: Number) -> Number:
    try:
        return canonical(struct.unpack("<f", struct.pack("<f", x))[0])
    except OverflowError:
        return math.copysign(math.inf, x)


MATH: dict[str, Callable[..., Number]] = {
    "Math.abs": lambda x=math.nan, *_: canonical(abs(x)),
    "Math.ceil": _rounding(math.ceil),
    "Math.clz32": lambda x=0, *_: 32 - (to_int32(x) & 0xFFFFFFFF).bit_length(),
    "Math.floor": _rounding(math.floor),
    "Math.fround": _fround,
    "Math.imul": lambda a=0, b=0, *_: to_int32(float(to_int32(a) * to_int32(b) & 0xFFFFFFFF)),
    "Math.max": _extreme(max, -math.inf),
    "Math.min": _extreme(min, math.inf),
    "Math.pow": lambda a=math.nan, b=math.nan, *_: exponentiate(a, b),
    "Math.round": _rounding(_half_up),
    "Math.sign": lambda x=math.nan, *_: (x > 0) - (x < 0) or canonical(x),
    "Math.sqrt": lambda x=math.nan, *_: canonical(math.sqrt(x)) if x >= 0 else math.nan,
    "Math.trunc": _rounding(math.trunc),
}
