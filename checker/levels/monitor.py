"""A scenario's properties, for a batch of states."""

import numpy as np

from ..model import Model, Stop
from ..properties import When, fault, watched_variables
from ..symmetry import Atom, Symmetry
from .store import Array, Layout, StateSet, grown


class Lopsided(Exception):
    """A property holds in a state, but not in one of its images."""


class Monitor:
    """Asks Python only about values of the watched cells that it has not seen together."""

    def __init__(self, model: Model, when: When, symmetry: Symmetry | None) -> None:
        self._model, self._when, self._symmetry = model, when, symmetry
        self._is_wanted = bool(getattr(model.process, when))
        self._basis: object = None
        self.faults: list[Stop | None] = [None]

    def judge(self, states: Array, layout: Layout) -> Array:
        """For each state, the number of its entry in `faults`. That is 0 if it has none."""
        while self._is_wanted:
            variables = [v for v in self._variables() if v < len(layout.mask)]
            if self._basis != (layout, variables):
                self._basis = layout, variables
                self._seen, self._verdicts = StateSet(layout.words), np.zeros(0, np.int64)
            known, watched = self._seen.count, len(self._model.watched)
            numbers = self._seen.number(states & layout.only(variables))
            self._verdicts = grown(self._verdicts, self._seen.count)
            fresh = layout.fields(self._seen.states[:, known:], variables).T.tolist()
            for number, row in enumerate(fresh, known):
                if stop := self._fault(list(zip(variables, row, strict=True))):
                    self._verdicts[number] = len(self.faults)
                    self.faults.append(stop)
                if len(self._model.watched) > watched:  # It was shown too little of the state.
                    self._basis = None
                    break
            else:
                return self._verdicts.take(numbers)
        return np.zeros(states.shape[1], np.int64)

    def _variables(self) -> list[int]:
        """Those that are watched, and their images, which are watched from now on."""
        variables = watched_variables(self._model)
        for variable in variables if self._symmetry else ():
            for swap in self._symmetry.swaps:  # type: ignore[union-attr]
                if (image := swap.variables.get(variable, variable)) not in variables:
                    variables.append(image)
                    self._model.watched.add(image - len(self._model.names))
        return sorted(variables)

    def _fault(self, atoms: list[Atom]) -> Stop | None:
        watched = len(self._model.watched)
        stop = self._of(atoms)
        for image in self._symmetry.orbits([atoms]) if self._symmetry else ():
            if bool(self._of(list(image))) != bool(stop) and len(self._model.watched) == watched:
                raise Lopsided
        return stop

    def _of(self, atoms: list[Atom]) -> Stop | None:
        state = [0] * len(self._model.sizes())
        for variable, value in atoms:
            state[variable] = value
        return fault(self._model, self._when, state)
