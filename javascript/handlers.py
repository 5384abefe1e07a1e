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
from ..jit.js.values import HOLE, PRIMITIVES
from . import arithmetic, inline_caches
from .feedback_vector import FeedbackVector, Frame, Handler
from .operands import RETURN, Operands
from .runtime import Runtime


def make_handler(rt: Runtime, vector: FeedbackVector, offset: int) -> Handler:
    instructions = vector.bytecode.instructions
    first, source = instructions[offset], vector.accumulator
    if first.op in (Op.Ldar, Op.LdaConstant):
        source = first.registers[0] if first.op is Op.Ldar else vector.constant_slots[offset]
        offset += instructions[offset + 1].op in READS_ACCUMULATOR
    op = instructions[offset].op
    operands = Operands(rt, vector, offset, source)
    return (op in _MAKERS and _MAKERS[op](operands)) or operands.slow()


def _move(at: Operands) -> Handler:
    source, accumulator, result, following = at.flow
    if at.op is Op.Star:
        result, following = at.operand, at.land(at.offset + 1)

    def move(r: Frame) -> int:
        r[accumulator] = r[result] = r[source]
        return following

    return move


def _jump(at: Operands) -> Handler:
    target = at.land(at.operand)
    return lambda r: target


def _branch(at: Operands) -> Handler:
    source, accumulator, *_ = at.flow
    if_true, if_false = at.branch_at(at.offset)

    def branch(r: Frame) -> int:
        value = r[accumulator] = r[source]
        return if_true if value is True or (value and to_boolean(value)) else if_false

    return branch


def _jump_loop(at: Operands) -> Handler:
    rt, vector, header, interrupt = at.rt, at.vector, int(at.operand), ~at.offset

    if at.site.loop and at.site.loop.code:
        header = interrupt

    def jump_loop(r: Frame) -> int:
        vector.osr_budget -= 1
        rt.budget = budget = rt.budget - 1
        return header if budget >= 0 else interrupt

    return jump_loop


def _load_global(at: Operands) -> Handler | None:
    _, accumulator, result, following = at.flow
    cell, slow = at.rt.heap.globals.get(at.operand), at.slow()
    if cell is None:
        return None

    def load_global(r: Frame) -> int:
        if (value := cell.value) is HOLE:
            return slow(r)
        r[accumulator] = r[result] = value
        return following

    return load_global


def _store_global(at: Operands) -> Handler | None:
    source, accumulator, result, following = at.flow
    cell, slow = at.rt.heap.globals.get(at.operand), at.slow()
    if cell is None:
        return None

    def store_global(r: Frame) -> int:
        if cell.value is HOLE or not try_store_global(cell, r[source]):
            return slow(r)
        r[accumulator] = r[result] = r[source]
        return following

    return store_global


def _context_slot(at: Operands) -> Handler:
    source, accumulator, result, following = at.flow
    (register,), (depth, index, _) = at.registers, at.operand
    outwards, stores = (0,) * depth, at.op is Op.StaContextSlot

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


def _throw_if_hole(at: Operands) -> Handler:
    source, accumulator, result, following = at.flow
    slow = at.slow()

    def throw_if_hole(r: Frame) -> int:
        if r[source] is HOLE:
            return slow(r)
        r[accumulator] = r[result] = r[source]
        return following

    return throw_if_hole


def _call_runtime(at: Operands) -> Handler | None:
    """Only those that nearly every method or constructor calls have a fast path."""
    _, accumulator, result, following = at.flow
    rt, slow = at.rt, at.slow()

    def convert_receiver(r: Frame) -> int:
        if type(this := r[at.registers[0]]) in PRIMITIVES:
            return slow(r)
        r[accumulator] = r[result] = this
        return following

    if at.operand == "TakeNewTarget":
        return at.compute(lambda r: rt.take_new_target())
    return convert_receiver if at.operand == "ConvertReceiver" else None


_MAKERS: dict[Op, Callable[[Operands], Handler | None]] = {
    Op.LdaConstant: _move,
    Op.Ldar: _move,
    Op.Star: _move,
    Op.LdaGlobal: _load_global,
    Op.StaGlobal: _store_global,
    Op.CreateContext: lambda at: at.compute(lambda r: [r[at.registers[0]], *at.operand]),
    Op.CloneContext: lambda at: at.compute(lambda r: r[at.registers[0]].copy()),
    Op.LdaContextSlot: _context_slot,
    Op.StaContextSlot: _context_slot,
    Op.ThrowIfHole: _throw_if_hole,
    **dict.fromkeys(ARITHMETIC, arithmetic.binary),
    **dict.fromkeys(COMPARISONS, arithmetic.comparison),
    **dict.fromkeys(UNARY, arithmetic.unary),
    Op.LogicalNot: lambda at: at.compute(lambda r: not to_boolean(r[at.source])),
    Op.TypeOf: lambda at: at.compute(lambda r: type_of(r[at.source])),
    Op.GetNamedProperty: inline_caches.load_named,
    Op.SetNamedProperty: inline_caches.store_named,
    Op.DefineNamedOwnProperty: inline_caches.store_named,
    Op.GetKeyedProperty: inline_caches.load_keyed,
    Op.SetKeyedProperty: inline_caches.store_keyed,
    Op.CreateObjectLiteral: inline_caches.literal,
    Op.CreateArrayLiteral: inline_caches.literal,
    Op.Call: inline_caches.call_builtin,
    Op.CallRuntime: _call_runtime,
    Op.Jump: _jump,
    Op.JumpIfTrue: _branch,
    Op.JumpIfFalse: _branch,
    Op.JumpLoop: _jump_loop,
    Op.Return: lambda at: at.exit(RETURN),
}
