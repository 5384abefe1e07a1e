"""Cycles in the order of locks, which another schedule could turn into a deadlock.

Each time a thread takes a step that could have had to wait, we note a *want*: the lock that it
wanted, and those that it held. A ring of wants, each for a lock that the next one holds, is a
deadlock if all can happen at once. So they must be in different threads, no two may hold the same
lock, and none may come after another because its thread waited for the other's progress.

A safepoint is a reader-writer lock. Each Running thread holds RUNNING, which the initiator wants.
The initiator holds the barrier, which a poll or an Unpark wants, and then STOPPED, which excludes
RUNNING. Likewise main holds the collection barrier while it is Running, because a request for a
collection waits for its next poll. For example, this run ends well:

    compiler  locks m without parking      wants m        holds RUNNING
    compiler  unlocks m, and parks
    main      locks m
    main      waits for threads to stop    wants RUNNING  holds m, the barrier, ...

Yet each of the two wants is for what the other holds, and only luck put the compiler first. Had it
parked to wait for m, it would not have held RUNNING. Had main joined it before locking m, the
clocks would have put the two wants in order. In either case there is no cycle.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from ...protocol.cells import Cell
from ...protocol.collection_barrier import COLLECTION_BARRIER
from ...protocol.graphs import components
from ...protocol.safepoint import BARRIER
from .clocks import Clock, Clocks
from .figures import LockCycle, LockEdge
from .steps import Handlers, Lane, Run, Step

RUNNING = "running"
STOPPED = "stopped"

MAX_CYCLES = 20
_MAX_TRIES = 300_000
# Of the times that one line wanted a lock while holding the same others, the first and last few.
_KEPT = 16

# What a cycle calls each part of a safepoint, and what it is to hold it and to want it.
_WORDS = {
    RUNNING: ("safepoint", "stays Running", "waits for Running threads to stop"),
    BARRIER: ("safepoint", "begins a safepoint", "may have to wait for a safepoint to end"),
    COLLECTION_BARRIER: ("collection", "stays Running", "waits for main to collect"),
}


class Want(NamedTuple):
    lock: str
    held: frozenset[str]
    at: str


class Occasion(Struct):
    thread: str
    step: Step
    clock: Clock
    taken: dict[str, Step]
    # The `seq` of the last time that it happened again with the same clock.
    last: int


class LockOrder:
    def __init__(self, run: Run) -> None:
        self.gave_up = False
        self._run = run
        # Only waits for a thread's progress order these clocks. Who got a lock first is luck.
        self.clocks = Clocks(run)
        self._wants: defaultdict[Want, list[Occasion]] = defaultdict(list)
        self._latest: dict[tuple[object, ...], Occasion] = {}
        self._torn_down: set[str] = set()
        self._tries = 0

    def handlers(self) -> Handlers:
        return {"NotifyShutdownRequested": lambda step: self._torn_down.add(step.cell)}

    def want(
        self, lane: Lane, lock: str, step: Step, running: bool, after: Step | None = None
    ) -> None:
        """The thread took a step that could have waited for `lock`; if `running`, without parking.

        `after` is a step of another without which it would not have taken this one.
        """
        clock = self.clocks.known[lane.name]
        if after:
            clock = self.clocks.including(clock, after)
        self.clocks.marks[lane.name] = step.seq
        key = lane.name, lock, step.at, running, *lane.held
        if (latest := self._latest.get(key)) and latest.clock is clock:
            latest.last = step.seq
            return
        taken = dict(lane.held)
        if running:
            taken[RUNNING + lane.isolate] = step
            if lane.main and COLLECTION_BARRIER + lane.isolate not in self._torn_down:
                taken[COLLECTION_BARRIER + lane.isolate] = step
        occasions = self._wants[Want(lock, frozenset(taken), step.at)]
        self._latest[key] = Occasion(lane.name, step, clock, taken, step.seq)
        occasions.append(self._latest[key])
        if len(occasions) > _KEPT:
            del occasions[_KEPT // 2]

    def cycles(self) -> list[LockCycle]:
        found: dict[frozenset[tuple[str, str]], LockCycle] = {}
        for path, chosen in self._search():
            key = frozenset((want.lock, want.at) for want in path)
            found.setdefault(key, self._describe(path, chosen))
            if len(found) == MAX_CYCLES:
                break
        return list(found.values())

    def _search(self) -> Iterator[tuple[list[Want], list[Occasion]]]:
        """Breadth first, so that the short cycles are found even if the search is cut short."""
        wants = _on_cycles(list(self._wants))
        holding = defaultdict(list)
        for index, want in enumerate(wants):
            for lock in want.held:
                holding[lock].append((index, want))
        queue = deque((index, [want]) for index, want in enumerate(wants))
        while queue and not self.gave_up:
            least, path = queue.popleft()
            for index, want in holding[path[-1].lock]:
                self._count_try()
                longer = [*path, want]
                if (
                    index > least
                    and _may_join(path, want)
                    and (chosen := self._coinciding(longer, []))
                ):
                    if want.lock in path[0].held:
                        yield longer, chosen
                    else:
                        queue.append((least, longer))

    def _coinciding(self, path: list[Want], chosen: list[Occasion]) -> list[Occasion] | None:
        """An occasion for each want, in different threads, such that all could coincide."""
        if len(chosen) == len(path):
            return chosen
        for occasion in self._wants[path[len(chosen)]]:
            self._count_try()
            possible = not self.gave_up and all(
                self._concurrent(occasion, other) for other in chosen
            )
            if possible and (whole := self._coinciding(path, [*chosen, occasion])):
                return whole
        return None

    def _concurrent(self, a: Occasion, b: Occasion) -> bool:
        follows = self.clocks.follows
        ordered = follows(a.clock, b.thread, b.last) or follows(b.clock, a.thread, a.last)
        return a.thread != b.thread and not ordered

    def _count_try(self) -> None:
        self._tries += 1
        self.gave_up = self._tries > _MAX_TRIES

    def _describe(self, path: list[Want], chosen: list[Occasion]) -> LockCycle:
        edges, place = [], self._run.place
        for index, (want, occasion) in enumerate(zip(path, chosen, strict=True)):
            held = path[index - 1].lock
            holds = place(occasion.taken[held], _words(held)[1])
            edges.append(LockEdge(holds, place(occasion.step, _words(want.lock)[2])))
        return LockCycle(list(dict.fromkeys(_words(want.lock)[0] for want in path)), edges)


def _words(lock: str) -> tuple[str, str, str]:
    cell = Cell.of(lock)
    if cell.kind in _WORDS:
        name, holds, wants = _WORDS[cell.kind]
        return name + cell.suffix, holds, wants
    return cell.label, f"holds {cell.label}", f"locks {cell.label}"


def _on_cycles(wants: list[Want]) -> list[Want]:
    """Only these can be in a ring: a chain of wants leads back to a lock that they hold."""
    wanted: defaultdict[str, list[str]] = defaultdict(list)
    for want in wants:
        for lock in want.held:
            wanted[lock].append(want.lock)
    group = components(wanted, lambda lock: wanted.get(lock, ()))
    return [w for w in wants if any(group[h] == group[w.lock] for h in w.held - {w.lock})]


def _may_join(path: list[Want], want: Want) -> bool:
    return all(
        other.lock != want.lock and not _excludes(other, want) and not _excludes(want, other)
        for other in path
    )


def _excludes(a: Want, b: Want) -> bool:
    """Whether something that `a` holds keeps another thread from being where `b` is."""
    for lock in a.held:
        kind, _, isolate = Cell.of(lock)
        if kind != RUNNING and (RUNNING + isolate if kind == STOPPED else lock) in b.held:
            return True
    return False
