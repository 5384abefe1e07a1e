"""The built-ins that read and change the attributes of properties."""

from ...actors.objects import JSFunction, JSObject, own_keys
from ...jit.js.operators import to_boolean
from ...jit.js.values import PRIMITIVES, Key, Value
from ...protocol.objects import ACCESSOR, DONT_DELETE, INTERCEPTS
from .. import properties
from ..conversions import to_key
from ..descriptors import DENIALS, Descriptor, define_data_property, define_own
from ..errors import Unsupported, type_error
from ..formatting import brief
from ..runtime import Runtime
from .registry import builtin, require_coercible, require_object


async def _to_descriptor(rt: Runtime, source: Value) -> Descriptor:
    if type(source) in PRIMITIVES:
        raise type_error(f"Property description must be an object: {brief(source)}")
    found = {}
    for name in ("enumerable", "configurable", "value", "writable", "get", "set"):
        if properties.has_property(rt, source, name):
            value = await properties.get(rt, source, name)
            if name in ("get", "set") and value is not None and type(value) is not JSFunction:
                raise type_error(f"{name.capitalize()}ter must be a function: {brief(value)}")
            found[name] = to_boolean(value) if name in DENIALS else value
    if found.keys() & {"get", "set"} and found.keys() & {"value", "writable"}:
        raise type_error(
            "Invalid property descriptor. "
            f"Cannot both specify accessors and a value or writable attribute, {brief(source)}"
        )
    return found


@builtin("Object.defineProperty")
async def define_property(rt: Runtime, this: Value, holder: Value = None, *more: Value) -> Value:
    key, source = (*more, None, None)[:2]
    if type(holder) in PRIMITIVES:
        raise type_error("Object.defineProperty called on non-object")
    await define_own(rt, holder, await to_key(rt, key), await _to_descriptor(rt, source))
    return holder


@builtin("Object.defineProperties")
async def define_properties(
    rt: Runtime, this: Value, holder: Value = None, sources: Value = None, *_: Value
) -> Value:
    if type(holder) in PRIMITIVES:
        raise type_error("Object.defineProperties called on non-object")
    wanted = {
        key: await _to_descriptor(rt, await properties.get(rt, sources, key))
        for key in properties.enumerable_keys(rt, require_coercible(sources))
    }
    for key, descriptor in wanted.items():
        await define_own(rt, holder, key, descriptor)
    return holder


def _legacy_accessors(word: str, part: str) -> None:
    @builtin(f"Object.prototype.__define{word}__")
    async def define(
        rt: Runtime, this: Value, key: Value = None, function: Value = None, *_: Value
    ) -> None:
        if type(function) is not JSFunction:
            raise type_error(f"Object.prototype.__define{word}__: Expecting function")
        wanted = {part: function, "enumerable": True, "configurable": True}
        await define_own(rt, require_object(this), await to_key(rt, key), wanted)

    @builtin(f"Object.prototype.__lookup{word}__")
    async def lookup(rt: Runtime, this: Value, name: Value = None, *_: Value) -> Value:
        key = await to_key(rt, name)
        holder, attributes = properties.find(rt, require_object(this), key)
        found = await properties.own_property(rt, holder, key) if attributes & ACCESSOR else None
        return found and getattr(found.value, word.lower())


_legacy_accessors("Getter", "get")
_legacy_accessors("Setter", "set")


@builtin("Object.getOwnPropertyDescriptor")
async def get_own_property_descriptor(
    rt: Runtime, this: Value, holder: Value = None, key: Value = None, *_: Value
) -> Value:
    found = await properties.own_property(rt, require_coercible(holder), await to_key(rt, key))
    if found is None:
        return None
    value, attributes = found
    parts = {name: not attributes & bit for name, bit in DENIALS.items()}
    if attributes & ACCESSOR:
        del parts["writable"]
    head = {"get": value.getter, "set": value.setter} if attributes & ACCESSOR else {"value": value}
    descriptor = rt.heap.new_object()
    for name, part in (head | parts).items():
        await define_data_property(rt, descriptor, name, part)
    return descriptor


@builtin("Object.prototype.propertyIsEnumerable")
async def is_enumerable(rt: Runtime, this: Value, key: Value = None, *_: Value) -> Value:
    return properties.is_enumerable(rt, require_coercible(this), await to_key(rt, key))


def _all_keys(rt: Runtime, holder: JSObject) -> list[Key]:
    if holder is rt.realm.global_object or holder in rt.realm.paths or type(holder) is JSFunction:
        raise Unsupported("going through every property of a function or a built-in object")
    keys = own_keys(holder, skipped=0)
    if holder.map.is_array:
        keys.insert(sum(isinstance(key, int) for key in keys), "length")
    return keys


@builtin("Object.getOwnPropertyNames")
async def get_own_property_names(
    rt: Runtime, this: Value, holder: Value = None, *_: Value
) -> Value:
    return rt.heap.new_array(map(str, _all_keys(rt, require_object(holder))))


def _integrity_level(verb: str, question: str, *denied: str) -> None:
    @builtin(f"Object.{verb}")
    async def restrict(rt: Runtime, this: Value, holder: Value = None, *_: Value) -> Value:
        if isinstance(holder, JSObject):
            keys = _all_keys(rt, holder)
            await rt.heap.prevent_extensions(holder)
            for key in keys if denied else ():
                is_accessor = holder.map.attributes.get(key, 0) & ACCESSOR
                await define_own(
                    rt, holder, key, dict.fromkeys(denied[: 1 if is_accessor else 2], False)
                )
        return holder

    @builtin(f"Object.{question}")
    async def test(rt: Runtime, this: Value, holder: Value = None, *_: Value) -> Value:
        is_extensible = isinstance(holder, JSObject) and holder.map.is_extensible
        if is_extensible or not denied:
            return is_extensible and not denied
        keys = _all_keys(rt, holder) if isinstance(holder, JSObject) else ()
        found = [properties.attributes_of(rt, holder, key) or 0 for key in keys]
        return all(
            each & mask for each in found for mask in (DONT_DELETE, INTERCEPTS)[: len(denied)]
        )


_integrity_level("preventExtensions", "isExtensible")
_integrity_level("seal", "isSealed", "configurable")
_integrity_level("freeze", "isFrozen", "configurable", "writable")
