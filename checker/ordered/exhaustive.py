"""Covering every state of a scenario that names memory orders."""

from contextlib import closing
from math import inf
from typing import Any, cast

from ...actors.scenario import Setup
from ...protocol.cells import Cell
from ...protocol.lifecycle import Choose
from ...protocol.memory.rules import MAX_BEHIND
from ...protocol.memory.uses import OVERRUN_BEHIND
from ..automaton import Unbounded
from ..engines import SteppedRun
from ..exhaustive import Exhaustive
from ..findings import Reached, Step
from ..small import Small
from .model import OrderedModel, Unforeseen, foreseen
from .reduced import Reduced

# A search without reductions goes this far first, since it finds the shortest schedules.
_SHORTEST_STATES = 600


class OrderedExhaustive(Exhaustive):
    model: OrderedModel

    def __init__(self, setup: Setup, model: OrderedModel, *rest: Any) -> None:
        super().__init__(model, *rest)
        self._setup = setup
        self._restless: set[str] = set()

    def run(self) -> Reached | None:
        model, report = self.model, self._report
        model.warm_up()
        while True:
            model.foresee()
            report.findings, report.uses = [], model.foresight.uses
            try:
                reached = self._search()
                self._shrink()
            except Unforeseen:
                continue
            if model.foresight.overrun and not report.findings:
                raise Unbounded(
                    f"a thread can fall more than {MAX_BEHIND} writes behind on "
                    f"{Cell.of(model.foresight.overrun[0]).label}, and no schedule fails in which "
                    f"it falls at most {OVERRUN_BEHIND} behind. For a proof, bound the loop that "
                    "writes it"
                )
            return reached

    def _search(self) -> Reached | None:
        model, options, report = self.model, self._options, self._report
        if options.fair:
            return super().run()
        reducible = options.partial_order and not (
            options.all or model.goal or model.daemons or model.foresight.overrun
        )
        self._searches = [small := Small(model)]
        report.shortest = True
        if self._collect(small.search(_SHORTEST_STATES if reducible else inf)):
            return None
        if small.finished:
            return small
        self._searches = [
            reduced := Reduced(model, self._translate, options.symmetry, self._restless)
        ]
        if self._collect(reduced.search()):
            report.shortest = False
            return None
        if reduced.finished:
            return cast(Reached, reduced)  # Nobody counts the cells of a world.
        self._searches = [small := Small(model)]
        return None if self._collect(small.search(inf)) else small

    def _translate(self, steps: list[Step], until_stuck: bool) -> list[Step]:
        """The tables' choices, for steps that each say how many writes they miss."""
        taken = []
        with closing(SteppedRun(foreseen(self._setup, self._report.uses))) as run:
            process = run.process
            for number, choice in steps:
                if not run.is_ready(thread := run.order[number]):
                    break  # A race shows as soon as both accesses are pending.
                if choice and type(message := thread.message) is not Choose:
                    ways = process.ways(thread.name, message)
                    choice = process.ordering.choice(message.cell, ways, choice) or 0
                taken.append((number, choice))
                run.step(thread, choice)
            while until_stuck and run.ready:
                before = run.steps
                run.step(thread := run.ready[0])
                taken += [(thread.number, 0)] * (run.steps - before)
        return taken
