"""The runtime functions that the bytecode generator calls."""

from ...actors.objects import (
    JSArgumentsObject,
    JSArray,
    JSFunction,
    JSObject,
    chain,
    has_own,
    own_keys,
)
from ...jit.js.values import NULL, PRIMITIVES, STRINGS, Value, from_code_units, to_code_units
from .. import properties
from ..conversions import to_key, to_string, to_unflattened_string
from ..descriptors import define_data_property
from ..errors import Thrown, Unsupported, type_error
from ..formatting import brief
from ..runtime import Runtime
from .registry import require_coercible, runtime

runtime("ToString")(to_unflattened_string)


@runtime("InitializeGlobal")
async def initialize_global(rt: Runtime, name: str, value: Value) -> None:
    await rt.heap.set_global(rt.heap.globals[name], value)


@runtime("LoadGlobalInsideTypeof")
async def load_global_inside_typeof(rt: Runtime, name: str) -> Value:
    return await properties.load_global(rt, name, inside_typeof=True)


@runtime("ThrowConstAssignError")
async def throw_const_assign_error(rt: Runtime) -> None:
    raise type_error("Assignment to constant variable.")


@runtime("ConvertReceiver")
async def convert_receiver(rt: Runtime, this: Value) -> Value:
    return rt.realm.convert_receiver(this)


@runtime("TakePendingException")
async def take_pending_exception(rt: Runtime) -> Value:
    """A `finally` keeps the whole exception, so that it still knows its line afterwards."""
    return rt.caught


@runtime("ReThrow")
async def rethrow(rt: Runtime, thrown: Thrown) -> None:
    raise thrown


@runtime("InstanceOf")
async def instance_of(rt: Runtime, value: Value, constructor: Value) -> bool:
    if type(constructor) is not JSFunction:
        lack = "an object" if type(constructor) in PRIMITIVES else "callable"
        raise type_error(f"Right-hand side of 'instanceof' is not {lack}")
    while type(constructor.context) is JSFunction:  # It is bound to that one.
        constructor = constructor.context
    if type(value) in PRIMITIVES:
        return False
    prototype = await properties.get(rt, constructor, "prototype")
    if type(prototype) in PRIMITIVES:
        shown = await to_string(rt, prototype)
        raise type_error(f"Function has non-object prototype '{shown}' in instanceof check")
    return prototype in chain(value.map.prototype)


@runtime("HasProperty")
async def has_property(rt: Runtime, key: Value, holder: Value) -> bool:
    if type(holder) in PRIMITIVES:
        key, holder = await to_string(rt, key), await to_string(rt, holder)
        raise type_error(f"Cannot use 'in' operator to search for '{key}' in {holder}")
    return properties.has_property(rt, holder, await to_key(rt, key))


@runtime("DeleteProperty")
async def delete_property(rt: Runtime, holder: Value, key: Value) -> bool:
    is_strict = rt.site.vector.bytecode.is_strict
    return await properties.delete(rt, require_coercible(holder), await to_key(rt, key), is_strict)


@runtime("DeleteGlobal")
async def delete_global(rt: Runtime, name: str) -> bool:
    return await properties.delete(rt, rt.realm.global_object, name, strict=False)


@runtime("SetLiteralPrototype")
async def set_literal_prototype(rt: Runtime, literal: JSObject, prototype: Value) -> None:
    if prototype is NULL or isinstance(prototype, JSObject):
        await properties.set_prototype(rt, literal, prototype)


@runtime("DefineKeyedOwnProperty")
async def define_keyed(rt: Runtime, holder: JSObject, name: str, value: Value) -> None:
    await define_data_property(rt, holder, await to_key(rt, name), value)


@runtime("SetFunctionName")
async def set_function_name(rt: Runtime, function: JSFunction, name: str) -> Value:
    function.name = name
    return function


@runtime("ForInEnumerate")
async def for_in_enumerate(rt: Runtime, subject: Value) -> JSArray:
    keys = properties.enumerable_keys(rt, subject)
    if subject is not None and subject is not NULL:
        nearer = [subject] if isinstance(subject, JSObject) else []
        for holder in chain(rt.realm.prototype_of(subject, None)):
            keys += [key for key in own_keys(holder) if not any(has_own(o, key) for o in nearer)]
            nearer.append(holder)
    return rt.heap.new_array(map(str, keys))


@runtime("ForInFilter")
async def for_in_filter(rt: Runtime, subject: Value, name: str) -> bool:
    return type(subject) in PRIMITIVES or await has_property(rt, name, subject)


@runtime("ForOfPrepare")
async def for_of_prepare(rt: Runtime, subject: Value) -> Value:
    """An array-like object with all that iterating would give. Without symbols, few values can."""
    if type(subject) in STRINGS:
        subject = str(subject)
        if "\ufffd" in from_code_units(subject.replace("\ufffd", " ")):
            raise Unsupported("iterating over a string with a lone surrogate")
        return rt.heap.new_array(map(to_code_units, from_code_units(subject)))
    is_array = type(subject) not in PRIMITIVES and rt.heap.array_prototype in chain(subject)
    if not is_array and type(subject) is not JSArgumentsObject:
        raise type_error(f"{brief(subject)} is not iterable")
    return subject
