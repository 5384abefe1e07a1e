"""Seeded schedules, for a model too large to search. Run number N is the one of seed N.

A run is taken by the real code in a new build, exactly as `run` takes it, so threads may share
Python objects. They may not change what outlives a run.

A long sample takes the same steps again and again, and tables are ten times as fast. They stand in
for a run only if the scenario passes all of the checker's tests of isolation, if nodes are merged
by history alone, and if each of the run's steps has been part of a run that the real code agreed
with. Some runs are still taken both ways, and one difference ends the use of the tables.
"""

from collections.abc import Callable
from random import Random
from typing import Literal

from msgspec import Struct

from ..actors.scenario import Setup
from ..drivers.policies import Engine, by_priority, in_bursts
from ..drivers.stepped import CROWD
from .automaton import Unbounded
from .engines import Outcome, Recorded, SteppedRun, TableRun
from .findings import Ending, Finding
from .model import Faulty, Model, NamesAnOrder
from .python.isolation import WholeRuns
from .python.libraries import Refusal

Policy = Literal["random", "pct"]
# How a run ended, and after how many steps.
Course = tuple[Ending, Outcome, int]

# Watching for a clock is slow, and one that is seldom read leaves each run a true one.
_WATCHED_RUNS = 8
# How many runs are real before any table is tried, and one in how many is real after that.
_REAL_RUNS = 256
_SPOT_CHECK = 64
# Learning a move costs as much as this many real steps.
_COST_OF_LEARNING = 40
_FREE_MOVES = 3000


class Tally(Struct):
    """What some consecutive seeds gave. If `verdict` is not ok, that is the last one's."""

    runs: int = 0
    outcomes: set[Outcome] = set()
    verdict: Ending = "ok"

    def add(self, later: "Tally") -> None:
        self.runs += later.runs
        self.outcomes |= later.outcomes
        self.verdict = later.verdict


class Sampler:
    def __init__(self, setup: Setup, policy: Policy, max_steps: int) -> None:
        self._setup = setup
        self._policy = policy
        self._max_steps = max_steps
        self._random = Random()
        self._inspection = WholeRuns(setup)
        self._length = self._runs = self._steps = 0
        self._model: Model | None = None
        if policy == "pct":
            self._length = max(self._inspection.run("a run", self._measure, watched=True), 8)

    def _measure(self) -> int:
        probe = SteppedRun(self._setup)
        in_bursts(probe, Random(0).random, min(self._max_steps, 10_000))
        probe.finish()
        return probe.steps

    def sample(self, seeds: range, tally: Tally, pulse: Callable[[], None] = lambda: None) -> Tally:
        for seed in seeds:
            pulse()
            verdict, outcome, _ = self._run(seed)
            tally.runs += 1
            if verdict != "ok":
                tally.verdict = verdict
                break
            tally.outcomes.add(outcome)
        return tally

    def close(self) -> None:
        if self._model is not None:
            self._model.close()
        self._model = None

    def _run(self, seed: int) -> Course:
        self._runs += 1
        crowded = len(self._inspection.process.threads) > CROWD  # The tables would wake them all.
        if crowded or self._runs < _REAL_RUNS or (self._runs > _REAL_RUNS and self._model is None):
            return self._real(seed)
        try:
            model = self._model = self._model or Model(
                self._setup, merge="history", twins=False, anonymous=False
            )
            known = len(model.learned)
            self._drive(run := TableRun(model), seed)
            course = *run.finish(), run.steps
        except (Refusal, Unbounded, Faulty, NamesAnOrder):
            self.close()
            return self._real(seed)
        self._steps += run.steps
        if course[0] == "ok" and len(model.learned) == known and self._runs % _SPOT_CHECK:
            return course
        real = self._real(seed)
        if real != course or len(model.learned) > _FREE_MOVES + self._steps / _COST_OF_LEARNING:
            self.close()
        return real

    def _real(self, seed: int) -> Course:
        def take() -> Course:
            self._drive(run := SteppedRun(self._setup), seed)
            return *run.finish(), run.steps

        watched = self._runs <= _WATCHED_RUNS
        return self._inspection.run(f"the run of seed {seed}", take, watched=watched)

    def finding(self, seed: int) -> Finding:
        run = Recorded(SteppedRun(self._setup))
        self._drive(run, seed)
        return Finding(run.run.finish()[0], run.taken)

    def _drive(self, run: Engine, seed: int) -> None:
        self._random.seed(seed)
        if self._policy == "random":
            in_bursts(run, self._random.random, self._max_steps)
        else:
            by_priority(run, self._random.random, self._max_steps, self._length)
