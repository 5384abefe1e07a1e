"""The interpreter's bytecode handlers: the fast paths, which never send a message.

A handler takes the frame and returns the next offset, or `~offset` to ask for that instruction's
slow path. It is made when first reached, for the feedback that its site has, and made again when
that changes. As in Ignition, a handler also does a `Star` that follows it; here it takes in a
load before it, and a conditional jump after it, as well.
"""

from collections.abc import Callable

from ..actors.objects import try_store_global
from ..jit.js.bytecode import ARITHMETIC, COMPARISONS, READS_ACCUMULATOR, UNARY, Op
from ..jit.js.operators import to_boolean, type_of
from ..jit.js.values import HOLE
from . import arithmetic, caches
from .runtime import Runtime
from .vector import FeedbackVector, Frame, Handler
from .wiring import Wiring


def make_handler(rt: Runtime, vector: FeedbackVector, offset: int) -> Handler:
    instructions = vector.bytecode.instructions
    first, source = instructions[offset], vector.accumulator
    if first.op in (Op.Ldar, Op.LdaConstant):
        source = first.registers[0] if first.op is Op.Ldar else vector.constant_slots[offset]
        offset += instructions[offset + 1].op in READS_ACCUMULATOR
    op = instructions[offset].op
    wiring = Wiring(rt, vector, offset, source)
    return (op in _MAKERS and _MAKERS[op](wiring)) or wiring.slow()


def _move(w: Wiring) -> Handler:
    source, accumulator, result, following = w.flow
    if w.op is Op.Star:
        result, following = w.operand, w.land(w.offset + 1)

    def move(r: Frame) -> int:
        r[accumulator] = r[result] = r[source]
        return following

    return move


def _jump(w: Wiring) -> Handler:
    target = w.land(w.operand)
    return lambda r: target


def _branch(w: Wiring) -> Handler:
    source, accumulator, *_ = w.flow
    if_true, if_false = w.branch_at(w.offset)

    def branch(r: Frame) -> int:
        value = r[accumulator] = r[source]
        return if_true if value is True or (value and to_boolean(value)) else if_false

    return branch


def _jump_loop(w: Wiring) -> Handler:
    rt, header, interrupt = w.rt, int(w.operand), ~w.offset

    def jump_loop(r: Frame) -> int:
        rt.budget = budget = rt.budget - 1
        return header if budget >= 0 else interrupt

    return jump_loop


def _load_global(w: Wiring) -> Handler | None:
    _, accumulator, result, following = w.flow
    cell, slow = w.rt.heap.globals.get(w.operand), w.slow()
    if cell is None:
        return None

    def load_global(r: Frame) -> int:
        if (value := cell.value) is HOLE:
            return slow(r)
        r[accumulator] = r[result] = value
        return following

    return load_global


def _store_global(w: Wiring) -> Handler | None:
    source, accumulator, result, following = w.flow
    cell, slow = w.rt.heap.globals.get(w.operand), w.slow()
    if cell is None:
        return None

    def store_global(r: Frame) -> int:
        if cell.value is HOLE or not try_store_global(cell, r[source]):
            return slow(r)
        r[accumulator] = r[result] = r[source]
        return following

    return store_global


def _context_slot(w: Wiring) -> Handler:
    source, accumulator, result, following = w.flow
    (register,), (depth, index) = w.registers, w.operand
    outwards, stores = (0,) * depth, w.op is Op.StaContextSlot

    def load_nearest(r: Frame) -> int:
        r[accumulator] = r[result] = r[register][index]
        return following

    def context_slot(r: Frame) -> int:
        context = r[register]
        for outer in outwards:
            context = context[outer]
        if stores:
            context[index] = r[source]
        r[accumulator] = r[result] = context[index]
        return following

    return context_slot if depth or stores else load_nearest


def _throw_if_hole(w: Wiring) -> Handler:
    source, accumulator, result, following = w.flow
    slow = w.slow()

    def throw_if_hole(r: Frame) -> int:
        if r[source] is HOLE:
            return slow(r)
        r[accumulator] = r[result] = r[source]
        return following

    return throw_if_hole


_MAKERS: dict[Op, Callable[[Wiring], Handler | None]] = {
    Op.LdaConstant: _move,
    Op.Ldar: _move,
    Op.Star: _move,
    Op.LdaGlobal: _load_global,
    Op.StaGlobal: _store_global,
    Op.CreateContext: lambda w: w.compute(lambda r: [r[w.registers[0]], *w.operand]),
    Op.CloneContext: lambda w: w.compute(lambda r: r[w.registers[0]].copy()),
    Op.LdaContextSlot: _context_slot,
    Op.StaContextSlot: _context_slot,
    Op.ThrowIfHole: _throw_if_hole,
    **dict.fromkeys(ARITHMETIC, arithmetic.binary),
    **dict.fromkeys(COMPARISONS, arithmetic.comparison),
    **dict.fromkeys(UNARY, arithmetic.unary),
    Op.LogicalNot: lambda w: w.compute(lambda r: not to_boolean(r[w.source])),
    Op.TypeOf: lambda w: w.compute(lambda r: type_of(r[w.source])),
    Op.GetNamedProperty: caches.load_named,
    Op.SetNamedProperty: caches.store_named,
    Op.DefineNamedOwnProperty: caches.store_named,
    Op.GetKeyedProperty: caches.load_keyed,
    Op.SetKeyedProperty: caches.store_keyed,
    Op.CreateObjectLiteral: caches.literal,
    Op.CreateArrayLiteral: caches.literal,
    Op.Call: caches.call_builtin,
    Op.Jump: _jump,
    Op.JumpIfTrue: _branch,
    Op.JumpIfFalse: _branch,
    Op.JumpLoop: _jump_loop,
    Op.Return: Wiring.leave,
}
