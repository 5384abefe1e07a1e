"""Reading what V8 writes under --trace-turbo.

The phases are decoded one at a time, because the whole is often not JSON: V8 leaves the file open
if it crashes, and does not escape the strings in the bytecode listing that follows them.
"""

import json
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, ValidationError, convert

from ...protocol.errors import InputError
from ..snapshot import EdgeView, NodeView, Snapshot
from .history import History
from .marks import MARKS
from .v8_nodes import v8_node
from .v8_schedule import Schedule
from .v8_sources import Function, Inlining, Position, Sources

_DECODER = json.JSONDecoder(strict=False)
_BETWEEN = re.compile(r"[\s,]*")

Id = Annotated[int, Meta(ge=0, lt=2**31)]


class _Node(Struct, rename="camel"):
    id: Id
    opcode: str
    label: str = ""
    title: str = ""
    live: bool = True
    opinfo: str = ""
    type: str = ""
    source_position: Position | None = None
    # Only in the files that we write.
    role: Literal["control", "memory", "call", "value", "check", "state"] | None = None
    access: str = ""


class _Edge(Struct):
    source: int
    target: int
    index: int
    type: str
    kind: str = ""


class _Graph(Struct):
    nodes: list[_Node]
    edges: list[_Edge]


class _Phase(Struct):
    name: str
    type: str
    data: Any = None
    model: str = "turbofan"


def read_trace_turbo(text: str, file: str) -> History:
    reader = _Reader(text, file)
    try:
        sources = reader.sources()
        for phase in reader.phases():
            reader.add(phase, sources)
    except ValidationError as error:
        raise InputError(f"{reader.place()}: not what --trace-turbo writes: {error}") from None
    if not reader.models:
        cause = "it holds no sea of nodes. Turboshaft and Maglev graphs are not read"
        raise InputError(reader.warnings[0] if reader.warnings else f"{file}: {cause}")
    models = {name: tuple(phases) for name, phases in reader.models.items()}
    (own, *others), warnings = sources.texts, tuple(reader.warnings)
    return History(own.name or "(anonymous)", file, own.text, models, warnings, 1, tuple(others))


class _Reader:
    def __init__(self, text: str, file: str) -> None:
        self._text, self._file, self._at = text, file, 0
        self._orderings: dict[str, tuple[int, int]] = {}  # By opcode: effect and control inputs.
        self.models: dict[str, list[Snapshot]] = {}
        self.warnings: list[str] = []

    def place(self) -> str:
        line = self._text.count("\n", 0, self._at) + 1
        return f"{self._file}:{line}"

    def sources(self) -> Sources:
        function = convert(self._member("function"), Function | str)
        return Sources(
            Function(function) if isinstance(function, str) else function,
            convert(self._member("sources"), dict[int, Function], str_keys=True),
            convert(self._member("inlinings"), dict[int, Inlining], str_keys=True),
        )

    def _member(self, name: str) -> Any:
        key = re.search(rf'"{name}"\s*:\s*', self._text)
        found = key and self._decode(key.end())
        return found[0] if found and isinstance(found[0], dict | str) else {}

    def phases(self) -> Iterator[_Phase]:
        key = re.search(r'"phases"\s*:\s*\[', self._text)
        if key is None:
            raise InputError(f'{self._file} has no "phases", so --trace-turbo did not write it')
        end = key.end()
        while gap := _BETWEEN.match(self._text, end):
            if self._text.startswith("]", gap.end()) or not (found := self._decode(gap.end())):
                return
            phase, end = found
            yield convert(phase, _Phase)

    def _decode(self, start: int) -> tuple[Any, int] | None:
        self._at = start
        try:
            return _DECODER.raw_decode(self._text, start)
        except (ValueError, RecursionError) as error:
            self._at = getattr(error, "pos", start)
            self.warnings.append(f"{self.place()}: the file is cut off or damaged from here on")
            return None

    def add(self, phase: _Phase, sources: Sources) -> None:
        earlier = self.models.get(phase.model, [])
        name = phase.name.removeprefix(f"{phase.model}: ")
        if phase.type == "graph":
            graph = convert(phase.data, _Graph)
            self._learn_orderings(graph)
            snapshot = Snapshot(name, phase.model, *_graph(graph, sources))
        elif phase.type == "schedule":
            schedule = Schedule(convert(phase.data, str), earlier[-1] if earlier else None, sources)
            snapshot = schedule.snapshot(name, phase.model, self._orderings)
        else:
            return
        if snapshot.nodes:
            self.models[phase.model] = [*earlier, snapshot]

    def _learn_orderings(self, graph: _Graph) -> None:
        for opcode, opinfo in {node.opcode: node.opinfo for node in graph.nodes}.items():
            if found := re.search(r"(\d{1,9}) eff (\d{1,9}) ctrl in", opinfo):
                self._orderings[opcode] = int(found[1]), int(found[2])


def _graph(graph: _Graph, sources: Sources) -> tuple[tuple[NodeView, ...], tuple[EdgeView, ...]]:
    live = {node.id: node for node in graph.nodes if node.live}
    edges = [
        EdgeView(edge.source, edge.target, edge.index, _kind(edge, live[edge.source]))
        for edge in graph.edges
        if edge.source in live and edge.target in live
    ]
    edges.sort(key=lambda edge: (edge.target, edge.index))
    return tuple(_view(live[id], sources) for id in sorted(live)), tuple(edges)


def _kind(edge: _Edge, source: _Node) -> str:
    # V8 counts the frame state of a call or a deoptimisation among its values.
    name = "frame-state" if source.opcode == "FrameState" else edge.kind or edge.type
    return name if name in MARKS else "value"


def _view(node: _Node, sources: Sources) -> NodeView:
    label, title, type = map(sources.restore, (node.label, node.title, node.type))
    line = sources.line(node.source_position)
    if node.role is None:
        return v8_node(node.id, node.opcode, label, title, type, line)
    operator, accesses = label.partition("[")[0], (node.access == "load", node.access == "store")
    return NodeView(node.id, operator, label, node.role, *accesses, type, node.opcode, line)
