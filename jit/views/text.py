"""Graphs as text: a line for each node, with its inputs by kind."""

from collections.abc import Iterator

from rich.cells import cell_len

from ..snapshot import BlockView, EdgeView, NodeView, Snapshot
from .history import History, counts, inputs_of, visible, with_changes

_WIDEST_COLUMN = 44


def to_text(history: History) -> str:
    parts = [f"Warning: {visible(warning)}" for warning in history.warnings]
    for model, phases in history.models.items():
        parts.append(f"{history.title}, model {visible(model)}")
        for phase, changed in with_changes(phases):
            body = f"{counts(phase)}\n{listing(phase)}" if changed else "no change"
            parts.append(f"After {visible(phase.phase)}: {body}")
    return "\n\n".join(parts) + "\n"


def listing(snapshot: Snapshot) -> str:
    """The nodes by id or, once they are scheduled, block by block in the order that they run."""
    lines = dict(_node_lines(snapshot))
    if snapshot.blocks is None:
        return "\n".join(lines.values())
    found = []
    for block in snapshot.blocks:
        found += [_heading(block), *(lines.pop(each) for each in block.nodes if each in lines)]
    return "\n".join([*found, "In no block", *lines.values()] if lines else found)


def _node_lines(snapshot: Snapshot) -> Iterator[tuple[int, str]]:
    inputs = inputs_of(snapshot)
    heads = [_head(node, inputs[node.id]) for node in snapshot.nodes]
    width = min(max(map(cell_len, heads), default=0), _WIDEST_COLUMN)
    for node, head in zip(snapshot.nodes, heads, strict=True):
        sources: dict[str, list[str]] = {}
        for edge in inputs[node.id]:
            if edge.kind != "value":
                sources.setdefault(edge.kind, []).append(str(edge.source))
        words = [f"{kind} {', '.join(ids)}" for kind, ids in sources.items()]
        if node.type:
            words.append(f": {visible(node.type)}")
        gap = " " * (width - cell_len(head))
        yield node.id, f"{node.id:5}  {head}{gap}  {'  '.join(words)}".rstrip()


def _head(node: NodeView, inputs: list[EdgeView]) -> str:
    values = ", ".join([str(edge.source) for edge in inputs if edge.kind == "value"])
    return visible(f"{node.label}({values})" if values else node.label)


def _heading(block: BlockView) -> str:
    words = [f"B{block.id}"]
    for word, others in (("from", block.predecessors), ("to", block.successors)):
        if others:
            words.append(f"{word} {', '.join(f'B{each}' for each in others)}")
    if block.loop_depth:
        words.append(f"loop depth {block.loop_depth}")
    return "  ".join(words)
