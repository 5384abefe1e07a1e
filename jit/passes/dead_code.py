"""Removes what computes a value that nothing needs, even if it sits in a chain."""

from .. import operators as ops
from ..graph import Graph, Node
from ..operators import Sort

_ONLY_A_VALUE = frozenset({Sort.PURE, Sort.STATE, Sort.LOAD, Sort.ALLOCATE})


def _is_removable(node: Node) -> bool:
    return node.op.sort in _ONLY_A_VALUE or node.op in (ops.Phi, ops.LoopExitValue, ops.TypeGuard)


def remove_dead_code(graph: Graph, *, fresh_objects: bool = False) -> None:
    """With `fresh_objects`, an object that is only stored to goes too, with those stores."""
    nodes = graph.trim()
    stores_into: dict[Node, list[Node]] = {}
    stack = []
    for node in nodes:
        object = node.values[0].original if node.op.sort is Sort.STORE else node
        if fresh_objects and object is not node and object.op.sort is Sort.ALLOCATE:
            stores_into.setdefault(object, []).append(node)
        elif not _is_removable(node):
            stack.append(node)
    needed = set(stack)
    while stack:
        node = stack.pop()
        for each in (*node.values, *node.state, *stores_into.get(node, ())):
            if each not in needed:
                needed.add(each)
                stack.append(each)
    for node in nodes:
        if node not in needed:
            node.remove()
