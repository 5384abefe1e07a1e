"""Each instruction in full, for any inputs. These record the feedback, and may send messages."""

from collections.abc import Awaitable

from ..actors.objects import AllocationSite, JSArray, JSFunction, JSObject
from ..jit.js.bytecode import ARITHMETIC, COMPARISONS, THIS, Bytecode, Op
from ..jit.js.cons_string import ConsString
from ..jit.js.feedback import Hint
from ..jit.js.operators import BINARY, UNARY, strict_equals
from ..jit.js.values import HOLE, NULL, PRIMITIVES, STRINGS, Value
from ..protocol.objects import ArrayLiteral
from . import properties
from .arithmetic import is_concatenation, widened, widened_for_equality
from .builtins import RUNTIME
from .construction import construct, is_constructor
from .conversions import check_string_length, to_key, to_primitive
from .descriptors import define_data_property
from .errors import Thrown, type_error, uninitialized
from .feedback_vector import Site, SlowPath
from .inline_caches import load_uncached, store_uncached
from .runtime import Runtime

CONS_COST = 4  # Loop turns.


async def _load_global(rt: Runtime, site: Site) -> Value:
    site.record_run()
    return await properties.load_global(rt, site.operand)


async def _store_global(rt: Runtime, site: Site, value: Value) -> Value:
    site.record_run()
    await properties.store_global(rt, site.operand, value, site.vector.bytecode.is_strict)
    return value


async def _throw_if_hole(rt: Runtime, site: Site, value: Value) -> Value:
    if value is HOLE:
        raise uninitialized(site.operand)
    return value


async def _binary(rt: Runtime, site: Site, left: Value, right: Value) -> Value:
    op = site.instruction.op
    has_string = type(left) in STRINGS or type(right) in STRINGS
    if op is Op.Add and site.hint in (0, Hint.STRING) and has_string:
        site.record_hint(Hint.STRING if is_concatenation(left, right) else Hint.ANY)
    elif op in (Op.TestEqual, Op.TestEqualStrict):
        site.record_hint(widened_for_equality(site.hint, left, right))
    else:
        site.record_hint(widened(site.hint, left, right))
    if op is Op.TestEqualStrict:
        return strict_equals(left, right)
    if type(left) not in PRIMITIVES or type(right) not in PRIMITIVES:
        if op is Op.TestEqual and all(map(_is_never_converted_for, (left, right))):
            return left is right
        left, right = await to_primitive(rt, left), await to_primitive(rt, right)
    result = BINARY[op](left, right)
    if op in ARITHMETIC:
        site.record_hint(widened(site.hint, result))
    if type(result) is ConsString:
        check_string_length(len(result))
        rt.budget -= CONS_COST
    return result


def _is_never_converted_for(value: Value) -> bool:
    """`==` converts an object only if the other side is a number, a string or a boolean."""
    return value is None or value is NULL or isinstance(value, JSObject)


async def _unary(rt: Runtime, site: Site, value: Value) -> Value:
    site.record_hint(widened(site.hint, value))
    result = UNARY[site.instruction.op](await to_primitive(rt, value))
    site.record_hint(widened(site.hint, result))
    return result


def _receiver(rt: Runtime, site: Site, value: Value) -> Value:
    """Sloppy code converts `this` only here, and where it is used as a plain value."""
    is_sloppy_this = site.instruction.registers[0] == THIS and not site.vector.bytecode.is_strict
    return rt.realm.convert_receiver(value) if is_sloppy_this else value


async def _get_named(rt: Runtime, site: Site, receiver: Value) -> Value:
    site.record_hint(Hint.STRING if type(receiver) in STRINGS else Hint.ANY)
    if site.is_megamorphic and (value := load_uncached(rt, receiver, site.operand)) is not None:
        return value
    site.record_accessor(properties.accessor_of(receiver, site.operand))
    try:
        return await properties.get(rt, _receiver(rt, site, receiver), site.operand)
    finally:
        site.record_map(properties.cacheable_load(rt, receiver, site.operand))


async def _set_named(rt: Runtime, site: Site, receiver: Value, value: Value) -> Value:
    if not site.is_megamorphic:
        site.record_map(properties.cacheable_store(rt, receiver, site.operand))
        site.record_accessor(properties.accessor_of(receiver, site.operand))
    elif store_uncached(receiver, site.operand, value):
        return value
    receiver = _receiver(rt, site, receiver)
    await properties.put(rt, receiver, site.operand, value, site.vector.bytecode.is_strict)
    return value


async def _define_named(rt: Runtime, site: Site, holder: JSObject, value: Value) -> Value:
    map = holder.map
    # A class's fields go on whatever its parent's constructor has returned.
    if map.is_dictionary_map or map.attributes or type(holder) is not JSObject:
        site.record_map(None)
        await define_data_property(rt, holder, site.operand, value)
    else:
        site.record_map(map)
        await rt.heap.set(holder, site.operand, value, define=True)
    return value


def _record_element(site: Site, receiver: Value, key: Value, stores: bool) -> None:
    if type(receiver) is not JSArray or type(key) is not int:
        return site.record_map(None)
    if not site.maps and not stores:
        site.first_element = receiver, key
    site.record_map(receiver.map)
    in_bounds = 0 <= key < len(receiver.elements)
    if not site.out_of_bounds and not (
        in_bounds and (stores or receiver.elements[key] is not HOLE)
    ):
        site.out_of_bounds = True
        site.changed()


