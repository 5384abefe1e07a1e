"""Data races that another schedule would show.

One step *happens before* another if a chain leads from it to the other, each link being the order
of a thread's own steps, or a release and a later acquire on one cell. Two plain accesses to a
variable race if one is a write and neither happens before the other: the steps between them can
be reordered to bring the two together, while every thread still gets the replies that it had.

Each plain access is marked on its thread's clock (clocks.py). It is compared with the variable's
last write and, if it is a write, with each thread's read since. For example:

    seq  main           compiler       the compiler's clock
     1   write size                    {}
     2   unlock m                      {}           m now carries {main: 1}
     3   write length                  {}
     4                  lock m         {main: 1}
     5                  read size      {main: 1}    it knows of step 1: no race
     6                  read length    {main: 1}    it does not know of step 3: a race

After step 6 the compiler does know of step 3, whose value it read. What it does next may depend
on that value, so no reordering may put it earlier.
"""

from collections import defaultdict

from ...protocol.cells import Cell
from ..describe import cell_name
from .clocks import AtomicClocks, Clock, Clocks, joined
from .figures import Race
from .steps import Run, Step

MAX_RACES = 100


class RaceFinder:
    def __init__(self, run: Run, progress: Clocks) -> None:
        """`progress` is the clocks of lock-order prediction, which atomic accesses also move."""
        self.races: dict[tuple[str, frozenset[str]], Race] = {}
        # Nothing before the first access that can race orders two such accesses.
        self.needed = False
        self._run, self._traits, self._lanes = run, run.traits, run.lanes
        self._progress = progress
        self.clocks = clocks = AtomicClocks(run)
        self._known, self._marks = clocks.known, clocks.marks
        # Each variable's last write, with what its thread knew; and each thread's read since.
        self._writes: dict[str, tuple[str, Step, Clock]] = {}
        self._reads: defaultdict[str, dict[str, Step]] = defaultdict(dict)

    def access(self, step: Step) -> None:
        """Any other step goes straight to the clocks."""
        if step.atomic:
            return self._atomic(step)
        self.needed = True
        traits, thread, cell = self._traits[step.event], self._lanes[step.actor].name, step.cell
        self._marks[thread] = step.seq
        write, reads = self._writes.get(cell), self._reads[cell]
        if write and write[0] != thread and self._races(write[1], thread, step) and traits.acquires:
            writer_knew = self.clocks.including(write[2], write[1])
            self._known[thread] = joined(self._known[thread], writer_knew)
        if traits.releases:
            self._writes[cell] = thread, step, self._known[thread]
            reads.pop(thread, None)
            while reads:
                self._races(reads.popitem()[1], thread, step)
        else:
            reads[thread] = step

    def _atomic(self, step: Step) -> None:
        if self.needed:
            self.clocks.access(step)
        # An atomic variable is how threads signal, so whoever reads one may have waited for it.
        if Cell.of(step.cell).kind == "variable":
            self._progress.order(step)

    def _races(self, first: Step, thread: str, second: Step) -> bool:
        """Whether another thread's earlier access is unordered with this one. If so, reports it."""
        if self.clocks.follows(self._known[thread], first.actor, first.seq):
            return False
        key, name = (first.cell, frozenset((first.at, second.at))), cell_name(first.cell)
        if key not in self.races and len(self.races) < MAX_RACES:
            run = self._run
            places = (
                run.place(s, f"{run.traits[s.event].access}s {name}") for s in (first, second)
            )
            self.races[key] = Race(name, *places)
        return True
