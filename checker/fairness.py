"""Starvation: a cycle that a fair scheduler could go round for ever, while some thread never ends.

Weak fairness promises a step to a thread that *stays* able to take one, and strong fairness to one
that is able to *again and again*. So a thread that waits for a mutex which others keep taking can
starve under the first, but not under the second.

A strongly connected set of states is one such cycle, if it is fair to every thread. If it is unfair
to a thread, so is every cycle in it that passes a state where that thread could step. Those states
are dropped, and what is left is split again. Memory is fair too: a cycle may not go on reading a
stale value of a variable that it never writes.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from ..protocol.graphs import components
from ..protocol.lifecycle import Choose
from .findings import Step
from .model import Model, Position

Fairness = Literal["weak", "strong"]


class Arc(NamedTuple):
    position: Position
    choice: int
    target: int


# The steps from each state, whether or not they stay among these states.
Graph = dict[int, list[Arc]]


def fair_cycle(
    model: Model, graph: Graph, fairness: Fairness, positions: Callable[[int], list[Position]]
) -> tuple[int, list[Step]] | None:
    """A state on such a cycle, and the steps that lead back to it."""
    enabled = {state: {arc.position.thread for arc in arcs} for state, arcs in graph.items()}
    pending, found = [graph], []
    while pending:
        for part in _cycles(pending.pop()):
            model.pulse()
            stepping = {arc.position.thread for arcs in part.values() for arc in arcs}
            able = [enabled[state] for state in part]
            ignored = (set.intersection if fairness == "weak" else set.union)(*able) - stepping
            kept = _without_endless_staleness(part)
            kept = {state: arcs for state, arcs in kept.items() if not ignored & enabled[state]}
            if kept != part:
                pending.append(kept)
            elif _starves(model, positions(first := min(part)), set.union(*able)):
                found.append((first, part))
    if not found:
        return None
    first, part = min(found, key=lambda each: each[0])
    return first, _tour(part, first, enabled)


def _cycles(graph: Graph) -> Iterator[Graph]:
    """Each strongly connected part that has a step, with only its own steps."""
    number = components(graph, lambda state: [a.target for a in graph[state] if a.target in graph])
    parts: dict[int, Graph] = {}
    for state, arcs in graph.items():
        if inner := [arc for arc in arcs if number.get(arc.target) == number[state]]:
            parts.setdefault(number[state], {})[state] = inner
    return iter(parts.values())


def _stale_cell(arc: Arc) -> str | None:
    message = arc.position.message
    return message.cell if message and arc.choice and type(message) is not Choose else None


def _written_cell(arc: Arc) -> str | None:
    message = arc.position.message
    return message.cell if message and message.access == "write" else None


def _without_endless_staleness(part: Graph) -> Graph:
    allowed = {None, *(_written_cell(arc) for arcs in part.values() for arc in arcs)}
    return {s: [arc for arc in arcs if _stale_cell(arc) in allowed] for s, arcs in part.items()}


def _starves(model: Model, positions: list[Position], ever_able: set[int]) -> bool:
    """A thread that is idle, with nothing ever to do, counts as finished."""
    return any(
        each.thread not in model.daemons and (not each.resting or each.thread in ever_able)
        for each in positions
    )


def _tour(part: Graph, first: int, enabled: dict[int, set[int]]) -> list[Step]:
    """A loop that gives each thread a step if it has one here, and else passes where it cannot."""
    arcs = [arc for each in part.values() for arc in each]
    stepping = {arc.position.thread for arc in arcs}
    goals: list[Callable[[Arc], bool]] = [
        *(lambda arc, t=t: arc.position.thread == t for t in sorted(stepping)),
        *(lambda arc, t=t: t not in enabled[arc.target] for t in sorted(enabled[first] - stepping)),
        *(
            lambda arc, cell=cell: _written_cell(arc) == cell
            for cell in sorted(set(filter(None, map(_stale_cell, arcs))))
        ),
    ]
    tour: list[Arc] = []
    for goal in goals:
        if not any(map(goal, tour)):
            tour += _nearest(part, tour[-1].target if tour else first, goal)
    if tour[-1].target != first:
        tour += _nearest(part, tour[-1].target, lambda arc: arc.target == first)
    return [(arc.position.thread, arc.choice) for arc in tour]


def _nearest(part: Graph, start: int, goal: Callable[[Arc], bool]) -> list[Arc]:
    came_by: dict[int, tuple[int, Arc] | None] = {start: None}
    queue = deque([start])
    while not (last := next(filter(goal, part[state := queue.popleft()]), None)):
        for arc in part[state]:
            if arc.target not in came_by:
                came_by[arc.target] = state, arc
                queue.append(arc.target)
    way = [last]
    while link := came_by[state]:
        state = link[0]
        way.append(link[1])
    return way[::-1]
