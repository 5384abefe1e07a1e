"""Cycles in a directed graph: of threads that wait, of locks, or of a thread's own steps.

A graph is given as the vertices to start from, and a function from a vertex to its successors, so
only the part that can be reached is ever built. The time is linear in the size of that part, and
nothing recurses, because a chain of waits can be thousands of threads long.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def components(starts: Iterable[T], successors: Callable[[T], Iterable[T]]) -> dict[T, int]:
    """A number for each vertex, the same for two exactly if each can reach the other.

    So an edge is on a cycle if its ends have one number. No edge leads to a higher number.
    """
    groups = enumerate(_strongly_connected(starts, successors))
    return {vertex: number for number, group in groups for vertex in group}


def find_cycle(starts: Iterable[T], successors: Callable[[T], Iterable[T]]) -> list[T]:
    """Vertices that each lead to the next, and the last to the first; or none if there is no cycle.

    Earlier starts and earlier successors are tried first.
    """
    for group in _strongly_connected(starts, successors):
        vertex, members = group[0], set(group)
        if len(group) > 1 or vertex in successors(vertex):
            path: dict[T, int] = {}
            while vertex not in path:
                path[vertex] = len(path)
                vertex = next(after for after in successors(vertex) if after in members)
            return list(path)[path[vertex] :]
    return []


def _strongly_connected(
    starts: Iterable[T], successors: Callable[[T], Iterable[T]]
) -> Iterator[list[T]]:
    """Tarjan's algorithm. Each group comes after those it leads to, and begins at its entrance."""
    # The vertices that have been seen, and have no group yet.
    pending: list[T] = []
    # For each of those, the lowest place in `pending` that it is known to reach.
    low: dict[T, int] = {}
    grouped: set[T] = set()

    def visit(vertex: T) -> tuple[T, int, Iterator[T]]:
        low[vertex] = place = len(pending)
        pending.append(vertex)
        return vertex, place, iter(successors(vertex))

    for start in starts:
        path = [] if start in low else [visit(start)]
        while path:
            vertex, place, edges = path[-1]
            for after in edges:
                if after not in low:
                    path.append(visit(after))
                    break
                if after not in grouped:
                    low[vertex] = min(low[vertex], low[after])
            else:
                path.pop()
                if low[vertex] < place:
                    parent = path[-1][0]
                    low[parent] = min(low[parent], low[vertex])
                else:
                    group, pending[place:] = pending[place:], []
                    grouped.update(group)
                    yield group
