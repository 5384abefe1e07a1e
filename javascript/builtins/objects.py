"""Object, Function and the errors."""

from ...actors.objects import JSArgumentsObject, JSArray, JSFunction, JSObject, chain
from ...jit.js.bytecode import Bytecode
from ...jit.js.operators import same_value, type_of
from ...jit.js.values import NULL, PRIMITIVES, Value
from .. import properties
from ..construction import construct
from ..conversions import to_key, to_string
from ..errors import Unsupported, type_error
from ..formatting import is_error
from ..properties import enumerable_keys, is_enumerable
from ..realm import Builtin, Native
from ..runtime import Runtime
from ..standard_library import ERRORS
from .array_likes import values_of
from .attributes import define_properties
from .registry import (
    builtin,
    require_coercible,
    require_function,
    require_object,
    require_primitive,
)


@builtin("Object", with_new=True)
async def new_object(rt: Runtime, this: Value, value: Value = None, *_: Value) -> Value:
    is_subclass = type(this) is JSFunction and this is not rt.realm.objects["Object"]
    return (
        rt.heap.new_object()
        if value is None or value is NULL or is_subclass
        else require_object(value)
    )


@builtin("Object.create")
async def create(rt: Runtime, this: Value, prototype: Value = None, *more: Value) -> Value:
    rt.allocated += 1
    made = await rt.heap.object_create(properties.as_prototype(rt, prototype))
    return (
        await define_properties(rt, this, made, more[0]) if more and more[0] is not None else made
    )


@builtin("Object.getPrototypeOf")
async def get_prototype_of(rt: Runtime, this: Value, value: Value = None, *_: Value) -> Value:
    return rt.realm.prototype_of(require_coercible(value))


@builtin("Object.setPrototypeOf")
async def set_prototype_of(
    rt: Runtime, this: Value, holder: Value = None, prototype: Value = None, *_: Value
) -> Value:
    if holder is None or holder is NULL:
        raise type_error("Object.setPrototypeOf called on null or undefined")
    properties.as_prototype(rt, prototype)
    if isinstance(holder, JSObject):
        await properties.set_prototype(rt, holder, prototype)
    return holder


@builtin("Object.is")
async def is_(rt: Runtime, this: Value, a: Value = None, b: Value = None, *_: Value) -> Value:
    return same_value(a, b)


async def _entries(rt: Runtime, holder: Value) -> list[tuple[str, Value]]:
    return [
        (str(key), await properties.get(rt, holder, key))
        for key in enumerable_keys(rt, require_coercible(holder))
        if is_enumerable(rt, holder, key)
    ]


@builtin("Object.keys")
async def keys(rt: Runtime, this: Value, holder: Value = None, *_: Value) -> Value:
    return rt.heap.new_array(map(str, enumerable_keys(rt, require_coercible(holder))))


@builtin("Object.values")
async def values(rt: Runtime, this: Value, holder: Value = None, *_: Value) -> Value:
    return rt.heap.new_array(value for _, value in await _entries(rt, holder))


@builtin("Object.entries")
async def entries(rt: Runtime, this: Value, holder: Value = None, *_: Value) -> Value:
    return rt.heap.new_array(map(rt.heap.new_array, await _entries(rt, holder)))


@builtin("Object.assign")
async def assign(rt: Runtime, this: Value, target: Value = None, *sources: Value) -> Value:
    require_object(target)
    for source in sources:
        for key in enumerable_keys(rt, source):
            if is_enumerable(rt, source, key):
                await properties.put(rt, target, key, await properties.get(rt, source, key), True)
    return target


@builtin("Object.hasOwn")
async def has_own(rt: Runtime, this: Value, holder: Value = None, *key: Value) -> Value:
    return await has_own_property(rt, holder, *key)


@builtin("Object.prototype.hasOwnProperty")
async def has_own_property(rt: Runtime, this: Value, key: Value = None, *_: Value) -> Value:
    return properties.attributes_of(rt, require_coercible(this), await to_key(rt, key)) is not None


