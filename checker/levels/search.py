"""Explicit search with its reductions: choosing them, and starting again when one proves false."""

from collections.abc import Iterator
from math import exp, log

import numpy as np

from ..contest import OutOfRoom
from ..coverage import configuration_cells
from ..fairness import Fairness
from ..findings import Finding, Step
from ..independence import Independence
from ..plan import Plan, Restart
from ..small import Small
from ..symmetry import (
    Asymmetric,
    Symmetry,
    may_hold,
)
from .endless import starvation, trapped
from .monitor import Lopsided
from .phase import Phase
from .store import Layout
from .stored import Stored
from .tables import STATE_SHIFT

# How many levels a rate of growth is taken over.
_TREND = 4


def forecast(levels: list[int]) -> int:
    """How many states there will be, if growth slows twice as fast as it has been slowing."""
    now, before = (
        log(levels[-1 - back] / levels[-1 - back - _TREND]) / _TREND for back in (0, _TREND)
    )
    slowing = max(2 * (before - now) / _TREND, now / 20)
    total, size = sum(levels), float(levels[-1])
    while (now := now - slowing) > 0:
        total += int(size := size * exp(now))
    return total


class Explicit(Stored):
    """With a plan that reduces nothing, the first finding is a shortest one."""

    def __init__(self, plan: Plan, fair: Fairness | None = None) -> None:
        super().__init__(plan.model)
        self._plan, self._fair = plan, fair
        self._independence = Independence(self.model) if plan.order else None
        self._wasted = 0

    @property
    def work(self) -> int:
        return self._wasted + sum(phase.work for phase in self.phases)

    @property
    def covered(self) -> int:
        """About how many states those stand for, at most."""
        return self.states * self._plan.images

    def search(self) -> Iterator[Finding | None]:
        """Each violation that is met, and None now and then."""
        while True:
            self._wasted, self.phases = self.work, []
            try:
                yield from self._attempt()
                return
            except Asymmetric as asymmetric:
                self._plan.object(asymmetric, self.phases[0].latest() if self.phases else None)
            except Lopsided:
                self._plan.give_up()
            except Restart:
                pass
            self._plan.revise()

    def _attempt(self) -> Iterator[Finding | None]:
        prefix, seed, classes = self._plan.prefix, self._plan.seed, self._plan.classes
        layout = Layout(self.model.sizes())
        first = layout.bits(list(seed), np.array(list(seed.values()), np.int64)).sum(1)[:, None]
        symmetry = Symmetry(self.model, classes, seed) if classes else None
        phase = Phase(self.model, (first, layout), lambda _: prefix, self._independence, symmetry)
        yield from self._run(phase)
        if symmetry and symmetry.held:
            yield from self._after_joins(phase, symmetry)
            if not may_hold(self.model, symmetry.held):
                self._plan.stop_holding()
        for phase in self.phases if not self.model.goal else ():
            if (state := trapped(phase)) is not None:
                if phase.symmetry and phase.symmetry.held:
                    self._plan.stop_holding()  # The thread that was held might have ended it.
                yield Small(self.model).lasso(phase.path(state))
                return
        if self._fair:
            yield starvation(self.phases[0], self._fair)

    def _run(self, phase: Phase) -> Iterator[Finding | None]:
        self.phases.append(phase)
        # One mistake is seldom alone, so it pays to go on for a while and learn of the others.
        patience = float("inf")
        for finding in phase.search():
            phase.guard()
            self._foresee(phase)
            if finding and finding.verdict == "deadlock" and phase.symmetry and phase.symmetry.held:
                finding = self._plan.let_go(finding)
            yield finding
            patience = min(patience, 1.3 * phase.work) if phase.mistaken else patience
            if phase.work > patience:
                break
        if phase.mistaken:
            raise Restart

    def _foresee(self, phase: Phase) -> None:
        """Give up early if the levels grow in a way that the memory cannot hold."""
        limit, levels = self.model.megabytes << 20, phase.levels
        if phase.nbytes > limit / 8 and len(levels) > _TREND * 2 and levels[-1]:
            needed = forecast(levels) * phase.nbytes // phase.store.count
            if needed > 2 * limit:
                growth = (levels[-1] / levels[-1 - _TREND]) ** (1 / _TREND) - 1
                raise OutOfRoom(
                    f"the search would outgrow the memory limit of {self.model.megabytes:,} MB. "
                    f"After {len(levels):,} levels, each still has {growth:.0%} more states than "
                    f"the last, which points to over {needed >> 20:,} MB"
                )

    def _after_joins(self, phase: Phase, symmetry: Symmetry) -> Iterator[Finding | None]:
        """Go on from every image of the states in which the held threads have all ended."""
        model, layout, exits = self.model, phase.layout, np.concatenate([[], *phase.exits])
        if not len(exits := exits.astype(np.int64)):
            return
        # What only they touched is put back as it was, or each order of them would be a state.
        counted = {model.cell_numbers.get(name) for name in configuration_cells(model)}
        dead = set(range(len(layout.mask) - len(model.names))) - self._alive(symmetry) - counted
        variables = [len(model.names) + cell for cell in dead]
        for swap in symmetry.swaps * len(symmetry.members):
            variables = [v for v in variables if swap.variables.get(v, v) in variables]
        initial = np.array([symmetry.seed.get(v, 0) for v in variables], np.int64)
        states = phase.store.states[:, exits] & ~layout.only(variables)
        states |= layout.bits(variables, initial).sum(1)[:, None]
        assert phase.canonical is not None
        images, sources, order = phase.canonical.images(states)

        def way(image: int) -> list[Step]:
            threads = phase.before(list(range(len(model.names))), order[:, image].tolist())
            return phase.follow(int(exits[sources[image]]) << STATE_SHIFT, threads)

        def guard() -> None:
            if not self._alive(symmetry).isdisjoint(dead):
                raise Restart

        yield from self._run(Phase(model, (images, layout), way, self._independence, None, guard))

    def _alive(self, symmetry: Symmetry) -> set[int]:
        others = [each for t, each in enumerate(self.model.positions) if t not in symmetry.held]
        return {position.cell for each in others for position in each} | self.model.watched
