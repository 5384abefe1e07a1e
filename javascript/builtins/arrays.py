"""Array and its prototype. The methods take any object that has a `length`."""

from collections.abc import Callable, Iterable

from ...actors.objects import JSArray, JSFunction, chain, try_store_element
from ...actors.objects.elements import MAX_MOVED_ELEMENTS
from ...jit.js.operators import same_value, strict_equals, to_boolean
from ...jit.js.values import HOLE, NULL, NUMBERS, SMI_MAX, Value
from ...protocol.objects import HOLEY_KINDS, HOLEY_SMI
from .. import properties
from ..construction import construct
from ..conversions import (
    check_string_length,
    to_array_length,
    to_integer,
    to_number,
    to_position,
    to_string,
)
from ..descriptors import define_data_property
from ..errors import range_error, type_error
from ..realm import Native
from ..runtime import Runtime
from .array_likes import element, elements, is_plain, length_of, replace, set_length, write
from .objects import object_to_string
from .registry import builtin, require_function, require_object

MAX_LENGTH = 2**32 - 1


@builtin("Array", with_new=True)
async def new_array(rt: Runtime, this: Value, *items: Value) -> Value:
    if len(items) != 1 or type(items[0]) not in NUMBERS:
        return rt.heap.new_array(items)
    array = JSArray(rt.heap.array_maps[HOLEY_SMI], [], [])
    await rt.heap.set(array, "length", await to_array_length(rt, items[0]))
    return array


@builtin("Array.isArray")
async def is_array(rt: Runtime, this: Value, value: Value = None, *_: Value) -> Value:
    return type(value) is JSArray


async def _like(rt: Runtime, this: Value, values: Iterable[Value], length: int = 0) -> Value:
    """A new array of the receiver's class. A subclass's constructor is given `length`."""
    made, base = rt.heap.new_array(values), rt.realm.objects["Array"]
    if type(this) is not JSArray or (
        this.map.prototype is rt.heap.array_prototype and not this.fields
    ):
        return made
    species = await properties.get(rt, this, "constructor")
    if species is base or type(species) is not JSFunction or base not in chain(species):
        return made
    instance = await construct(rt, species, (length,), species)
    for index, value in enumerate(made.elements):
        if value is not HOLE:
            await define_data_property(rt, instance, index, value)
    await set_length(rt, instance, len(made.elements))
    return instance


def _push_one(this: Value, *items: Value) -> Value:
    if type(this) is not JSArray or len(items) != 1 or (length := len(this.elements)) >= SMI_MAX:
        return None
    return length + 1 if try_store_element(this, length, items[0]) else None


@builtin("Array.prototype.push", direct=_push_one)
async def push(rt: Runtime, this: Value, *items: Value) -> Value:
    length = await length_of(rt, require_object(this), MAX_LENGTH)
    if length + len(items) > MAX_LENGTH:
        raise range_error("Invalid array length")
    await write(rt, this, length, list(items))
    return await set_length(rt, this, length + len(items))


@builtin("Array.prototype.pop")
async def pop(rt: Runtime, this: Value, *_: Value) -> Value:
    length = await length_of(rt, require_object(this), MAX_LENGTH)
    if length and is_plain(rt, this):
        last = await element(rt, this, length - 1, None)
        this.elements.pop()
        return last
    return await _remove(rt, this, length, length - 1)


async def _remove(rt: Runtime, this: Value, length: int, index: int) -> Value:
    if not length:
        await set_length(rt, this, 0)
        return None
    (removed,) = await replace(rt, this, length, range(index, index + 1), [])
    return None if removed is HOLE else removed


def _shift_packed(this: Value, *_: Value) -> Value:
    if type(this) is not JSArray or this.map.elements_kind in HOLEY_KINDS:
        return None
    is_short = type(this.elements) is list and 0 < len(this.elements) <= MAX_MOVED_ELEMENTS
    is_free = is_short and not this.map.is_dictionary_map
    return this.elements.pop(0) if is_free and this.elements[0] is not None else None


@builtin("Array.prototype.shift", direct=_shift_packed)
async def shift(rt: Runtime, this: Value, *_: Value) -> Value:
    return await _remove(rt, this, await length_of(rt, require_object(this)), 0)


