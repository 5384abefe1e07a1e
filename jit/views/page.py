"""All that the page's scripts are told, to lay out the models' graphs side by side."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from ..snapshot import ANTI_DEPENDENCE, EdgeView, NodeView, Snapshot
from .changes import replacements
from .history import History, Source, back_edges, is_leaf, outline, visible, with_changes
from .marks import IMPLIED, MARKS
from .text import listing

_TITLES = {
    "click": ("Click's thesis", "one memory value"),
    "c2": ("HotSpot C2", "a slice for each class"),
    "firm": ("libFirm", "loads yield memory"),
    "graal": ("Graal", "fixed until reads float"),
    "turbofan": ("TurboFan", "an effect chain"),
    "maglev": ("Maglev", "order in a block"),
}
_LOADS_YIELD_NOTHING = ("click", "c2", "graal")
_KIND_NUMBERS = {name: number for number, name in enumerate(MARKS)}


def page_data(history: History) -> dict[str, Any]:
    table = _NodeTable()
    steps = _steps(history)
    models = [_model(name, phases, steps, table) for name, phases in history.models.items()]
    return {
        "sources": _sources(history),
        "warnings": [visible(warning) for warning in history.warnings],
        "kinds": to_builtins(list(MARKS.values())),
        "steps": [visible(name) for name, _ in steps],
        "models": models,
        "nodes": table.rows(),
    }


def _sources(history: History) -> list[dict[str, Any]]:
    """The function's text, and that of each function which a node was inlined from."""
    phases = [phase for phases in history.models.values() for phase in phases]
    lines = {node.line for phase in phases for node in phase.nodes}
    own = Source(history.function, history.first_line, history.source)
    found = []
    # An inner function is shorter than the one around it, and so claims its lines first.
    for source in (own, *sorted(history.others, key=lambda source: len(source.text))):
        numbers = range(source.first_line, source.first_line + source.text.count("\n") + 1)
        if source is own or not lines.isdisjoint(numbers):
            lines.difference_update(numbers)
            texts = [visible(line.expandtabs(4).rstrip()) for line in source.text.split("\n")]
            found.append({"name": visible(source.name), "first": numbers[0], "lines": texts})
    return found


def _keys(phases: tuple[Snapshot, ...]) -> list[tuple[str, int]]:
    """V8 runs some phases twice, so a name alone is no key."""
    names = [phase.phase for phase in phases]
    return [(name, names[:index].count(name)) for index, name in enumerate(names)]


def _steps(history: History) -> list[tuple[str, int]]:
    """The phases of all the models, in an order that agrees with each."""
    steps: list[tuple[str, int]] = []
    for phases in history.models.values():
        position = 0
        for key in _keys(phases):
            if key not in steps:
                steps.insert(position, key)
            position = steps.index(key) + 1
    return steps


def _model(
    name: str, phases: tuple[Snapshot, ...], steps: list[tuple[str, int]], table: "_NodeTable"
) -> dict[str, Any]:
    graphs: list[dict[str, Any]] = []
    keys = _keys(phases)
    for index, (phase, changed) in enumerate(with_changes(phases)):
        graph = _graph(phase, table) if changed else graphs[-1]
        removed = replacements(phases[index - 1], phase) if index and changed else {}
        about = {"name": visible(phase.phase), "step": steps.index(keys[index])}
        graphs.append(graph | about | {"removed": list(removed.items())})
    title, summary = _TITLES.get(name, (visible(name), ""))
    last = phases[-1]
    return {
        "name": name,
        "title": title,
        "about": summary,
        "phases": graphs,
        "listings": [listing(outline(last)), listing(last)] if last.blocks else None,
    }


def _graph(phase: Snapshot, table: "_NodeTable") -> dict[str, Any]:
    counts = {"nodes": len(phase.nodes), "loads": phase.loads, "stores": phase.stores}
    whole = replace(phase, edges=(*phase.edges, *implied_edges(phase)))
    return {**counts, "whole": table.add(whole), "outline": table.add(outline(whole))}


def implied_edges(graph: Snapshot) -> Iterator[EdgeView]:
    """From a load to each store that overwrites what it reads, where no edge orders the two.

    A load is often gone before the scheduler adds the real edge, which would then never be seen.
    """
    if graph.model not in _LOADS_YIELD_NOTHING:
        return
    memory = {edge.target: edge.source for edge in graph.edges if edge.kind == "memory"}
    ordered = {edge.source for edge in graph.edges if edge.kind == ANTI_DEPENDENCE}
    blocks = {each: block.id for block in graph.blocks or () for each in block.nodes}
    stores: defaultdict[object, list[int]] = defaultdict(list)

    def place(node: NodeView) -> object:
        return memory[node.id], node.label.partition("[")[2], blocks.get(node.id)

    for node in graph.nodes:
        if node.is_store and node.id in memory:
            stores[place(node)].append(node.id)
    for node in graph.nodes:
        if node.is_load and node.id in memory and node.id not in ordered:
            yield from (EdgeView(node.id, store, 0, IMPLIED) for store in stores[place(node)])


class _NodeTable:
    """Most nodes are the same from phase to phase, so the page holds each version once."""

    def __init__(self) -> None:
        self._rows: dict[tuple[NodeView, int | None, tuple[int, ...]], int] = {}

    def add(self, graph: Snapshot) -> list[int]:
        closing = back_edges(graph)
        inputs: dict[int, list[int]] = {node.id: [] for node in graph.nodes}
        for edge in graph.edges:
            inputs[edge.target] += edge.source, _KIND_NUMBERS[edge.kind], int(edge in closing)
        blocks = {each: block.id for block in graph.blocks or () for each in block.nodes}
        rows = self._rows
        keys = [(node, blocks.get(node.id), tuple(inputs[node.id])) for node in graph.nodes]
        return [rows.setdefault(key, len(rows)) for key in keys]

    def rows(self) -> list[tuple[object, ...]]:
        return [
            (
                node.id,
                visible(node.label),
                node.role,
                visible(node.type),
                block,
                _operand(node),
                inputs,
                node.line,
            )
            for node, block, inputs in self._rows
        ]


def _operand(node: NodeView) -> str | None:
    """How a constant or a parameter reads when it is written into its users."""
    if not is_leaf(node):
        return None
    text = node.label.partition("[")[2][:-1].rpartition("debug name: ")[2]
    text = text.removeprefix("object:")
    is_numbered = node.operator == "Parameter" and text.isdigit()
    return visible(f"param {text}" if is_numbered else text or node.operator)
