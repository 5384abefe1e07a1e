"""Who waited for each mutex, and who held it."""

from collections import defaultdict
from dataclasses import dataclass, field

from ..describe import cell_name
from .figures import LockEdge, LockUse, Paths
from .lock_order import LockOrder
from .steps import Handlers, Lane, Run, Step
from .tally import WORST, Histogram, histogram, summarise


@dataclass(slots=True)
class _Mutex:
    acquisitions: int = 0
    # The step that last took it from being free.
    taken: Step | None = None
    depth: int = 0
    max_depth: int = 0
    waits: Histogram = field(default_factory=histogram)
    holds: Histogram = field(default_factory=histogram)
    longest: int = -1
    longest_step: Step | None = None
    unended: list[LockEdge] = field(default_factory=list)


class Locks:
    def __init__(self, run: Run, order: LockOrder) -> None:
        self.guards = Paths()
        self._run = run
        self._lanes = run.lanes
        self._order = order
        self._mutexes: defaultdict[str, _Mutex] = defaultdict(_Mutex)

    def handlers(self) -> Handlers:
        return {"Lock": self._lock, "TryLock": self._try_lock, "Unlock": self._unlock}

    def found_busy(self, step: Step) -> None:
        self._lanes[step.actor].wanted.setdefault(step.cell, step)

    def give_up(self, lane: Lane, now: Step) -> None:
        """Count the thread's waits, which will never end. The holder may have cleaned up by now."""
        place = self._run.place
        while lane.wanted:
            cell, wanted = lane.wanted.popitem()
            mutex, name = self._mutexes[cell], cell_name(cell)
            mutex.waits[now.t - wanted.t] += 1
            if mutex.taken and len(mutex.unended) < WORST:
                holds = place(mutex.taken, f"holds {name}")
                mutex.unended.append(LockEdge(holds, place(wanted, f"locks {name}")))

    def _try_lock(self, step: Step) -> None:
        if step.reply:
            self.guards.fast += 1
            self._lock(step, waits=False)
        else:
            self.guards.slow += 1
            self.found_busy(step)
            self._lanes[step.actor].contender = self._mutexes[step.cell].taken

    def _lock(self, step: Step, waits: bool = True) -> None:
        lane, cell = self._lanes[step.actor], step.cell
        running = waits and not lane.parked
        mutex = self._mutexes[cell]
        mutex.acquisitions += 1
        if cell in lane.wanted:
            mutex.waits[step.t - lane.wanted.pop(cell).t] += 1
        if cell in lane.held:
            mutex.depth += 1
        else:
            if running or lane.held:
                self._order.want(lane, cell, step, running)
            lane.held[cell] = step
            mutex.taken, mutex.depth = step, 1
        if mutex.depth > mutex.max_depth:
            mutex.max_depth = mutex.depth

    def _unlock(self, step: Step) -> None:
        lane, mutex = self._lanes[step.actor], self._mutexes[step.cell]
        mutex.depth -= 1
        if mutex.depth <= 0 and (taken := lane.held.pop(step.cell, None)):
            mutex.holds[duration := step.t - taken.t] += 1
            if duration > mutex.longest:
                mutex.longest, mutex.longest_step = duration, taken
            if self._run.spans is not None:
                self._run.span("hold", lane, taken, step, cell_name(step.cell))

    def close(self, lane: Lane, last: Step) -> None:
        self.give_up(lane, last)
        for cell, taken in lane.held.items():
            if cell in self._mutexes:
                self._run.span("hold", lane, taken, last, cell_name(cell))

    def uses(self) -> list[LockUse]:
        """The most contended first."""
        uses = [_use(cell, mutex) for cell, mutex in self._mutexes.items()]
        return sorted(uses, key=lambda use: (-use.waits.sum_us, -use.holds.sum_us, use.lock))


def _use(cell: str, mutex: _Mutex) -> LockUse:
    step = mutex.longest_step
    holder, at = (step.actor, step.at) if step else (None, None)
    counts = mutex.acquisitions, mutex.max_depth
    times = summarise(mutex.waits), summarise(mutex.holds)
    return LockUse(cell_name(cell), *counts, *times, holder, at, mutex.unended)
