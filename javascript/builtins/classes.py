"""The runtime functions behind classes, methods and `super`."""

from ...actors.objects import JSFunction, JSObject
from ...jit.js.values import HOLE, NULL, PRIMITIVES, Value
from .. import properties
from ..construction import construct, is_constructor
from ..conversions import to_key
from ..descriptors import define_own
from ..errors import EngineError, type_error, uninitialized
from ..formatting import brief
from ..runtime import Runtime
from .registry import runtime
from .spreading import flattened


@runtime("DefineClass")
async def define_class(rt: Runtime, constructor: JSFunction, parent: Value = HOLE) -> JSObject:
    """Links the class to its parent, if it has one. Gives its prototype."""
    prototype: JSObject = await rt.heap.get(constructor, "prototype")
    constructor.home_object = prototype
    if parent is NULL:
        await rt.heap.set_prototype(prototype, None)
    elif parent is not HOLE:
        if not is_constructor(parent):
            raise type_error(f"Class extends value {brief(parent)} is not a constructor or null")
        inherited = await properties.get(rt, parent, "prototype")
        if type(inherited) in PRIMITIVES and inherited is not NULL:
            raise type_error(
                f"Class extends value does not have valid prototype property {brief(inherited)}"
            )
        await properties.set_prototype(rt, prototype, inherited)
        await properties.set_prototype(rt, constructor, parent)
        constructor.expected_properties += parent.expected_properties
    return prototype


@runtime("DefineMember")
async def define_member(
    rt: Runtime, holder: JSObject, name: str, method: JSFunction, part: str, enumerable: bool
) -> None:
    """`part` is "value", "get" or "set"."""
    method.home_object, method.name = holder, name if part == "value" else f"{part} {name}"
    wanted = {part: method, "enumerable": enumerable, "configurable": True}
    if part == "value":
        wanted["writable"] = True
    await define_own(rt, holder, await to_key(rt, name), wanted)


@runtime("SetHomeObject")
async def set_home_object(rt: Runtime, method: JSFunction, holder: JSObject) -> JSFunction:
    method.home_object = holder
    return method


@runtime("SetInitializer")
async def set_initializer(rt: Runtime, constructor: JSFunction, initializer: JSFunction) -> None:
    constructor.initializer = initializer
    constructor.expected_properties += initializer.expected_properties


@runtime("InitializeInstance")
async def initialize_instance(rt: Runtime, constructor: JSFunction, this: JSObject) -> None:
    await rt.call(constructor.initializer, this, ())


@runtime("TakeNewTarget")
async def take_new_target(rt: Runtime) -> Value:
    return rt.take_new_target()


@runtime("ThrowConstructorNonCallableError")
async def throw_non_callable(rt: Runtime, constructor: JSFunction) -> None:
    raise type_error(f"Class constructor {constructor.name} cannot be invoked without 'new'")


@runtime("ConstructSuper")
async def construct_super(
    rt: Runtime, constructor: JSFunction, new_target: JSFunction, *parts: Value
) -> Value:
    parent: Value = constructor.map.prototype
    if not is_constructor(parent):
        shown = "null" if type(parent) is not JSFunction else parent.name
        raise type_error(f"Super constructor {shown} of anonymous class is not a constructor")
    return await construct(rt, parent, flattened(parts), new_target)


@runtime("ThrowSuperAlreadyCalledIfNotHole")
async def throw_if_bound(rt: Runtime, this: Value) -> None:
    if this is not HOLE:
        raise EngineError("ReferenceError", "Super constructor may only be called once")


@runtime("DerivedConstructorResult")
async def derived_constructor_result(rt: Runtime, returned: Value, this: Value) -> Value:
    if type(returned) not in PRIMITIVES:
        return returned
    if returned is not None:
        raise type_error("Derived constructors may only return object or undefined")
    if this is HOLE:
        raise uninitialized("this")
    return this


@runtime("LoadFromSuper")
async def load_from_super(rt: Runtime, method: JSFunction, this: Value, name: Value) -> Value:
    assert method.home_object
    start = method.home_object.map.prototype
    return await properties.get(rt, this if start else NULL, await to_key(rt, name), start)


@runtime("StoreToSuper")
async def store_to_super(
    rt: Runtime, method: JSFunction, this: Value, name: Value, value: Value
) -> Value:
    assert method.home_object
    start, is_strict = method.home_object.map.prototype, method.shared.is_strict
    await properties.put(
        rt, this if start else NULL, await to_key(rt, name), value, is_strict, start
    )
    return value
