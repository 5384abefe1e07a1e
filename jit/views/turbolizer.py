"""Writing the JSON that V8's Turbolizer opens."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ..js.values import to_code_units
from ..snapshot import EdgeView, NodeView, Snapshot
from .history import History, inputs_of, visible
from .marks import MARKS

# Turbolizer takes a cycle for a loop only if it passes through a Loop, a Phi or an EffectPhi.
_OPCODES = {"MemoryPhi": "EffectPhi", "IoPhi": "EffectPhi"}


def to_turbolizer(history: History) -> str:
    function = {
        "sourceId": -1,
        "functionName": history.function,
        "sourceName": history.file,
        "sourceText": history.source,
        "startPosition": 0,
        "endPosition": len(to_code_units(history.source)),
    }
    positions = _positions(history)
    phases = [
        written
        for model, snapshots in history.models.items()
        for snapshot in snapshots
        for written in _phases(snapshot, f"{model}: " * (len(history.models) > 1), positions)
    ]
    tables = {"nodePositions": {}, "sources": {"-1": function}, "inlinings": {}}
    document = {"function": function, "phases": phases, **tables, "bytecodeSources": {}}
    return json.dumps(document, separators=(",", ":")) + "\n"


def _positions(history: History) -> dict[int, dict[str, Any]]:
    """For each line of the function, what says that a node is at its first word."""
    words = re.finditer(r"^[ \t]*", to_code_units(history.source), re.MULTILINE)
    return {
        line: {"sourcePosition": {"scriptOffset": word.end(), "inliningId": -1}}
        for line, word in enumerate(words, history.first_line)
    }


def _phases(
    snapshot: Snapshot, prefix: str, positions: dict[int, dict[str, Any]]
) -> Iterator[dict[str, Any]]:
    inputs = inputs_of(snapshot)
    results = {(edge.source, MARKS[edge.kind].turbolizer) for edge in snapshot.edges}
    data = {
        "nodes": [
            _node(node, inputs[node.id], results) | positions.get(node.line, {})
            for node in snapshot.nodes
        ],
        "edges": [_edge(edge) for edge in snapshot.edges],
    }
    about = {"model": snapshot.model}
    yield {"name": prefix + snapshot.phase, "type": "graph", "data": data, **about}
    if snapshot.blocks is not None:
        text = "".join(f"{line}\n" for line in _schedule(snapshot, inputs))
        yield {"name": f"{prefix}schedule", "type": "schedule", "data": text, **about}


def _node(node: NodeView, inputs: list[EdgeView], results: set[tuple[int, str]]) -> dict[str, Any]:
    kinds = ("value", "effect", "control")
    taken = Counter(MARKS[edge.kind].turbolizer for edge in inputs)
    numbers = [taken[kind] for kind in kinds] + [int((node.id, kind) in results) for kind in kinds]
    opcode = node.opcode or node.operator
    return {
        "id": node.id,
        "label": visible(node.label),
        "title": visible(node.label),
        "live": True,
        "properties": "",
        "opcode": _OPCODES.get(opcode, opcode),
        "control": node.role == "control",
        "opinfo": "{} v {} eff {} ctrl in, {} v {} eff {} ctrl out".format(*numbers),
        **({"type": node.type} if node.type else {}),
        # Turbolizer ignores keys that it does not know. These two let us read the file back.
        "role": node.role,
        "access": "load" if node.is_load else "store" if node.is_store else "",
    }


def _edge(edge: EdgeView) -> dict[str, Any]:
    ends = {"source": edge.source, "target": edge.target, "index": edge.index}
    return {**ends, "type": MARKS[edge.kind].turbolizer, "kind": edge.kind}


def _schedule(snapshot: Snapshot, inputs: dict[int, list[EdgeView]]) -> Iterator[str]:
    labels = {node.id: visible(node.label) for node in snapshot.nodes}
    for block in snapshot.blocks or ():
        origin = f" <- {_blocks(block.predecessors)}" if block.predecessors else ""
        yield f"--- BLOCK B{block.id} id{block.id}{origin} ---"
        for each in block.nodes:
            sources = ", ".join(str(edge.source) for edge in inputs[each])
            branches = each == block.nodes[-1] and len(block.successors) > 1
            targets = f" -> {_blocks(block.successors)}" if branches else ""
            yield f"  {each}: {labels[each]}{f'({sources})' if sources else ''}{targets}"
        if len(block.successors) == 1:
            yield f"  Goto -> {_blocks(block.successors)}"


def _blocks(ids: tuple[int, ...]) -> str:
    return ", ".join(f"B{each}" for each in ids)
