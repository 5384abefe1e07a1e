"""Data races that another schedule would show, by happens-before.

A step follows the step whose value it read, so the run can be reordered to bring any two
unordered accesses together while every thread still gets the replies that it had.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from ...protocol.message import own_messages
from ..describe import cell_name
from ..events import DECLARATIONS
from .clocks import Clock, Clocks, follows
from .figures import Race
from .steps import Run, Step

MAX_RACES = 100

# These learn nothing from another thread, and tell it nothing.
SILENT = frozenset(
    {*DECLARATIONS, "blocked", "pending", "PausePoint", "Choose", "Fail"}
    | {"AccessHeap", "Allocate", "TakePointer", "UsePointer"}
)

# These only look at their cell.
_OBSERVERS = ("Poll", "Join", "WasGCRequested", "WaitInUnpark", "WaitInSafepoint")

_Edge = Callable[[str, Any], None]


class RaceFinder:
    def __init__(self, run: Run) -> None:
        self.races: dict[tuple[str, frozenset[str]], Race] = {}
        # Nothing before the first access that can race orders two such accesses.
        self.needed = False
        self._run = run
        self._clocks = clocks = Clocks()
        self._known, self._marks = clocks.known, clocks.marks
        # Each variable's last write, with what its thread knew; and each thread's read since.
        self._writes: dict[str, tuple[str, Step, Clock]] = {}
        self._reads: defaultdict[str, dict[str, Step]] = defaultdict(dict)
        # Most kinds are told only the cell. The others need the whole step.
        self._edges: dict[str, _Edge | None] = defaultdict(lambda: clocks.exchange)
        self._edges |= {
            **dict.fromkeys(SILENT),
            **dict.fromkeys(_OBSERVERS, clocks.acquire),
            "Unlock": clocks.release,
        }
        self._special: dict[str, _Edge] = {
            "Read": self._read,
            "WaitUntil": self._read,
            "Write": self._write,
            "CompareExchange": self._swap,
            "TryLock": self._try_lock,
        }

    def declare(self, kind: str, *, step: bool) -> None:
        """A note orders nothing. A rule of the scenario's own may order anything on its cell."""
        self._edges[kind] = self._clocks.exchange if step else None
        self._special.pop(kind, None)

    def feed(self, steps: Iterable[Step]) -> None:
        edges, special, lanes = self._edges, self._special, self._run.lanes
        for step in steps:
            if step.violation:
                continue
            if (kind := step.event) in special:
                special[kind](lanes[step.actor].name, step)
            elif edge := edges[kind]:
                edge(lanes[step.actor].name, step.cell)

    def _try_lock(self, thread: str, step: Step) -> None:
        (self._clocks.exchange if step.reply else self._clocks.acquire)(thread, step.cell)

    def _read(self, thread: str, step: Step) -> None:
        if step.atomic:
            return self._clocks.acquire(thread, step.cell)
        self._marks[thread] = step.seq
        self._reads[step.cell][thread] = step
        write = self._writes.get(step.cell)
        if write and write[0] != thread and self._races(write[0], write[1], thread, step):
            self._clocks.learn(thread, write[2] | {write[0]: write[1].seq})

    def _write(self, thread: str, step: Step) -> None:
        if step.atomic:
            return self._clocks.release(thread, step.cell)
        self._marks[thread] = step.seq
        write = self._writes.get(step.cell)
        if write and write[0] != thread:
            self._races(write[0], write[1], thread, step)
        self._writes[step.cell] = thread, step, self._known[thread]
        reads = self._reads[step.cell]
        reads.pop(thread, None)
        while reads:
            self._races(*reads.popitem(), thread, step)

    def _swap(self, thread: str, step: Step) -> None:
        self._read(thread, step)
        if step.reply or not step.atomic:
            self._write(thread, step)

    def _races(self, other: str, first: Step, thread: str, second: Step) -> bool:
        """Whether another thread's earlier access is unordered with this one. If so, reports it."""
        if follows(self._known[thread], other, first.seq):
            return False
        key = first.cell, frozenset((first.at, second.at))
        if key not in self.races and len(self.races) < MAX_RACES:
            places = (self._run.place(s, _action(s)) for s in (first, second))
            self.races[key] = Race(cell_name(first.cell), *places)
        return True


def _action(step: Step) -> str:
    return f"{own_messages()[step.event].access}s {cell_name(step.cell)}"
