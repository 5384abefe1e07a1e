"""The prepass over the bytecode: reachability, loops, assignments and liveness.

A set of registers is an integer with a bit for each. The accumulator comes after the last.
"""

from typing import NamedTuple

from ..js.bytecode import JUMPS, KEEPS_ACCUMULATOR, READS_ACCUMULATOR, Bytecode, Op

_NO_FALL_THROUGH = frozenset({Op.Jump, Op.JumpLoop, Op.Return, Op.Throw})


class LoopInfo(NamedTuple):
    header: int
    end: int  # The offset of its JumpLoop.
    assigned: int
    innermost: bool


def members(registers: int) -> tuple[int, ...]:
    found = []
    while registers:
        lowest = registers & -registers
        found.append(lowest.bit_length() - 1)
        registers ^= lowest
    return tuple(found)


class Analysis:
    def __init__(self, bytecode: Bytecode, osr_offset: int | None = None) -> None:
        self.span = bytecode.span(osr_offset)
        self._instructions = bytecode.instructions
        self._accumulator = 1 << bytecode.register_count
        self.handler: list[int | None] = [None] * len(self._instructions)
        for each in reversed(bytecode.handlers):
            self.handler[each.start : each.end] = [each.target] * (each.end - each.start)
        self._successors = [self._after(offset) for offset in range(len(self._instructions))]
        self.returns = False
        self.loops: dict[int, list[LoopInfo]] = {}  # By header, outermost first.
        self._find_loops()
        self.live_in = [0] * len(self._instructions)
        self.live_out = [0] * len(self._instructions)
        while self._update_liveness():
            pass

    def _after(self, offset: int) -> tuple[int, ...]:
        instruction = self._instructions[offset]
        taken = (instruction.operand,) if instruction.op in JUMPS else ()
        return taken if instruction.op in _NO_FALL_THROUGH else (*taken, offset + 1)

    def _find_loops(self) -> None:
        """Only loops that can repeat without an exception count: compiled code never catches."""
        reached = {self.span.start}
        last_end = -1
        for offset in self.span:
            instruction = self._instructions[offset]
            if offset not in reached:
                continue
            reached.update(self._successors[offset])
            self.returns |= instruction.op is Op.Return
            if instruction.op is Op.JumpLoop:
                header, assigned = instruction.operand, self._accumulator
                for each in self._instructions[header:offset]:
                    if each.op is Op.Star:
                        assigned |= 1 << each.operand
                loop = LoopInfo(header, offset, assigned, innermost=last_end < header)
                self.loops.setdefault(header, []).insert(0, loop)
                last_end = offset

    def _update_liveness(self) -> bool:
        changed = False
        for offset in reversed(range(len(self._instructions))):
            instruction, live = self._instructions[offset], 0
            for successor in self._successors[offset]:
                live |= self.live_in[successor]
            handler = self.handler[offset]
            caught = 0 if handler is None else self.live_in[handler] & ~self._accumulator
            self.live_out[offset] = live | caught
            if instruction.op is Op.Star:
                live &= ~(1 << instruction.operand)
            if instruction.op in READS_ACCUMULATOR:
                live |= self._accumulator
            elif instruction.op not in KEEPS_ACCUMULATOR:
                live &= ~self._accumulator
            for register in instruction.registers:
                live |= 1 << register
            changed |= self.live_in[offset] != live | caught
            self.live_in[offset] = live | caught
        return changed
