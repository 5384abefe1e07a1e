"""Sparse conditional constant propagation, over types with ranges.

It starts from "no value, unreachable" and widens. Until it stops its types are only guesses, so
nothing is rewritten before then.
"""

from collections.abc import Iterable
from heapq import heapify, heappop, heappush

from .. import operators as ops
from .. import types
from ..graph import Graph, Node, dissolve_exit, remove_trivial_phis
from ..operators import Sort
from ..typer import type_of, widened
from ..types import NONE, Type
from .peephole import replace, simplify_check

_TAKEN = {ops.IfTrue: types.TRUE, ops.IfFalse: types.FALSE}
_UNTYPED = frozenset({Sort.STATE, Sort.BUNDLE, Sort.STORE})


def propagate_constants(graph: Graph) -> None:
    nodes = graph.trim()
    reachable = _Propagation(nodes, conditional=True).run()
    for node in nodes:
        folds = node.op.sort is Sort.PURE or node.op in (ops.Phi, ops.LoopExitValue)
        if folds and node.type.is_constant:
            replace(node, graph.singleton(node.type))
    _remove_unreachable(graph, nodes, reachable)


def untag_phis(graph: Graph) -> None:
    """Maglev's share of this: find which phis hold only Smis or only floats."""
    nodes = graph.trim()
    _Propagation(nodes, conditional=False).run()
    for node in nodes:
        if node.op is ops.CheckType and (value := simplify_check(node)):
            node.remove(value)
        elif node.op is ops.ToFloat and node.values[0].type.within(types.DOUBLE):
            node.remove(node.values[0])


class _Propagation:
    def __init__(self, nodes: list[Node], conditional: bool) -> None:
        self._conditional = conditional  # Otherwise every arm is taken, and loops have no ranges.
        self._reachable: set[Node] = set()
        self._before = {node: node.type for node in nodes}
        for node in nodes:
            if node.op is not ops.Constant:
                node.type = NONE
        # Ids follow the source, so a loop settles before the code after it is looked at.
        self._work = [(node.id, node) for node in nodes]
        self._queued = set(nodes)
        self._undecided: list[Node] = []
        heapify(self._work)

    def run(self) -> set[Node]:
        while self._work or self._undecided:
            if self._work:
                node = heappop(self._work)[1]
                self._queued.remove(node)
                self._visit(node)
            elif (branch := self._undecided.pop()).type == NONE:
                # Its condition comes from a check that always fails. Either arm will do.
                branch.type = types.constant(False)
                self._queue(branch.uses)
        return self._reachable

    def _visit(self, node: Node) -> None:
        changed = False
        if node.op in (ops.Merge, ops.Loop):  # Its phis may have gained an input.
            self._queue(node.attached(Sort.PHI))
        if (node.control or node.op is ops.Start) and node not in self._reachable:
            if not self._is_reached(node):
                return
            self._reachable.add(node)
            changed = True
        type = self._type(node)
        if changed or type != node.type:
            node.type = type
            self._queue(node.uses)

    def _is_reached(self, node: Node) -> bool:
        if node.op in (ops.Merge, ops.End):
            return not self._reachable.isdisjoint(node.control)
        if node.op in _TAKEN:
            return bool(node.control[0].type.bits & _TAKEN[node.op])
        return node.op is ops.Start or node.control[0] in self._reachable

    def _type(self, node: Node) -> Type:
        if node.op is ops.Branch:
            self._undecided.append(node)
            return node.type.union(node.values[0].type) if self._conditional else types.BOOLEAN
        if node.op is ops.Phi:
            return self._phi_type(node).narrowed(self._before[node])
        if node.op.sort in _UNTYPED or node.op.sort is Sort.CONTROL or node.op.carries != "values":
            return node.type
        return node.type.union(type_of(node).narrowed(self._before[node]))

    def _phi_type(self, phi: Node) -> Type:
        merge, type = phi.control[0], phi.type
        for value, predecessor in zip(phi.values, merge.control, strict=True):
            if predecessor in self._reachable:
                type = type.union(value.type)
        if merge.op is not ops.Loop:
            return type
        if self._conditional or not type.bits & types.INT:
            return widened(phi.type, type)
        return type.union(types.SMI)

    def _queue(self, users: Iterable[Node]) -> None:
        for user in users:
            if user not in self._queued and user.op is not ops.End:
                self._queued.add(user)
                heappush(self._work, (user.id, user))


def _remove_unreachable(graph: Graph, nodes: list[Node], reachable: set[Node]) -> None:
    ends = [each for each in graph.end.control if each in reachable]
    merges = [node for node in nodes if node.op in (ops.Merge, ops.Loop) and node in reachable]
    phis = [phi for merge in merges for phi in _drop_dead_predecessors(merge, reachable)]
    ends = [each for each in ends if each.op is ops.Return or each.control[0].control[1:]]
    graph.end.set("control", tuple(ends))
    remove_trivial_phis(phis)
    for node in nodes:
        if node not in reachable:
            continue
        if node.op in (ops.Merge, ops.Loop) and len(node.control) == 1:
            for exit in list(node.uses):
                if exit.op is ops.LoopExit and exit.control[1] is node:
                    dissolve_exit(exit)
            node.remove()
        elif node.op in _TAKEN and node.control[0].type.is_constant:
            node.redirect("control", node.control[0].control[0])
    graph.trim()


def _drop_dead_predecessors(merge: Node, reachable: set[Node]) -> list[Node]:
    """Remove them from the merge and from all of its phis together. Gives the phis changed."""
    kept = [index for index, each in enumerate(merge.control) if each in reachable]
    if len(kept) == len(merge.control):
        return []
    phis = merge.attached(Sort.PHI)
    for node, kind in [(merge, "control"), *((phi, phi.op.carries) for phi in phis)]:
        node.set(kind, tuple(node.edges(kind)[index] for index in kept))
    return phis
