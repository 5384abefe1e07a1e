"""Defining a property: the standard's rules for what may be changed, and to what."""

from collections.abc import Mapping

from ..actors.objects import JSArray, JSObject
from ..jit.js.operators import same_value
from ..jit.js.values import Key, Value
from ..protocol.objects import ACCESSOR, DONT_DELETE, DONT_ENUM, INTERCEPTS, READ_ONLY
from . import properties
from .conversions import to_array_length
from .errors import Unsupported, type_error
from .properties import Property
from .runtime import Runtime

# Any of "value", "get", "set" and the keys of DENIALS. What is left out stays as it is.
Descriptor = Mapping[str, Value]

DENIALS = {"writable": READ_ONLY, "enumerable": DONT_ENUM, "configurable": DONT_DELETE}
_BLANK = Property(None, READ_ONLY | DONT_ENUM | DONT_DELETE)


async def define_data_property(rt: Runtime, holder: JSObject, key: Key, value: Value) -> None:
    await define_own(rt, holder, key, {"value": value, **dict.fromkeys(DENIALS, True)})


async def define_own(rt: Runtime, holder: JSObject, key: Key, wanted: Descriptor) -> None:
    is_length = key == "length" and type(holder) is JSArray
    if is_length and "value" in wanted:
        wanted = {**wanted, "value": await to_array_length(rt, wanted["value"])}
    old = await properties.own_property(rt, holder, key)
    if old is None and not properties.can_add(holder, key):
        raise type_error(f"Cannot define property {key}, object is not extensible")
    new = _merged(rt, old or _BLANK, wanted)
    if old and old.attributes & DONT_DELETE and not _is_allowed(old, new):
        raise type_error(f"Cannot redefine property: {key}")
    if holder is rt.realm.global_object:
        await _define_global(rt, str(key), new)
    elif key != holder.map.header_property:
        await rt.heap.define(holder, key, *new)
    else:
        assert old
        await _define_in_header(rt, holder, str(key), old, new)


def _merged(rt: Runtime, old: Property, wanted: Descriptor) -> Property:
    value, attributes = old
    if "get" in wanted or "set" in wanted:
        getter, setter = (value.getter, value.setter) if attributes & ACCESSOR else (None, None)
        pair = wanted.get("get", getter), wanted.get("set", setter)
        if not attributes & ACCESSOR or pair != (getter, setter):
            value = rt.heap.new_accessor_pair(*pair)
        attributes = attributes & ~READ_ONLY | ACCESSOR
    elif attributes & ACCESSOR and ("value" in wanted or "writable" in wanted):
        value, attributes = None, attributes & ~ACCESSOR | READ_ONLY
    for name, bit in DENIALS.items():
        if name in wanted:
            attributes = attributes & ~bit if wanted[name] else attributes | bit
    return Property(wanted.get("value", value), attributes)


def _is_allowed(old: Property, new: Property) -> bool:
    """A property that cannot be configured may, if it is writable, get a value or lose that."""
    if old.attributes & INTERCEPTS:
        return new.attributes == old.attributes and same_value(new.value, old.value)
    return new.attributes & ~READ_ONLY == old.attributes


async def _define_in_header(
    rt: Runtime, holder: JSObject, name: str, old: Property, new: Property
) -> None:
    refusal = None
    if type(holder) is JSArray:
        refusal = await properties.set_length(rt, holder, new.value)
    elif new.value is not old.value:
        await rt.heap.set(holder, name, new.value)
    if new.attributes != old.attributes:
        await rt.heap.set_attributes(holder, name, new.attributes)
    if refusal:
        raise type_error(refusal)


async def _define_global(rt: Runtime, name: str, new: Property) -> None:
    """Code stores to a cell without asking, so only a writable value can live in one."""
    realm = rt.realm
    if name in realm.lexicals:
        raise Unsupported(f"defining globalThis.{name}")
    if new.attributes & INTERCEPTS:
        await realm.delete_global(name)
        await rt.heap.define(realm.global_object, name, *new)
    else:
        await rt.heap.delete(realm.global_object, name)
        await realm.store_global_property(name, new.value)
        realm.global_attributes[name] = new.attributes
