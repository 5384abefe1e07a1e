"""Removes what computes a value that nothing needs, even if it sits in a chain."""

from .. import operators as ops
from ..graph import Graph, Node
from ..operators import Sort

_ONLY_A_VALUE = frozenset({Sort.PURE, Sort.STATE, Sort.LOAD, Sort.ALLOCATE})


def _is_removable(node: Node) -> bool:
    return node.op.sort in _ONLY_A_VALUE or node.op in (ops.Phi, ops.LoopExitValue, ops.TypeGuard)


def remove_dead_code(graph: Graph) -> None:
    nodes = graph.trim()
    stack = [node for node in nodes if not _is_removable(node)]
    needed = set(stack)
    while stack:
        node = stack.pop()
        for each in node.values + node.state:
            if each not in needed:
                needed.add(each)
                stack.append(each)
    for node in nodes:
        if node not in needed:
            node.remove()
