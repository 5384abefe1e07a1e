"""Properties of any value, including those that no map describes."""

from typing import NamedTuple

from ..actors.objects import (
    AccessorPair,
    JSArray,
    JSFunction,
    JSObject,
    Map,
    chain,
    has_own,
    own_keys,
    own_value,
)
from ..jit.js.bytecode import Bytecode
from ..jit.js.operators import type_of
from ..jit.js.values import HOLE, NULL, PRIMITIVES, STRINGS, Key, Value
from ..protocol.objects import ACCESSOR, DONT_DELETE, DONT_ENUM, INTERCEPTS, READ_ONLY
from .conversions import to_array_length
from .errors import EngineError, Unsupported, type_error, uninitialized
from .formatting import brief
from .runtime import Runtime
from .standard_library import UNSUPPORTED, UNSUPPORTED_NAMES

LOOKUP_COST = 12  # Loop turns.

EXOTIC_LOADS = UNSUPPORTED_NAMES | {"__proto__", "name", "length"}
EXOTIC_STORES = frozenset({"__proto__", "name", "length", "prototype"})


class Property(NamedTuple):
    value: Value  # An AccessorPair, if the attributes say ACCESSOR.
    attributes: int


def _exotic_holder(rt: Runtime, receiver: JSObject, key: Key) -> JSObject | None:
    """The object on the chain that has this property although its map does not say so."""
    for holder in chain(receiver) if key in EXOTIC_LOADS else ():
        if has_own(holder, key):
            break
        if is_exotic(rt, holder, key):
            return holder
    return None


def is_exotic(rt: Runtime, holder: JSObject, key: Key) -> bool:
    if key == "__proto__":
        return holder is rt.heap.object_prototype
    if key in ("name", "length") and type(holder) is JSFunction:
        return True
    return rt.realm.lacks(holder, key)


def attributes_of(rt: Runtime, holder: Value, key: Key) -> int | None:
    """Those of an own property, or None if there is no such property."""
    if type(holder) in PRIMITIVES:
        is_own = type(holder) in STRINGS and _is_in_string(holder, key)
        return READ_ONLY | DONT_DELETE | DONT_ENUM * (key == "length") if is_own else None
    if holder is rt.realm.global_object and rt.realm.has_global_cell(str(key)):
        return rt.realm.global_attributes.get(str(key), 0)
    if key == holder.map.header_property:
        is_fixed = type(holder) is JSFunction and (
            type(holder.shared) is not Bytecode or holder.shared.is_class
        )
        return holder.map.attributes.get(key, DONT_ENUM | DONT_DELETE | READ_ONLY * is_fixed)  # type: ignore[no-any-return]
    if has_own(holder, key):
        return holder.map.attributes.get(key, 0)  # type: ignore[no-any-return]
    if is_exotic(rt, holder, key):
        return DONT_ENUM | READ_ONLY * (type(holder) is JSFunction and key in ("name", "length"))
    return None


async def own_property(rt: Runtime, holder: Value, key: Key) -> Property | None:
    if (attributes := attributes_of(rt, holder, key)) is None:
        return None
    if key == "__proto__" and holder is rt.heap.object_prototype:
        raise Unsupported("the accessors of Object.prototype.__proto__")
    value = own_value(holder, key) if attributes & ACCESSOR else await get(rt, holder, key)
    return Property(value, attributes)


def find(rt: Runtime, start: JSObject | None, key: Key) -> tuple[JSObject | None, int]:
    """The first object on the chain that has the property, and its attributes there."""
    for holder in chain(start):
        if (attributes := attributes_of(rt, holder, key)) is not None:
            return holder, attributes
    return None, 0


def accessor_of(receiver: Value, name: str) -> AccessorPair | None:
    if type(receiver) in PRIMITIVES or not receiver.map.intercepts(name):
        return None
    holder = next(each for each in chain(receiver) if has_own(each, name))
    return own_value(holder, name) if holder.map.attributes.get(name, 0) & ACCESSOR else None


