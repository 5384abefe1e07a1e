"""Works out how a named property is reached, with the map updater kept out meanwhile."""

from typing import Any

from msgspec.structs import replace

from ...protocol.objects import (
    ACCESSOR,
    HEADER_PROPERTY,
    HEAP_OBJECT,
    JS_ARRAY,
    NONE,
    READ_ONLY,
    SMI,
    TAGGED,
    Ref,
)
from ...protocol.refs import AccessInfo, AccessMode
from ...protocol.words import Descriptor
from .reader import HeapReader, MapData


async def compute_property_access_info(
    reader: HeapReader, map: Ref, name: str, mode: AccessMode
) -> AccessInfo | None:
    receiver = await reader.map_data(map)
    reader.enter("AccessInfoFactory::ComputePropertyAccessInfo")
    async with reader.map_updater_guard():
        if name == HEADER_PROPERTY.get(receiver.instance_type):
            is_length = mode == "load" and receiver.instance_type == JS_ARRAY
            return AccessInfo("length", representation=SMI) if is_length else None
        if receiver.is_dictionary_map or await reader.word(map, "is_deprecated"):
            return None
        if descriptor := await _descriptor(reader, map, name):
            # A store to a const field has to go through the runtime, which makes it mutable.
            is_const = descriptor.const and mode == "store" and not descriptor.attributes & ACCESSOR
            if is_const or _is_barred(descriptor, mode):
                return None
            return await _field_access(reader, map, descriptor, mode)
        if mode != "define":
            inherited = await _inherited_access(reader, receiver, name, mode)
            if mode == "load" or inherited is None or inherited.kind == "accessor":
                return inherited
        return await _transition_access(reader, map, receiver, name)


def _is_barred(descriptor: Descriptor, mode: AccessMode) -> bool:
    """A store cannot change a read-only property, and a definition resets the attributes."""
    return bool(descriptor.attributes & {"load": 0, "store": READ_ONLY, "define": ~0}[mode])


async def _descriptor(reader: HeapReader, map: Ref, name: str) -> Descriptor | None:
    descriptor = await reader.descriptor(map, name)
    if descriptor:
        await reader.thread.check(
            descriptor.field_type is None or descriptor.representation == HEAP_OBJECT,
            f"a half-updated map is read: {map} has the field {descriptor!r}",
        )
    if descriptor and descriptor.owner != map:
        owned = await reader.descriptor(descriptor.owner, name)
        await reader.thread.check(
            owned == descriptor,
            f"a half-updated map is read: {map} has the field {descriptor!r}, "
            f"but its owner {descriptor.owner} has {owned!r}",
        )
    return descriptor


async def _field_access(
    reader: HeapReader, map: Ref, descriptor: Descriptor, mode: AccessMode
) -> AccessInfo | None:
    index, representation = descriptor.index, descriptor.representation
    field_map = descriptor.field_type
    if representation == NONE:
        return None
    if representation != TAGGED:
        reader.depend("FieldRepresentation", map, representation, index)
    # The values had that map when they were stored. They still do only if it is stable.
    if field_map and mode == "load" and not await reader.depend_on_stable_map(field_map):
        field_map = None
    if field_map:
        reader.depend("FieldType", map, field_map, index)
    if descriptor.const:
        reader.depend("FieldConstness", map, True, index)
    kind: Any = "accessor" if descriptor.attributes & ACCESSOR else "field"
    return AccessInfo(
        kind, index, representation, descriptor.const, field_map=field_map, holder_map=map
    )


async def _inherited_access(
    reader: HeapReader, data: MapData, name: str, mode: AccessMode
) -> AccessInfo | None:
    """For a store, "missing" says that no prototype stands in the way of adding the property."""
    info: AccessInfo | None = AccessInfo("missing")
    chain = []
    while holder := data.prototype:
        map = await reader.object_map(holder)
        if map is None:
            return None
        data = await reader.map_data(map)
        if not data.is_stable or name == HEADER_PROPERTY.get(data.instance_type):
            return None
        chain.append(map)
        if descriptor := await _descriptor(reader, map, name):
            if _is_barred(descriptor, mode):
                return None
            if mode == "load" or descriptor.attributes & ACCESSOR:
                info = await _field_access(reader, map, descriptor, "load")
                info = info and replace(info, holder=holder)
            break
    for map in chain:
        reader.depend("StableMap", map)
    return info


async def _transition_access(
    reader: HeapReader, map: Ref, source: MapData, name: str
) -> AccessInfo | None:
    target = await reader.search_transition(map, name)
    if target is None or await reader.word(target, "is_deprecated"):
        return None
    await reader.map_data(target)
    descriptor = await _descriptor(reader, target, name)
    assert descriptor
    info = await _field_access(reader, target, descriptor, "store")
    if info is None:
        return None
    reader.depend("Transition", target)
    if source.construction_counter and descriptor.index >= source.inobject_properties:
        layout = source.unused_property_fields, source.inobject_properties
        reader.depend("NoSlackTrackingChange", map, layout)
    return replace(info, kind="transition", transition=target)
