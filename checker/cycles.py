"""The parts of the learned automata that can repeat."""

from ..protocol.graphs import components
from .model import Model, Pair, Position


def loops_of(model: Model, thread: int) -> dict[Position, int]:
    """A number for each position. Two have the same one if each leads to the other."""
    graph: dict[Position, list[Position]] = {position: [] for position in model.positions[thread]}
    for position, _, _, move in model.steps(thread):
        graph[position].append(move.after)
    return components(graph, graph.__getitem__)


def cycling_positions(model: Model) -> set[Position]:
    """Those to which a thread can come back."""
    found = set()
    for thread in range(len(model.names)):
        component = loops_of(model, thread)
        found |= {p for p, _, _, m in model.steps(thread) if component[p] == component[m.after]}
    return found


def looping_pairs(model: Model, thread: int) -> set[Pair]:
    """The pairs from which every move could be part of an endless run.

    A run that cannot end is at last confined to states whose enabled moves are all of this kind.
    """
    steps, component = list(model.steps(thread)), loops_of(model, thread)
    enabled = {(position, value) for position, value, _, _ in steps}
    return enabled - {(p, v) for p, v, _, move in steps if component[p] != component[move.after]}
