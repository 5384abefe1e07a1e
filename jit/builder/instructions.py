"""The translation of each instruction that neither jumps nor calls.

A translation gives the instruction's value, or None to have it run generically.
"""

from collections.abc import Awaitable, Callable

from .. import operators as ops
from .. import types
from ..graph import Node
from ..js.bytecode import ARITHMETIC, COMPARISONS, UNARY, Op
from . import access
from .arithmetic import arithmetic, comparison, to_boolean
from .frame import AbstractFrame


def _context_slot(frame: AbstractFrame) -> Node:
    if frame.offset in frame.function.constants:
        return frame.constant(frame.function.constants[frame.offset])
    depth, index, _ = frame.instruction.operand
    context, *stored = frame.inputs
    for _ in range(depth):
        context = frame.emit(ops.OuterContext, context)
    op = ops.StoreContext if stored else ops.LoadContext
    return frame.emit(op, context, *stored, param=ops.context_slot(index))


def _create_context(frame: AbstractFrame) -> Node:
    slots = [frame.constant(each) for each in frame.instruction.operand]
    return frame.emit(ops.AllocateContext, *frame.inputs, *slots)


def _clone_context(frame: AbstractFrame) -> Node:
    (context,), size = frame.inputs, frame.instruction.operand
    slots = [
        frame.emit(ops.LoadContext, context, param=ops.context_slot(slot + 1))
        for slot in range(size)
    ]
    return frame.emit(ops.AllocateContext, frame.emit(ops.OuterContext, context), *slots)


def _runtime(frame: AbstractFrame) -> Node | None:
    if frame.instruction.operand == "ConvertReceiver":
        return frame.check_type(frame.inputs[0], types.OBJECT, "not a JSReceiver")
    if frame.instruction.operand == "TakeNewTarget":
        return frame.new_target
    return None


LOCAL: dict[Op, Callable[[AbstractFrame], Node | None]] = {
    **dict.fromkeys(ARITHMETIC | UNARY, arithmetic),
    **dict.fromkeys(COMPARISONS, comparison),
    Op.LdaConstant: lambda frame: frame.constant(frame.instruction.operand),
    Op.Ldar: lambda frame: frame.inputs[0],
    Op.LogicalNot: lambda frame: frame.emit(ops.Not, to_boolean(frame, frame.inputs[0])),
    Op.TypeOf: lambda frame: frame.emit(ops.TypeOf, frame.inputs[0]),
    Op.ThrowIfHole: lambda frame: frame.check_type(frame.inputs[0], types.NOT_HOLE, "hole"),
    Op.LdaContextSlot: _context_slot,
    Op.StaContextSlot: _context_slot,
    Op.CreateContext: _create_context,
    Op.CloneContext: _clone_context,
    Op.CallRuntime: _runtime,
}

THROUGH_BROKER: dict[Op, Callable[[AbstractFrame], Awaitable[Node | None]]] = {
    Op.LdaGlobal: access.global_variable,
    Op.StaGlobal: access.global_variable,
    Op.GetNamedProperty: access.named_property,
    Op.SetNamedProperty: access.named_property,
    Op.DefineNamedOwnProperty: access.named_property,
    Op.GetKeyedProperty: access.load_element,
    Op.SetKeyedProperty: access.store_element,
    Op.StaInArrayLiteral: access.store_element,
    Op.CreateObjectLiteral: access.literal,
    Op.CreateArrayLiteral: access.literal,
}