@builtin("Object.prototype.isPrototypeOf")
async def is_prototype_of(rt: Runtime, this: Value, value: Value = None, *_: Value) -> Value:
    return isinstance(value, JSObject) and require_object(this) in chain(value.map.prototype)


@builtin("Object.prototype.valueOf")
async def value_of(rt: Runtime, this: Value, *_: Value) -> Value:
    return require_object(this)


def _primitive_value_of(kind: str) -> Native:
    async def value_of(rt: Runtime, this: Value, *_: Value) -> Value:
        return require_primitive(this, kind)

    return value_of


builtin("Boolean.prototype.valueOf")(_primitive_value_of("Boolean"))
builtin("Number.prototype.valueOf")(_primitive_value_of("Number"))
builtin("String.prototype.valueOf", "String.prototype.toString")(_primitive_value_of("String"))


@builtin("Object.prototype.toString")
async def object_to_string(rt: Runtime, this: Value, *_: Value) -> Value:
    if isinstance(this, JSObject) and (path := rt.realm.paths.get(this)) in ("Math", "console"):
        return f"[object {path}]"
    special = (
        "Error"
        if is_error(this)
        else {JSArray: "Array", JSArgumentsObject: "Arguments"}.get(type(this))
    )
    return f"[object {'Null' if this is NULL else special or type_of(this).capitalize()}]"


@builtin("Function", constructor=True)
async def new_function(rt: Runtime, *_: Value) -> Value:
    raise Unsupported("Function, which compiles a string")


@builtin("Function.prototype.call")
async def call(rt: Runtime, this: Value, receiver: Value = None, *arguments: Value) -> Value:
    return await rt.call(this, receiver, arguments)


@builtin("Function.prototype.apply")
async def apply(
    rt: Runtime, this: Value, receiver: Value = None, array: Value = None, *_: Value
) -> Value:
    require_function(this)
    if array is None or array is NULL:
        return await rt.call(this, receiver, ())
    if type(array) in PRIMITIVES:
        raise type_error("CreateListFromArrayLike called on non-object")
    return await rt.call(this, receiver, tuple(await values_of(rt, array)))


@builtin("Function.prototype.bind")
async def bind(rt: Runtime, this: Value, receiver: Value = None, *first: Value) -> Value:
    async def bound(rt: Runtime, _: Value, *rest: Value) -> Value:
        return await rt.call(this, receiver, first + rest)

    async def new_bound(rt: Runtime, new_target: Value, *rest: Value) -> Value:
        return await construct(rt, this, first + rest, this if new_target is made else new_target)

    shared = Builtin("(bound)", bound, require_function(this).shared.is_constructor, new_bound)
    made = rt.heap.new_function(f"bound {this.name}", shared, context=this, constructor=False)
    return made


@builtin("Function.prototype.toString")
async def function_to_string(rt: Runtime, this: Value, *_: Value) -> Value:
    if type(shared := require_function(this).shared) is Bytecode:
        return shared.text
    return f"function {'' if shared.name == '(bound)' else this.name}() {{ [native code] }}"


def _error_constructor(kind: str) -> Native:
    async def new_error(rt: Runtime, this: Value, message: Value = None, *more: Value) -> Value:
        if more and isinstance(more[0], JSObject):
            raise Unsupported(f"options of {kind}")
        return await rt.realm.new_error(
            kind, None if message is None else await to_string(rt, message)
        )

    return new_error


for _kind in ERRORS:
    builtin(_kind, with_new=True)(_error_constructor(_kind))


@builtin("Error.prototype.toString")
async def error_to_string(rt: Runtime, this: Value, *_: Value) -> Value:
    parts = []
    for key, default in (("name", "Error"), ("message", "")):
        value = await properties.get(rt, require_object(this), key)
        parts.append(default if value is None else await to_string(rt, value))
    return ": ".join(filter(None, parts))
