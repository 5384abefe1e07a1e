"""Indexed properties, and the elements kinds that only ever get more general."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

from ...protocol.objects import (
    DICTIONARY,
    DOUBLE_KINDS,
    HOLE,
    HOLEY_SMI,
    PACKED_SMI,
    SMI_KINDS,
    elements_kind_of,
    join_elements_kinds,
)
from .cells import invalidate_protector
from .code import SITE_TRANSITION_CHANGED_GROUP
from .map_updater import MapUpdater, migrate_instance, migrate_to_map
from .model import AllocationSite, JSArray, JSObject, Map
from .state import HeapState
from .transitions import notify_leaf_map_layout_change

MAX_GAP = 1024
MAX_FAST_ARRAY_LENGTH = 32 * 1024 * 1024
MAX_LENGTH_TO_PRETRANSITION = 8192
MAX_MOVED_ELEMENTS = 16 * 1024


class NumberDictionary:
    """Elements in a hash table, with the few methods of a list that fast elements use.

    Sparse arrays need one. So does a long queue: moving `origin`, the key of element 0, takes the
    place of moving every element, as V8 moves the start of a backing store.
    """

    __slots__ = ("entries", "length", "origin")

    def __init__(self, elements: list[Any]) -> None:
        self.entries = {index: value for index, value in enumerate(elements) if value is not HOLE}
        self.length, self.origin = len(elements), 0

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> Any:
        if index >= self.length:
            raise IndexError(index)
        return self.entries.get(self.origin + index, HOLE)

    def __setitem__(self, index: int, value: Any) -> None:
        self.entries[self.origin + index] = value

    def append(self, value: Any) -> None:
        self[self.length] = value
        self.length += 1

    def pop(self) -> None:
        self.resize(self.length - 1)

    def items(self) -> list[tuple[int, Any]]:
        return [(key - self.origin, value) for key, value in self.entries.items()]

    def resize(self, length: int) -> None:
        self._take(range(length, self.length))
        self.length = length

    def splice(self, start: int, end: int, values: list[Any]) -> None:
        """As `self[start:end] = values`. Only the shorter side of the range moves."""
        growth = len(values) - (end - start)
        self._take(range(start, end))
        if start < self.length - end:
            moved = self._take(range(start))
            self.origin -= growth
        else:
            moved = [(index + growth, each) for index, each in self._take(range(end, self.length))]
        self.length += growth
        for index, value in (*moved, *enumerate(values, start)):
            self[index] = value

    def _take(self, indices: range) -> list[tuple[int, Any]]:
        """Removes a range, in the time that it or the table takes to walk, whichever is less."""
        is_short = len(indices) < len(self.entries)
        present = indices if is_short else [index for index, _ in self.items() if index in indices]
        return [(index, self.entries.pop(self.origin + index, HOLE)) for index in present]


class MappedElements(NumberDictionary):
    """Those of sloppy `arguments`. Until it is deleted, each of the first few is a parameter."""

    __slots__ = ("context", "slots")

    def __init__(self, values: list[Any], context: list[Any], slots: Iterable[int]) -> None:
        super().__init__(values)
        self.context, self.slots = context, dict(zip(range(len(values)), slots, strict=False))

    def __getitem__(self, index: int) -> Any:
        return (
            self.context[self.slots[index]] if index in self.slots else super().__getitem__(index)
        )

    def __setitem__(self, index: int, value: Any) -> None:
        super().__setitem__(index, value)
        if value is HOLE:
            self.slots.pop(index, None)
        elif index in self.slots:
            self.context[self.slots[index]] = value


def load_element(receiver: JSObject, index: int, missing: Any = None) -> Any:
    """The element's value or AccessorPair, own or inherited."""
    holder: JSObject | None = receiver
    while holder is not None:
        elements = holder.elements
        if index < len(elements) and (value := elements[index]) is not HOLE:
            return value
        if index in holder.map.attributes:
            return holder.dictionary[index]
        holder = holder.map.prototype
    return missing


async def get_element(heap: HeapState, receiver: JSObject, index: int) -> Any:
    await migrate_instance(heap, receiver)
    return load_element(receiver, index)


def try_store_element(holder: JSObject, index: int, value: Any) -> bool:
    """Store in bounds or append to an array, if the value fits the elements kind."""
    map = holder.map
    if map.is_deprecated:
        return False
    if type(value) is int:
        if map.elements_kind in DOUBLE_KINDS:
            value = float(value)
    elif map.elements_kind in SMI_KINDS or (
        map.elements_kind in DOUBLE_KINDS and type(value) is not float
    ):
        return False
    elements = holder.elements
    if index < len(elements):
        if elements[index] is HOLE and may_intercept_elements(map):
            return False
        elements[index] = value
    elif (
        index > len(elements)
        or not map.is_array
        or map.is_prototype_map
        or may_intercept_elements(map)
    ):
        return False
    else:
        elements.append(value)
    return True


def may_intercept_elements(map: Map) -> bool:
    """Only an object with a dictionary map has elements with attributes, or refuses new ones."""
    while not map.is_dictionary_map:
        if map.prototype is None:
            return False
        map = map.prototype.map
    return True


def kind_for(values: Iterable[Any]) -> str:
    return reduce(join_elements_kinds, set(map(elements_kind_of, values)), PACKED_SMI)


def as_elements(values: Iterable[Any], kind: str) -> list[Any]:
    if kind in DOUBLE_KINDS:
        return [value if value is HOLE else float(value) for value in values]
    return list(values)


