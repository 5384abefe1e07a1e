"""Inline caches: handlers for the maps, literals and call targets that a site has recorded."""

from ..actors.objects import (
    SLOW,
    JSArray,
    JSObject,
    load_property,
    try_create_literal,
    try_define,
    try_store,
    try_store_element,
)
from ..jit.js.bytecode import Bytecode, Op
from ..jit.js.feedback import Hint
from ..jit.js.values import HOLE, PRIMITIVES, STRINGS, Value
from .feedback_vector import Frame, Handler
from .operands import Operands
from .properties import EXOTIC_STORES
from .runtime import Runtime

ALLOCATION_COST = 8  # Loop turns.


def load_uncached(rt: Runtime, receiver: Value, name: str) -> Value:
    """None if the slow path must look: what seems to be missing may be exotic."""
    if type(receiver) in STRINGS:
        if name == "length":
            return len(receiver)
        receiver = rt.realm.string_prototype
    elif type(receiver) is not JSObject and type(receiver) is not JSArray:
        return None
    return None if (value := load_property(receiver, name)) is SLOW else value


def store_uncached(receiver: Value, name: str, value: Value) -> bool:
    is_ordinary = type(receiver) not in PRIMITIVES and name not in EXOTIC_STORES
    return is_ordinary and try_store(receiver, name, value)


def load_named(at: Operands) -> Handler:
    _, accumulator, result, following = at.flow
    (register,), name, slow, maps = at.registers, at.operand, at.slow(), at.site.maps
    rt, only_strings = at.rt, at.site.hint == Hint.STRING

    def cached(r: Frame) -> int:
        receiver = r[register]
        if type(receiver) in PRIMITIVES or (shape := receiver.map) not in maps:
            return slow(r)
        if (index := shape.loads.get(name)) is not None:
            value = receiver.fields[index]
        elif (value := load_property(receiver, name)) is SLOW:
            return slow(r)
        r[accumulator] = r[result] = value
        return following

    def megamorphic(r: Frame) -> int:
        receiver = r[register]
        if only_strings and type(receiver) not in STRINGS:
            return slow(r)
        if (value := load_uncached(rt, receiver, name)) is None:
            return slow(r)
        r[accumulator] = r[result] = value
        return following

    return megamorphic if at.site.is_megamorphic else cached


def store_named(at: Operands) -> Handler:
    source, accumulator, result, following = at.flow
    (register,), name, slow, maps = at.registers, at.operand, at.slow(), at.site.maps
    store = try_store if at.op is Op.SetNamedProperty else try_define
    any_map = at.site.is_megamorphic and name not in EXOTIC_STORES

    def cached(r: Frame) -> int:
        receiver, value = r[register], r[source]
        is_known = type(receiver) not in PRIMITIVES and (any_map or receiver.map in maps)
        if is_known and store(receiver, name, value):
            r[accumulator] = r[result] = value
            return following
        return slow(r)

    return cached


def load_keyed(at: Operands) -> Handler:
    source, accumulator, result, following = at.flow
    (register,), slow, maps, any_map = at.registers, at.slow(), at.site.maps, at.site.is_megamorphic

    def element(r: Frame) -> int:
        array, index = r[register], r[source]
        if type(array) is JSArray and type(index) is int and (any_map or array.map in maps):
            elements = array.elements
            if 0 <= index < len(elements) and (value := elements[index]) is not HOLE:
                r[accumulator] = r[result] = value
                return following
        return slow(r)

    def character(r: Frame) -> int:
        text, index = r[register], r[source]
        if type(text) in STRINGS and type(index) is int and 0 <= index < len(text):
            r[accumulator] = r[result] = text[index]
            return following
        return slow(r)

    return character if at.site.hint == Hint.STRING else element


def store_keyed(at: Operands) -> Handler:
    source, accumulator, result, following = at.flow
    (register, key), slow, maps, any_map = (
        at.registers,
        at.slow(),
        at.site.maps,
        at.site.is_megamorphic,
    )
    may_grow = any_map or at.site.out_of_bounds

    def element(r: Frame) -> int:
        array, index, value = r[register], r[key], r[source]
        if (
            type(array) is JSArray
            and type(index) is int
            and (any_map or array.map in maps)
            and 0 <= index < len(array.elements) + may_grow
            and try_store_element(array, index, value)
        ):
            r[accumulator] = r[result] = value
            return following
        return slow(r)

    return element


def literal(at: Operands) -> Handler | None:
    _, accumulator, result, following = at.flow
    rt, slow, site = at.rt, at.slow(), at.site.allocation_site
    if site is None:
        return None

    def copy(r: Frame) -> int:
        if (made := try_create_literal(site)) is None:
            return slow(r)
        rt.allocated += 1
        rt.budget -= ALLOCATION_COST
        r[accumulator] = r[result] = made
        return following

    return copy


def call_builtin(at: Operands) -> Handler | None:
    _, accumulator, result, following = at.flow
    callee, slow, target, inputs = at.registers[0], at.slow(), at.site.target, at.site.inputs
    if target is None or type(target.shared) is Bytecode or not (direct := target.shared.direct):
        return None
    endpoint, line = at.rt.endpoint, at.site.source

    def call(r: Frame) -> int:
        endpoint.source = line
        if r[callee] is not target or (value := direct(*inputs(r)[1:])) is None:
            return slow(r)
        r[accumulator] = r[result] = value
        return following

    return call
