"""Where a handler finds its operands, puts its result, and goes next."""

from collections.abc import Callable
from typing import Any

from ..jit.js.bytecode import Op
from ..jit.js.values import Value
from .feedback_vector import FeedbackVector, Frame, Handler, Site
from .runtime import Runtime

RETURN = -(2**29)  # In place of an offset: the function returns its accumulator.


class Operands:
    """The instruction for which a handler is being made.

    `source` is the frame slot that holds what it expects in the accumulator. That is the register
    or constant itself if the handler also does the load before it.
    """

    def __init__(self, rt: Runtime, vector: FeedbackVector, offset: int, source: int) -> None:
        self.rt, self.vector, self.offset, self.source = rt, vector, offset, source
        self._instructions = vector.bytecode.instructions
        instruction = self._instructions[offset]
        self.op, self.registers = instruction.op, instruction.registers
        self.operand: Any = instruction.operand

    @property
    def site(self) -> Site:
        return self.vector.sites[self.offset]

    @property
    def flow(self) -> tuple[int, int, int, int]:
        """The source, the accumulator, a second slot for the result, and the next offset."""
        accumulator, following = self.vector.accumulator, self._instructions[self.offset + 1]
        if following.op is Op.Star:
            return self.source, accumulator, following.operand, self.land(self.offset + 2)
        return self.source, accumulator, accumulator, self.land(self.offset + 1)

    def land(self, offset: int) -> int:
        """Where control ends up from this offset, past any plain jump."""
        while self._instructions[offset].op is Op.Jump:
            offset = self._instructions[offset].operand
        return RETURN if self._instructions[offset].op is Op.Return else offset

    def branch_at(self, offset: int) -> tuple[int, int]:
        """Where a true and a false accumulator lead from this offset."""
        instruction = self._instructions[offset]
        if instruction.op is Op.JumpIfTrue:
            return self.land(instruction.operand), self.land(offset + 1)
        if instruction.op is Op.JumpIfFalse:
            return self.land(offset + 1), self.land(instruction.operand)
        return self.land(offset), self.land(offset)

    def slow(self) -> Handler:
        return self.exit(~self.offset)

    def exit(self, code: int) -> Handler:
        """A handler that leaves the dispatch loop with `code`."""
        source, accumulator = self.source, self.vector.accumulator

        def exit_loop(r: Frame) -> int:
            r[accumulator] = r[source]
            return code

        return exit_loop

    def compute(self, value: Callable[[Frame], Value]) -> Handler:
        """The handler of an instruction that has no slow path."""
        _, accumulator, result, following = self.flow

        def compute(r: Frame) -> int:
            r[accumulator] = r[result] = value(r)
            return following

        return compute