@builtin("Array.prototype.unshift")
async def unshift(rt: Runtime, this: Value, *items: Value) -> Value:
    length = await length_of(rt, require_object(this))
    await replace(rt, this, length, range(0), list(items))
    return length + len(items)


@builtin("Array.prototype.splice")
async def splice(rt: Runtime, this: Value, *arguments: Value) -> Value:
    length = await length_of(rt, require_object(this))
    start = await to_position(rt, arguments[0], length, 0) if arguments else length
    count = await to_integer(rt, arguments[1]) if len(arguments) > 1 else length
    old = range(start, int(min(start + max(count, 0), length)))
    return await _like(
        rt, this, await replace(rt, this, length, old, list(arguments[2:])), len(old)
    )


async def _range(rt: Runtime, this: Value, start: Value = None, end: Value = None) -> range:
    length = await length_of(rt, this)
    return range(
        await to_position(rt, start, length, 0), await to_position(rt, end, length, length)
    )


@builtin("Array.prototype.slice")
async def slice_(rt: Runtime, this: Value, *bounds: Value) -> Value:
    indices = await _range(rt, this, *bounds[:2])
    return await _like(rt, this, await elements(rt, this, indices), len(indices))


@builtin("Array.prototype.fill")
async def fill(rt: Runtime, this: Value, value: Value = None, *bounds: Value) -> Value:
    indices = await _range(rt, require_object(this), *bounds[:2])
    if (
        is_plain(rt, this)
        and type(this.elements) is list
        and indices == range(len(this.elements) or 1)
    ):
        rt.budget -= len(indices)
        await rt.heap.pack(this, value)
    else:
        await write(rt, this, indices.start, [value] * len(indices))
    return this


@builtin("Array.prototype.concat")
async def concat(rt: Runtime, this: Value, *items: Value) -> Value:
    values: list[Value] = []
    for each in (require_object(this), *items):
        is_spread = type(each) is JSArray
        values += await elements(rt, each, await _range(rt, each)) if is_spread else [each]
    return await _like(rt, this, values)


