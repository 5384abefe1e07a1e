"""The parts of the learned automata that can repeat."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

from .automaton import Node
from .model import Model

T = TypeVar("T", bound=Hashable)


def components(successors: Mapping[T, Iterable[T]]) -> dict[T, int]:
    """The strongly connected component of each vertex. Edges never lead to a higher number."""
    component: dict[T, int] = {}
    low: dict[T, int] = {}
    pending: list[T] = []
    for root in successors:
        if root in low:
            continue
        low[root] = len(low)
        pending.append(root)
        path = [(root, low[root], iter(successors[root]))]
        while path:
            vertex, index, edges = path[-1]
            for after in edges:
                if after not in low:
                    low[after] = len(low)
                    pending.append(after)
                    path.append((after, low[after], iter(successors.get(after, ()))))
                    break
                if after not in component:
                    low[vertex] = min(low[vertex], low[after])
            else:
                path.pop()
                if low[vertex] == index:
                    number = len(component)
                    while vertex not in component:
                        component[pending.pop()] = number
                else:
                    low[path[-1][0]] = min(low[path[-1][0]], low[vertex])
    return component


def looping_pairs(model: Model, thread: int) -> set[tuple[Node, int]]:
    """The (node, value) pairs from which every move could be part of an endless run.

    A run that cannot end is at last confined to states whose enabled moves are all of this kind.
    """
    graph: dict[Node, list[Node]] = {}
    for node, _, _, after, _ in model.edges(thread):
        graph.setdefault(node, []).append(after)
    component = components(graph)
    enabled, leaving = set(), set()
    for node, value, _, after, _ in model.edges(thread):
        enabled.add((node, value))
        if component[node] != component[after]:
            leaving.add((node, value))
    return enabled - leaving
