"""What the explicit search assumes about symmetry, and how it backs down when that proves false."""

from math import factorial, prod
from random import Random

from ..protocol.lifecycle import Start, WaitForStart
from .coverage import configuration_cells
from .engines import TableRun
from .findings import Finding, Step
from .model import Model, Pair, Stop
from .python.libraries import Refusal
from .symmetry import Asymmetric, Seed, find_classes, held_threads, joined_by, objection

_PROBES = 4
_PROBE_STEPS = 2000
_MOST_OBJECTIONS = 4


class Restart(Exception):
    """The search has assumed something false, and must begin again."""


class Plan:
    """The search starts from `seed`, to which `prefix` leads, and sorts each of the `classes`."""

    def __init__(self, model: Model, *, order: bool, symmetry: bool) -> None:
        self.model = model
        self.order = order
        self._candidates = model.alike() if symmetry else []
        self._declared = model.declared_alike if symmetry else []
        self._probes: list[list[Step]] = []
        self.revise()

    def revise(self) -> None:
        self.prefix, self.seed = self._prefix()
        self.classes = self._classes(self.prefix, self.seed)

    @property
    def images(self) -> int:
        """The most states that one stored state can stand for."""
        return prod(factorial(len(each)) for each in self.classes)

    def give_up(self) -> None:
        self._candidates = self._declared = []

    def _prefix(self) -> tuple[list[Step], Seed]:
        """Threads that main starts one by one are alike only once it has started them all.

        Starting commutes with every step, so each run might as well begin with it, and with the
        steps before it that only one thread can take.
        """
        model, run, steps = self.model, TableRun(self.model), list[Step]()
        counted = configuration_cells(model)
        while self._candidates and self.order and run.ready and len(steps) < _PROBE_STEPS:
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
        for group in self._declared:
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

    def object(self, asymmetric: Asymmetric, run: list[Step] | None) -> None:
        """Keep the run that showed a symmetry to be false, so that it is not tried again."""
        if any(set(asymmetric.threads) <= set(group) for group in self._declared):
            self._refuse(asymmetric)
        if run is None or len(self._probes) >= _MOST_OBJECTIONS:
            self._candidates = [g for g in self._candidates if asymmetric.threads[0] not in g]
        else:
            self._probes.append(run)

    def _refuse(self, asymmetric: Asymmetric | None) -> None:
        why = asymmetric.explain(self.model) if asymmetric else "a thread acts between their joins"
        raise Refusal(f"the threads that were declared symmetric are not: {why}.")

    def stop_holding(self) -> None:
        joined = held_threads(self.model, self._candidates)
        self._candidates = [group for group in self._candidates if group[0] not in joined]
        self._declared = []
        raise Restart

    def let_go(self, finding: Finding) -> Finding:
        """A deadlock is a real one if the threads that were held get no further than joining."""
        run, steps = TableRun(self.model), list(finding.steps)
        for thread, choice in steps:
            run.take(thread, run.moves(thread)[choice])  # type: ignore[arg-type]
        while moving := [thread for thread in run.order if run.ready and run.moves(thread)]:
            moves = run.moves(thread := moving[0])
            if joined_by(self.model, run.positions[thread]) is None or isinstance(moves, Stop):
                self.stop_holding()
            steps.append((thread, 0))
            run.take(thread, moves[0])  # type: ignore[arg-type]
        return finding._replace(steps=steps)
