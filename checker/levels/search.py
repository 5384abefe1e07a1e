"""Explicit search with its reductions: choosing them, and starting again when one proves false."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import factorial, prod
from random import Random

import numpy as np

from ...protocol.lifecycle import WaitForStart
from ..automaton import Edge
from ..coverage import configuration_cells
from ..engines import TableRun
from ..findings import Finding, Step
from ..independence import Independence
from ..model import Model, Pair, Stop
from ..python.libraries import Refusal
from ..small import Small
from ..symmetry import (
    Asymmetric,
    Atom,
    Seed,
    Symmetry,
    find_classes,
    held_threads,
    joined_by,
    may_hold,
    objection,
)
from .phase import Phase, permuted
from .store import Array, Layout, distinct

_PROBES = 4
_PROBE_STEPS = 2000
_MOST_OBJECTIONS = 4


class _Restart(Exception):
    pass


class Explicit:
    """Without `order` or `symmetry`, the first finding is a shortest one."""

    def __init__(self, model: Model, *, order: bool, symmetry: bool) -> None:
        self.model = model
        self.phases: list[Phase] = []
        self._independence = Independence(model) if order else None
        self._candidates = model.alike() if symmetry else []
        self._probes: list[list[Step]] = []
        self._wasted = 0

    @property
    def states(self) -> int:
        return sum(phase.store.count for phase in self.phases)

    @property
    def work(self) -> int:
        return self._wasted + sum(phase.work for phase in self.phases)

    @property
    def classes(self) -> list[list[int]]:
        symmetry = self.phases[0].symmetry if self.phases else None
        return symmetry.classes if symmetry else []

    @property
    def covered(self) -> int:
        """About how many states those stand for, at most."""
        return self.states * prod(factorial(len(each)) for each in self.classes)

    def reductions(self) -> list[str]:
        found = [f"symmetry among {len(each)} threads" for each in self.classes]
        return found + ["partial order"] * any(phase.tables.safe.any() for phase in self.phases)

    def search(self) -> Iterator[Finding | None]:
        """Each violation that is met, and None now and then."""
        while True:
            self._wasted, self.phases = self.work, []
            try:
                yield from self._attempt()
                return
            except Asymmetric as asymmetric:
                self._object(asymmetric)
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
            if (state := phase.trapped()) is not None:
                if phase.symmetry and phase.symmetry.held:
                    self._stop_holding()  # The thread that was held might have ended it.
                yield Small(self.model).lasso(phase.path(state))
                return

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
        yield from self._properties(phase)

    def _properties(self, phase: Phase) -> Iterator[Finding]:
        yield from ()

    def _prefix(self) -> tuple[list[Step], Seed]:
        """Steps that every run might as well begin with, such as main's starting the others."""
        model, run, steps = self.model, TableRun(self.model), list[Step]()
        while self._candidates and self._independence and not model.watched and len(steps) < 500:
            moving = [t for t in run.order if run.moves(t)]
            self._independence.update()
            safe = [t for t in moving if self._independence.is_safe(run.positions[t])]
            thread = (safe or moving or [0])[0]
            moves = run.moves(thread)
            starts = any(type(position.message) is WaitForStart for position in run.positions)
            if not starts or not run.ready or (not safe and len(moving) != 1):
                break
            if isinstance(moves, Stop) or len(moves) != 1:
                break
            steps.append((thread, 0))
            run.take(thread, moves[0])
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
        while moving := [thread for thread in run.order if run.moves(thread)]:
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
            return permuted(phase.path(int(exits[sources[image]])), threads)

        def check() -> None:
            if not self._alive(symmetry).isdisjoint(dead):
                raise _Restart

        yield from self._run(Phase(model, (images, layout), way, self._independence, None), check)

    def _alive(self, symmetry: Symmetry) -> set[int]:
        others = [each for t, each in enumerate(self.model.positions) if t not in symmetry.held]
        return {position.cell for each in others for position in each} | self.model.watched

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
                moves = pair[0].moves[pair[1]]
                for choice, move in enumerate(() if isinstance(moves, Stop) else moves):
                    if not move.edge.confirmed:
                        yield move.edge, partial(self._way, phase, pair, choice)

    def _way(self, phase: Phase, pair: Pair, choice: int) -> list[Step]:
        last, threads = (pair[0].thread, choice), list(range(len(self.model.names)))
        while pair not in phase.met:
            source = phase.symmetry.derived[pair] if phase.symmetry else None
            assert source is not None
            pair, swap = source
            threads = [threads[swap.thread(thread)] for thread in range(len(threads))]
        return [*permuted(phase.follow(phase.met[pair]), threads), last]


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
