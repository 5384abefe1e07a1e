"""Object and array literals: built once as a boilerplate, and copied from then on."""

from typing import Any

from ...protocol.objects import JS_OBJECT, UNINITIALIZED, ArrayLiteral, ObjectLiteral
from .elements import as_elements, kind_for
from .map_updater import migrate_instance
from .model import AllocationSite, Boilerplate, JSArray, JSObject, Map
from .properties import set_property
from .state import HeapState

MAX_LITERAL_SLOTS = 128


def try_create_literal(site: AllocationSite) -> JSObject | None:
    """Copy the boilerplate, unless there is none or it has to be migrated first."""
    return _copy(site.boilerplate) if site.boilerplate else None


def _copy(boilerplate: Boilerplate) -> JSObject | None:
    map = boilerplate.map
    if map.is_deprecated:
        return None
    copy: JSObject
    if map.is_array:
        values = boilerplate.elements[:]
        copy = JSArray(map, [], values, boilerplate.site)
    else:
        values = boilerplate.fields[:]
        copy = JSObject(map, values)
        if map.is_dictionary_map:
            copy.map = map.detached_copy([])
            values = copy.dictionary = dict(boilerplate.dictionary)
    if boilerplate.nested:
        for key, value in values.items() if map.is_dictionary_map else enumerate(values):
            if type(value) is Boilerplate:
                if (inner := _copy(value)) is None:
                    return None
                values[key] = inner
    return copy


async def create_literal(heap: HeapState, site: AllocationSite) -> JSObject:
    boilerplate = site.boilerplate
    if boilerplate is None:
        boilerplate = await _build(heap, site)
        # Code that runs once is not worth a boilerplate, but an array needs its site at once.
        if site.executed or _contains_array(site.description):
            site.boilerplate = boilerplate
            await heap.mirror.write(site, "boilerplate")
        site.executed = True
    while (copy := _copy(boilerplate)) is None:
        await _structure_walk(heap, boilerplate)
    return copy


async def _structure_walk(heap: HeapState, boilerplate: Boilerplate) -> None:
    if boilerplate.map.is_deprecated:
        heap.note("v8", function="JSObjectWalkVisitor::StructureWalk")
        async with heap.hold("boilerplate_migration_access"):
            await migrate_instance(heap, boilerplate)
    named = boilerplate.dictionary.values() if boilerplate.map.is_dictionary_map else ()
    for value in (*boilerplate.fields, *named, *boilerplate.elements):
        if type(value) is Boilerplate:
            await _structure_walk(heap, value)


async def _build(heap: HeapState, site: AllocationSite) -> Boilerplate:
    description = site.description
    if isinstance(description, ArrayLiteral):
        values = [
            0 if value is UNINITIALIZED else await _build_value(heap, f"{site.name}[{i}]", value)
            for i, value in enumerate(description.values)
        ]
        kind = kind_for(values)
        boilerplate = Boilerplate(heap.array_maps[kind], [], as_elements(values, kind), site)
    else:
        map = _literal_map(heap, len(description.names) + description.added_later)
        boilerplate = Boilerplate(map, [], (), site)
        for name, value in zip(description.names, description.values, strict=True):
            built = await _build_value(heap, f"{site.name}.{name}", value)
            await set_property(heap, boilerplate, name, built, define=True)
    boilerplate.nested = any(_is_literal(each) for each in description.values)
    return boilerplate


async def _build_value(heap: HeapState, name: str, value: Any) -> Any:
    if not _is_literal(value):
        return value
    site = AllocationSite(value, name)
    site.boilerplate = await _build(heap, site)
    return site.boilerplate


def _literal_map(heap: HeapState, count: int) -> Map:
    slots = min(count, MAX_LITERAL_SLOTS)
    if slots not in heap.literal_maps:
        heap.literal_maps[slots] = Map("", JS_OBJECT, heap.object_prototype, slots)
    return heap.literal_maps[slots]


def _is_literal(value: Any) -> bool:
    return isinstance(value, ObjectLiteral | ArrayLiteral)


def _contains_array(value: Any) -> bool:
    if isinstance(value, ObjectLiteral):
        return any(map(_contains_array, value.values))
    return isinstance(value, ArrayLiteral)
