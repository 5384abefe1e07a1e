"""The parts of the learned automata that can repeat."""

from ..protocol.graphs import components
from .model import Model, Pair, Position


def looping_pairs(model: Model, thread: int) -> set[Pair]:
    """The pairs from which every move could be part of an endless run.

    A run that cannot end is at last confined to states whose enabled moves are all of this kind.
    """
    steps = list(model.steps(thread))
    graph: dict[Position, list[Position]] = {position: [] for position in model.positions[thread]}
    for position, _, _, move in steps:
        graph[position].append(move.after)
    component = components(graph, graph.__getitem__)
    enabled = {(position, value) for position, value, _, _ in steps}
    return enabled - {(p, v) for p, v, _, move in steps if component[p] != component[move.after]}
