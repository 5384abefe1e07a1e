"""How each value is used, which decides whether it needs a variable."""

from collections import Counter

from .. import operators as ops
from ..cfg import Block, Cfg
from ..graph import Node
from ..operators import Sort

MAX_DEFERRED_DEPTH = 3


def frames_of(node: Node) -> list[Node]:
    """The frame states of a deoptimisation point, innermost first."""
    states = list(node.state)
    while states and states[-1].state:
        states += states[-1].state
    return states


class Usage:
    def __init__(self, cfg: Cfg, defers: bool) -> None:
        # The phis that the edge out of each block assigns, each with its value.
        self.moves: dict[Block, list[tuple[Node, Node]]] = {block: [] for block in cfg.blocks}
        # Values that only frame states need. They are computed when the code deoptimises.
        self.deferred: set[Node] = set()
        self._uses: Counter[Node] = Counter()
        self._used_in: dict[Node, Block] = {}
        self._saved: dict[Node, int] = {}  # How many deferred nodes lie between it and a state.
        for block in cfg.blocks:
            for phi in block.nodes:
                if phi.op is ops.Phi:
                    for predecessor, value in zip(block.predecessors, phi.values, strict=True):
                        self.moves[predecessor].append((phi, value))
                        self._use(value, predecessor)
        for block in reversed(cfg.blocks):
            for node in reversed(block.nodes):
                if node.op.sort not in (Sort.PHI, Sort.STATE):
                    self._visit(node, block, defers)

    def is_used(self, node: Node) -> bool:
        return node in self._uses or node in self._saved

    def is_used_once_in(self, node: Node, block: Block) -> bool:
        return self._uses[node] == 1 and self._used_in[node] is block and node not in self._saved

    def _use(self, value: Node, block: Block) -> None:
        self._uses[value] += 1
        self._used_in[value] = block

    def _visit(self, node: Node, block: Block, defers: bool) -> None:
        depth = self._saved.get(node, 0) + 1
        only_saved = node in self._saved and node not in self._uses
        if defers and only_saved and node.op.sort is Sort.PURE and depth <= MAX_DEFERRED_DEPTH:
            self.deferred.add(node)
            for value in node.values:
                self._saved[value] = max(depth, self._saved.get(value, 0))
            return
        for value in node.values:
            self._use(value, block)
        for state in frames_of(node):
            for value in state.values:
                self._saved.setdefault(value, 0)
