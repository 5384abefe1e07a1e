"""Named properties: the fast paths that change no map, and the runtime behind them."""

from collections.abc import Iterator
from typing import Any, Final

from ...protocol.objects import (
    ACCESSOR,
    DONT_DELETE,
    DONT_ENUM,
    DOUBLE,
    HEAP_OBJECT,
    HOLE,
    READ_ONLY,
    SMI,
    TAGGED,
    UNINITIALIZED,
)
from .elements import delete_element, element_indices, load_element, set_element, set_length
from .functions import prototype_property, set_prototype_property
from .map_updater import MapUpdater, boxed, migrate_instance, migrate_to_map
from .model import Field, JSFunction, JSObject, Map, field_for
from .state import HeapState
from .transitions import MAX_NUMBER_OF_TRANSITIONS, copy_with_field, notify_leaf_map_layout_change

SLOW: Final = object()
MAX_OUT_OF_OBJECT_FIELDS = 128


def load_property(receiver: JSObject, name: str) -> Any:
    """The property's value, or SLOW if the runtime has work to do first."""
    holder: JSObject | None = receiver
    while holder is not None:
        map = holder.map
        index = map.loads.get(name)
        if index is not None:
            return holder.fields[index]
        if map.is_deprecated:
            return SLOW
        if name in map.attributes and map.attributes[name] & ACCESSOR:
            return SLOW
        if name == map.header_property:
            return len(holder.elements) if map.is_array else getattr(holder, name, SLOW)
        if map.is_dictionary_map and name in holder.dictionary:
            return holder.dictionary[name]
        holder = map.prototype
    return None


def try_store(holder: JSObject, name: str, value: Any) -> bool:
    """Store to a mutable field or along an existing transition, if the value fits."""
    map = holder.map
    index = map.loads.get(name)
    if index is not None:
        field = map.descriptors[index]
        if (
            field.const
            or field.attributes & READ_ONLY
            or (value := _stored_form(field, value)) is SLOW
        ):
            return False
        holder.fields[index] = value
        return True
    target = map.transitions.get(name)
    if target is None or target.is_deprecated or map.intercepts(name):
        return False
    if (value := _stored_form(target.descriptors[-1], value)) is SLOW:
        return False
    holder.fields.append(value)
    holder.map = target
    return True


def try_define(holder: JSObject, name: str, value: Any) -> bool:
    """Fill in a literal's computed field, which stays const."""
    index = holder.map.loads.get(name)
    if index is None or holder.fields[index] is not UNINITIALIZED:
        return try_store(holder, name, value)
    if (value := _stored_form(holder.map.descriptors[index], value)) is SLOW:
        return False
    holder.fields[index] = value
    return True


def _stored_form(field: Field, value: Any) -> Any:
    representation, kind = field.representation, type(value)
    if representation == TAGGED:
        return value
    if kind is int:
        return (
            value if representation == SMI else float(value) if representation == DOUBLE else SLOW
        )
    if representation != HEAP_OBJECT:
        return value if kind is float and representation == DOUBLE else SLOW
    fits = field.field_type is None or getattr(value, "map", None) is field.field_type
    return value if fits else SLOW


async def get_property(heap: HeapState, receiver: JSObject, name: str) -> Any:
    """The property's value, or its AccessorPair."""
    await migrate_instance(heap, receiver)
    if (value := load_property(receiver, name)) is not SLOW:
        return value
    holder = next(each for each in chain(receiver) if has_own(each, name))
    if isinstance(holder, JSFunction) and name == holder.map.header_property:
        return prototype_property(heap, holder)
    return own_value(holder, name)


async def set_property(
    heap: HeapState, holder: JSObject, name: str, value: Any, *, define: bool = False
) -> None:
    """Overwrites or adds an own property, whatever its attributes say.

    `define` is for a literal's own fields, which stay const when they get their first value.
    """
    await migrate_instance(heap, holder)
    map = holder.map
    if name == map.header_property:
        if isinstance(holder, JSFunction):
            await set_prototype_property(heap, holder, value)
        else:
            await set_length(heap, holder, value)
    elif name in map.loads:
        await _overwrite(heap, holder, map.loads[name], value, define)
    elif map.is_dictionary_map or _has_too_many_fast_properties(map, name):
        await _normalize(heap, holder)
        holder.dictionary[name] = value
    else:
        await _add(heap, holder, field_for(map, name, value), value)


async def define_property(
    heap: HeapState, holder: JSObject, key: str | int, value: Any, attributes: int
) -> None:
    """Makes an own property just so. The value of an ACCESSOR is its AccessorPair."""
    await migrate_instance(heap, holder)
    map, old = holder.map, holder.map.attributes.get(key, 0)
    if isinstance(key, int):
        await set_element(heap, holder, key, HOLE if attributes else value)
    if isinstance(key, int) and not (attributes or old):
        return
    if isinstance(key, int) or map.is_dictionary_map or _has_too_many_fast_properties(map, key):
        await set_attributes(heap, holder, key, attributes)
        holder.dictionary[key] = value
        if isinstance(key, int) and not attributes:
            del holder.dictionary[key]
    elif not has_own(holder, key):
        await _add(heap, holder, field_for(map, key, value, attributes=attributes), value)
    else:
        await _reconfigure(heap, holder, _names(holder).index(key), value, attributes)


async def set_attributes(
    heap: HeapState, holder: JSObject, key: str | int, attributes: int
) -> None:
    """For a property that no descriptor describes: the object needs a map of its own."""
    await _normalize(heap, holder)
    holder.map.attributes[key] = attributes
    if not attributes:
        del holder.map.attributes[key]


