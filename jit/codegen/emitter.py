"""Turns each block's nodes into statements. A value that is used once becomes part of its use."""

import math
from typing import Any, NamedTuple

from .. import operators as ops
from ..cfg import Block, Cfg, Loop
from ..code import CompiledCode, DeoptExit
from ..graph import Node
from ..operators import Sort
from ..semantics import code_of
from .structure import Body, Compound, Statement, lay_out
from .usage import Usage, frames_of

MAX_EXPRESSION_DEPTH = 8
# A top-tier loop that makes no call is so fast that eight of its turns count as one.
_LOAD_BUDGET, _SAVE_BUDGET = "budget = rt.budget << 3", "rt.budget = budget >> 3"


class _Expression(NamedTuple):
    text: str
    depth: int
    reads: bool  # It holds a load, so it must be evaluated before the next write.


def generate(cfg: Cfg, name: str, parameter_count: int, is_top_tier: bool) -> CompiledCode:
    emitter = _Emitter(cfg, is_top_tier)
    lines = ["async def run(rt, closure, this, args):"]
    if parameter_count:
        names = "".join(f"a{index}, " for index in range(parameter_count))
        padded = f"(args + (None,) * {parameter_count})[:{parameter_count}]"
        lines.append(f"  {names}= args if len(args) == {parameter_count} else {padded}")
    lines += ["  try:", *lay_out(cfg, {block: emitter.body(block) for block in cfg.blocks}, 2)]
    lines.append("  except CRASHES as error: raise crash(error) from None")
    return CompiledCode(name, "\n".join(lines), tuple(emitter.constants), tuple(emitter.exits))


def _loops_without_calls(cfg: Cfg) -> set[Loop]:
    calls = cfg.per_loop(lambda node: [True] if node.op is ops.Call else [])
    return {loop for loop in cfg.loops if not calls[loop]}