@builtin("Array.prototype.reverse")
async def reverse(rt: Runtime, this: Value, *_: Value) -> Value:
    length = await length_of(rt, require_object(this))
    for low in range(length // 2):
        high = length - 1 - low
        first, last = await element(rt, this, low), await element(rt, this, high)
        await write(rt, this, low, [last])
        await write(rt, this, high, [first])
    return this


async def _index_of(rt: Runtime, this: Value, wanted: Value, indices: range) -> int:
    for index in indices:
        if strict_equals(await element(rt, this, index), wanted):
            return index
    return -1


@builtin("Array.prototype.indexOf")
async def index_of(rt: Runtime, this: Value, wanted: Value = None, *start: Value) -> Value:
    return await _index_of(rt, this, wanted, await _range(rt, this, *start[:1]))


@builtin("Array.prototype.lastIndexOf")
async def last_index_of(rt: Runtime, this: Value, wanted: Value = None, *start: Value) -> Value:
    length = await length_of(rt, this)
    last = await to_integer(rt, start[0]) if start and length else -1
    last = max(length + last, -1) if last < 0 else min(last, length - 1)
    return await _index_of(rt, this, wanted, range(int(last), -1, -1))


@builtin("Array.prototype.includes")
async def includes(rt: Runtime, this: Value, wanted: Value = None, *start: Value) -> Value:
    for index in await _range(rt, this, *start[:1]):
        each = await element(rt, this, index, None)
        if strict_equals(each, wanted) or (each != each and same_value(each, wanted)):
            return True
    return False


@builtin("Array.prototype.join")
async def join(rt: Runtime, this: Value, separator: Value = None, *_: Value) -> Value:
    length = await length_of(rt, this)
    between = "," if separator is None else await to_string(rt, separator)
    if this in rt.realm.joining:
        return ""
    rt.realm.joining.add(this)
    try:
        parts = []
        for index in range(length):
            value = await element(rt, this, index, None)
            parts.append("" if value is None or value is NULL else await to_string(rt, value))
    finally:
        rt.realm.joining.remove(this)
    check_string_length(sum(map(len, parts)) + len(between) * (length - 1))
    return between.join(parts)


@builtin("Array.prototype.toString")
async def array_to_string(rt: Runtime, this: Value, *_: Value) -> Value:
    if type(method := await properties.get(rt, require_object(this), "join")) is not JSFunction:
        return await object_to_string(rt, this)
    return await rt.call(method, this, ())


Visitor = Callable[[int, Value, Value], Value]  # Takes an index, its element and the result.


async def _visit(
    rt: Runtime,
    this: Value,
    length: int,
    arguments: tuple[Value, ...],
    visit: Visitor,
    hole: Value = HOLE,
) -> Value:
    """Calls back for each element, as it is when its turn comes, until `visit` gives something."""
    callback, receiver = (*arguments, None, None)[:2]
    require_function(callback)
    for index in range(length):
        if (value := await element(rt, this, index, hole)) is not HOLE:
            result = await rt.call_back(callback, receiver, (value, index, this))
            if (found := visit(index, value, result)) is not None:
                return found
    return None


@builtin("Array.prototype.map")
async def map_(rt: Runtime, this: Value, *arguments: Value) -> Value:
    results = [HOLE] * await length_of(rt, this)
    await _visit(rt, this, len(results), arguments, lambda i, _, new: results.__setitem__(i, new))
    return await _like(rt, this, results, len(results))


@builtin("Array.prototype.filter")
async def filter_(rt: Runtime, this: Value, *arguments: Value) -> Value:
    kept: list[Value] = []

    def keep(index: int, value: Value, result: Value) -> None:
        if to_boolean(result):
            kept.append(value)

    await _visit(rt, this, await length_of(rt, this), arguments, keep)
    return await _like(rt, this, kept)


def _search(
    hole: Value, stop_on: bool | None, answer: Callable[[int, Value], Value], otherwise: Value
) -> Native:
    def stop(index: int, value: Value, result: Value) -> Value:
        return (index, value) if to_boolean(result) is stop_on else None

    async def search(rt: Runtime, this: Value, *arguments: Value) -> Value:
        found = await _visit(rt, this, await length_of(rt, this), arguments, stop, hole)
        return answer(*found) if found else otherwise

    return search


builtin("Array.prototype.forEach")(_search(HOLE, None, lambda *_: None, None))
builtin("Array.prototype.some")(_search(HOLE, True, lambda *_: True, False))
builtin("Array.prototype.every")(_search(HOLE, False, lambda *_: False, True))
builtin("Array.prototype.find")(_search(None, True, lambda _, value: value, None))
builtin("Array.prototype.findIndex")(_search(None, True, lambda index, _: index, -1))


def _reduction(step: int) -> Native:
    async def reduce(rt: Runtime, this: Value, callback: Value = None, *initial: Value) -> Value:
        indices = range(await length_of(rt, this))[::step]
        require_function(callback)
        total = initial[0] if initial else HOLE
        for index in indices:
            value = await element(rt, this, index)
            if total is HOLE:
                total = value
            elif value is not HOLE:
                total = await rt.call_back(callback, None, (total, value, index, this))
        if total is HOLE:
            raise type_error("Reduce of empty array with no initial value")
        return total

    return reduce


builtin("Array.prototype.reduce")(_reduction(1))
builtin("Array.prototype.reduceRight")(_reduction(-1))


@builtin("Array.prototype.sort")
async def sort(rt: Runtime, this: Value, compare: Value = None, *_: Value) -> Value:
    """A binary insertion sort. The standard leaves the order of the comparisons open."""

    async def precedes(a: Value, b: Value) -> bool:
        if compare is None:
            return await to_string(rt, a) < await to_string(rt, b)
        return await to_number(rt, await rt.call_back(compare, None, (a, b))) < 0

    if compare is not None:
        require_function(compare)
    values = await elements(rt, this, await _range(rt, require_object(this)))
    done: list[Value] = []
    for value in values:
        if value is not None and value is not HOLE:
            low, high = 0, len(done)
            while low < high:
                middle = (low + high) // 2
                low, high = (
                    (low, middle) if await precedes(value, done[middle]) else (middle + 1, high)
                )
            done.insert(low, value)
    await write(rt, this, 0, done + [None] * values.count(None) + [HOLE] * values.count(HOLE))
    return this
