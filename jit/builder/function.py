"""One forward pass over a function's bytecode: jumps, loops, calls and inlining."""

from typing import NamedTuple

from ...protocol.objects import Ref
from .. import operators as ops
from .. import types
from ..broker import Broker
from ..code import LEAVES_LOOP
from ..graph import Graph, Node, remove_trivial_phis
from ..js.bytecode import CLOSURE, JUMPS, KEEPS_ACCUMULATOR, Op
from ..js.feedback import FunctionSnapshot, PropertyFeedback, SuperFeedback
from ..js.maths import MATH
from . import access, strings
from .analysis import Analysis, LoopInfo, members
from .arithmetic import to_boolean
from .assembler import Arm, Assembler, Policy
from .frame import AbstractFrame, may_be, reference
from .instructions import LOCAL, THROUGH_BROKER

MAX_INLINING_DEPTH = 3


async def build_graph(broker: Broker, function: FunctionSnapshot, policy: Policy) -> Graph:
    asm = Assembler(broker, policy)
    graph = asm.graph
    names = ["this", "closure", *range(function.parameter_count)]
    this, closure, *arguments = [
        graph.add(ops.Parameter, name, control=(graph.start,)) for name in names
    ]
    if function.bytecode.takes_all_arguments and function.osr_offset is None:
        arguments.append(graph.add(ops.Parameter, "args", control=(graph.start,)))
    await FunctionBuilder(asm, function).build(this, closure, arguments)
    graph.line = 0
    graph.end.set("control", tuple(asm.ends))
    remove_trivial_phis(asm.loop_phis)
    graph.trim()
    return graph


class _OpenLoop(NamedTuple):
    info: LoopInfo
    header: Node | None  # None during the iteration that is peeled off.
    phis: dict[int, Node]