class _Emitter:
    def __init__(self, cfg: Cfg, is_top_tier: bool) -> None:
        self.constants: list[Any] = []
        self.exits: list[DeoptExit] = []
        self._constant_names: dict[Any, str] = {}
        # Loops in which nothing else can spend the interrupt budget, so a variable can hold it.
        self._counts_locally = _loops_without_calls(cfg) if is_top_tier else set()
        self._usage = Usage(cfg, defers=is_top_tier)
        self._names: dict[Node, str] = {}
        self._pending: dict[Node, _Expression] = {}
        self._reading: list[Node] = []
        self._statements: list[Statement] = []

    def body(self, block: Block) -> Body:
        allocated = sum(node.op in (ops.AllocateObject, ops.AllocateArray) for node in block.nodes)
        self._statements = [f"rt.allocated += {allocated}"] if allocated else []
        left = block.predecessors[0].loop if block.predecessors else None
        if left in self._counts_locally and block.loop not in self._counts_locally:
            self._statements.append(_SAVE_BUDGET)
        for node in block.nodes:
            self._emit(node, block)
        if moves := [(phi, value) for phi, value in self._usage.moves[block] if phi is not value]:
            # One assignment, because all phis take their values at the same moment.
            targets = ", ".join(self._name(phi) for phi, _ in moves)
            values = ", ".join([self._operand(value).text for _, value in moves])
            self._statements.append(f"{targets} = {values}")
        entered = block.successors[0].loop if block.successors else None
        if entered in self._counts_locally and block.loop not in self._counts_locally:
            self._statements.append(_LOAD_BUDGET)
        last = block.nodes[-1]
        condition = self._operand(last.values[0]).text if last.op is ops.Branch else ""
        assert not self._pending, f"{list(self._pending)} are never evaluated"
        return Body(self._statements, condition)

    def _emit(self, node: Node, block: Block) -> None:
        op, sort = node.op, node.op.sort
        if sort in (Sort.PURE, Sort.LOAD, Sort.ALLOCATE):
            self._value(node, block)
        elif sort is Sort.STORE:
            self._write(self._expression(code_of(node), node).text)
        elif op is ops.Call:
            self._call(node)
        elif op is ops.StackCheck:
            self._stack_check(node, block)
        elif sort is Sort.CHECK or op is ops.LoopExitValue:
            self._rename(node)
        elif op is ops.Return:
            self._statements.append(f"return {self._operand(node.values[0]).text}")

    def _value(self, node: Node, block: Block) -> None:
        if node.op is ops.MapIsOneOf:
            code = " or ".join(f"{{0}} is {self._constant(map)}" for map in node.param)
        else:
            code = code_of(node)
        expression = self._pending[node] = self._expression(code, node)
        if node in self._usage.deferred:
            self._names[node] = self._operand(node).text
        elif (
            not self._usage.is_used_once_in(node, block) or expression.depth > MAX_EXPRESSION_DEPTH
        ):
            self._assign(node)
        elif expression.reads:
            self._reading.append(node)

    def _rename(self, node: Node) -> None:
        if self._usage.is_used(node) or not node.state:
            self._assign(node.values[0])
            self._names[node] = self._name(node.values[0])
        if not node.state:
            return
        if node.op is ops.CheckMaps:
            self._assign(node.values[0])
            code = " and ".join(f"{{1}} is not {self._constant(map)}" for map in node.param)
        else:
            code = code_of(node)
        reason = (
            node.param.reason if node.op is ops.CheckType else ops.REASONS.get(node.op, node.param)
        )
        fails = self._expression(code, node).text
        self._statements.append(f"if {fails}: {self._exit(node, reason)}")

    def _call(self, node: Node) -> None:
        closure, *inputs = (self._operand(each).text for each in node.values)
        arguments = ", ".join([closure, str(node.param.offset), *inputs])
        call = f"{self._name(node)} = await rt.generic({arguments})"
        if node.param.is_direct:
            callee, this, *rest = inputs
            self._write(f"rt.site = {closure}.feedback.sites[{node.param.offset}]")
            listed = "".join(f"{each}, " for each in rest)
            call = f"{self._name(node)} = await rt.call({callee}, {this}, ({listed}))"
        if node.param.catches:
            self._write(Compound("try:", [call]))
            unwind = self._exit(node, None, thrown=True)
            self._statements.append(Compound("except Exception as thrown:", [unwind]))
        else:
            self._write(call)
        self._statements.append(f"if code.marked: {self._exit(node, None)}")

    def _stack_check(self, node: Node, block: Block) -> None:
        closure = self._operand(node.values[0]).text
        has_better_code = f"await rt.interrupt({closure}, {node.param.offset}, code)"
        budget, slow = (
            "rt.budget",
            [f"if {has_better_code} or code.marked: {self._exit(node, None)}"],
        )
        if block.loop in self._counts_locally:
            budget, slow = "budget", [_SAVE_BUDGET, *slow, _LOAD_BUDGET]
        self._write(f"{budget} -= 1")
        self._statements.append(Compound(f"if {budget} < 0:", [*slow]))

    def _exit(self, node: Node, reason: str | None, thrown: bool = False) -> str:
        states = frames_of(node)
        values = [self._name(value) for state in states for value in state.values]
        if thrown:
            values[1] = "thrown"
        elif states[0].param.awaits:
            values[1] = self._name(node)
        self.exits.append(DeoptExit(reason, tuple(state.param for state in states), thrown))
        return f"return await deoptimize(rt, {len(self.exits) - 1}, {', '.join(values)})"

    def _write(self, statement: Statement) -> None:
        for node in self._reading:
            self._assign(node)
        self._reading.clear()
        self._statements.append(statement)

    def _assign(self, node: Node) -> None:
        if expression := self._pending.pop(node, None):
            self._statements.append(f"{self._name(node)} = {expression.text}")

    def _expression(self, code: str, node: Node) -> _Expression:
        quotes = node.op is ops.StringConcat  # An f-string cannot hold just any expression.
        for index, value in enumerate(node.values):
            if value in self._pending and (quotes or code.count(f"{{{index}}}") != 1):
                self._assign(value)
        operands = [self._operand(value) for value in node.values]
        return _Expression(
            code.format(*(each.text for each in operands)),
            1 + max((each.depth for each in operands), default=0),
            node.op.sort is Sort.LOAD or any(each.reads for each in operands),
        )

    def _operand(self, node: Node) -> _Expression:
        if expression := self._pending.pop(node, None):
            return expression._replace(text=f"({expression.text})")
        return _Expression(self._name(node), 0, False)

    def _name(self, node: Node) -> str:
        if node.op is ops.Constant:
            return self._constant(node.type.value)
        if node.op is ops.Parameter:
            return node.param if isinstance(node.param, str) else f"a{node.param}"
        return self._names.get(node) or f"v{node.id}"

    def _constant(self, value: Any) -> str:
        if value is None or type(value) is bool:
            return repr(value)
        if type(value) in (int, float) and math.isfinite(value):
            return f"({value!r})"
        key = type(value), repr(value)
        if key not in self._constant_names:
            self._constant_names[key] = f"k{len(self.constants)}"
            self.constants.append(value)
        return self._constant_names[key]
