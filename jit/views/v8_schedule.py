"""Reading the schedules in a --trace-turbo file."""

import re
from collections.abc import Iterator

from ..snapshot import BlockView, EdgeView, NodeView, Snapshot
from .history import inputs_of
from .v8_nodes import v8_node
from .v8_sources import Sources

_BLOCK = re.compile(r"--- BLOCK B(\d{1,9})\b[^<]*(?:<-(.*))?")
_LINE = re.compile(r" +(\d{1,9}): (\w+)(.*)")
_INPUTS = re.compile(r"(?:^|(?<=\]))\((\d[\d, ]*)\)(?= : |$)")
_SUCCESSORS = re.compile(r" -> ((?:B\d+(?:, )?)+)$")


class Schedule:
    """A schedule is text. It gives each node's inputs, but not their kinds."""

    def __init__(self, text: str, before: Snapshot | None, sources: Sources) -> None:
        self._before = before
        self._sources = sources
        self._lines = {node.id: node.line for node in before.nodes} if before else {}
        self._nodes: dict[int, NodeView] = {}
        self._inputs: dict[int, list[int]] = {}
        self._blocks: list[tuple[int, list[int], list[int], list[int]]] = []
        for line in text.split("\n"):
            if header := _BLOCK.match(line):
                self._blocks.append((int(header[1]), _numbers(header[2] or ""), [], []))
            elif self._blocks:
                self._add(line)

    def _add(self, line: str) -> None:
        _, _, successors, nodes = self._blocks[-1]
        if jump := _SUCCESSORS.search(line):
            successors += _numbers(jump[1])
            line = line[: jump.start()]
        if not (found := _LINE.match(line)) or (id := int(found[1])) in self._nodes:
            return
        opcode, rest = found[2], found[3]
        if inputs := _INPUTS.search(rest):
            parameters, type = rest[: inputs.start()], rest[inputs.end() + 3 :]
        else:
            parameters, _, type = rest.rpartition(" : ") if " : " in rest else (rest, "", "")
        title, type = map(self._sources.restore, (opcode + parameters, type))
        self._nodes[id] = v8_node(id, opcode, title, title, type, self._lines.get(id, 0))
        self._inputs[id] = _numbers(inputs[1]) if inputs else []
        nodes.append(id)

    def snapshot(self, name: str, model: str, orderings: dict[str, tuple[int, int]]) -> Snapshot:
        blocks = tuple(
            BlockView(id, tuple(predecessors), tuple(successors), 0, tuple(nodes))
            for id, predecessors, successors, nodes in self._blocks
        )
        if self._before and self._is_of(self._before):
            return Snapshot(name, model, self._before.nodes, self._before.edges, blocks)
        ids = sorted(self._nodes)
        edges = tuple(edge for id in ids for edge in self._edges(id, orderings))
        return Snapshot(name, model, tuple(self._nodes[id] for id in ids), edges, blocks)

    def _is_of(self, graph: Snapshot) -> bool:
        """Whether the scheduler only placed the nodes of that graph, whose edges have kinds."""
        inputs = inputs_of(graph)
        placed = {
            node.id for node in graph.nodes if node.id in self._nodes or node.role != "control"
        }
        return placed == self._nodes.keys() and all(
            [edge.source for edge in inputs[id]] == sources for id, sources in self._inputs.items()
        )

    def _edges(self, id: int, orderings: dict[str, tuple[int, int]]) -> Iterator[EdgeView]:
        opcode, inputs = self._nodes[id].operator, self._inputs[id]
        if opcode in ("Merge", "Loop", "End", "EffectPhi"):
            effects, controls = (len(inputs), 1) if opcode == "EffectPhi" else (0, len(inputs))
        else:
            guess = int(opcode.startswith(("Check", "Load", "Store", "Call")))
            effects, controls = orderings.get(opcode, (guess, guess))
        for index, source in enumerate(inputs):
            if source in self._nodes:
                later = len(inputs) - index - 1
                kind = "frame-state" if self._nodes[source].operator == "FrameState" else "value"
                if later < effects + controls:
                    kind = "control" if later < controls else "effect"
                yield EdgeView(source, id, index, kind)


def _numbers(text: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d{1,9}", text)]
