"""Conversions that may have to call JavaScript: those of objects to primitives."""

from ..actors.objects import JSFunction
from ..jit.js import values
from ..jit.js.cons_string import String
from ..jit.js.values import MAX_STRING_LENGTH, PRIMITIVES, Key, Number, Value
from .errors import range_error, type_error
from .runtime import Runtime


async def to_primitive(rt: Runtime, value: Value, prefer_string: bool = False) -> Value:
    if type(value) in PRIMITIVES:
        return value
    for name in ("toString", "valueOf") if prefer_string else ("valueOf", "toString"):
        method = await rt.load(value, name, value)
        if type(method) is JSFunction:
            result = await rt.call_back(method, value, ())
            if type(result) in PRIMITIVES:
                return result
    raise type_error("Cannot convert object to primitive value")


async def to_number(rt: Runtime, value: Value) -> Number:
    return values.to_number(await to_primitive(rt, value))


async def to_integer(rt: Runtime, value: Value) -> Number:
    return values.to_integer(await to_number(rt, value))


async def to_string(rt: Runtime, value: Value) -> str:
    return values.to_string(await to_primitive(rt, value, prefer_string=True))


async def to_unflattened_string(rt: Runtime, value: Value) -> String:
    """For those who need not read all of a long string."""
    return values.to_unflattened_string(await to_primitive(rt, value, prefer_string=True))


async def to_key(rt: Runtime, value: Value) -> Key:
    if type(value) is int and value >= 0:
        return value
    name = await to_string(rt, value)
    index = values.array_index(name)
    return name if index is None else index


async def to_array_length(rt: Runtime, value: Value) -> int:
    length = await to_number(rt, value)
    if not 0 <= length < 2**32 or length % 1:
        raise range_error("Invalid array length")
    return int(length)


async def to_position(rt: Runtime, value: Value, length: int, default: int) -> int:
    """An argument of `slice` and its like, where a negative one counts from the end."""
    if value is None:
        return default
    position = await to_integer(rt, value)
    return int(max(length + position, 0) if position < 0 else min(position, length))


def check_string_length(length: Number) -> None:
    if length > MAX_STRING_LENGTH:
        raise range_error("Invalid string length")
