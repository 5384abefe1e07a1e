"""The parts of the learned automata that can repeat."""

from collections import defaultdict

from ..protocol.graphs import components
from .model import Model, Pair, Position, onward

_MOST_WORK = 100_000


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


def may_be_endless(model: Model) -> bool:
    """False only if the tables alone show that every run can end.

    A cell that no looping step changes has one value all the way round. So a loop that reads a
    variable, and goes round again only if its compare-exchange finds another value there, must end.
    """
    looping = [looping_pairs(model, thread) for thread in range(len(model.names))]
    changed = {
        p.cell for each in looping for p, v in each for m in onward(p.moves[v]) if m.new != v
    }
    for pairs in looping:
        for cell in sorted({position.cell for position, _ in pairs} - changed):
            values = {value for position, value in pairs if position.cell == cell}
            if len(values) * len(pairs) < _MOST_WORK:
                kept = [{(p, v) for p, v in pairs if p.cell != cell or v == one} for one in values]
                others = {(p, v) for p, v in pairs if p.cell != cell}
                pairs = set().union(*map(_on_cycles, [others, *kept]))
        if pairs:
            return True
    return False


def _on_cycles(pairs: set[Pair]) -> set[Pair]:
    graph: defaultdict[Position, list[Position]] = defaultdict(list)
    for position, value in pairs:
        graph[position] += [move.after for move in onward(position.moves[value])]
    loop = components(list(graph), graph.__getitem__)
    return {(p, v) for p, v in pairs if all(loop[p] == loop[m.after] for m in onward(p.moves[v]))}
