"""Properties of any value, including those that no map describes."""

from collections.abc import Iterator

from ..actors.objects import JSArray, JSFunction, JSObject, Map, has_own
from ..jit.js.bytecode import Bytecode
from ..jit.js.values import NULL, PRIMITIVES, STRINGS, Key, Value
from .conversions import to_array_length
from .errors import Unsupported, type_error
from .formatting import brief
from .runtime import Runtime
from .standard_library import CONSTANTS, UNSUPPORTED_NAMES

LOOKUP_COST = 12  # Loop turns.

EXOTIC_LOADS = UNSUPPORTED_NAMES | {"__proto__", "name", "length"}
EXOTIC_STORES = {"__proto__", "name", "length", "prototype"}.union(*CONSTANTS.values())


def chain(holder: JSObject | None) -> Iterator[JSObject]:
    while holder is not None:
        yield holder
        holder = holder.map.prototype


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


def _is_read_only(rt: Runtime, receiver: JSObject, key: Key) -> bool:
    for holder in chain(receiver) if key in EXOTIC_STORES else ():
        if type(holder) is JSFunction and key in ("name", "length"):
            return True
        if has_own(holder, key):
            path = rt.realm.paths.get(holder)
            return path is not None and (key == "prototype" or key in CONSTANTS.get(path, ()))
    return False


def cacheable_load(rt: Runtime, receiver: Value, name: str) -> Map | None:
    if type(receiver) in PRIMITIVES or receiver is rt.realm.global_object:
        return None
    return None if _exotic_holder(rt, receiver, name) else receiver.map


def cacheable_store(rt: Runtime, receiver: Value, name: str) -> Map | None:
    shape = cacheable_load(rt, receiver, name)
    if shape is None or name == shape.header_property or _is_read_only(rt, receiver, name):
        return None
    return shape


async def get(rt: Runtime, receiver: Value, key: Key) -> Value:
    rt.budget -= LOOKUP_COST
    if receiver is None or receiver is NULL:
        raise type_error(f"Cannot read properties of {brief(receiver)} (reading '{key}')")
    if type(receiver) in STRINGS and _is_in_string(receiver, key):
        return receiver[key] if type(key) is int else len(receiver)
    if receiver is rt.realm.global_object and rt.realm.has_global_property(str(key)):
        return rt.realm.load_global(str(key))
    start = rt.realm.prototype_of(receiver) if type(receiver) in PRIMITIVES else receiver
    if isinstance(key, int):
        return await rt.heap.get_element(start, key)
    if (holder := _exotic_holder(rt, start, key)) is None:
        return await rt.heap.get(start, key)
    if key == "__proto__":
        return rt.realm.prototype_of(receiver)
    if type(holder) is JSFunction and key == "name":
        return holder.name
    if type(holder) is JSFunction and key == "length" and type(holder.shared) is Bytecode:
        return holder.shared.parameter_count
    raise Unsupported(f"{rt.realm.paths.get(holder) or brief(holder)}.{key}")


def _is_in_string(text: str, key: Key) -> bool:
    return key < len(text) if isinstance(key, int) else key == "length"


async def put(rt: Runtime, receiver: Value, key: Key, value: Value, strict: bool) -> None:
    rt.budget -= LOOKUP_COST
    if receiver is None or receiver is NULL:
        raise type_error(f"Cannot set properties of {brief(receiver)} (setting '{key}')")
    if type(receiver) in PRIMITIVES or _is_read_only(rt, receiver, key):
        if strict:
            raise type_error(f"Cannot assign to read only property '{key}' of {brief(receiver)}")
    elif receiver is rt.realm.global_object:
        await rt.realm.store_global_property(str(key), value)
    elif key == "__proto__" and _exotic_holder(rt, receiver, key):
        if value is NULL or isinstance(value, JSObject):
            await set_prototype(rt, receiver, value)
    elif isinstance(key, int):
        await rt.heap.set_element(receiver, key, value)
    elif key == "length" and type(receiver) is JSArray:
        await rt.heap.set(receiver, key, await to_array_length(rt, value))
    else:
        await rt.heap.set(receiver, key, value)


def has_own_property(rt: Runtime, holder: Value, key: Key) -> bool:
    if type(holder) in PRIMITIVES:
        return type(holder) in STRINGS and _is_in_string(holder, key)
    if holder is rt.realm.global_object:
        return rt.realm.has_global_property(str(key))
    return has_own(holder, key) or is_exotic(rt, holder, key)


def has_property(rt: Runtime, receiver: JSObject, key: Key) -> bool:
    return any(has_own_property(rt, holder, key) for holder in chain(receiver))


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
    if holder in chain(prototype):
        raise type_error("Cyclic __proto__ value")
    await rt.heap.set_prototype(holder, prototype)
