"""A function's graphs, phase by phase, and what every view asks of them."""

from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from ..js.values import from_code_units
from ..snapshot import EdgeView, NodeView, Snapshot


class Source(Struct, frozen=True):
    """The text of a function that may have been inlined."""

    name: str
    first_line: int
    text: str


class History(Struct, frozen=True):
    function: str
    file: str
    source: str  # The function's text.
    models: Mapping[str, tuple[Snapshot, ...]]
    warnings: tuple[str, ...] = ()
    first_line: int = 1  # The number of the first line of `source`, as nodes count lines.
    others: tuple[Source, ...] = ()

    @property
    def title(self) -> str:
        return visible(f"{self.function} in {self.file}")


def visible(text: str) -> str:
    """Text from a script, with anything that would not simply be displayed as an escape."""
    return text if text.isprintable() else repr(from_code_units(text))[1:-1]


def outline(snapshot: Snapshot) -> Snapshot:
    # V8 hangs the outermost frame state from Start, which is no reason to keep an edge to it.
    kept = snapshot.outline()
    return replace(kept, edges=tuple(edge for edge in kept.edges if edge.kind != "frame-state"))


def is_leaf(node: NodeView) -> bool:
    return node.operator.endswith(("Constant", "Parameter"))


def inputs_of(snapshot: Snapshot) -> dict[int, list[EdgeView]]:
    inputs: dict[int, list[EdgeView]] = {node.id: [] for node in snapshot.nodes}
    for edge in snapshot.edges:
        inputs[edge.target].append(edge)
    return inputs


def back_edges(snapshot: Snapshot) -> set[EdgeView]:
    """The inputs of a loop and of its phis, other than those from before the loop."""
    loops = {node.id for node in snapshot.nodes if node.opcode == "Loop"}
    phis = {node.id for node in snapshot.nodes if node.opcode.endswith("Phi")}
    phis &= {edge.target for edge in snapshot.edges if edge.source in loops}
    return {
        edge
        for edge in snapshot.edges
        if edge.index and edge.target in (loops if edge.kind == "control" else phis)
    }


def counts(snapshot: Snapshot) -> str:
    found = {"node": len(snapshot.nodes), "load": snapshot.loads, "store": snapshot.stores}
    return ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in found.items())


def with_changes(phases: tuple[Snapshot, ...]) -> Iterator[tuple[Snapshot, bool]]:
    """Each phase, and whether its graph differs from the one before."""
    before = None
    for phase in phases:
        graph = phase.nodes, phase.edges, phase.blocks
        yield phase, graph != before
        before = graph