async def _get_keyed(rt: Runtime, site: Site, receiver: Value, key: Value) -> Value:
    is_character = type(receiver) in STRINGS and type(key) is int and 0 <= key < len(receiver)
    site.record_hint(Hint.STRING if is_character else Hint.ANY)
    _record_element(site, receiver, key, stores=False)
    if is_character:
        return receiver[key]
    return await properties.get(rt, _receiver(rt, site, receiver), await to_key(rt, key))


async def _set_keyed(rt: Runtime, site: Site, target: Value, key: Value, value: Value) -> Value:
    _record_element(site, target, key, stores=True)
    target, key = _receiver(rt, site, target), await to_key(rt, key)
    await properties.put(rt, target, key, value, site.vector.bytecode.is_strict)
    return value


async def _store_in_literal(rt: Runtime, site: Site, array: JSArray, value: Value) -> Value:
    site.record_map(array.map)
    await rt.heap.set_element(array, site.operand, value)
    return value


async def _literal(rt: Runtime, site: Site, description: ArrayLiteral | None = None) -> Value:
    if site.allocation_site is None:
        name = f"{site.vector.name}:{site.instruction.line}"
        site.allocation_site = AllocationSite(description or site.operand, name)
        site.changed()
    rt.allocated += 1
    return await rt.heap.create_literal(site.allocation_site)


async def _closure(rt: Runtime, site: Site, context: Value) -> Value:
    return rt.new_closure(site.operand, context)


def _call(rt: Runtime, site: Site, callee: Value, this: Value, *args: Value) -> Awaitable[Value]:
    if callee is not site.target or callee is None:
        if not site.is_megamorphic:
            site.record_target(callee)
        if type(callee) is not JSFunction:
            raise type_error(f"{site.operand} is not a function")
    if callee.feedback is None and type(callee.shared) is not Bytecode:
        return _call_builtin(rt, callee, this, args)
    return rt.call(callee, this, args)


async def _call_builtin(
    rt: Runtime, callee: JSFunction, this: Value, arguments: tuple[Value, ...]
) -> Value:
    direct = callee.shared.direct
    if direct and (result := direct(this, *arguments)) is not None:
        return result
    return await rt.call(callee, this, arguments)


def _construct(rt: Runtime, site: Site, callee: Value, *arguments: Value) -> Awaitable[Value]:
    if not site.is_megamorphic and (callee is not site.target or callee is None):
        site.record_target(callee)
    if not is_constructor(callee):
        raise type_error(f"{site.operand} is not a constructor")
    if type(callee.shared) is not Bytecode and callee.shared.name == "Array":
        return _construct_array(rt, site, callee, arguments)
    return construct(rt, callee, arguments, callee)


async def _construct_array(
    rt: Runtime, site: Site, array: JSFunction, arguments: tuple[Value, ...]
) -> Value:
    made = await construct(rt, array, arguments, array)
    return await rt.heap.follow_site(made, await _literal(rt, site, ArrayLiteral(())))


def _call_runtime(rt: Runtime, site: Site, *arguments: Value) -> Awaitable[Value]:
    if site.operand == "InstanceOf" and arguments[1] is not site.target and not site.is_megamorphic:
        is_usable = isinstance(getattr(arguments[1], "prototype", None), JSObject)
        site.record_target(arguments[1] if is_usable else None)
    if (
        site.operand == "LoadFromSuper"
        and arguments[0] is not site.target
        and not site.is_megamorphic
    ):
        site.record_target(arguments[0])
    if site.operand[0] == "%":
        rt.host.on_intrinsic()
    return RUNTIME[site.operand](rt, *arguments)


async def _throw(rt: Runtime, site: Site, value: Value) -> Value:
    raise Thrown(value)


async def _back_edge(rt: Runtime, site: Site, closure: JSFunction) -> None:
    if rt.budget < 0:
        await rt.interrupt(closure, site.offset, None)
    elif site.loop and not site.loop.code:  # The handler has outlived the loop's code.
        site.remake_handler()


SLOW_PATHS: dict[Op, SlowPath] = {
    Op.LdaGlobal: _load_global,
    Op.StaGlobal: _store_global,
    Op.ThrowIfHole: _throw_if_hole,
    **dict.fromkeys(ARITHMETIC | COMPARISONS, _binary),
    **dict.fromkeys(UNARY, _unary),
    Op.GetNamedProperty: _get_named,
    Op.SetNamedProperty: _set_named,
    Op.DefineNamedOwnProperty: _define_named,
    Op.GetKeyedProperty: _get_keyed,
    Op.SetKeyedProperty: _set_keyed,
    Op.StaInArrayLiteral: _store_in_literal,
    Op.CreateObjectLiteral: _literal,
    Op.CreateArrayLiteral: _literal,
    Op.CreateClosure: _closure,
    Op.Call: _call,
    Op.Construct: _construct,
    Op.CallRuntime: _call_runtime,
    Op.Throw: _throw,
    Op.JumpLoop: _back_edge,
}
