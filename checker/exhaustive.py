"""Covering every state of a model with the search that suits it, and simplifying what it finds."""

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import partial
from random import Random
from typing import Any

from ..drivers.policies import in_bursts
from ..protocol.cells import Cell
from ..protocol.errors import InputError
from .contest import PAIR_WORK, Contest, Contestant, Entry
from .engines import Recorded, TableRun
from .fairness import Fairness
from .findings import Finding, Reached
from .model import Model
from .options import Options, Report
from .plan import Plan
from .shrink import shrinks
from .small import Small

# Loading numpy takes as long as this many look-ups do in plain Python.
_SMALL_LOOK_UPS = 45_000
# The same, in a contest's work.
_NUMPY_FEE = 8_000_000
_WARM_UP_RUNS = 20
_WARM_UP_STEPS = 5000
# How far to go for a shorter way to a violation that has been found, in states and in steps tried.
_SHORTEST_STATES = 300_000
_SHRINKING_STEPS = 200_000


class Exhaustive:
    """Findings go into the report as they come."""

    def __init__(self, model: Model, options: Options, report: Report) -> None:
        self.model, self._options, self._report = model, options, report
        self._searches: list[Any] = []

    @property
    def states(self) -> int:
        return max((search.states for search in self._searches), default=0)

    def run(self) -> Reached | None:
        """All the states; or None, if it has stopped at a violation."""
        options, report = self._options, self._report
        if options.strategy == "symbolic" and self.model.daemons:
            raise InputError("the symbolic strategy cannot search a scenario that has daemons")
        if options.strategy != "symbolic":
            self._searches.append(small := Small(self.model))
            limit = _SMALL_LOOK_UPS // len(self.model.names)
            stopped = self._collect(small.search(limit))
            if stopped or (small.finished and not options.fair and not self._must_verify()):
                report.shortest = True
                self._shrink()
                return None if stopped else small
        report.method, winner = "random", None
        if not self._collect(self._warm_up()):
            self._searches = [contest := Contest(self._entries())]
            report.method = "symbolic" if options.strategy == "symbolic" else "explicit"
            stopped = self._collect(contest.search())
            report.method = type(contest.winner).__name__.lower()
            self._searches, winner = [contest.winner], None if stopped else contest.winner
        if report.findings and options.strategy != "symbolic":
            self._shorten()
        self._shrink()
        return winner

    def _collect(self, findings: Iterator[Finding | None]) -> bool:
        """Returns whether to stop."""
        known = self._report.findings
        for finding in findings:
            if finding and all(finding.signature != each.signature for each in known):
                known.append(finding)
                if not self._options.all:
                    return True
        return False

    def _must_verify(self) -> bool:
        """A symmetry that was declared is verified even where it is not needed."""
        return self._options.symmetry and bool(self.model.declared_alike)

    def _entries(self) -> list[Entry]:
        model, options, entries = self.model, self._options, list[Entry]()
        if options.strategy != "symbolic":
            # Fairness is about the very order of steps, and about each thread by name.
            order, symmetry = (
                on and not options.fair for on in (options.partial_order, options.symmetry)
            )
            plan = Plan(model, order=order, symmetry=symmetry)
            promise = plan.images / (6 * len(model.names))
            entries.append(Entry(partial(_explicit, plan, options.fair), _NUMPY_FEE, promise))
        if options.strategy != "explicit" and not (options.all or options.fair or model.daemons):
            promise = float("inf") if _is_sparse(model) else 0.0
            entries.append(
                Entry(partial(_symbolic, model), PAIR_WORK * len(model.learned), promise)
            )
        return entries

    def _warm_up(self) -> Iterator[Finding]:
        """A few random runs learn enough to plan a search by. They may meet a violation too."""
        for seed in range(_WARM_UP_RUNS):
            in_bursts(run := TableRun(self.model), Random(seed).random, _WARM_UP_STEPS)
            verdict = run.finish()[0]
            wanted = not (
                self.model.goal or self._options.all or self._options.strategy == "symbolic"
            )
            if verdict not in ("ok", "inconclusive") and wanted:
                in_bursts(
                    again := Recorded(TableRun(self.model)), Random(seed).random, _WARM_UP_STEPS
                )
                yield Finding(verdict, again.taken, signature=run.signature)

    def _shorten(self) -> None:
        """Reductions reorder steps, so only a search without them finds a shortest schedule."""
        report = self._report
        wanted: dict[Hashable, int] = {
            f.signature: n for n, f in enumerate(report.findings) if not f.loop
        }
        if not wanted:
            return
        search = _explicit(Plan(self.model, order=False, symmetry=False), None)
        limit = _SHORTEST_STATES * (10 if self.model.goal else 1)
        for finding in search.search():
            if finding and not self._options.all:
                report.findings[0], report.shortest = finding, True
                return
            if finding and finding.signature in wanted:
                report.findings[wanted.pop(finding.signature)] = finding
            if not wanted or search.states > limit:
                return

    def _shrink(self) -> None:
        findings, exactly = self._report.findings, self._options.all
        for index, finding in enumerate(findings):
            new_run = partial(TableRun, self.model, finding.signature if exactly else None)
            for findings[index] in shrinks(finding, new_run, _SHRINKING_STEPS, self.model.pulse):
                pass


def _is_sparse(model: Model) -> bool:
    """Whether most cells are touched by few of the threads. Then the diagrams are tried first."""
    touching = {(p.cell, p.thread) for each in model.positions for p in each if p.cell}
    users = Counter(cell for cell, _ in touching if Cell.of(model.cells[cell].name).kind != "life")
    return 2 * users.total() < len(users) * len(model.names)


def _explicit(plan: Plan, fair: Fairness | None) -> Contestant:
    from .levels.search import Explicit

    return Explicit(plan, fair)


def _symbolic(model: Model) -> Contestant:
    from .diagrams.search import Symbolic

    return Symbolic(model)
