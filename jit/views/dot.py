"""Graphs for Graphviz: one picture, with a box for each phase that changed something."""

from collections import Counter
from collections.abc import Iterator

from ..snapshot import EdgeView, NodeView, Snapshot
from .history import History, back_edges, counts, inputs_of, is_leaf, visible, with_changes
from .marks import MARKS, Mark

_LONGEST_LABEL = 48
_STYLES = {
    "control": 'style=filled fillcolor="#fdeee9" color="#b4321f"',
    "memory": 'style="filled,rounded" fillcolor="#e3effd" color="#0b62c4"',
    "call": 'style="filled,rounded,bold" fillcolor="#e4f5ea" color="#1a7f4b"',
    "value": 'style="filled,rounded" fillcolor="#f6f8fa"',
    "check": 'style="filled,dashed" fillcolor="#fdf6d8"',
    "state": "style=dotted",
}


def to_dot(history: History) -> str:
    shown = [
        phase
        for phases in history.models.values()
        for phase, changed in with_changes(phases)
        if changed
    ]
    kinds = {edge.kind for phase in shown for edge in phase.edges}
    legend = "; ".join(_in_words(mark) for mark in MARKS.values() if mark.name in kinds)
    lines = [
        f"digraph {_quoted(history.function)} {{",
        f"  label={_quoted(history.title, legend)}",
        '  graph [fontname=Helvetica labelloc=t nodesep=0.2 ranksep=0.35 color="#d1d9e0"]',
        # Packing has each box laid out alone, which is many times faster.
        "  graph [pack=true packmode=array_it5]",
        "  node [fontname=Helvetica fontsize=11 shape=box height=0.3]",
        "  edge [fontname=Helvetica fontsize=10 arrowsize=0.7]",
    ]
    for number, phase in enumerate(shown):
        lines.append(f"  subgraph cluster_{number} {{")
        lines += (f"    {line}" for line in _statements(phase, f"p{number}_"))
        lines.append("  }")
    return "\n".join([*lines, "}\n"])


def _statements(phase: Snapshot, prefix: str) -> Iterator[str]:
    yield f"label={_quoted(f'{phase.model} after {phase.phase}', counts(phase))}"
    places = {each: f"B{block.id}" for block in phase.blocks or () for each in block.nodes}
    inputs, closing = inputs_of(phase), back_edges(phase)
    # Long edges from shared constants would tangle the picture, and take Graphviz minutes.
    uses = Counter(edge.source for edge in phase.edges)
    repeated = {node.id: node for node in phase.nodes if is_leaf(node) and uses[node.id] > 1}
    for node in phase.nodes:
        if node.id in repeated:
            continue
        detail = " · ".join(filter(None, (_order(inputs[node.id]), places.get(node.id))))
        yield _node(f"{prefix}{node.id}", node, detail)
        for edge in inputs[node.id]:
            source = f"{prefix}{edge.source}"
            if edge.source in repeated:
                source += f"_{node.id}_{abs(edge.index)}"
                yield _node(source, repeated[edge.source], "")
            yield _edge(source, f"{prefix}{node.id}", MARKS[edge.kind], edge in closing)


def _node(name: str, node: NodeView, detail: str) -> str:
    lines = [f"{node.id} {node.label}", detail]
    cut = [line[:_LONGEST_LABEL] + "…" * (len(line) > _LONGEST_LABEL) for line in lines]
    return f"{name} [label={_quoted(*cut)} {_STYLES[node.role]}]"


def _order(inputs: list[EdgeView]) -> str:
    """The inputs of the first kind that has several, since their order has a meaning."""
    totals = Counter(edge.kind for edge in inputs)
    kind = next((kind for kind, total in totals.items() if total > 1), None)
    return ", ".join(f"#{edge.source}" for edge in inputs if edge.kind == kind)


def _edge(source: str, target: str, mark: Mark, is_back: bool) -> str:
    look = f'class="{mark.name}" style={_line(mark)} penwidth={mark.width} color="{mark.colour}"'
    if mark.tag:
        look += f' label=" {mark.tag}" fontcolor="{mark.colour}"'
    if is_back:  # Written downwards, so that the loop's header stays on top.
        return f"{target} -> {source} [dir=back arrowtail={mark.head} {look}]"
    return f"{source} -> {target} [arrowhead={mark.head} {look}]"


def _line(mark: Mark) -> str:
    if not mark.dashes:
        return "solid"
    return "dashed" if int(mark.dashes.split()[0]) > 3 else "dotted"


def _in_words(mark: Mark) -> str:
    return f"{mark.words}: {mark.tag or 'thick ' * (mark.width > 2) + _line(mark)}"


def _quoted(*lines: str) -> str:
    # Graphviz reads both backslash escapes and HTML entities in a label.
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(visible(line).translate(escapes) for line in lines if line) + '"'
