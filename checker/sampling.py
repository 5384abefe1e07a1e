"""Seeded schedules, for a model too large to search. Run number N is the one of seed N."""

from random import Random
from typing import Literal

from msgspec import Struct

from ..actors.scenario import Setup
from ..drivers.policies import Engine, by_priority, in_bursts
from ..protocol.errors import Verdict
from .automaton import Unbounded
from .engines import Outcome, Recorded, Run, SteppedRun, TableRun
from .findings import Finding
from .model import Model
from .python.isolation import SharingRefusal

Policy = Literal["random", "pct"]

# Learning a move costs about as much as this many steps of the stepped driver.
_COST_OF_LEARNING = 40
_FREE_MOVES = 3000


class Tally(Struct):
    """What some consecutive seeds gave. If `verdict` is not ok, that is the last one's."""

    runs: int = 0
    outcomes: set[Outcome] = set()
    verdict: Verdict = "ok"

    def add(self, later: "Tally") -> None:
        self.runs += later.runs
        self.outcomes |= later.outcomes
        self.verdict = later.verdict


class Sampler:
    """Uses the tables while they pay, and else the stepped driver. No result depends on which."""

    def __init__(self, setup: Setup, policy: Policy, max_steps: int, *, tables: bool) -> None:
        self._setup = setup
        self._policy = policy
        self._max_steps = max_steps
        self._random = Random()
        self._steps = 0
        self._length = 0
        self.model: Model | None = None
        try:
            self.model = Model(setup) if tables else None
        except SharingRefusal:
            self.close()
        if policy == "pct":
            probe = SteppedRun(setup)
            in_bursts(probe, Random(0).random, min(max_steps, 10_000))
            probe.finish()
            self._length = max(probe.steps, 8)

    def close(self) -> None:
        if self.model is not None:
            self.model.close()
        self.model = None

    def new_run(self) -> Run:
        return SteppedRun(self._setup) if self.model is None else TableRun(self.model)

    def sample(self, seeds: range, tally: Tally) -> Tally:
        for seed in seeds:
            try:
                verdict, outcome = self._run(seed)
            except (SharingRefusal, Unbounded):
                self.close()
                verdict, outcome = self._run(seed)
            tally.runs += 1
            if verdict != "ok":
                tally.verdict = verdict
                break
            tally.outcomes.add(outcome)
            if self.model is not None and tally.runs % 16 == 1:  # noqa: SIM102
                if (
                    sum(map(len, self.model.learned))
                    > _FREE_MOVES + self._steps / _COST_OF_LEARNING
                ):
                    self.close()
        return tally

    def finding(self, seed: int) -> Finding:
        run = Recorded(SteppedRun(self._setup))
        self._drive(run, seed)
        return Finding(run.run.finish()[0], run.taken)

    def _run(self, seed: int) -> tuple[Verdict, Outcome]:
        run = self.new_run()
        self._drive(run, seed)
        self._steps += run.steps
        return run.finish()

    def _drive(self, run: Engine, seed: int) -> None:
        self._random.seed(seed)
        if self._policy == "random":
            in_bursts(run, self._random.random, self._max_steps)
        else:
            by_priority(run, self._random.random, self._max_steps, self._length)
