"""What a finished explicit search has reached, in terms of all the states that it stands for."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from ..automaton import Edge
from ..findings import Step
from ..model import Model, Pair, onward
from ..symmetry import Atom
from .phase import Phase
from .store import Array, distinct


class Stored:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.phases: list[Phase] = []

    @property
    def states(self) -> int:
        return sum(phase.store.count for phase in self.phases)

    @property
    def classes(self) -> list[list[int]]:
        symmetry = self.phases[0].symmetry if self.phases else None
        return symmetry.classes if symmetry else []

    def reductions(self) -> list[str]:
        sizes = " and ".join(str(len(each)) for each in self.classes)
        found = [f"symmetry among {sizes} threads"] * bool(sizes)
        return found + ["partial order"] * any(phase.tables.safe.any() for phase in self.phases)

    def _parts(self, variables: Sequence[int], ends: bool = False) -> set[frozenset[Atom]]:
        """What some variables hold together, in every state or every end, and in their images."""
        parts: set[frozenset[Atom]] = set()
        for phase in self.phases:
            rows = [list(zip(variables, row, strict=True)) for row in _rows(phase, variables, ends)]
            parts |= phase.symmetry.orbits(rows) if phase.symmetry else set(map(frozenset, rows))
        return parts

    def count(self, variables: Sequence[int]) -> int:
        return len(self._parts(variables))

    def pairs(self, thread: int, variable: int) -> set[tuple[int, int]]:
        found = set()
        for phase in self.phases:
            both = {(thread, variable)}
            for swap in (
                phase.symmetry.swaps * len(phase.symmetry.members) if phase.symmetry else ()
            ):
                both |= {(swap.thread(t), swap.variables.get(v, v)) for t, v in both}
            rows = [[(t, a), (v, b)] for t, v in both for a, b in _rows(phase, [t, v], False)]
            parts = phase.symmetry.orbits(rows) if phase.symmetry else rows
            found |= {(p[thread], p[variable]) for p in map(dict, parts) if thread in p}
        return found

    def results(self) -> Iterator[tuple[bytes, ...]]:
        for part in self._parts(range(len(self.model.names)), ends=True):
            yield tuple(self.model.positions[t][index].result for t, index in sorted(part))

    def outcomes(self) -> int:
        at, threads = self.model.positions, range(len(self.model.names))
        ending = [phase for phase in self.phases if any(map(len, phase.ends))]
        if len(ending) != 1:
            return len(set(self.results()))
        rows = _rows(ending[0], threads, True)
        results = (tuple([at[t][index].result for t, index in enumerate(row)]) for row in rows)
        if (symmetry := ending[0].symmetry) is None:
            return len(set(results))
        atoms = (
            pair for swap in symmetry.swaps for pair in swap.atoms.items() if pair[0][0] in threads
        )
        if all(at[t][i].result == at[u][j].result for (t, i), (u, j) in atoms):
            return symmetry.arrangements(results)
        return len(set(self.results()))

    def ways(self) -> Iterator[tuple[Edge, Callable[[], list[Step]]]]:
        for phase in reversed(self.phases):
            for pair in reversed(phase.symmetry.derived if phase.symmetry else phase.met):
                for choice, move in enumerate(onward(pair[0].moves[pair[1]])):
                    if not move.edge.stretch.confirmed:
                        yield move.edge, partial(self._way, phase, pair, choice)

    def _way(self, phase: Phase, pair: Pair, choice: int) -> list[Step]:
        last, threads = (pair[0].thread, choice), list(range(len(self.model.names)))
        while pair not in phase.met:
            source = phase.symmetry.derived[pair] if phase.symmetry else None
            assert source is not None
            pair, swap = source
            threads = [threads[swap.thread(thread)] for thread in range(len(threads))]
        return [*phase.follow(phase.met[pair], threads), last]


def _rows(phase: Phase, variables: Sequence[int], ends: bool) -> list[list[int]]:
    layout, states = phase.layout, phase.store.states
    if ends:
        states = states[:, np.concatenate([np.zeros(0, np.int64), *phase.ends])]
    known = [v for v in variables if v < len(layout.mask)]
    mask = layout.only(known)
    part: Array = states[:, distinct(states & mask) if mask.any() else slice(1)]
    return [
        row + [0] * (len(variables) - len(known)) for row in layout.fields(part, known).T.tolist()
    ]
