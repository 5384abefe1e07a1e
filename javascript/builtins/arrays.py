"""Array and its prototype. The methods take real arrays, and refuse other array-like objects."""

from collections.abc import Callable, Iterator

from ...actors.objects import JSArray, has_own, load_element, try_store_element
from ...actors.objects.elements import MAX_MOVED_ELEMENTS
from ...jit.js.operators import same_value, strict_equals, to_boolean
from ...jit.js.values import HOLE, NULL, NUMBERS, SMI_MAX, Value, canonical
from ...protocol.objects import HOLEY_KINDS, HOLEY_SMI
from ..conversions import (
    check_string_length,
    to_array_length,
    to_integer,
    to_number,
    to_position,
    to_string,
)
from ..errors import Unsupported, range_error, type_error
from ..properties import chain
from ..realm import Native
from ..runtime import Runtime
from .registry import builtin, require_coercible, require_function

MAX_VISITED_LENGTH = 2**24
_SKIP = object()

Visit = tuple[Value, int, JSArray]  # What a callback gets: an element, its index and the array.


def _array(this: Value) -> JSArray:
    if type(require_coercible(this)) is not JSArray:
        raise Unsupported("an array-like object in place of an array")
    return this  # type: ignore[no-any-return]


def _length(this: Value) -> int:
    """The length of an array whose every index is about to be visited."""
    if (length := len(_array(this).elements)) > MAX_VISITED_LENGTH:
        raise Unsupported(f"visiting an array of more than {MAX_VISITED_LENGTH:,} elements")
    return length


def _visit(
    rt: Runtime, this: Value, indices: range | None = None, *, hole: Value = _SKIP
) -> Iterator[Visit]:
    """Each element, own or inherited, as it is when its turn comes. A missing one reads as `hole`.

    The budget pays only for those that are reached.
    """
    for index in range(_length(this)) if indices is None else indices:
        rt.budget -= 1
        value = load_element(this, index)
        if value is not None or any(has_own(holder, index) for holder in chain(this)):
            yield value, index, this
        elif hole is not _SKIP:
            yield hole, index, this


def _elements(rt: Runtime, this: Value, indices: range | None = None) -> list[Value]:
    return [value for value, _, _ in _visit(rt, this, indices, hole=HOLE)]


def values_of(this: Value) -> list[Value]:
    return [load_element(this, index) for index in range(_length(this))]


async def _write(rt: Runtime, array: JSArray, start: int, values: list[Value]) -> None:
    rt.budget -= len(values)
    for index, value in enumerate(values, start):
        if value is HOLE:
            await rt.heap.delete(array, index)
        elif not try_store_element(array, index, value):
            await rt.heap.set_element(array, index, value)


async def _replace(
    rt: Runtime, array: JSArray, start: int, end: int, new: list[Value]
) -> list[Value]:
    """Puts `new` in place of a range. Returns what was there."""
    indices = range(_length(array))
    removed = _elements(rt, array, indices[start:end])
    is_plain = rt.heap.no_elements_protector.value and not array.map.is_prototype_map
    if is_plain and end <= len(indices):
        rt.budget -= min(start, len(indices) - end) // 16
        await rt.heap.splice(array, start, end, new)
    else:
        tail = new + _elements(rt, array, indices[end:])
        await _write(rt, array, start, tail)
        await rt.heap.set(array, "length", start + len(tail))
    return removed


@builtin("Array", with_new=True)
async def new_array(rt: Runtime, this: Value, *items: Value) -> Value:
    if len(items) != 1 or type(items[0]) not in NUMBERS:
        return rt.heap.new_array(items)
    array = JSArray(rt.heap.array_maps[HOLEY_SMI], [], [])
    await rt.heap.set(array, "length", await to_array_length(rt, items[0]))
    return array


@builtin("Array.isArray")
async def is_array(rt: Runtime, this: Value, value: Value = None, *_: Value) -> Value:
    return type(value) is JSArray or value is rt.heap.array_prototype


def _push_one(this: Value, *items: Value) -> Value:
    if type(this) is not JSArray or len(items) != 1 or (length := len(this.elements)) >= SMI_MAX:
        return None
    return length + 1 if try_store_element(this, length, items[0]) else None


@builtin("Array.prototype.push", direct=_push_one)
async def push(rt: Runtime, this: Value, *items: Value) -> Value:
    length = len(_array(this).elements)
    if length + len(items) >= 2**32:
        raise range_error("Invalid array length")
    await _write(rt, this, length, list(items))
    return canonical(length + len(items))


@builtin("Array.prototype.pop")
async def pop(rt: Runtime, this: Value, *_: Value) -> Value:
    if not (length := len(_array(this).elements)):
        return None
    last = load_element(this, length - 1)
    this.elements.pop()
    return last


def _shift_packed(this: Value, *_: Value) -> Value:
    if type(this) is not JSArray or this.map.elements_kind in HOLEY_KINDS:
        return None
    is_short = type(this.elements) is list and 0 < len(this.elements) <= MAX_MOVED_ELEMENTS
    return this.elements.pop(0) if is_short and this.elements[0] is not None else None


@builtin("Array.prototype.shift", direct=_shift_packed)
async def shift(rt: Runtime, this: Value, *_: Value) -> Value:
    (first,) = await _replace(rt, this, 0, 1, []) if _length(this) else [None]
    return None if first is HOLE else first


@builtin("Array.prototype.unshift")
async def unshift(rt: Runtime, this: Value, *items: Value) -> Value:
    await _replace(rt, this, 0, 0, list(items))
    return _length(this)


