"""All that the page's scripts are told, to lay out the models' graphs side by side."""

from typing import Any

from msgspec import to_builtins

from ..snapshot import NodeView, Snapshot
from .history import History, back_edges, is_leaf, outline, visible, with_changes
from .marks import MARKS
from .text import listing

_TITLES = {
    "click": ("Click's thesis", "one memory value"),
    "c2": ("HotSpot C2", "a slice for each class"),
    "firm": ("libFirm", "loads yield memory"),
    "graal": ("Graal", "fixed until reads float"),
    "turbofan": ("TurboFan", "an effect chain"),
    "maglev": ("Maglev", "order in a block"),
}
_KIND_NUMBERS = {name: number for number, name in enumerate(MARKS)}


def page_data(history: History) -> dict[str, Any]:
    table = _NodeTable()
    steps = _steps(history)
    models = [_model(name, phases, steps, table) for name, phases in history.models.items()]
    return {
        "source": history.source,
        "warnings": [visible(warning) for warning in history.warnings],
        "kinds": to_builtins(list(MARKS.values())),
        "steps": [visible(name) for name, _ in steps],
        "models": models,
        "nodes": table.rows(),
    }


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
    for phase, changed in with_changes(phases):
        graph = _graph(phase, table) if changed else graphs[-1]
        graphs.append({**graph, "name": visible(phase.phase)})
    # At a step that it lacks, a model shows its latest graph.
    indices, at = {key: index for index, key in enumerate(_keys(phases))}, [0]
    for step in steps:
        at.append(indices.get(step, at[-1]))
    title, about = _TITLES.get(name, (visible(name), ""))
    last = phases[-1]
    return {
        "name": name,
        "title": title,
        "about": about,
        "phases": graphs,
        "at": at[1:],
        "listings": [listing(outline(last)), listing(last)] if last.blocks else None,
    }


def _graph(phase: Snapshot, table: "_NodeTable") -> dict[str, Any]:
    counts = {"nodes": len(phase.nodes), "loads": phase.loads, "stores": phase.stores}
    return {**counts, "whole": table.add(phase), "outline": table.add(outline(phase))}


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
