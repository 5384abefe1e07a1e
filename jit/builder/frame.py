"""The interpreter's frame as the builder sees it: a node in each register."""

from typing import Any, Literal

from ...protocol.objects import Ref
from .. import operators as ops
from ..graph import Node
from ..js.bytecode import CLOSURE, KEEPS_ACCUMULATOR, READS_ACCUMULATOR
from ..js.feedback import FunctionSnapshot
from ..operators import Operator
from ..typer import always_passes
from ..types import NONE, OBJECT, Type
from .analysis import Analysis, members
from .assembler import Assembler


class AbstractFrame:
    """One function, or one inlined call of it, at the instruction that is being translated."""

    def __init__(
        self, assembler: Assembler, function: FunctionSnapshot, outer_state: Node | None
    ) -> None:
        self.asm = assembler
        self.broker = assembler.broker
        self.graph = assembler.graph
        self.emit = assembler.emit
        self.constant = assembler.graph.constant
        self.function = function
        self.analysis = Analysis(function.bytecode, function.osr_offset)
        self.registers: list[Node] = []  # The accumulator is the last.
        self.new_target: Node | None = None  # It is known in an inlined call.
        self._outer = () if outer_state is None else (outer_state,)
        self.go_to(0)

    def enter(self, given: list[Node]) -> None:
        self.closure = given[CLOSURE]
        missing = self.function.bytecode.register_count + 1 - len(given)
        self.registers = given + [self.constant(None)] * missing

    def go_to(self, offset: int) -> None:
        self.offset = offset
        self.instruction = self.function.bytecode.instructions[offset]
        self.feedback: Any = self.function.feedback[offset]
        self._checkpoint: Node | None = None

    @property
    def inputs(self) -> list[Node]:
        inputs = [self.registers[register] for register in self.instruction.registers]
        if self.instruction.op in READS_ACCUMULATOR:
            inputs.append(self.registers[-1])
        return inputs

    @property
    def catches(self) -> bool:
        return self.analysis.handler[self.offset] is not None

    def state_at(
        self,
        offset: int,
        live: int,
        awaits: Literal["", "call", "construct"] = "",
        accumulator: Node | None = None,
    ) -> Node:
        count = self.function.bytecode.register_count
        registers = members(live & ~(1 << count))
        if accumulator is None:
            keeps = live >> count and not awaits
            accumulator = self.registers[-1] if keeps else self.constant(None)
        values = (self.closure, accumulator, *[self.registers[each] for each in registers])
        frame = ops.Frame(offset, registers, count, awaits)
        return self.graph.add(ops.FrameState, frame, values, state=self._outer)

    def checkpoint(self) -> Node:
        """The state for an eager deopt. An instruction makes all its checks before it writes."""
        if self._checkpoint is None:
            self._checkpoint = self.state_at(self.offset, self.analysis.live_in[self.offset])
        return self._checkpoint

    def state_after(self, receiver: Node | None = None) -> Node:
        """The state for a lazy deopt, or for the caller of an inlined function."""
        live = self.analysis.live_out[self.offset]
        if self.instruction.op in KEEPS_ACCUMULATOR:
            return self.state_at(self.offset + 1, live)
        return self.state_at(self.offset + 1, live, "construct" if receiver else "call", receiver)

    def generic(self, is_direct: bool = False) -> Node:
        """Run the instruction as the interpreter would."""
        op, operand = self.instruction.op, self.instruction.operand
        name = f"{op} {operand}".removeprefix("Call ") if isinstance(operand, str) else str(op)
        site = ops.Site(self.offset, name, self.catches, is_direct)
        return self.emit(ops.Call, self.closure, *self.inputs, param=site, state=self.state_after())

    def check(self, op: Operator, *values: Node) -> Node:
        if op is not ops.CheckBounds and always_passes(op, None, values):
            return values[0]
        return self.emit(op, *values, state=self.checkpoint())

    def check_true(self, condition: Node, reason: str) -> None:
        self.emit(ops.CheckTrue, condition, param=reason, state=self.checkpoint())

    def check_type(self, value: Node, type: Type, reason: str) -> Node:
        if value.type.within(type):
            return value
        speculation = ops.Speculation(type, reason)
        return self.emit(ops.CheckType, value, param=speculation, state=self.checkpoint())

    def check_maps(self, object: Node, maps: tuple[Ref, ...], map: Node | None = None) -> Node:
        map = map or self.emit(ops.LoadMap, object, param=ops.MAP)
        return self.emit(ops.CheckMaps, object, map, param=maps, state=self.checkpoint())


def reference(node: Node) -> Ref | None:
    """The heap object that a node is known to be."""
    return node.type.literal if node.type.within(OBJECT) else None


def may_be(node: Node, type: Type) -> bool:
    return node.type.narrowed(type) != NONE
