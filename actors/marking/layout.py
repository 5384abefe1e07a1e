"""The objects, roots and barriers that a scenario has declared, and what must hold of them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ...protocol.errors import ScenarioError
from ...protocol.marking import BLACK, FREE, WHITE, WORKLIST, MarkingBarrier, MarkingWorklist
from ...protocol.values import Value
from ..isolate import Isolate
from ..process import Variable
from ..properties import State
from ..variables import Object

# What a slot holds until something is stored in it.
UNINITIALISED = "<uninitialised>"


class Node(NamedTuple):
    name: str
    mark: Variable[str]
    slots: tuple[Variable[Any], ...]
    young: bool


class Layout:
    def __init__(self, isolate: Isolate, without: frozenset[str], segment: int) -> None:
        self.without = without
        self.segment = segment
        self.is_marking = isolate.variable("is_marking", False, atomic=True)
        # The young objects in main's allocation area, between original_top and original_limit.
        self.pending: Variable[frozenset[str]] = isolate.variable(
            "pending_allocations", frozenset(), atomic=True
        )
        self.worklist = isolate.cell(WORKLIST, MarkingWorklist())
        self.nodes: dict[str, Node] = {}
        # By a slot's cell.
        self.hosts: dict[str, Node] = {}
        self.roots: list[Variable[Any]] = []
        self.handles: list[Variable[Any]] = []
        # By thread.
        self.barriers: dict[str, Variable[MarkingBarrier]] = {}

    def target(self, value: Value) -> Node | None:
        """The object that a value points to. Anything else is as a Smi is."""
        return self.node(value) if isinstance(value, Object) else None

    def node(self, value: object) -> Node:
        if not isinstance(value, Object) or value._name not in self.nodes:
            raise ScenarioError(f"{value!r} is no object of this graph")
        return self.nodes[value._name]

    def host(self, slot: object) -> Node:
        if not isinstance(slot, Variable) or slot.cell not in self.hosts:
            shown = slot.name if isinstance(slot, Variable) else repr(slot)
            raise ScenarioError(f"{shown} is no slot of an object of this graph")
        return self.hosts[slot.cell]

    def barrier(self, thread: str) -> Variable[MarkingBarrier]:
        if thread not in self.barriers:
            raise ScenarioError(f"thread {thread!r} uses the graph, so list it in `graph.mutators`")
        return self.barriers[thread]

    def no_black_points_to_white(self, state: State) -> None:
        if not state[self.is_marking]:
            return
        excused = {state[barrier].storing for barrier in self.barriers.values()}
        for host in self.nodes.values():
            if state[host.mark] == BLACK:
                for slot, node in self._pointers(state, host.slots):
                    if state[node.mark] == WHITE and node.name not in excused:
                        raise AssertionError(
                            f"{node.name} can be lost: it is unmarked, and {slot.name} points to "
                            f"it, but {host.name} is black and will not be scanned"
                        )

    def no_live_object_is_freed(self, state: State) -> None:
        pointers, seen = list(self._pointers(state, (*self.roots, *self.handles))), set()
        for slot, node in pointers:
            if state[node.mark] == FREE:
                raise AssertionError(
                    f"{node.name} is lost: it is free, but {slot.name} leads to it"
                )
            if node.name not in seen:
                seen.add(node.name)
                pointers += self._pointers(state, node.slots)

    def _pointers(
        self, state: State, slots: tuple[Variable[Any], ...]
    ) -> Iterator[tuple[Variable[Any], Node]]:
        return ((slot, node) for slot in slots if (node := self.target(state[slot])))
