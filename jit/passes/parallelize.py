"""libFirm's way to relax a memory chain: independent accesses fork from it and meet at a Sync."""

from .. import operators as ops
from ..graph import Graph, Node
from ..operators import Sort

MAX_WIDTH = 16


def parallelize_memory(graph: Graph) -> None:
    grouped: set[Node] = set()
    for first in graph.trim():
        if _is_access(first) and first not in grouped:
            group = _run_from(first)
            grouped.update(group)
            if len(group) > 1:
                sync = graph.add(ops.Sync)
                group[-1].redirect("memory", sync)
                for access in group[1:]:
                    access.set("memory", first.memory)
                sync.set("memory", tuple(group))


def _is_access(node: Node) -> bool:
    return node.op.sort in (Sort.LOAD, Sort.STORE)


def are_independent(a: Node, b: Node) -> bool:
    return a.op.sort is b.op.sort is Sort.LOAD or a.param.alias_class != b.param.alias_class


def _run_from(first: Node) -> list[Node]:
    group = [first]
    while len(group) < MAX_WIDTH:
        following, *others = group[-1].users("memory")
        if others or not _is_access(following) or following.control != first.control:
            break
        if not all(are_independent(following, each) for each in group):
            break
        group.append(following)
    return group
