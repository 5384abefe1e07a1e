"""Inline caches: handlers for the maps, literals and call targets that a site has recorded."""

from ...jit.js.bytecode import Op
from ...jit.js.maths import MATH
from ...jit.js.values import HOLE, NUMBERS, PRIMITIVES
from ..objects import (
    SLOW,
    JSArray,
    JSObject,
    load_property,
    try_create_literal,
    try_define,
    try_store,
    try_store_element,
)
from .properties import EXOTIC_STORES
from .vector import Frame, Handler
from .wiring import Wiring


def load_named(w: Wiring) -> Handler:
    _, accumulator, result, following = w.flow
    (register,), name, slow, maps = w.registers, w.operand, w.slow(), w.site.maps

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
        if type(receiver) is JSObject or type(receiver) is JSArray:
            value = load_property(receiver, name)
        else:
            value = len(receiver) if type(receiver) is str and name == "length" else SLOW
        if value is SLOW or value is None:  # What seems to be missing may be exotic.
            return slow(r)
        r[accumulator] = r[result] = value
        return following

    return megamorphic if w.site.is_megamorphic else cached


def store_named(w: Wiring) -> Handler:
    source, accumulator, result, following = w.flow
    (register,), name, slow, maps = w.registers, w.operand, w.slow(), w.site.maps
    store = try_store if w.op is Op.SetNamedProperty else try_define
    any_map = w.site.is_megamorphic and name not in EXOTIC_STORES

    def cached(r: Frame) -> int:
        receiver, value = r[register], r[source]
        is_known = type(receiver) not in PRIMITIVES and (any_map or receiver.map in maps)
        if is_known and store(receiver, name, value):
            r[accumulator] = r[result] = value
            return following
        return slow(r)

    return cached


def load_keyed(w: Wiring) -> Handler:
    source, accumulator, result, following = w.flow
    (register,), slow, maps, any_map = w.registers, w.slow(), w.site.maps, w.site.is_megamorphic

    def element(r: Frame) -> int:
        array, index = r[register], r[source]
        if type(array) is JSArray and type(index) is int and (any_map or array.map in maps):
            elements = array.elements
            if 0 <= index < len(elements) and (value := elements[index]) is not HOLE:
                r[accumulator] = r[result] = value
                return following
        return slow(r)

    return element


def store_keyed(w: Wiring) -> Handler:
    source, accumulator, result, following = w.flow
    (register, key), slow, maps, any_map = w.registers, w.slow(), w.site.maps, w.site.is_megamorphic
    may_grow = any_map or w.site.out_of_bounds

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


def literal(w: Wiring) -> Handler | None:
    _, accumulator, result, following = w.flow
    rt, slow, site = w.rt, w.slow(), w.site.allocation_site
    if site is None:
        return None

    def copy(r: Frame) -> int:
        if (made := try_create_literal(site)) is None:
            return slow(r)
        rt.allocated += 1
        r[accumulator] = r[result] = made
        return following

    return copy


def call_builtin(w: Wiring) -> Handler | None:
    """`Math` functions and `push` need no frame."""
    _, accumulator, result, following = w.flow
    (callee, receiver, *registers), slow, target = w.registers, w.slow(), w.site.target
    name = target.shared.name if target and target.feedback is None else ""
    function = MATH.get(name)

    def math(r: Frame) -> int:
        arguments = [r[register] for register in registers]
        if function and r[callee] is target and NUMBERS.issuperset(map(type, arguments)):
            r[accumulator] = r[result] = function(*arguments)
            return following
        return slow(r)

    def push(r: Frame) -> int:
        array = r[receiver]
        if r[callee] is target and type(array) is JSArray:
            length = len(array.elements)
            if length < 2**30 and try_store_element(array, length, r[registers[0]]):
                r[accumulator] = r[result] = length + 1
                return following
        return slow(r)

    if name == "Array.prototype.push" and len(registers) == 1:
        return push
    return math if function else None
