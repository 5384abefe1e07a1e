"""Explicit search with its reductions: choosing them, and starting again when one proves false."""

from collections.abc import Callable, Iterator
from math import factorial, prod
from random import Random

import numpy as np

from ...protocol.lifecycle import Start, WaitForStart
from ..coverage import configuration_cells
from ..engines import TableRun
from ..fairness import Fairness
from ..findings import Finding, Step
from ..independence import Independence
from ..model import Model, Pair, Stop
from ..python.libraries import Refusal
from ..small import Small
from ..symmetry import (
    Asymmetric,
    Seed,
    Symmetry,
    find_classes,
    held_threads,
    joined_by,
    may_hold,
    objection,
)
from .endless import starvation, trapped
from .monitor import Lopsided
from .phase import Phase
from .store import Layout
from .stored import Stored
from .tables import STATE_SHIFT

_PROBES = 4
_PROBE_STEPS = 2000
_MOST_OBJECTIONS = 4


class _Restart(Exception):
    pass


class Explicit(Stored):
    """Without `order` or `symmetry`, the first finding is a shortest one."""

    def __init__(
        self, model: Model, *, order: bool, symmetry: bool, fair: Fairness | None = None
    ) -> None:
        super().__init__(model)
        self._fair = fair
        self._independence = Independence(model) if order else None
        self._candidates = model.alike() if symmetry else []
        self._probes: list[list[Step]] = []
        self._wasted = 0

    @property
    def work(self) -> int:
        return self._wasted + sum(phase.work for phase in self.phases)

    @property
    def covered(self) -> int:
        """About how many states those stand for, at most."""
        return self.states * prod(factorial(len(each)) for each in self.classes)

    def search(self) -> Iterator[Finding | None]:
        """Each violation that is met, and None now and then."""
        while True:
            self._wasted, self.phases = self.work, []
            try:
                yield from self._attempt()
                return
            except Asymmetric as asymmetric:
                self._object(asymmetric)
            except Lopsided:
                self._candidates = []
            except _Restart:
                pass

    def _attempt(self) -> Iterator[Finding | None]:
        prefix, seed = self._prefix()
        classes = self._classes(prefix, seed)
        layout = Layout(self.model.sizes())
        first = layout.bits(list(seed), np.array(list(seed.values()), np.int64)).sum(1)[:, None]
        symmetry = Symmetry(self.model, classes, seed) if classes else None
        phase = Phase(self.model, (first, layout), lambda _: prefix, self._independence, symmetry)
        yield from self._run(phase)
        if symmetry and symmetry.held:
            yield from self._after_joins(phase, symmetry)
            if not may_hold(self.model, symmetry.held):
                self._stop_holding()
        for phase in self.phases if not self.model.goal else ():
            if (state := trapped(phase)) is not None:
                if phase.symmetry and phase.symmetry.held:
                    self._stop_holding()  # The thread that was held might have ended it.
                yield Small(self.model).lasso(phase.path(state))
                return
        if self._fair:
            yield starvation(self.phases[0], self._fair)

    def _run(
        self, phase: Phase, check: Callable[[], None] = lambda: None
    ) -> Iterator[Finding | None]:
        self.phases.append(phase)
        # One mistake is seldom alone, so it pays to go on for a while and learn of the others.
        patience = float("inf")
        for finding in phase.search():
            check()
            if finding and finding.verdict == "deadlock" and phase.symmetry and phase.symmetry.held:
                finding = self._let_go(finding)
            yield finding
            patience = min(patience, 1.3 * phase.work) if phase.mistaken else patience
            if phase.work > patience:
                break
        if phase.mistaken:
            raise _Restart

    def _prefix(self) -> tuple[list[Step], Seed]:
        """Threads that main starts one by one are alike only once it has started them all.

        Starting commutes with every step, so each run might as well begin with it, and with the
        steps before it that only one thread can take.
        """
        model, run, steps = self.model, TableRun(self.model), list[Step]()
        counted = configuration_cells(model)
        while self._candidates and self._independence and run.ready and len(steps) < _PROBE_STEPS:
            moving = [run.positions[thread] for thread in run.order if run.moves(thread)]
            starting = [p for p in moving if type(p.message) in (Start, WaitForStart)]
            unstarted = any(type(each.message) is WaitForStart for each in run.positions)
            if not unstarted or model.process.rules or not (starting or len(moving) == 1):
                break
            moves = run.moves((position := (starting or moving)[0]).thread)
            if isinstance(moves, Stop) or moves[1:] or model.cells[position.cell].name in counted:
                break
            steps.append((position.thread, 0))
            run.take(position.thread, moves[0])
        seed = {thread: position.index for thread, position in enumerate(run.positions)}
        return steps, seed | {len(model.names) + c: run.value(c) for c in range(len(model.cells))}

    def _classes(self, prefix: list[Step], seed: Seed) -> list[list[int]]:
        if not self._candidates:
            return []
        model = self.model
        schedules = [*self._probes, *[prefix] * _PROBES]
        runs = [self._pairs_of(steps, n)[len(prefix) :] for n, steps in enumerate(schedules)]
        classes = find_classes(model, self._candidates, seed, runs)
        for group in model.declared_alike:
            if not any(set(group) <= set(each) for each in classes):
                held = held_threads(model, [group])
                found = (objection(model, group[0], t, seed, held, runs) for t in group[1:])
                self._refuse(next(filter(None, found), None))
        return classes

    def _pairs_of(self, steps: list[Step], number: int) -> list[Pair]:
        """The pairs that a run meets, if it goes on at random after these steps."""
        run, random, pairs = TableRun(self.model), Random(number), list[Pair]()
        while run.ready and len(pairs) < len(steps) + _PROBE_STEPS:
            given = steps[len(pairs)] if len(pairs) < len(steps) else None
            # Joiners go last, as they will in the search.
            free = [t for t in run.ready if joined_by(self.model, run.positions[t]) is None]
            thread = given[0] if given else random.choice(free or run.ready)
            position, moves = run.positions[thread], run.moves(thread)
            if moves or given:
                pairs.append((position, run.value(position.cell)))
            if isinstance(moves, Stop) or (given and not moves):
                break
            if moves:
                run.take(thread, moves[given[1]] if given else random.choice(moves))
            else:
                run.block(thread)
        return pairs

    def _object(self, asymmetric: Asymmetric) -> None:
        """Keep the run that showed a symmetry to be false, so that it is not tried again."""
        if any(set(asymmetric.threads) <= set(group) for group in self.model.declared_alike):
            self._refuse(asymmetric)
        pair = self.phases[0].meeting if self.phases else None
        if pair is None or len(self._probes) >= _MOST_OBJECTIONS:
            self._candidates = [g for g in self._candidates if asymmetric.threads[0] not in g]
        else:
            phase = self.phases[0]
            self._probes.append([*phase.follow(phase.met[pair]), (pair[0].thread, 0)])

    def _refuse(self, asymmetric: Asymmetric | None) -> None:
        why = asymmetric.explain(self.model) if asymmetric else "a thread acts between their joins"
        raise Refusal(f"the threads that were declared symmetric are not: {why}.")

    def _stop_holding(self) -> None:
        joined = held_threads(self.model, self._candidates)
        self._candidates = [group for group in self._candidates if group[0] not in joined]
        self.model.declared_alike = []
        raise _Restart

    def _let_go(self, finding: Finding) -> Finding:
        """A deadlock is a real one if the threads that were held get no further than joining."""
        run, steps = TableRun(self.model), list(finding.steps)
        for thread, choice in steps:
            run.take(thread, run.moves(thread)[choice])  # type: ignore[arg-type]
        while moving := [thread for thread in run.order if run.ready and run.moves(thread)]:
            moves = run.moves(thread := moving[0])
            if joined_by(self.model, run.positions[thread]) is None or isinstance(moves, Stop):
                self._stop_holding()
            steps.append((thread, 0))
            run.take(thread, moves[0])  # type: ignore[arg-type]
        return finding._replace(steps=steps)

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

        def check() -> None:
            if not self._alive(symmetry).isdisjoint(dead):
                raise _Restart

        yield from self._run(Phase(model, (images, layout), way, self._independence, None), check)

    def _alive(self, symmetry: Symmetry) -> set[int]:
        others = [each for t, each in enumerate(self.model.positions) if t not in symmetry.held]
        return {position.cell for each in others for position in each} | self.model.watched
