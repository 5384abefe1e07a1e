"""The order of a decision diagram's variables, from what the threads have been seen to touch.

Each cell goes beside the threads that touch it. Only what most threads depend on goes on top: the
cells that they all use, and a hub, such as the thread that flags all the others.
"""

from statistics import fmean
from typing import NamedTuple

from ...protocol.lifecycle import life_cell
from ..automaton import MAX_NODES
from ..model import Model


class Layout(NamedTuple):
    # The variables from the top down, and the bits of each.
    widths: dict[int, int]
    hubs: list[int]
    others: list[int]


def lay_out(model: Model) -> Layout:
    count = len(model.names)
    touched = [{each.cell for each in positions} - {0} for positions in model.positions]
    users: dict[int, list[int]] = {}
    for thread, cells in enumerate(touched):
        for cell in cells:
            users.setdefault(cell, []).append(thread)
    # A cell that has never changed ties no threads together.
    links = {cell: them for cell, them in users.items() if len(model.cells[cell].values) > 1}
    common = {cell for cell, them in users.items() if len(them) > max(2, count / 2)}
    neighbours = [
        [other for cell in sorted(cells - common) for other in links.get(cell, ()) if other != t]
        for t, cells in enumerate(touched)
    ]
    hubs = [t for t in range(count) if len(set(neighbours[t])) > max(1, (count - 1) * 0.6)]
    hubs = hubs if len(hubs) <= count / 3 else []
    others = _chain([t for t in range(count) if t not in hubs], neighbours)

    position = dict.fromkeys(hubs, -2.0) | {t: float(i) for i, t in enumerate(others)}
    for cell, them in users.items():
        near = [position[t] for t in them if t not in hubs]
        position[count + cell] = -1.0 if cell in common or not near else fmean(near) + 0.25
    # Room to grow, since outgrowing a variable means starting again.
    widths = {t: (len(positions) * 2).bit_length() for t, positions in enumerate(model.positions)}
    widths |= {count + c: (len(model.cells[c].values) * 2 - 1).bit_length() for c in users}
    for hub in hubs[:1]:  # At the very top, bits are free. Its life holds each result that it has.
        own = (count + cell for cell, them in users.items() if them == [hub])
        life = (v for v in own if model.cells[v - count].name == life_cell(model.names[hub]))
        widths |= dict.fromkeys([hub, *life], MAX_NODES.bit_length())
    order = sorted(position, key=lambda variable: (position[variable], variable))
    return Layout({variable: widths[variable] for variable in order}, hubs, others)


def _chain(threads: list[int], neighbours: list[list[int]]) -> list[int]:
    """An order in which threads that share cells are close."""
    order = []
    pull = dict.fromkeys(threads, 0.0)
    while pull:
        # With nothing to follow, begin at an end of a chain rather than in its middle.
        chosen = max(pull, key=lambda t: (pull[t], -len(set(neighbours[t])), -t))
        del pull[chosen]
        order.append(chosen)
        for thread in pull:
            pull[thread] /= 2
        for other in neighbours[chosen]:
            if other in pull:
                pull[other] += 1
    return order