class FunctionBuilder(AbstractFrame):
    def __init__(
        self,
        asm: Assembler,
        function: FunctionSnapshot,
        caller: "FunctionBuilder | None" = None,
        caller_state: Node | None = None,
    ) -> None:
        super().__init__(asm, function, caller_state)
        self._caller = caller
        self._depth: int = caller._depth + 1 if caller else 0
        self._reachable = True
        self._incoming: dict[int, list[tuple[Node, list[Node]]]] = {}
        self._loops: list[_OpenLoop] = []
        self._returns: list[Arm] = []

    async def build(self, this: Node, closure: Node, arguments: list[Node]) -> list[Arm]:
        """Translate the whole function. If it is inlined, give the ways in which it returns."""
        if self.function.osr_offset is None:
            count = self.function.parameter_count + self.function.bytecode.takes_all_arguments
            self.enter([this, closure, self.emit(ops.ClosureContext, closure), *arguments[:count]])
        else:
            self.enter([this, closure, *arguments[CLOSURE + 1 :]])
        offset = self.analysis.span.start
        while offset in self.analysis.span:
            self.graph.line = self.function.bytecode.instructions[offset].line
            self._arrive(offset)
            if self._reachable:
                peeling = self._loops and self._loops[-1].header is None
                await self.broker.poll("PeelLoop" if peeling else self.asm.policy.poll_site)
                self.go_to(offset)
                await self._translate()
                if self.instruction.op is Op.JumpLoop and self._reachable:
                    offset = self.instruction.operand - 1
            offset += 1
        for offset in sorted(self._incoming):
            self._leave_for_interpreter(offset)
        return self._returns

    def _leave_for_interpreter(self, offset: int) -> None:
        """The code of one loop ends where the loop does, as what follows has no feedback yet."""
        self._arrive(offset)
        self.go_to(offset)
        self.check_true(self.constant(False), LEAVES_LOOP)
        self.asm.leave(self.constant(None))
        self._reachable = False

    async def _translate(self) -> None:
        op = self.instruction.op
        if op is Op.Star:
            self.registers[self.instruction.operand] = self.registers[-1]
        elif op in JUMPS:
            self._jump()
        elif op is Op.Return:
            self._return()
        elif op is Op.Throw:
            self._throw()
        else:
            value = await self._specialised() or self.generic()
            if op not in KEEPS_ACCUMULATOR:
                self.registers[-1] = value

    async def _specialised(self) -> Node | None:
        op = self.instruction.op
        if self.offset in self.function.misspeculated:
            return None
        if isinstance(self.feedback, SuperFeedback):
            return await access.super_property(self)
        if op is Op.CallRuntime and self.feedback and self.feedback.target:
            return await self._instance_of()
        if op in LOCAL:
            return LOCAL[op](self)
        if isinstance(self.feedback, PropertyFeedback) and self.feedback.accessor:
            return await self._accessor(*self.feedback.accessor)
        if op in THROUGH_BROKER:
            return await THROUGH_BROKER[op](self)
        if op in (Op.Call, Op.Construct) and self.feedback and self.feedback.target:
            return await (self._call() if op is Op.Call else self._construct())
        return None

    def _arrive(self, offset: int) -> None:
        if incoming := self._incoming.pop(offset, None):
            if self._reachable:
                incoming.append((self.asm.control, self.registers))
            self._reachable = True
            self.asm.merge([control for control, _ in incoming])
            self.registers = incoming[0][1]
            for register in members(self.analysis.live_in[offset] if incoming[1:] else 0):
                inputs = [registers[register] for _, registers in incoming]
                self.registers[register] = self.graph.join("values", self.asm.control, inputs)
        for loop in self.analysis.loops.get(offset, ()):
            if not self._loops or loop.end < self._loops[-1].info.end:
                if loop.innermost and loop.end - loop.header <= self.asm.policy.max_peeled_size:
                    self._loops.append(_OpenLoop(loop, None, {}))
                else:
                    self._open_loop(loop)

    def _open_loop(self, loop: LoopInfo) -> None:
        header = self.asm.control = self.graph.add(ops.Loop, control=(self.asm.control,))
        self.asm.ends.append(self.graph.add(ops.Terminate, control=(header,)))
        phis = {}
        for register in members(loop.assigned & self.analysis.live_in[loop.header]):
            phis[register] = self.graph.phi("values", header, [self.registers[register]])
            self.registers[register] = phis[register]
        self._loops.append(_OpenLoop(loop, header, phis))

    def _close_loop(self) -> None:
        loop, header, phis = self._loops.pop()
        state = self.state_at(loop.header, self.analysis.live_in[loop.header])
        self.emit(ops.StackCheck, self.closure, param=ops.Site(self.offset, ""), state=state)
        if header is None:
            self._open_loop(loop)
            return
        header.set("control", (*header.control, self.asm.control))
        for register, phi in phis.items():
            phi.set("values", (*phi.values, self.registers[register]))
        self.asm.loop_phis += phis.values()
        self._reachable = False

    def _leave_loops(self, target: int, registers: list[Node], live: int) -> None:
        """Mark the exit from each loop that ends before `target`, and the values that leave."""
        for loop, header, _ in reversed(self._loops if self.asm.policy.marks_loop_exits else ()):
            if loop.end >= target:
                break
            assert header is not None
            exit = self.graph.add(ops.LoopExit, control=(self.asm.control, header))
            self.asm.control = exit
            for register in members(loop.assigned & live):
                value = registers[register]
                if value.op is not ops.Constant:
                    proxy = self.graph.add(ops.LoopExitValue, None, (value,), control=(exit,))
                    proxy.type, registers[register] = value.type, proxy

    def _jump(self) -> None:
        op, target = self.instruction.op, self.instruction.operand
        if op is Op.JumpLoop:
            return self._close_loop()
        fall_through = None
        if op is not Op.Jump:
            fall_through = self.asm.branch(to_boolean(self, self.registers[-1]))
            if op is Op.JumpIfFalse:
                self.asm.control, fall_through = fall_through, self.asm.control
        registers = self.registers.copy()
        self._leave_loops(target, registers, self.analysis.live_in[target])
        self._incoming.setdefault(target, []).append((self.asm.control, registers))
        self.asm.control = fall_through or self.asm.control
        self._reachable = fall_through is not None

    def _leave_function(self, live: int) -> None:
        self._leave_loops(len(self.function.bytecode.instructions), self.registers, live)

    def _return(self) -> None:
        self._leave_function(self.analysis.live_in[self.offset])
        if self._caller:
            self._returns.append((self.asm.control, self.registers[-1]))
        else:
            self.asm.leave(self.registers[-1])
        self._reachable = False

    def _throw(self) -> None:
        """The call never comes back. The Return after it only ties its effects to End."""
        self.generic()
        builder: FunctionBuilder | None = self
        while builder:
            builder._leave_function(0)
            builder = builder._caller
        self.asm.leave(self.constant(None))
        self._reachable = False

    async def _call(self) -> Node | None:
        _, receiver, *arguments = self.inputs
        target, builtin = self.feedback.target, self.feedback.builtin
        if builtin in MATH:
            return self._math(builtin, arguments)
        if builtin == "Array.prototype.push" and len(arguments) == 1:
            self._check_target()
            return await access.push(self, receiver, arguments[0])
        if builtin in strings.METHODS and len(arguments) == 1:
            self._check_target()
            return strings.method(self, builtin, receiver, arguments[0])
        if function := self._inlinable(target):
            self._check_target()
            return await self._inline(function, receiver, arguments)
        if self.asm.policy.is_top_tier and not builtin and reference(self.inputs[0]) == target:
            return self.generic(is_direct=True)
        return None

    def _math(self, name: str, arguments: list[Node]) -> Node | None:
        if not all(may_be(each, types.NUMBER_OR_ODDBALL) for each in arguments):
            return None
        self._check_target()
        checked = [self.check_type(e, types.NUMBER_OR_ODDBALL, "not a Number") for e in arguments]
        numbers = [
            e if e.type.within(types.NUMBER) else self.emit(ops.ToNumber, e) for e in checked
        ]
        return self.emit(ops.MathFunction, *numbers, param=name)

    async def _construct(self) -> Node | None:
        target = self.feedback.target
        if self.feedback.builtin == "Array" and self.feedback.site:
            self._check_target()
            # With arguments the call stays generic, yet the code depends on the site as V8's does.
            empty = await access.literal(self)
            return None if self.inputs[1:] else empty
        function = self._inlinable(target)
        if function is None or function.bytecode.is_derived:
            return None
        if not (construction := await self.broker.construct(target)):
            return None
        self._check_target()
        receiver = self.emit(ops.AllocateObject, self.constant(construction.initial_map))
        result = await self._inline(function, receiver, self.inputs[1:], constructs=True)
        if not may_be(result, types.OBJECT):
            return receiver
        otherwise = self.asm.branch(self.emit(ops.IsObject, result))
        return self.asm.join([(self.asm.control, result), (otherwise, receiver)])

    async def _accessor(self, pair: Ref, target: Ref) -> Node | None:
        """A getter or a setter is inlined behind a check that the property still has it."""
        found = await access.named_property(self, accessor=True)
        if found is None:
            return None
        self.check(ops.CheckValue, found, self.constant(pair))
        receiver, *value = self.inputs
        function = self._inlinable(target)
        return await self._inline(function, receiver, value) if function else None

    async def _instance_of(self) -> Node | None:
        (value, constructor), target = self.inputs, self.feedback.target
        if not (prototype := await self.broker.prototype_property(target)):
            return None
        self.check(ops.CheckValue, constructor, self.constant(target))
        location = ops.prototype_chain(prototype)
        return self.emit(ops.HasInPrototypeChain, value, self.constant(prototype), param=location)

    def _check_target(self) -> None:
        self.check(ops.CheckValue, self.inputs[0], self.constant(self.feedback.target))

    def _inlinable(self, target: Ref) -> FunctionSnapshot | None:
        function = self.function.callees.get(target)
        if function is None or self._depth == MAX_INLINING_DEPTH:
            return None
        if self.catches or function.bytecode.handlers:
            return None
        limit = min(self.asm.policy.max_inlined_size, self.asm.inlining_budget)
        fits = len(function.bytecode.instructions) <= limit
        return function if fits and Analysis(function.bytecode).returns else None

    async def _inline(
        self,
        function: FunctionSnapshot,
        this: Node,
        arguments: list[Node],
        constructs: bool = False,
    ) -> Node:
        self.asm.inlining_budget -= len(function.bytecode.instructions)
        state = self.state_after(this if constructs else None)
        builder = FunctionBuilder(self.asm, function, self, state)
        closure = self.constant(function.function)
        builder.new_target = closure if constructs else self.constant(None)
        returns = await builder.build(this, closure, arguments)
        self.graph.line = self.instruction.line
        return self.asm.join(returns)
