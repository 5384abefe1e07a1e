"""Graphs for Graphviz: one picture, with a box for each phase that changed something."""

from collections import Counter
from collections.abc import Iterator

from ..snapshot import Snapshot
from .history import History, back_edges, counts, visible, with_changes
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
        '  graph [fontname=Helvetica labelloc=t nodesep=0.2 ranksep=0.3 color="#d1d9e0"]',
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
    for node in phase.nodes:
        label = node.label[:_LONGEST_LABEL] + "…" * (len(node.label) > _LONGEST_LABEL)
        text = _quoted(f"{node.id} {label}", places.get(node.id, ""))
        yield f"{prefix}{node.id} [label={text} {_STYLES[node.role]}]"
    totals = Counter((edge.target, edge.kind) for edge in phase.edges)
    positions: Counter[tuple[int, str]] = Counter()
    closing = back_edges(phase)
    for edge in phase.edges:
        key, mark = (edge.target, edge.kind), MARKS[edge.kind]
        # Inputs of one kind are numbered, since their order has a meaning.
        label = mark.tag or (str(positions[key]) if totals[key] > 1 else "")
        positions[key] += 1
        ends, head = (edge.source, edge.target), f"arrowhead={mark.head}"
        if edge in closing:  # Written downwards, so that the loop's header stays on top.
            ends, head = (edge.target, edge.source), f"dir=back arrowtail={mark.head}"
        yield f"{prefix}{ends[0]} -> {prefix}{ends[1]} [{head} {_attributes(mark, label)}]"


def _line(mark: Mark) -> str:
    if not mark.dashes:
        return "solid"
    return "dashed" if int(mark.dashes.split()[0]) > 3 else "dotted"


def _attributes(mark: Mark, label: str) -> str:
    text = f'class="{mark.name}" style={_line(mark)} penwidth={mark.width}'
    text += f' color="{mark.colour}"'
    return f'{text} label=" {label}" fontcolor="{mark.colour}"' if label else text


def _in_words(mark: Mark) -> str:
    return f"{mark.words}: {mark.tag or 'thick' * (mark.width > 2) or _line(mark)}"


def _quoted(*lines: str) -> str:
    # Graphviz reads both backslash escapes and HTML entities in a label.
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(visible(line).translate(escapes) for line in lines if line) + '"'
