"""One check from start to end: a sample, or a search and the confirmation of what it learned."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from itertools import tee
from random import Random
from threading import Event
from typing import Any

from msgspec import structs

from ..actors.scenario import MAX_STEPS, Setup
from ..drivers.policies import in_bursts
from ..protocol.errors import InputError, unknown
from . import coverage
from .automaton import Unbounded
from .confirm import confirm
from .contest import OutOfRoom
from .engines import SteppedRun
from .exhaustive import Exhaustive
from .findings import Finding, Reached, Step
from .hash_seeds import SEEDS, Elsewhere, compare_hash_seeds
from .model import Faulty, Model, NamesAnOrder, names
from .names import NamesMatter
from .options import DEFAULT_RUNS, Options, Report
from .ordered.exhaustive import OrderedExhaustive
from .ordered.model import OrderedModel, foreseen
from .python.libraries import Refusal
from .sampling import Policy, Sampler, Tally
from .shrink import shrinks
from .small import Small
from .supervisor import Supervisor

# A scenario that cannot be searched gets this many, which may still find a violation.
_FEW_RUNS = 20
MAX_LISTED = 1_000_000
_LIVELOCK_STATES = 30_000

# Samples seeds elsewhere, and yields the tallies in order: None for a part that must be done here.
Spread = Callable[[Policy, int, Iterable[range]], Iterator[Tally | None]]


class Search:
    def __init__(
        self,
        setup: Setup,
        options: Options,
        elsewhere: Elsewhere | None,
        spread: Spread | None = None,
    ) -> None:
        self._setup = setup
        self._options = options
        self._elsewhere = elsewhere
        self._spread = spread
        self._max_steps = setup.step_limit(options.max_steps)
        self._supervisor = Supervisor(options.timeout, options.max_memory)
        self._pulse = self._supervisor.pulse
        self._report = Report()
        self._exhaustive: Exhaustive | None = None
        self._tally = Tally()
        self._ordered = False

    def run(
        self, progress: Callable[[Report], None] | None = None, cancelled: Event | None = None
    ) -> Report:
        reason = self._supervisor.run(
            self._work, lambda: progress(self._so_far()) if progress else None, cancelled or Event()
        )
        report = self._so_far()
        report.cut_short = reason or report.cut_short
        return report

    def _so_far(self) -> Report:
        report = structs.replace(self._report, findings=list(self._report.findings))
        if not report.exhaustive:
            report.states = self._exhaustive.states if self._exhaustive else 0
            report.runs, report.outcomes = self._tally.runs, len(self._tally.outcomes)
        return report

    def _work(self) -> None:
        options = self._options
        if options.samples:
            policy: Policy = "pct" if options.strategy == "pct" else "random"
            return self._sample(policy, options.runs or DEFAULT_RUNS)
        if self._runs_on():
            self._report.cut_short = f"one run had not ended after {self._max_steps:,} steps"
            return None
        try:
            self._exhaust()
        except Faulty:
            self._report.findings = [Finding("exception", [])]
        except (Unbounded, OutOfRoom) as unbounded:
            # Nobody asked for a sample, so one that passes proves nothing, and is inconclusive.
            self._report.cut_short = str(unbounded)
            if options.reach is None and not self._report.findings:
                self._sample("random", _FEW_RUNS)

    def _runs_on(self) -> bool:
        """Whether a scenario that has a step limit of its own, as a script does, meets it.

        A script never repeats a state, so learning an endless one would take very long to fail.
        """
        if self._setup.scenario.max_steps == MAX_STEPS or self._options.reach is not None:
            return False
        run = SteppedRun(self._setup)
        in_bursts(run, Random(0).random, self._max_steps)
        return run.finish()[0] == "inconclusive"

    def _exhaust(self) -> None:
        if (goal := self._options.reach) is not None:
            with closing(self._search(goal)) as model:
                if self._report.findings:
                    return
                known = [*model.places, *coverage.unreached(model)]
            if not any(names(place, goal) for place in known):
                raise unknown("place to reach", goal, {p.rpartition("::")[2] for p in known})
        self._search(None).close()

    def _search(self, goal: str | None, **off: bool) -> Model:
        options, report = self._options, self._report
        try:
            model = self._model(merge=options.merge, goal=goal, **off)
            with closing(model):
                if goal and any(names(place, goal) for place in model.places):
                    report.findings, report.shortest = [Finding("ok", [])], True
                    return model
                if isinstance(model, OrderedModel):
                    self._exhaustive = OrderedExhaustive(self._setup, model, options, report)
                else:
                    self._exhaustive = Exhaustive(model, options, report)
                reached = self._exhaustive.run()
                if report.findings:
                    self._compare_hash_seeds(model, [each.steps for each in report.findings])
                elif reached is not None and goal is None:
                    self._conclude(model, reached)
                return model
        except NamesMatter as matter:
            report.findings = []
            return self._search(goal, **off, **{matter.option: False})
        except NamesAnOrder:
            report.findings, self._ordered = [], True
            return self._search(goal, **off)

    def _model(self, **options: Any) -> Model:
        kind = OrderedModel if self._ordered else Model
        return kind(self._setup, pulse=self._pulse, megabytes=self._options.max_memory, **options)

    @property
    def _as_searched(self) -> Setup:
        """The setup on whose runs the search's schedules can be taken."""
        return foreseen(self._setup, self._report.uses)

    def _conclude(self, model: Model, reached: Reached) -> None:
        report = self._report
        confirmation = confirm(self._as_searched, model, reached)
        if confirmation.finding is not None:
            report.method, report.shortest = "confirmation", False
            return self._shrink_on_real_code(confirmation.finding)
        report.confirmed, report.confirming_runs = (
            confirmation.stretches,
            len(confirmation.schedules),
        )
        self._compare_hash_seeds(model, confirmation.schedules)
        report.outcomes = reached.outcomes()
        if self._options.list_outcomes:
            if report.outcomes > MAX_LISTED:
                raise InputError(
                    f"{report.outcomes:,} outcomes are over the {MAX_LISTED:,} that can be listed"
                )
            report.results = sorted(set(reached.results()))
        if not self._ordered:
            report.configurations = coverage.configurations(model, reached)
            slowest = coverage.time_to_safepoint(model, reached)
            report.time_to_safepoint, report.slowest_to_stop = slowest
        report.left_out = model.process.left_out
        report.orders = coverage.orders(model)
        report.unreached = coverage.unreached(model)
        report.uses_protocol = coverage.uses_protocol(model)
        report.states, report.reductions = reached.states, reached.reductions()
        report.exhaustive = True

    def _compare_hash_seeds(self, model: Model, schedules: list[list[Step]]) -> None:
        if self._elsewhere and (doubt := model.isolation.sets.doubt):
            again = None if self._report.findings else self._options
            compare_hash_seeds(self._as_searched, schedules, again, self._elsewhere, doubt)
            self._report.hash_seeds, self._report.hash_doubt = len(SEEDS), doubt

    def _sample(self, policy: Policy, runs: int) -> None:
        report, tally, first = self._report, self._tally, self._options.seed
        report.method, report.planned_runs, report.uses = policy, runs, None
        seeds, sampler = range(first, first + runs), Sampler(self._setup, policy, self._max_steps)
        with closing(sampler):
            if self._spread is None:
                sampler.sample(seeds, tally, self._pulse)
            else:
                size = max(1, min(2000, len(seeds) // 40))
                parts, sent = tee(seeds[i : i + size] for i in range(0, len(seeds), size))
                tallies: Any = self._spread(policy, self._max_steps, sent)
                with closing(tallies):
                    for part, found in zip(parts, tallies, strict=True):
                        self._pulse()
                        tally.add(found or sampler.sample(part, Tally(), self._pulse))
                        if tally.verdict != "ok":
                            break
        if self._options.list_outcomes:
            report.results = sorted(tally.outcomes)
        if tally.verdict == "inconclusive":
            self._look_for_livelock(seeds[tally.runs - 1])
        elif tally.verdict != "ok":
            finding = sampler.finding(seeds[tally.runs - 1])
            if finding.verdict in ("ok", "inconclusive"):
                raise unrepeatable(self._setup)
            self._shrink_on_real_code(finding)

    def _shrink_on_real_code(self, finding: Finding) -> None:
        findings = self._report.findings = [finding]
        budget = 20_000 if self._report.cut_short else 150_000
        for findings[0] in shrinks(
            finding, lambda: SteppedRun(self._as_searched), budget, self._pulse
        ):
            pass

    def _look_for_livelock(self, seed: int) -> None:
        report = self._report
        if report.cut_short is None:
            report.cut_short = (
                f"the run of seed {seed} had not ended after {self._max_steps:,} steps"
            )
            with (
                suppress(Unbounded, Refusal, NamesAnOrder),
                closing(
                    Model(self._setup, twins=False, anonymous=False, pulse=self._pulse)
                ) as model,
            ):
                found = next(filter(None, Small(model).search(_LIVELOCK_STATES)), None)
                report.findings = [found] if found else []


def unrepeatable(setup: Setup) -> Refusal:
    return Refusal(
        f"a schedule of {setup.scenario.name} failed once and then passed, so its threads depend "
        "on something besides their replies: a global, a clock or `random`"
    )
