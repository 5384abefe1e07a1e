"""String and its prototype."""

import math
from collections.abc import Awaitable, Callable
from functools import reduce

from ...jit.js.cons_string import String, concatenate, find, substring
from ...jit.js.values import STRINGS, WHITE_SPACE, Number, Value, to_int32
from ..conversions import (
    check_string_length,
    to_integer,
    to_number,
    to_string,
    to_unflattened_string,
)
from ..errors import Unsupported, range_error
from ..runtime import Runtime
from .registry import builtin, require_coercible

Converter = Callable[[Runtime, Value], Awaitable[Value]]


@builtin("String", constructor=True)
async def string(rt: Runtime, this: Value, value: Value = "", *_: Value) -> Value:
    return await to_unflattened_string(rt, value)


@builtin("String.fromCharCode")
async def from_char_code(rt: Runtime, this: Value, *codes: Value) -> Value:
    return "".join([chr(to_int32(await to_number(rt, code)) & 0xFFFF) for code in codes])


@builtin("String.prototype.concat")
async def concat(rt: Runtime, this: Value, *more: Value) -> Value:
    parts = [await to_unflattened_string(rt, each) for each in (require_coercible(this), *more)]
    check_string_length(sum(map(len, parts)))
    return reduce(concatenate, parts)


def _method(name: str, function: Callable[..., Value], *converters: Converter) -> None:
    """A method that is a pure function of its converted arguments. A list becomes an array."""

    def at_index(this: Value, index: Value = None, *_: Value) -> Value:
        return function(this, index) if type(this) in STRINGS and type(index) is int else None

    @builtin(f"String.prototype.{name}", direct=at_index if name.startswith("char") else None)
    async def method(rt: Runtime, this: Value, *arguments: Value) -> Value:
        text = await to_unflattened_string(rt, require_coercible(this))
        padded = (*arguments, None, None)
        result = function(
            text, *[await to(rt, a) for to, a in zip(converters, padded, strict=False)]
        )
        return rt.heap.new_array(result) if type(result) is list else result


def _or(default: Value, convert: Converter) -> Converter:
    async def optional(rt: Runtime, value: Value) -> Value:
        return default if value is None else await convert(rt, value)

    return optional


def _clamp(text: String, position: Number) -> int:
    return int(min(max(position, 0), len(text)))


def _relative(text: String, position: Number) -> int:
    return _clamp(text, position + len(text) if position < 0 else position)


def _holds(text: String, part: str, start: int) -> bool:
    return substring(text, start, start + len(part)) == part


def _repeat(text: String, count: Number) -> str:
    if count < 0 or count == math.inf:
        raise range_error(f"Invalid count value: {'Infinity' if count > 0 else count}")
    check_string_length(len(text) * count)
    return str(text) * int(count) if text else ""


def _padding(text: String, length: Number, filler: str) -> str:
    if not filler or length <= len(text):
        return ""
    check_string_length(length)
    missing = int(length) - len(text)
    return (filler * (missing // len(filler) + 1))[:missing]


def _split(string: String, separator: str | None, limit: Number) -> list[str]:
    text = str(string)
    parts = [text] if separator is None else text.split(separator) if separator else list(text)
    return parts[: to_int32(limit) & 0xFFFFFFFF]


def _whole_characters(text: str) -> str:
    if any("\ud800" <= unit <= "\udfff" for unit in text):
        raise Unsupported("changing the case of characters beyond U+FFFF")
    return text


_END = _or(math.inf, to_integer)
_FILLER = _or(" ", to_string)

_method("charAt", lambda s, i: s[i] if 0 <= i < len(s) else "", to_integer)
_method("charCodeAt", lambda s, i: ord(s[i]) if 0 <= i < len(s) else math.nan, to_integer)
_method("indexOf", lambda s, part, i: find(s, part, _clamp(s, i)), to_string, to_integer)
_method("includes", lambda s, part, i: find(s, part, _clamp(s, i)) >= 0, to_string, to_integer)
_method("startsWith", lambda s, part, i: _holds(s, part, _clamp(s, i)), to_string, to_integer)
_method(
    "endsWith", lambda s, part, end: _holds(s, part, _clamp(s, end) - len(part)), to_string, _END
)
_method("slice", lambda s, a, b: substring(s, _relative(s, a), _relative(s, b)), to_integer, _END)
_method("substring", lambda s, *e: substring(s, *sorted(_clamp(s, i) for i in e)), to_integer, _END)
_method("repeat", _repeat, to_integer)
_method("padStart", lambda s, *how: concatenate(_padding(s, *how), s), to_integer, _FILLER)
_method("padEnd", lambda s, *how: concatenate(s, _padding(s, *how)), to_integer, _FILLER)
_method("split", _split, _or(None, to_string), _or(-1, to_number))
_method("trim", lambda s: str(s).strip(WHITE_SPACE))
_method("toUpperCase", lambda s: _whole_characters(str(s)).upper())
_method("toLowerCase", lambda s: _whole_characters(str(s)).lower())
