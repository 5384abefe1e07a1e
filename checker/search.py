"""Choosing a search, and running it to a report that holds nothing of the scenario's own."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import tee
from math import prod
from random import Random
from threading import Event
from typing import TYPE_CHECKING, Any, Literal, get_args

from msgspec import Struct, structs

from ..actors.scenario import Setup
from ..drivers.policies import in_bursts
from ..protocol.errors import InputError, unknown
from . import coverage
from .automaton import Unbounded
from .engines import Recorded, Run, SteppedRun, TableRun
from .explicit import Explicit
from .findings import Finding, Reached
from .model import Model, names
from .python.reach import Refusal
from .sampling import Policy, Sampler, Tally
from .shrink import shrinks
from .supervisor import supervise

if TYPE_CHECKING:
    from .symbolic import Symbolic

Strategy = Literal["exhaustive", "explicit", "symbolic", "random", "pct"]

DEFAULT_RUNS = 1000
# For a scenario that is sampled because even one run of it is long.
LONG_RUNS = 20
# A scenario with too many states gets as many runs as take about this many steps in all.
_MANY_STATES_STEPS = 30_000
_MANY_STATES_RUNS = 200
# Explicit search always gets this far, so small models never load the decision diagrams.
_FIRST_STATES = 4000
_NARROW_STATES = 1_500_000
_SMALL_PRODUCT = 100_000
# A cell with more values than this is beyond the decision diagrams.
_MANY_VALUES = 50_000
_SHORTEST_STATES = 60_000
_WARM_UP_RUNS = 40


class Options(Struct, frozen=True):
    strategy: Strategy | None = None
    runs: int | None = None
    seed: int = 0
    timeout: float | None = None
    max_memory: int = 4096
    max_steps: int | None = None
    reach: str | None = None
    merge: bool = True

    def __post_init__(self) -> None:
        if self.strategy not in (None, *get_args(Strategy)):
            raise unknown("strategy", str(self.strategy), get_args(Strategy))
        for name in ("runs", "timeout", "max_memory", "max_steps"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"{name} must be more than 0, not {value}")
        if self.reach is not None and self.strategy in get_args(Policy):
            raise InputError("reach needs an exhaustive search, not a sample")
        if self.runs is not None and self.strategy not in (None, *get_args(Policy)):
            raise InputError(f"runs is for the random and pct strategies, not {self.strategy}")


class Report(Struct):
    method: str = "explicit"
    finding: Finding | None = None
    # Why it ended without covering all that was asked.
    cut_short: str | None = None
    # Why it sampled, if nobody asked it to.
    sampled_because: str = ""
    exhaustive: bool = False
    shortest: bool = False
    states: int = 0
    runs: int = 0
    planned_runs: int = 0
    outcomes: int = 0
    configurations: int = 0
    time_to_safepoint: int | None = 0
    slowest_to_stop: str | None = None
    unreached: list[str] = []


# Samples seeds elsewhere, and yields the tallies in order: None for a part that must be done here.
Spread = Callable[[Policy, int, bool, Iterable[range]], Iterator[Tally | None]]


class _TooManyStates(Exception):
    pass


class Search:
    def __init__(self, setup: Setup, options: Options, spread: Spread | None = None) -> None:
        self._setup = setup
        self._options = options
        self._spread = spread
        self._max_steps = setup.step_limit(options.max_steps)
        by_default = options.strategy is None and options.reach is None
        self._most_states = setup.scenario.sample_beyond_states if by_default else None
        self._report = Report()
        self._explicit: Explicit | None = None
        self._symbolic: Symbolic | None = None
        self._tally = Tally()
        self._steps_of_a_run = 1

    def run(
        self, progress: Callable[[Report], None] | None = None, cancelled: Event | None = None
    ) -> Report:
        reason = supervise(
            self._work,
            timeout=self._options.timeout,
            megabytes=self._options.max_memory,
            tick=lambda: progress(self._so_far()) if progress else None,
            cancelled=cancelled or Event(),
        )
        report = self._so_far()
        report.cut_short = reason or report.cut_short
        return report

    def _so_far(self) -> Report:
        report = structs.replace(self._report)
        if not report.exhaustive:
            explicit, symbolic = self._explicit, self._symbolic
            report.states = max(
                explicit.count() if explicit else 0, symbolic.states if symbolic else 0
            )
            report.runs, report.outcomes = self._tally.runs, len(self._tally.outcomes)
        return report

    def _work(self) -> None:
        options, report = self._options, self._report
        long = self._is_long()
        if options.strategy == "pct":
            return self._sample("pct", tables=not long)
        if options.strategy == "random" or options.runs is not None:
            return self._sample("random", tables=not long)
        if long and options.strategy is None and options.reach is None:
            limit = self._setup.scenario.sample_beyond
            report.sampled_because = f"One run takes more than {limit:,} steps, too many to search."
            return self._sample("random", tables=False, runs=LONG_RUNS)
        try:
            self._exhaust()
        except _TooManyStates:
            report.sampled_because = (
                f"There are over {self._most_states:,} states, too many to search."
            )
            runs = min(_MANY_STATES_RUNS, _MANY_STATES_STEPS // self._steps_of_a_run)
            self._sample("random", tables=False, runs=max(LONG_RUNS, runs))
        except Unbounded as unbounded:
            report.cut_short = str(unbounded)
            if options.reach is None:
                self._sample("random", tables=False, runs=LONG_RUNS)

    def _is_long(self) -> bool:
        if (limit := self._setup.scenario.sample_beyond) is None:
            return False
        run = SteppedRun(self._setup)
        in_bursts(run, Random(0).random, limit)
        self._steps_of_a_run += run.steps
        return run.finish()[0] == "inconclusive"

    def _exhaust(self) -> None:
        goal, merge = self._options.reach, self._options.merge
        if goal is not None:
            with closing(Model(self._setup, merge=merge, goal=goal)) as model:
                if any(names(p, goal) for thread in model.threads for p in thread.first_places):
                    self._report.finding, self._report.shortest = Finding("ok", []), True
                    return
                if self._find(model) is None:
                    return
                known = [*model.places, *coverage.unreached(model)]
            if not any(names(place, goal) for place in known):
                raise unknown("place to reach", goal, {p.rpartition("::")[2] for p in known})
        with closing(Model(self._setup, merge=merge)) as model:
            if (reached := self._find(model)) is not None:
                self._cross_check(model)
                self._summarise(model, reached)

    def _find(self, model: Model) -> Reached | None:
        """Put a way to a violation in the report; or, if there is none, return all states."""
        report, strategy = self._report, self._options.strategy
        self._explicit = explicit = Explicit(model)
        finding = None
        if strategy != "symbolic":
            first = float("inf") if strategy == "explicit" else self._most_states or _FIRST_STATES
            finding = explicit.search(first)
            if finding is None and not explicit.finished and self._most_states:
                raise _TooManyStates
            if finding is None and not explicit.finished and _is_narrow(explicit):
                finding = explicit.search(_NARROW_STATES)
                if finding is None and any(len(c.values) > _MANY_VALUES for c in model.cells):
                    finding = explicit.search()
            if finding is None and explicit.finished:
                return explicit
            report.shortest = finding is not None
        if finding is None:
            report.method = "random"
            if (finding := _warm_up(model)) is None or strategy == "symbolic":
                from .symbolic import Symbolic

                report.method = "symbolic"
                self._symbolic = Symbolic(model)
                if (finding := self._symbolic.search()) is None:
                    return self._symbolic
            report.finding = finding
            if strategy != "symbolic":
                shortest = explicit.search(_NARROW_STATES if model.goal else _SHORTEST_STATES)
                if shortest is not None:
                    finding, report.method, report.shortest = shortest, "explicit", True
        self._shrink(finding, lambda: TableRun(model), 400_000)
        return None

    def _shrink(self, finding: Finding, new_run: Callable[[], Run], budget: int) -> None:
        self._report.finding = finding
        if finding.verdict not in ("livelock", "ok"):
            for self._report.finding in shrinks(finding, new_run, budget):
                pass

    def _cross_check(self, model: Model) -> None:
        """The tables were learned a thread at a time. Whole runs must agree with them."""
        for seed in range(2):
            runs = TableRun(model), SteppedRun(self._setup)
            for run in runs:
                in_bursts(run, Random(seed).random, 20_000)
            if len({(run.steps, run.finish()) for run in runs}) > 1:
                raise Refusal(
                    f"the threads of {self._setup.scenario.name} behave differently together "
                    f"(seed {seed}) than alone, so they share something besides messages"
                )

    def _summarise(self, model: Model, reached: Reached) -> None:
        report = self._report
        report.outcomes = reached.outcomes()
        report.configurations = coverage.configurations(model, reached)
        report.time_to_safepoint, report.slowest_to_stop = coverage.time_to_safepoint(
            model, reached
        )
        report.unreached = coverage.unreached(model)
        report.states = reached.count()
        report.exhaustive = True

    def _sample(self, policy: Policy, *, tables: bool, runs: int = DEFAULT_RUNS) -> None:
        report, tally, first = self._report, self._tally, self._options.seed
        report.method, report.planned_runs = policy, self._options.runs or runs
        seeds = range(first, first + report.planned_runs)
        with closing(Sampler(self._setup, policy, self._max_steps, tables=tables)) as sampler:
            if self._spread is None:
                sampler.sample(seeds, tally)
            else:
                size = max(1, min(2000, len(seeds) // 40))
                parts, sent = tee(seeds[i : i + size] for i in range(0, len(seeds), size))
                tallies: Any = self._spread(policy, self._max_steps, tables, sent)
                with closing(tallies):
                    for part, found in zip(parts, tallies, strict=True):
                        tally.add(found or sampler.sample(part, Tally()))
                        if tally.verdict != "ok":
                            break
            if tally.verdict == "inconclusive":
                self._look_for_livelock(seeds[tally.runs - 1], tables)
            elif tally.verdict != "ok":
                finding = sampler.finding(seeds[tally.runs - 1])
                if finding.verdict in ("ok", "inconclusive"):
                    raise unrepeatable(self._setup)
                # Always on the stepped driver: what the tables hold depends on who sampled.
                self._shrink(
                    finding, lambda: SteppedRun(self._setup), 150_000 if tables else 20_000
                )

    def _look_for_livelock(self, seed: int, tables: bool) -> None:
        report = self._report
        limit = f"the run of seed {seed} had not ended after {self._max_steps:,} steps"
        report.cut_short = report.cut_short or limit
        if tables:
            try:
                with closing(Model(self._setup)) as model:
                    report.finding = Explicit(model).search(_SHORTEST_STATES)
            except (Unbounded, Refusal):
                pass


def unrepeatable(setup: Setup) -> Refusal:
    return Refusal(
        f"a schedule of {setup.scenario.name} failed once and then passed, so its threads depend "
        "on something besides their replies: a global, a clock or `random`"
    )


def _is_narrow(explicit: Explicit) -> bool:
    """Whether the states are not a product of many: the threads are few, or seldom free to move."""
    if prod(len(thread.nodes) for thread in explicit.model.threads) < _SMALL_PRODUCT:
        return True
    sample = explicit.frontier[:: max(1, len(explicit.frontier) // 50)]
    moves = sum(len({thread for (thread, _), _ in explicit.successors(s)}) for s in sample)
    return moves < 2.3 * len(sample)


def _warm_up(model: Model) -> Finding | None:
    """Learn enough of the tables to order the variables well. That may meet a violation too."""
    finding = None
    for seed in range(_WARM_UP_RUNS):
        in_bursts(run := TableRun(model), Random(seed).random, 5000)
        verdict = run.finish()[0]
        if finding is None and verdict not in ("ok", "inconclusive") and not model.goal:
            in_bursts(again := Recorded(TableRun(model)), Random(seed).random, 5000)
            finding = Finding(verdict, again.taken)
    return finding