async def prevent_extensions(heap: HeapState, holder: JSObject) -> None:
    await _normalize(heap, holder)
    holder.map.is_extensible = False


async def _reconfigure(
    heap: HeapState, holder: JSObject, index: int, value: Any, attributes: int
) -> None:
    old = holder.map.descriptors[index]
    if attributes == old.attributes:
        if value is not holder.fields[index]:
            await _overwrite(heap, holder, index, value, define=False)
        return
    if not holder.map.is_detached:
        # It may come back to this map with another value, so the field cannot stay const here.
        await _overwrite(heap, holder, index, holder.fields[index], define=False)
    field = field_for(holder.map, old.name, value, holder.map.is_detached, attributes)
    map = await MapUpdater(heap, holder.map).reconfigure_existing_property(index, field)
    holder.fields[index] = value
    await migrate_to_map(heap, holder, map)


async def _overwrite(
    heap: HeapState, holder: JSObject, index: int, value: Any, define: bool
) -> None:
    field = holder.map.descriptors[index]
    # An uninitialised Double field holds a box. Once the field is Tagged, V8 takes it for a value.
    was_box = field.representation == DOUBLE and type(value) not in (int, float)
    const = define and holder.fields[index] is UNINITIALIZED and not was_box
    map = await _generalized(heap, holder.map, index, value, const)
    if map is not holder.map:
        await migrate_to_map(heap, holder, map)
    holder.fields[index] = boxed(map.descriptors[index], value)
    await heap.mirror.write(holder, "fields")


async def _add(heap: HeapState, holder: JSObject, field: Field, value: Any) -> None:
    map = holder.map
    if map.is_prototype_map:
        target = map.detached_copy([*map.descriptors, field])
        await notify_leaf_map_layout_change(heap, map)
    elif field.key in map.transitions:
        target = map.transitions[field.key]
        target = await _generalized(heap, target, len(holder.fields), value, True)
    else:
        target = await copy_with_field(heap, map, field)
    holder.fields.append(boxed(target.descriptors[-1], value))
    await migrate_to_map(heap, holder, target)


async def _generalized(heap: HeapState, map: Map, index: int, value: Any, const: bool) -> Map:
    field = map.descriptors[index]
    holds = value is UNINITIALIZED or _stored_form(field, value) is not SLOW
    if holds and (const or not field.const):
        return map
    wanted = field_for(map, field.name, value, const, field.attributes)
    return await MapUpdater(heap, map).reconfigure_to_data_field(index, wanted)


def _has_too_many_fast_properties(map: Map, name: str) -> bool:
    if name in map.transitions:
        return False
    outside = len(map.descriptors) - map.inobject_properties
    return (outside > MAX_OUT_OF_OBJECT_FIELDS and not map.unused_property_fields) or (
        len(map.transitions) >= MAX_NUMBER_OF_TRANSITIONS
    )


async def _normalize(heap: HeapState, holder: JSObject) -> None:
    """Move the properties into a hash table, where compilers leave them alone."""
    old_map = holder.map
    if old_map.is_dictionary_map:
        return
    map = old_map.detached_copy([])
    map.is_dictionary_map, map.is_stable, map.attributes = True, False, old_map.attributes.copy()
    await notify_leaf_map_layout_change(heap, old_map)
    holder.dictionary, holder.fields = dict(zip(_names(holder), holder.fields, strict=True)), []
    await migrate_to_map(heap, holder, map)


async def delete_property(heap: HeapState, holder: JSObject, key: str | int) -> bool:
    """False if the property cannot be deleted."""
    map = holder.map
    if key == map.header_property or map.attributes.get(key, 0) & DONT_DELETE:
        return False
    if isinstance(key, int) and key not in map.attributes:
        await delete_element(heap, holder, key)
    elif map.is_prototype_map and not map.is_dictionary_map and has_own(holder, key):
        # V8 makes a prototype fast again as soon as it is used.
        index = _names(holder).index(key)
        target = map.detached_copy([*map.descriptors[:index], *map.descriptors[index + 1 :]])
        await notify_leaf_map_layout_change(heap, map)
        del holder.fields[index]
        await migrate_to_map(heap, holder, target)
    elif has_own(holder, key):
        await set_attributes(heap, holder, key, 0)
        del holder.dictionary[key]
    return True


def chain(holder: JSObject | None) -> Iterator[JSObject]:
    while holder is not None:
        yield holder
        holder = holder.map.prototype


def has_own(holder: JSObject, key: str | int) -> bool:
    map = holder.map
    if key == map.header_property or key in map.loads or key in map.attributes:
        return True
    if isinstance(key, int):
        return 0 <= key < len(holder.elements) and holder.elements[key] is not HOLE
    if map.is_dictionary_map:
        return key in holder.dictionary
    return map.is_deprecated and key in _names(holder)


def own_value(holder: JSObject, key: str | int) -> Any:
    """The value or AccessorPair of an element or a field, read without migrating its holder."""
    if isinstance(key, int):
        return load_element(holder, key)
    if holder.map.is_dictionary_map:
        return holder.dictionary[key]
    return holder.fields[_names(holder).index(key)]


def own_keys(holder: JSObject, skipped: int = DONT_ENUM) -> list[str | int]:
    """Indices in order, then names in order of addition, but none with a `skipped` attribute."""
    attributes = holder.map.attributes
    keys = [*element_indices(holder), *_names(holder)]
    return [key for key in keys if not attributes.get(key, 0) & skipped]


def _names(holder: JSObject) -> list[str | int]:
    if holder.map.is_dictionary_map:
        return [key for key in holder.dictionary if isinstance(key, str)]
    return [field.name for field in holder.map.descriptors]