def cacheable_load(rt: Runtime, receiver: Value, name: str) -> Map | None:
    if type(receiver) in PRIMITIVES or receiver is rt.realm.global_object:
        return None
    return None if _exotic_holder(rt, receiver, name) else receiver.map


def cacheable_store(rt: Runtime, receiver: Value, name: str) -> Map | None:
    shape = cacheable_load(rt, receiver, name)
    if shape is None or (name == "prototype" and find(rt, receiver, name)[1]):
        return None
    return None if name == shape.header_property else shape


async def get(rt: Runtime, receiver: Value, key: Key, start: JSObject | None = None) -> Value:
    """`start` is where the search begins, if that is not at the receiver."""
    rt.budget -= LOOKUP_COST
    if start is None:
        if receiver is None or receiver is NULL:
            raise type_error(f"Cannot read properties of {brief(receiver)} (reading '{key}')")
        if type(receiver) in STRINGS and _is_in_string(receiver, key):
            return receiver[key] if type(key) is int else len(receiver)
        if receiver is rt.realm.global_object and rt.realm.has_global_cell(str(key)):
            return await load_global(rt, str(key))
        start = rt.realm.prototype_of(receiver) if type(receiver) in PRIMITIVES else receiver
    if (holder := _exotic_holder(rt, start, key)) is None:
        return await rt.load(start, key, receiver)
    if key == "__proto__":
        return rt.realm.prototype_of(receiver)
    if type(holder) is JSFunction and key == "name":
        return holder.name
    if type(holder) is JSFunction and key == "length" and type(holder.shared) is Bytecode:
        return holder.shared.length
    raise Unsupported(f"{rt.realm.paths.get(holder) or brief(holder)}.{key}")


def _is_in_string(text: str, key: Key) -> bool:
    return key < len(text) if isinstance(key, int) else key == "length"


async def put(
    rt: Runtime,
    receiver: Value,
    key: Key,
    value: Value,
    strict: bool,
    start: JSObject | None = None,
) -> None:
    rt.budget -= LOOKUP_COST
    if receiver is None or receiver is NULL:
        raise type_error(f"Cannot set properties of {brief(receiver)} (setting '{key}')")
    if (refusal := await _put(rt, receiver, key, value, start)) and strict:
        raise type_error(refusal)


async def _put(
    rt: Runtime, receiver: Value, key: Key, value: Value, start: JSObject | None
) -> str | None:
    """Says why, if the store does not happen."""
    is_primitive, own = type(receiver) in PRIMITIVES, attributes_of(rt, receiver, key)
    holder, attributes = receiver, own
    if attributes is None or start:
        holder, attributes = find(rt, start or rt.realm.prototype_of(receiver, None), key)
    if attributes & ACCESSOR:
        if (setter := own_value(holder, key).setter) is None:
            return f"Cannot set property {key} of {brief(receiver)} which has only a getter"
        await rt.call_back(setter, receiver, (value,))
    elif attributes & READ_ONLY or (own or 0) & INTERCEPTS:
        return f"Cannot assign to read only property '{key}' of {_typed(receiver)}"
    elif key == "__proto__" and holder is rt.heap.object_prototype:
        if not is_primitive and (value is NULL or isinstance(value, JSObject)):
            await set_prototype(rt, receiver, value)
    elif is_primitive:
        return f"Cannot create property '{key}' on {_typed(receiver)}"
    elif own is None and not can_add(receiver, key):
        return f"Cannot add property {key}, object is not extensible"
    elif key == "length" and type(receiver) is JSArray:
        return await set_length(rt, receiver, await to_array_length(rt, value))
    elif receiver is rt.realm.global_object:
        await rt.realm.store_global_property(str(key), value)
    elif isinstance(key, str):
        await rt.heap.set(receiver, key, value)
    else:
        await rt.heap.define(receiver, key, value, own or 0)
    return None


