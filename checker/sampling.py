"""Seeded schedules, for a model too large to search. Run number N is the one of seed N.

Each is a whole run of the real code in a new build, exactly as `run` takes it. No table is used,
so threads may share Python objects. They may not change what outlives a run.
"""

from collections.abc import Callable
from contextlib import nullcontext
from random import Random
from typing import Literal

from msgspec import Struct

from ..actors.scenario import Setup
from ..drivers.policies import Engine, by_priority, in_bursts
from .engines import Outcome, Recorded, SteppedRun
from .findings import Ending, Finding
from .python.isolation import Inspection

Policy = Literal["random", "pct"]

# Watching for a clock is slow, and one that is seldom read leaves each run a true one.
_WATCHED_RUNS = 8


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
        self._inspection = Inspection(setup, strict=False)
        self._watched = _WATCHED_RUNS * self._inspection.wary
        self._length = 0
        if policy == "pct":
            probe = SteppedRun(setup)
            in_bursts(probe, Random(0).random, min(max_steps, 10_000))
            probe.finish()
            self._length = max(probe.steps, 8)

    def sample(self, seeds: range, tally: Tally, pulse: Callable[[], None] = lambda: None) -> Tally:
        inspection = self._inspection
        for seed in seeds:
            pulse()
            self._watched -= 1
            with inspection.lookout if self._watched >= 0 else nullcontext():
                self._drive(run := SteppedRun(self._setup), seed)
            verdict, outcome = run.finish()
            inspection.refuse_way_out(inspection.lookout.culprit)
            inspection.lasting.verify(f"the run of seed {seed}")
            tally.runs += 1
            if verdict != "ok":
                tally.verdict = verdict
                break
            tally.outcomes.add(outcome)
        return tally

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
