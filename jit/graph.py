"""Nodes, with use-def and def-use edges, and the graph that owns them."""

from collections.abc import Iterable
from typing import Any

from . import operators as ops
from . import types
from .operators import KINDS, Kind, Operator, Sort
from .types import Type

Nodes = tuple["Node", ...]
_JOINS = frozenset({ops.Loop, *ops.PHI_OF.values()})


class Node:
    """One operation. It may have several results; the kind of an edge says which is meant."""

    __slots__ = ("id", "line", "op", "param", "type", "uses", *KINDS)

    values: Nodes
    state: Nodes
    memory: Nodes
    io: Nodes
    frame: Nodes  # The frame pointer, then the return address.
    control: Nodes

    def __init__(self, id: int, op: Operator, param: Any, line: int = 0) -> None:
        self.id = id
        self.line = line  # In the script, or 0 for a node that comes from no one line.
        self.op = op
        self.param = param
        self.type: Type = types.ANY
        self.uses: dict[Node, int] = {}  # How many edges each user has to this node.
        self.values = self.state = self.memory = self.io = self.frame = self.control = ()

    @property
    def inputs(self) -> Nodes:
        return self.values + self.state + self.memory + self.io + self.frame + self.control

    def edges(self, kind: Kind) -> Nodes:
        edges: Nodes = getattr(self, kind)
        return edges

    def set(self, kind: Kind, inputs: Nodes) -> None:
        """The only way to change an edge, so that both directions stay in step."""
        for new in inputs:
            new.uses[self] = new.uses.get(self, 0) + 1
        for old in getattr(self, kind):
            if old.uses[self] == 1:
                del old.uses[self]
            else:
                old.uses[self] -= 1
        setattr(self, kind, inputs)

    def redirect(self, kind: Kind, new: "Node") -> None:
        """Make every edge of one kind that leads here lead to `new`."""
        for user in list(self.uses):
            inputs = getattr(user, kind)
            if self in inputs:
                user.set(kind, tuple([new if each is self else each for each in inputs]))

    def remove(self, value: "Node | None" = None) -> None:
        """Splice this node out of its chains, and give its value users `value`."""
        if value is not None:
            self.redirect("values", value)
        if self.memory and self.uses:
            self.redirect("memory", self.memory[0])
        if self.control and self.uses:
            self.redirect("control", self.control[0])
        self.disconnect()

    def disconnect(self) -> None:
        for each in self.inputs:
            each.uses.pop(self, None)
        self.values = self.state = self.memory = self.io = self.frame = self.control = ()

    def users(self, kind: Kind) -> list["Node"]:
        return [user for user in self.uses if self in getattr(user, kind)]

    def attached(self, sort: Sort) -> list["Node"]:
        """The phis of a merge, or the proxies of a loop exit."""
        return [user for user in self.uses if user.op.sort is sort and user.control[0] is self]

    @property
    def original(self) -> "Node":
        """The value that this node merely renames, or itself."""
        node = self
        while node.op.sort is Sort.CHECK:
            node = node.values[0]
        return node

    def __repr__(self) -> str:
        return f"#{self.id} {self.op.name}"


class Graph:
    def __init__(self) -> None:
        self.created = 0
        self.line = 0  # What new nodes get. Whoever makes nodes for a line sets it.
        self.slices: dict[str, str] = {}  # The slice of each alias class, where memory has slices.
        self._constants: dict[Type, Node] = {}
        self.start = self.add(ops.Start)
        self.end = self.add(ops.End)

    def add(self, op: Operator, param: Any = None, values: Nodes = (), **edges: Nodes) -> Node:
        node = Node(self.created, op, param, self.line)
        self.created += 1
        if values:
            node.set("values", values)
        for kind, inputs in edges.items():
            node.set(kind, inputs)  # type: ignore[arg-type]
        return node

    def constant(self, value: Any) -> Node:
        return self.singleton(types.constant(value))

    def singleton(self, type: Type) -> Node:
        if type not in self._constants:
            node = self._constants[type] = self.add(ops.Constant, type)
            node.type, node.line = type, 0  # Every line shares it.
        return self._constants[type]

    def phi(self, kind: Kind, merge: Node, inputs: Iterable[Node], param: Any = None) -> Node:
        node = self.add(ops.PHI_OF[kind], param, control=(merge,))
        node.set(kind, tuple(inputs))
        node.line = merge.line
        return node

    def join(self, kind: Kind, merge: Node, inputs: list[Node], param: Any = None) -> Node:
        """A phi, unless all of `inputs` are one node."""
        if inputs.count(inputs[0]) == len(inputs):
            return inputs[0]
        phi = self.phi(kind, merge, inputs, param)
        if kind == "values":
            phi.type = types.NONE
            for each in inputs:
                phi.type = phi.type.union(each.type)
        return phi

    def live(self) -> list[Node]:
        """Every node that End needs, each after its inputs other than back edges."""
        order: list[Node] = []
        done: dict[Node, bool] = {}
        roots = [self.end]
        while roots:
            stack = [roots.pop()]
            while stack:
                node = stack[-1]
                if node in done:
                    if not done[stack.pop()]:
                        done[node] = True
                        order.append(node)
                    continue
                done[node] = False
                inputs = node.inputs
                if node.op in _JOINS and closes_loop(node):
                    roots.append(inputs[1])
                    inputs = inputs[:1] + inputs[2:]
                stack += inputs
        return order

    def trim(self) -> list[Node]:
        """Drop the edges from nodes that End does not need, and return those that it does."""
        order = self.live()
        alive = set(order)
        for node in order:
            if not alive.issuperset(node.uses):
                assert not any(_is_lost(user, alive) for user in node.uses), "an effect was dropped"
                node.uses = {user: count for user, count in node.uses.items() if user in alive}
        # A constant or Start that is not needed now may be handed out again.
        for node in (self.start, *self._constants.values()):
            if node not in alive:
                node.uses = {}
        return order


def _is_lost(node: Node, alive: set[Node]) -> bool:
    """Whether a store or a call would run, but no longer leads to End."""
    return (
        node.op.sort in (Sort.STORE, Sort.CALL) and node not in alive and node.control[0] in alive
    )


def closes_loop(node: Node) -> bool:
    """Whether the node's second input is a back edge."""
    return node.op is ops.Loop or (node.op.sort is Sort.PHI and node.control[0].op is ops.Loop)


def dissolve_exit(exit: Node) -> None:
    """Remove a LoopExit and its proxies."""
    for proxy in exit.attached(Sort.PROXY):
        proxy.redirect(proxy.op.carries, proxy.edges(proxy.op.carries)[0])
        proxy.disconnect()
    exit.remove()


def remove_trivial_phis(phis: Iterable[Node]) -> None:
    """Replace each phi that has only one input other than itself by that input."""
    work = list(phis)
    while work:
        phi = work.pop()
        only = trivial_input(phi) if phi.control else None
        if only is not None:
            work += [user for user in phi.uses if user.op.sort is Sort.PHI]
            phi.disconnect()
            phi.redirect(phi.op.carries, only)


def trivial_input(phi: Node) -> Node | None:
    others = [each for each in phi.edges(phi.op.carries) if each is not phi]
    return others[0] if others and others.count(others[0]) == len(others) else None
