"""What `new` does."""

from ..actors.objects import JSFunction, JSObject, try_construct
from ..jit.js.bytecode import Bytecode
from ..jit.js.values import HOLE, PRIMITIVES, Value
from . import properties
from .errors import Unsupported
from .runtime import Runtime


def is_constructor(value: Value) -> bool:
    return type(value) is JSFunction and value.shared.is_constructor


async def construct(
    rt: Runtime, callee: JSFunction, arguments: tuple[Value, ...], new_target: JSFunction
) -> Value:
    """`new_target` is the function after `new`. It differs from the callee in a `super()` call."""
    rt.allocated += 1
    shared = callee.shared
    if type(shared) is not Bytecode:
        if shared.construct is None:
            raise Unsupported(f"new {callee.name}")
        result = await shared.construct(rt, new_target, *arguments)
        if new_target is not callee and callee.context is None:  # A bound function passes it on.
            prototype = await properties.get(rt, new_target, "prototype")
            if isinstance(prototype, JSObject):
                await properties.set_prototype(rt, result, prototype)
        return result
    this: Value = HOLE
    if not shared.is_derived:
        this = try_construct(new_target) or await rt.heap.construct(new_target)
    if shared.takes_new_target:
        rt.new_target = new_target
    result = await rt.call(callee, this, arguments)
    return this if type(result) in PRIMITIVES else result