def _typed(value: Value) -> str:
    return f"{type_of(value)} '{value if type(value) in STRINGS else brief(value)}'"


def can_add(holder: JSObject, key: Key) -> bool:
    grows = type(holder) is JSArray and isinstance(key, int) and key >= len(holder.elements)
    return holder.map.is_extensible and not (grows and "length" in holder.map.attributes)


async def set_length(rt: Runtime, array: JSArray, length: int) -> str | None:
    """An array shrinks only as far as its elements can be deleted. Says why, if it stops short."""
    refusal = None
    special = [key for key in array.map.attributes if isinstance(key, int) and key >= length]
    for index in sorted(special, reverse=True):
        if not await rt.heap.delete(array, index):
            length, refusal = index + 1, f"Cannot delete property '{index}' of {brief(array)}"
            break
    await rt.heap.set(array, "length", length)
    return refusal


async def delete(rt: Runtime, holder: Value, key: Key, strict: bool) -> bool:
    attributes = attributes_of(rt, holder, key)
    if attributes is None:
        return True
    if attributes & DONT_DELETE:
        if strict:
            raise type_error(f"Cannot delete property '{key}' of {brief(holder)}")
        return False
    if holder is rt.realm.global_object:
        await rt.realm.delete_global(str(key))
    if is_exotic(rt, holder, key):
        raise Unsupported(f"deleting the built-in property {key}")
    return await rt.heap.delete(holder, key)


def has_property(rt: Runtime, receiver: JSObject, key: Key) -> bool:
    return find(rt, receiver, key)[0] is not None


def is_enumerable(rt: Runtime, holder: Value, key: Key) -> bool:
    attributes = attributes_of(rt, holder, key)
    return attributes is not None and not attributes & DONT_ENUM


def enumerable_keys(rt: Runtime, value: Value) -> list[Key]:
    if value is rt.realm.global_object:
        raise Unsupported("listing the properties of the global object")
    if type(value) in PRIMITIVES:
        return list(range(len(value))) if type(value) in STRINGS else []
    return own_keys(value)


async def load_global(rt: Runtime, name: str, inside_typeof: bool = False) -> Value:
    if cell := rt.heap.globals.get(name):
        if cell.value is HOLE:
            raise uninitialized(name)
        return cell.value
    if name in UNSUPPORTED[""] and rt.realm.has_global_cell(name):
        raise Unsupported(name)
    if not inside_typeof:
        _require_global(rt, name)
    return await get(rt, rt.realm.global_object, name)


async def store_global(rt: Runtime, name: str, value: Value, strict: bool) -> None:
    if name in rt.realm.lexicals:
        await load_global(rt, name)
        return await rt.heap.set_global(rt.heap.globals[name], value)
    if strict:
        _require_global(rt, name)
    await put(rt, rt.realm.global_object, name, value, strict)


def _require_global(rt: Runtime, name: str) -> None:
    if not has_property(rt, rt.realm.global_object, name):
        raise EngineError("ReferenceError", f"{name} is not defined")


def as_prototype(rt: Runtime, value: Value) -> JSObject | None:
    if value is rt.realm.global_object:
        raise Unsupported("the global object as a prototype")
    if isinstance(value, JSObject):
        return value
    if value is not NULL:
        raise type_error(f"Object prototype may only be an Object or null: {brief(value)}")
    return None


async def set_prototype(rt: Runtime, holder: JSObject, value: Value) -> None:
    prototype = as_prototype(rt, value)
    if holder is rt.heap.object_prototype and prototype:
        raise type_error(
            "Immutable prototype object 'Object.prototype' cannot have their prototype set"
        )
    if not holder.map.is_extensible and prototype is not holder.map.prototype:
        raise type_error(f"{brief(holder)} is not extensible")
    if holder in chain(prototype):
        raise type_error("Cyclic __proto__ value")
    await rt.heap.set_prototype(holder, prototype)
