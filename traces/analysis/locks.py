"""Who waited for each mutex, and who held it."""

from collections import defaultdict

from ..describe import cell_name
from .figures import LockUse, Paths
from .lock_order import LockOrder
from .steps import Handlers, Lane, Run, Step
from .tally import histogram, summarise


class _Mutex:
    def __init__(self) -> None:
        self.acquisitions = 0
        self.owner: Lane | None = None
        self.depth = 0
        self.max_depth = 0
        self.waits = histogram()
        self.holds = histogram()
        self.longest = -1
        self.longest_step: Step | None = None
        # The threads that have found it busy, and when.
        self.waiting: dict[str, int] = {}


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
        self._mutexes[step.cell].waiting.setdefault(step.actor, step.t)

    def give_up(self, step: Step) -> None:
        for mutex in self._mutexes.values():
            mutex.waiting.pop(step.actor, None)

    def _try_lock(self, step: Step) -> None:
        if step.reply:
            self.guards.fast += 1
            self._take(self._lanes[step.actor], step, False)
        else:
            self.guards.slow += 1
            self.found_busy(step)
            if owner := self._mutexes[step.cell].owner:
                self._lanes[step.actor].contender = {owner.name: owner.held[step.cell].seq}

    def _lock(self, step: Step) -> None:
        lane = self._lanes[step.actor]
        self._take(lane, step, not lane.parked)

    def _take(self, lane: Lane, step: Step, running: bool) -> None:
        cell = step.cell
        mutex = self._mutexes[cell]
        mutex.acquisitions += 1
        if step.actor in mutex.waiting:
            mutex.waits[step.t - mutex.waiting.pop(step.actor)] += 1
        if cell in lane.held:
            mutex.depth += 1
        else:
            if running or lane.held:
                self._order.want(lane, cell, step, running)
            lane.held[cell] = step
            mutex.owner, mutex.depth = lane, 1
        if mutex.depth > mutex.max_depth:
            mutex.max_depth = mutex.depth

    def _unlock(self, step: Step) -> None:
        lane, mutex = self._lanes[step.actor], self._mutexes[step.cell]
        mutex.depth -= 1
        if mutex.depth <= 0 and (taken := lane.held.pop(step.cell, None)):
            mutex.owner = None
            mutex.holds[duration := step.t - taken.t] += 1
            if duration > mutex.longest:
                mutex.longest, mutex.longest_step = duration, taken
            if self._run.spans is not None:
                self._run.span("hold", lane, taken, step, cell_name(step.cell))

    def close(self, lane: Lane, last: Step) -> None:
        for cell, taken in lane.held.items():
            if cell in self._mutexes:
                self._run.span("hold", lane, taken, last, cell_name(cell))

    def uses(self) -> list[LockUse]:
        """The most contended first."""
        uses = [_use(cell, mutex) for cell, mutex in self._mutexes.items()]
        return sorted(uses, key=lambda use: (-use.waits.sum_us, -use.holds.sum_us, use.lock))


def _use(cell: str, mutex: _Mutex) -> LockUse:
    step = mutex.longest_step
    longest = (step.actor, step.at) if step else (None, None)
    times = summarise(mutex.waits), summarise(mutex.holds)
    return LockUse(cell_name(cell), mutex.acquisitions, mutex.max_depth, *times, *longest)
