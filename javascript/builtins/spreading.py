"""The runtime functions behind `arguments`, rest, spread and destructuring.

`...x` becomes a Python tuple, which no value of the script's ever is. `flattened` opens those.
"""

from ...actors.objects import JSArgumentsObject, JSArray, JSFunction, JSObject
from ...actors.objects.elements import MappedElements
from ...jit.js.values import NULL, Value
from ...protocol.objects import ACCESSOR, DONT_DELETE, DONT_ENUM
from .. import properties
from ..construction import construct, is_constructor
from ..conversions import to_key
from ..descriptors import define_data_property
from ..errors import type_error
from ..formatting import brief
from ..realm import Builtin
from ..runtime import Runtime
from .array_likes import values_of
from .registry import runtime
from .runtime_functions import for_of_prepare


async def _refuse_callee(rt: Runtime, *_: Value) -> None:
    raise type_error(
        "'caller', 'callee', and 'arguments' properties may not be accessed on strict mode "
        "functions or the arguments objects for calls to them"
    )


@runtime("NewArguments")
async def new_arguments(
    rt: Runtime, values: tuple[Value, ...], callee: Value, context: Value = None, *slots: int
) -> Value:
    """Only a sloppy function with plain parameters passes itself, and their places in `context`."""
    rt.allocated += 1
    elements = MappedElements(list(values), context, slots) if slots else list(values)
    arguments = JSArgumentsObject(rt.heap.arguments_map, [], elements)
    await rt.heap.define(arguments, "length", len(values), DONT_ENUM)
    attributes = DONT_ENUM
    if callee is None:
        thrower = rt.heap.new_function("", Builtin("", _refuse_callee), constructor=False)
        callee = rt.heap.new_accessor_pair(thrower, thrower)
        attributes |= ACCESSOR | DONT_DELETE
    await rt.heap.define(arguments, "callee", callee, attributes)
    return arguments


@runtime("NewRestParameter")
async def new_rest_parameter(rt: Runtime, values: tuple[Value, ...], start: int) -> JSArray:
    rt.allocated += 1
    return rt.heap.new_array(values[start:])


@runtime("RestElements")
async def rest_elements(rt: Runtime, items: JSObject, start: int) -> JSArray:
    rt.allocated += 1
    return rt.heap.new_array(await values_of(rt, items, start))


@runtime("Spread")
async def spread(rt: Runtime, iterable: Value) -> tuple[Value, ...]:
    return tuple(await values_of(rt, await for_of_prepare(rt, iterable)))


def flattened(parts: tuple[Value, ...]) -> tuple[Value, ...]:
    return tuple(value for part in parts for value in (part if type(part) is tuple else (part,)))


@runtime("NewArrayWithSpread")
async def new_array_with_spread(rt: Runtime, *parts: Value) -> JSArray:
    rt.allocated += 1
    return rt.heap.new_array(flattened(parts))


@runtime("CallWithSpread")
async def call_with_spread(rt: Runtime, callee: Value, this: Value, *parts: Value) -> Value:
    return await rt.call(callee, this, flattened(parts))


@runtime("ConstructWithSpread")
async def construct_with_spread(rt: Runtime, callee: JSFunction, *parts: Value) -> Value:
    if not is_constructor(callee):
        raise type_error(f"{brief(callee)} is not a constructor")
    return await construct(rt, callee, flattened(parts), callee)


@runtime("CopyDataProperties")
async def copy_data_properties(rt: Runtime, target: JSObject, source: Value, *taken: str) -> Value:
    """Copies each enumerable property that a pattern has not `taken` already."""
    excluded = [await to_key(rt, name) for name in taken]
    for key in properties.enumerable_keys(rt, source):
        if key not in excluded and properties.is_enumerable(rt, source, key):
            await define_data_property(rt, target, key, await properties.get(rt, source, key))
    return target


@runtime("RequireObjectCoercible")
async def require_destructurable(rt: Runtime, value: Value) -> None:
    if value is None or value is NULL:
        raise type_error(f"Cannot destructure '{brief(value)}' as it is {brief(value)}.")
