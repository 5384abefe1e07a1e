"""Removes loads, stores and checks that an earlier node has made redundant.

It follows a legal schedule and only ever replaces a node by one that comes before it there, so
the graph can still be scheduled afterwards.
"""

from collections.abc import Hashable

from .. import operators as ops
from .. import types
from ..cfg import Block, Cfg
from ..graph import Graph, Node
from ..models import MAGLEV, Model
from ..operators import Sort
from ..scheduler import schedule
from ..typer import result_type
from ..types import Type
from .known_memory import Edges, KnownMemory, ScopedTable, Tables
from .peephole import simplify, simplify_check, weaken

_NEVER_REDUNDANT = frozenset({ops.TypeGuard, ops.StackCheck})
_ARITHMETIC = frozenset({ops.IntAdd, ops.IntSub, ops.IntMul})


def eliminate_redundancy(graph: Graph, model: Model) -> None:
    cfg = Cfg(graph) if model is MAGLEV else schedule(graph, model, early=True)
    memory = Tables(graph, cfg) if model.uses_tables else Edges(graph, cfg)
    _Eliminator(graph, memory, thorough=model is not MAGLEV).run(cfg)


class _Eliminator:
    def __init__(self, graph: Graph, memory: KnownMemory, thorough: bool) -> None:
        self._graph = graph
        self._memory = memory
        self._thorough = thorough  # Also fold and number arithmetic, and learn from branches.
        self._earlier: ScopedTable[Node] = ScopedTable()
        self._bounds = _Bounds()

    def run(self, cfg: Cfg) -> None:
        for block in cfg.blocks:
            self._memory.enter(block)
            if self._thorough:
                self._bounds.learn(block)
            for node in block.nodes:
                better = self._replacement(node, block)
                if better is None:
                    self._memory.record(node)
                else:
                    node.remove(better)

    def _replacement(self, node: Node, block: Block) -> Node | None:
        sort = node.op.sort
        if sort is Sort.LOAD:
            value = self._memory.value_at(node) or self._same_const_field(node, block)
            # A wider value means that this load's check fails. Its users must stay behind that.
            return value if value and value.type.within(node.type) else None
        if sort is Sort.STORE and node.op not in (ops.AddField, ops.AddElement):
            value = self._memory.value_at(node)
            return value if value and value.original is node.values[-1].original else None
        if sort is Sort.CHECK and node.op not in _NEVER_REDUNDANT:
            return self._check(node, block)
        if sort is Sort.PURE and self._thorough:
            return simplify(self._graph, node) or self._same(node, block, node.values)
        return None

    def _same_const_field(self, load: Node, block: Block) -> Node | None:
        """A const field outlives calls: one that stores to it throws this code away."""
        if load.param.const_in is None:
            return None
        return self._same(load, block, load.values[0].original)

    def _check(self, check: Node, block: Block) -> Node | None:
        value = simplify(self._graph, check) if self._thorough else simplify_check(check)
        if value or check.op is ops.TypeGuard:
            return value
        if self._thorough and (proven := self._bounds.prove(check, block)):
            weaken(check, proven)
            return None
        if check.op is ops.CheckMaps:
            key = (check.values[0].original, check.values[1])
            earlier = self._earlier.get(key, block)
            if earlier and set(earlier.param) <= set(check.param):
                return earlier
        elif check.op is ops.CheckType:
            key = (check.values[0], check.values[0])
            earlier = self._earlier.get(key, block)
            if earlier and earlier.type.within(check.param.type):
                return earlier
        else:
            return self._same(check, block, check.values)
        self._earlier.put(key, block, check)
        return None

    def _same(self, node: Node, block: Block, values: Hashable) -> Node | None:
        key = node.op, node.param, values
        earlier = self._earlier.get(key, block)
        if earlier is None:
            self._earlier.put(key, block, node)
        return earlier


class _Bounds:
    """What the branches above a block say about integers."""

    def __init__(self) -> None:
        self._ranges: ScopedTable[Type] = ScopedTable()
        self._less: ScopedTable[bool] = ScopedTable()

    def learn(self, block: Block) -> None:
        arm = block.head
        if arm.op not in (ops.IfTrue, ops.IfFalse):
            return
        test = arm.control[0].values[0]
        if test.op not in (ops.LessThan, ops.LessThanOrEqual):
            return
        a, b = test.values if arm.op is ops.IfTrue else test.values[::-1]
        if a.type.bits != types.INT or b.type.bits != types.INT:
            return
        gap = int((test.op is ops.LessThan) == (arm.op is ops.IfTrue))  # Here, a + gap <= b.
        left, right = self._range(a, block), self._range(b, block)
        below, above = left._replace(high=right.high - gap), right._replace(low=left.low + gap)
        self._ranges.put(a.original, block, left.narrowed(below))
        self._ranges.put(b.original, block, right.narrowed(above))
        if gap:
            self._less.put((a.original, b.original), block, True)

    def _range(self, node: Node, block: Block) -> Type:
        return node.type.narrowed(self._ranges.get(node.original, block) or node.type)

    def prove(self, check: Node, block: Block) -> Type | None:
        """The type of the checked value, if the check cannot fail here."""
        value = check.values[0]
        if check.op is ops.CheckBounds:
            index, length = self._range(value, block), check.values[1]
            below = self._less.get((value.original, length.original), block)
            return types.INDEX if below and index.within(types.INDEX) else None
        if check.op is ops.CheckType and value.op in _ARITHMETIC:
            type = result_type(value.op, [self._range(each, block) for each in value.values])
            return type if type != types.NONE and type.within(check.param.type) else None
        return None