@builtin("Array.prototype.splice")
async def splice(rt: Runtime, this: Value, *arguments: Value) -> Value:
    length = _length(this)
    start = await to_position(rt, arguments[0], length, 0) if arguments else length
    count = await to_integer(rt, arguments[1]) if len(arguments) > 1 else length
    end = int(min(start + max(count, 0), length))
    return rt.heap.new_array(await _replace(rt, this, start, end, list(arguments[2:])))


async def _range(rt: Runtime, this: Value, start: Value = None, end: Value = None) -> range:
    length = _length(this)
    return range(
        await to_position(rt, start, length, 0), await to_position(rt, end, length, length)
    )


@builtin("Array.prototype.slice")
async def slice_(rt: Runtime, this: Value, *bounds: Value) -> Value:
    return rt.heap.new_array(_elements(rt, this, await _range(rt, this, *bounds[:2])))


@builtin("Array.prototype.fill")
async def fill(rt: Runtime, this: Value, value: Value = None, *bounds: Value) -> Value:
    indices = await _range(rt, this, *bounds[:2])
    await _write(rt, this, indices.start, [value] * len(indices))
    return this


@builtin("Array.prototype.concat")
async def concat(rt: Runtime, this: Value, *items: Value) -> Value:
    parts = [
        _elements(rt, each) if type(each) is JSArray else [each] for each in (_array(this), *items)
    ]
    return rt.heap.new_array(value for part in parts for value in part)


@builtin("Array.prototype.reverse")
async def reverse(rt: Runtime, this: Value, *_: Value) -> Value:
    await _write(rt, this, 0, _elements(rt, this)[::-1])
    return this


@builtin("Array.prototype.indexOf")
async def index_of(rt: Runtime, this: Value, wanted: Value = None, *start: Value) -> Value:
    visits = _visit(rt, this, await _range(rt, this, *start[:1]))
    return next((index for value, index, _ in visits if strict_equals(value, wanted)), -1)


@builtin("Array.prototype.includes")
async def includes(rt: Runtime, this: Value, wanted: Value = None, *start: Value) -> Value:
    visits = _visit(rt, this, await _range(rt, this, *start[:1]), hole=None)
    return any(strict_equals(each, wanted) or same_value(each, wanted) for each, _, _ in visits)


@builtin("Array.prototype.join")
async def join(rt: Runtime, this: Value, separator: Value = None, *_: Value) -> Value:
    length = _length(this)
    between = "," if separator is None else await to_string(rt, separator)
    if this in rt.realm.joining:
        return ""
    rt.realm.joining.add(this)
    try:
        parts = [
            "" if value is None or value is NULL else await to_string(rt, value)
            for value, _, _ in _visit(rt, this, range(length), hole=None)
        ]
    finally:
        rt.realm.joining.remove(this)
    check_string_length(sum(map(len, parts)) + len(between) * (length - 1))
    return between.join(parts)


@builtin("Array.prototype.toString")
async def array_to_string(rt: Runtime, this: Value, *_: Value) -> Value:
    return await rt.call(await rt.heap.get(_array(this), "join"), this, ())


@builtin("Array.prototype.map")
async def map_(rt: Runtime, this: Value, callback: Value = None, *more: Value) -> Value:
    results = [HOLE] * _length(this)
    require_function(callback)
    for visit in _visit(rt, this):
        results[visit[1]] = await rt.call_back(callback, more[0] if more else None, visit)
    return rt.heap.new_array(results)


@builtin("Array.prototype.filter")
async def filter_(rt: Runtime, this: Value, callback: Value = None, *more: Value) -> Value:
    receiver, test = more[0] if more else None, require_function(callback)
    kept = [
        each[0] for each in _visit(rt, this) if to_boolean(await rt.call_back(test, receiver, each))
    ]
    return rt.heap.new_array(kept)


def _search(
    hole: Value, stop_on: bool | None, found: Callable[..., Value], otherwise: Value
) -> Native:
    async def search(rt: Runtime, this: Value, callback: Value = None, *more: Value) -> Value:
        require_function(callback)
        for visit in _visit(rt, this, hole=hole):
            if (
                to_boolean(await rt.call_back(callback, more[0] if more else None, visit))
                is stop_on
            ):
                return found(*visit)
        return otherwise

    return search


builtin("Array.prototype.forEach")(_search(_SKIP, None, lambda *_: None, None))
builtin("Array.prototype.some")(_search(_SKIP, True, lambda *_: True, False))
builtin("Array.prototype.every")(_search(_SKIP, False, lambda *_: False, True))
builtin("Array.prototype.find")(_search(None, True, lambda value, *_: value, None))
builtin("Array.prototype.findIndex")(_search(None, True, lambda _, index, __: index, -1))


@builtin("Array.prototype.reduce")
async def reduce(rt: Runtime, this: Value, callback: Value = None, *initial: Value) -> Value:
    require_function(callback)
    visits = _visit(rt, this)
    if not (first := initial or next(visits, ())):
        raise type_error("Reduce of empty array with no initial value")
    total = first[0]
    for visit in visits:
        total = await rt.call_back(callback, None, (total, *visit))
    return total


@builtin("Array.prototype.sort")
async def sort(rt: Runtime, this: Value, compare: Value = None, *_: Value) -> Value:
    """A binary insertion sort. The standard leaves the order of the comparisons open."""

    async def precedes(a: Value, b: Value) -> bool:
        if compare is None:
            return await to_string(rt, a) < await to_string(rt, b)
        return await to_number(rt, await rt.call_back(compare, None, (a, b))) < 0

    if compare is not None:
        require_function(compare)
    values = _elements(rt, this)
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
    await _write(rt, this, 0, done + [None] * values.count(None) + [HOLE] * values.count(HOLE))
    return this