def element_indices(holder: JSObject) -> list[int]:
    elements = holder.elements
    pairs = elements.items() if isinstance(elements, NumberDictionary) else enumerate(elements)
    special = [key for key in holder.map.attributes if isinstance(key, int)]
    return sorted([*(index for index, value in pairs if value is not HOLE), *special])


def new_array(heap: HeapState, values: Iterable[Any] = ()) -> JSArray:
    values = list(values)
    kind = kind_for(values)
    return JSArray(heap.array_maps[kind], [], as_elements(values, kind))


async def follow_site(heap: HeapState, made: JSArray, empty: JSArray) -> JSArray:
    """`new Array` has a site, as a literal does. `empty` is a copy of that site's boilerplate."""
    if made.map.elements_kind == DICTIONARY:
        return made
    await _generalize(heap, empty, made.map.elements_kind)
    empty.elements = as_elements(made.elements, empty.map.elements_kind)
    return empty


async def pack_elements(heap: HeapState, array: JSArray, value: Any) -> None:
    """Fill a whole array. Nothing of it is left, so its kind starts afresh from the value's."""
    kind = elements_kind_of(value)
    await _generalize(heap, array, kind)
    if array.map is heap.array_maps.get(array.map.elements_kind):
        await notify_leaf_map_layout_change(heap, array.map)
        await migrate_to_map(heap, array, heap.array_maps[kind])
    array.elements = as_elements([value], array.map.elements_kind) * len(array.elements)


async def set_element(heap: HeapState, holder: JSObject, index: int, value: Any) -> None:
    await migrate_instance(heap, holder)
    gap = index - len(holder.elements)
    needed = DICTIONARY if gap >= MAX_GAP else HOLEY_SMI if gap > 0 else PACKED_SMI
    await _generalize(heap, holder, join_elements_kinds(needed, elements_kind_of(value)))
    if gap >= 0:
        await _resize(heap, holder, index + 1)
    holder.elements[index] = as_elements([value], holder.map.elements_kind)[0]


async def set_length(heap: HeapState, array: JSObject, length: int) -> None:
    if length > len(array.elements):
        await _generalize(heap, array, DICTIONARY if length > MAX_FAST_ARRAY_LENGTH else HOLEY_SMI)
    await _resize(heap, array, length)


async def delete_element(heap: HeapState, holder: JSObject, index: int) -> None:
    if 0 <= index < len(holder.elements):
        await _generalize(heap, holder, HOLEY_SMI)
        holder.elements[index] = HOLE


async def splice_elements(
    heap: HeapState, array: JSArray, start: int, end: int, values: list[Any]
) -> None:
    """Put `values` in place of a range. Holes move too, so none may hide an inherited element."""
    if values:
        await _generalize(heap, array, kind_for(values))
        values = as_elements(values, array.map.elements_kind)
    # A list moves all that follows the range, though some hundred times faster than Python can.
    is_near_front = len(array.elements) - end > max(MAX_MOVED_ELEMENTS, 256 * start)
    if type(array.elements) is list and is_near_front:
        array.elements = NumberDictionary(array.elements)
    if type(array.elements) is list:
        array.elements[start:end] = values
    else:
        array.elements.splice(start, end, values)


async def _resize(heap: HeapState, holder: JSObject, length: int) -> None:
    if length and holder.map.is_prototype_map:
        await invalidate_protector(heap, heap.no_elements_protector)
    if isinstance(holder.elements, NumberDictionary):
        holder.elements.resize(length)
        return
    if type(holder.elements) is tuple:  # The shared empty store.
        holder.elements = []
    del holder.elements[length:]
    holder.elements += [HOLE] * (length - len(holder.elements))


async def _generalize(heap: HeapState, holder: JSObject, needed: str) -> None:
    kind = join_elements_kinds(holder.map.elements_kind, needed)
    if kind == holder.map.elements_kind:
        return
    if isinstance(holder, JSArray) and holder.site and kind != DICTIONARY:
        await _digest_transition_feedback(heap, holder.site, kind)
    await _transition_elements_kind(heap, holder, kind)


async def _digest_transition_feedback(heap: HeapState, site: AllocationSite, needed: str) -> None:
    """Let later arrays start in the new kind. No lock covers this change to a boilerplate."""
    boilerplate = site.boilerplate
    assert boilerplate
    kind = join_elements_kinds(boilerplate.map.elements_kind, needed)
    short = len(boilerplate.elements) <= MAX_LENGTH_TO_PRETRANSITION
    if short and kind != boilerplate.map.elements_kind:
        await _transition_elements_kind(heap, boilerplate, kind)
        await heap.mirror.write(boilerplate, "elements")
        heap.deoptimize_group(site, SITE_TRANSITION_CHANGED_GROUP)


async def _transition_elements_kind(heap: HeapState, holder: JSObject, kind: str) -> None:
    """The map is stored first, and then the elements."""
    await migrate_instance(heap, holder)
    old_kind = holder.map.elements_kind
    if holder.map is heap.array_maps.get(old_kind) and kind != DICTIONARY:
        map = heap.array_maps[kind]
    else:
        map = await MapUpdater(heap, holder.map).reconfigure_elements_kind(kind)
    await migrate_to_map(heap, holder, map)
    if kind == DICTIONARY and not isinstance(holder.elements, NumberDictionary):
        holder.elements = NumberDictionary(holder.elements)
    elif kind in DOUBLE_KINDS and old_kind not in DOUBLE_KINDS:
        holder.elements = as_elements(holder.elements, kind)
