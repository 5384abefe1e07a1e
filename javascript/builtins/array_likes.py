"""Reading and writing the elements of any object that has a `length`.

Most receivers are *plain* arrays, whose elements are just a list. With any other, each access may
run a getter or a setter, or be refused, so it takes the general way.
"""

from ...actors.objects import AccessorPair, JSArray, JSObject, load_element, try_store_element
from ...actors.objects.elements import may_intercept_elements
from ...jit.js.values import HOLE, STRINGS, Value, canonical
from .. import properties
from ..conversions import to_integer
from ..errors import Unsupported
from ..runtime import Runtime
from .registry import require_object

MAX_VISITED_LENGTH = 2**24


def is_plain(rt: Runtime, this: Value) -> bool:
    if type(this) is not JSArray or this.map.is_prototype_map:
        return False
    return rt.heap.no_elements_protector.value and not may_intercept_elements(this.map)


async def length_of(rt: Runtime, this: Value, limit: int = MAX_VISITED_LENGTH) -> int:
    """By default, that of an object whose every index is about to be visited."""
    if type(this) is JSArray:
        length = len(this.elements)
    elif type(this) in STRINGS:
        length = len(this)
    else:
        found = await to_integer(rt, await properties.get(rt, require_object(this), "length"))
        length = int(min(max(found, 0), 2**53 - 1))
    if length > limit:
        raise Unsupported(f"an array method on more than {limit:,} elements")
    return length


async def element(rt: Runtime, this: Value, index: int, hole: Value = HOLE) -> Value:
    """An element, own or inherited. A missing one reads as `hole`."""
    rt.budget -= 1
    value = this[index] if type(this) in STRINGS else load_element(this, index, hole)
    if type(value) is AccessorPair:
        return await rt.load(this, index, this)
    return value


async def elements(rt: Runtime, this: Value, indices: range, hole: Value = HOLE) -> list[Value]:
    if is_plain(rt, this) and type(this.elements) is list and indices.stop <= len(this.elements):
        rt.budget -= len(indices)
        return [
            hole if each is HOLE else each for each in this.elements[indices.start : indices.stop]
        ]
    return [await element(rt, this, index, hole) for index in indices]


async def values_of(rt: Runtime, this: Value, start: int = 0) -> list[Value]:
    return await elements(rt, this, range(start, await length_of(rt, this)), hole=None)


async def write(rt: Runtime, this: JSObject, start: int, values: list[Value]) -> None:
    """HOLE deletes."""
    rt.budget -= len(values)
    for index, value in enumerate(values, start):
        if value is HOLE:
            await properties.delete(rt, this, index, strict=True)
        elif type(this) is not JSArray or not try_store_element(this, index, value):
            await properties.put(rt, this, index, value, strict=True)


async def set_length(rt: Runtime, this: JSObject, length: int) -> Value:
    await properties.put(rt, this, "length", canonical(length), strict=True)
    return canonical(length)


async def replace(
    rt: Runtime, this: JSObject, length: int, old: range, new: list[Value]
) -> list[Value]:
    """Puts `new` in place of a range of the `length` elements. Returns what was there."""
    removed, growth = await elements(rt, this, old), len(new) - len(old)
    if type(this) is JSArray and is_plain(rt, this) and length == len(this.elements):
        rt.budget -= min(old.start, length - old.stop) // 16
        await rt.heap.splice(this, old.start, old.stop, new)
        return removed
    tail = range(old.stop, length) if growth else range(0)
    for index in reversed(tail) if growth > 0 else tail:
        await write(rt, this, index + growth, [await element(rt, this, index)])
    for index in reversed(range(length + growth, length)):
        await write(rt, this, index, [HOLE])
    await write(rt, this, old.start, new)
    await set_length(rt, this, length + growth)
    return removed
