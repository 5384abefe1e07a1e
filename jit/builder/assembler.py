"""Adds nodes at the current point of control.

Everything with an effect is fixed in the control chain, in bytecode order. That is already
Maglev's graph. For the top tier, a model then rewrites the order in its own terms.
"""

from typing import Any, NamedTuple

from ...protocol.objects import Ref
from .. import operators as ops
from .. import types
from ..broker import Broker
from ..graph import Graph, Node
from ..operators import Operator, Sort
from ..typer import type_of
from ..types import Type

Arm = tuple[Node, Node]  # The control at the end of an arm, and the value that it computed.


class Policy(NamedTuple):
    """All that the builder needs to know about the tier."""

    poll_site: str
    is_top_tier: bool = False
    fixes_pure_nodes: bool = False
    marks_loop_exits: bool = False
    max_peeled_size: int = 0  # Sizes are in instructions.
    max_inlined_size: int = 0
    inlining_budget: int = 0


class Assembler:
    """What a function's builder shares with those of the functions that it inlines."""

    def __init__(self, broker: Broker, policy: Policy) -> None:
        self.broker = broker
        self.policy = policy
        self.graph = Graph()
        self.control = self.graph.start
        self.ends: list[Node] = []
        self.loop_phis: list[Node] = []
        self.inlining_budget = policy.inlining_budget
        self.receiver_maps: dict[Node, tuple[Ref, ...]] = {}  # As last seen by a named load.
        self.stable_maps: dict[Node, Ref] = {}  # Those that values are bound to have and keep.
        self.indices: dict[Node, Node] = {}  # Keys, each with the form in which -0 is 0.

    def emit(
        self, op: Operator, *values: Node, param: Any = None, state: Node | None = None
    ) -> Node:
        node = self.graph.add(op, param, values)
        if state is not None:
            node.set("state", (state,))
        if op.sort is not Sort.PURE or self.policy.fixes_pure_nodes:
            node.set("control", (self.control,))
            self.control = node
        node.type = type_of(node)
        return node

    def guard(self, value: Node, type: Type) -> Node:
        return self.emit(ops.TypeGuard, value, param=type)

    def branch(self, condition: Node) -> Node:
        """Go on in the true arm, and return the start of the false one."""
        assert condition.type.within(types.BOOLEAN)
        branch = self.graph.add(ops.Branch, None, (condition,), control=(self.control,))
        self.control = self.graph.add(ops.IfTrue, control=(branch,))
        return self.graph.add(ops.IfFalse, control=(branch,))

    def merge(self, controls: list[Node]) -> None:
        if len(controls) == 1:
            self.control = controls[0]
        else:
            self.control = self.graph.add(ops.Merge, control=tuple(controls))

    def join(self, arms: list[Arm]) -> Node:
        self.merge([control for control, _ in arms])
        return self.graph.join("values", self.control, [value for _, value in arms])

    def leave(self, value: Node) -> None:
        self.ends.append(self.graph.add(ops.Return, None, (value,), control=(self.control,)))
