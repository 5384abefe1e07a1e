"""An immutable picture of a graph, in the words of its model."""

from msgspec import Struct
from msgspec.structs import replace

from . import operators as ops
from . import types
from .cfg import Cfg
from .graph import Graph, Node
from .models import Model
from .operators import KINDS, Sort

_LOADS = frozenset({ops.LoadField, ops.LoadElement, ops.LoadGlobal})
_STORES = frozenset(
    {ops.StoreField, ops.StoreElement, ops.StoreGlobal, ops.AddField, ops.AddElement}
)
_ROLES = {
    Sort.CONTROL: "control",
    Sort.STATE: "state",
    Sort.CHECK: "check",
    Sort.CALL: "call",
    **dict.fromkeys((Sort.LOAD, Sort.STORE, Sort.ALLOCATE, Sort.BUNDLE), "memory"),
}
_EDGE_KINDS = {"values": "value", "state": "frame-state"}
_FRAME_EDGES = ("frame-pointer", "return-address")
ANTI_DEPENDENCE = "anti-dependence"


class NodeView(Struct, frozen=True):
    id: int
    operator: str
    label: str
    role: str  # control, memory, call, value, check or state
    is_load: bool = False  # These two count fields, elements and globals only.
    is_store: bool = False
    type: str = ""
    opcode: str = ""  # The operator's name whatever the model.
    line: int = 0  # In the source, if it comes from one line.


class EdgeView(Struct, frozen=True):
    source: int  # The input, or the load of an anti-dependence.
    target: int
    index: int
    kind: str


class BlockView(Struct, frozen=True):
    id: int
    predecessors: tuple[int, ...]
    successors: tuple[int, ...]
    loop_depth: int
    nodes: tuple[int, ...]


class Snapshot(Struct, frozen=True):
    phase: str
    model: str
    nodes: tuple[NodeView, ...]
    edges: tuple[EdgeView, ...]
    blocks: tuple[BlockView, ...] | None = None

    @property
    def loads(self) -> int:
        return sum(node.is_load for node in self.nodes)

    @property
    def stores(self) -> int:
        return sum(node.is_store for node in self.nodes)

    def outline(self) -> "Snapshot":
        """The graph without its checks and frame states. Edges lead through where they were."""
        hidden = {node.id for node in self.nodes if node.role in ("check", "state")}
        edges = _bypass(self.edges, hidden)
        used = {edge.source for edge in self.edges if edge.kind != ANTI_DEPENDENCE}
        kept = _needed(edges, {node.id for node in self.nodes} - used - hidden)
        blocks = self.blocks and tuple(
            replace(block, nodes=tuple(each for each in block.nodes if each in kept))
            for block in self.blocks
        )
        return replace(
            self,
            nodes=tuple(node for node in self.nodes if node.id in kept),
            edges=tuple(edge for edge in edges if edge.source in kept and edge.target in kept),
            blocks=blocks,
        )


def _bypass(edges: tuple[EdgeView, ...], hidden: set[int]) -> list[EdgeView]:
    """An edge is dropped if it leads nowhere but to hidden nodes."""
    through: dict[tuple[int, str], int | None]
    through = {(edge.target, edge.kind): edge.source for edge in reversed(edges)}
    found = []
    for edge in edges:
        source: int | None = edge.source
        passed = []
        while source is not None and source in hidden:
            passed.append(source)
            source = through.pop((source, edge.kind), None)
        through.update({(each, edge.kind): source for each in passed})
        is_ordering = edge.kind == ANTI_DEPENDENCE
        if source is not None and edge.target not in hidden and not (passed and is_ordering):
            found.append(replace(edge, source=source))
    return found


def _needed(edges: list[EdgeView], roots: set[int]) -> set[int]:
    inputs: dict[int, list[int]] = {}
    for edge in edges:
        if edge.kind != ANTI_DEPENDENCE:
            inputs.setdefault(edge.target, []).append(edge.source)
    needed, stack = set(roots), list(roots)
    while stack:
        new = set(inputs.get(stack.pop(), ())) - needed
        needed |= new
        stack += new
    return needed


def take_snapshot(phase: str, graph: Graph, model: Model, schedule: Cfg | None) -> Snapshot:
    nodes = sorted(graph.live(), key=lambda node: node.id)
    edges = [edge for node in nodes for edge in _edges(node, model)]
    blocks = None
    if schedule:
        # Graal's scheduler obeys the same order, but never records it in the graph.
        for load, kill in schedule.precedence if model.has_io else ():
            edges.append(EdgeView(load.id, kill.id, len(kill.inputs), ANTI_DEPENDENCE))
        blocks = tuple(
            BlockView(
                block.index,
                tuple(each.index for each in block.predecessors),
                tuple(each.index for each in block.successors),
                block.loop.depth if block.loop else 0,
                tuple(node.id for node in block.nodes),
            )
            for block in schedule.blocks
        )
    views = tuple(_view(node, model) for node in nodes)
    return Snapshot(phase, model.name, views, tuple(edges), blocks)


def _edges(node: Node, model: Model) -> list[EdgeView]:
    edges: list[EdgeView] = []
    for kind in KINDS:
        name = model.memory_edge if kind == "memory" else _EDGE_KINDS.get(kind, kind)
        for position, each in enumerate(node.edges(kind)):
            name = _FRAME_EDGES[position] if kind == "frame" else name
            edges.append(EdgeView(each.id, node.id, len(edges), name))
    return edges


def _view(node: Node, model: Model) -> NodeView:
    op = node.op
    operator = model.spellings.get(op, op.name)
    if model.name == "graal":
        operator = _in_graal(node) or operator
    role = _ROLES.get(op.sort, "value" if op.carries == "values" else "memory")
    if op is ops.LoadMap and all(user.op is ops.CheckMaps for user in node.users("values")):
        role = "check"
    typed = role in ("value", "check") or op.sort is Sort.LOAD
    type = str(node.type) if typed and node.type != types.ANY else ""
    label = f"{operator}[{text}]" if (text := _parameter(node)) else operator
    accesses = op in _LOADS, op in _STORES
    return NodeView(node.id, operator, label, role, *accesses, type, op.name, node.line)


def _in_graal(node: Node) -> str | None:
    if node.op.sort is Sort.LOAD and not node.control:
        return "FloatingRead"
    if node.op is ops.Goto and any(
        user.control[1:] == (node,) and user.op is ops.Loop for user in node.uses
    ):
        return "LoopEnd"
    return None


def _parameter(node: Node) -> str:
    if node.op in (ops.CheckMaps, ops.MapIsOneOf):
        return ", ".join(map.name for map in node.param)
    if node.op is ops.MergeMem:
        return ", ".join(map(ops.short_name, node.param))
    if node.op.carries == "memory" and node.param:
        return ops.short_name(node.param)
    return "" if node.param is None else str(node.param)
