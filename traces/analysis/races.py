"""Data races that another schedule would show, by happens-before.

A step follows the step whose value it read, so the run can be reordered to bring any two
unordered accesses together while every thread still gets the replies that it had.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

from ...protocol.message import own_messages
from ..describe import cell_name
from ..events import DECLARATIONS
from .clocks import Clocks, follows
from .figures import Race
from .steps import Run, Step

MAX_RACES = 100

# These learn nothing from another thread, and tell it nothing.
SILENT = frozenset(
    {*DECLARATIONS, "blocked", "pending", "PausePoint", "Choose", "Fail"}
    | {"AccessHeap", "Allocate", "TakePointer", "UsePointer"}
)

_Edge = Callable[[str, Step], None]


class RaceFinder:
    def __init__(self, run: Run) -> None:
        self.races: dict[tuple[str, frozenset[str]], Race] = {}
        self._run = run
        self._clocks = Clocks()
        # Nothing before the first access that can race orders two such accesses.
        self.needed = False
        self._writes: dict[str, tuple[str, Step]] = {}
        self._reads: defaultdict[str, dict[str, Step]] = defaultdict(dict)
        self._edges: dict[str, _Edge | None] = dict.fromkeys(SILENT)
        for kind, message in own_messages().items():
            if message.access == "read":
                self._edges[kind] = self._read
        self._edges |= {
            "Write": self._write,
            "CompareExchange": self._swap,
            "Poll": self._observe,
            "Join": self._observe,
            "WasGCRequested": self._observe,
            "WaitInUnpark": self._observe,
            "WaitInSafepoint": self._observe,
            "TryLock": self._try_lock,
        }

    def declare(self, kind: str, *, step: bool) -> None:
        """A note orders nothing. A rule of the scenario's own may order anything on its cell."""
        self._edges[kind] = self._exchange if step else None

    def feed(self, steps: Iterable[Step]) -> None:
        edge_of, lanes, exchange = self._edges.get, self._run.lanes, self._exchange
        for step in steps:
            if (edge := edge_of(step.event, exchange)) and not step.violation:
                edge(lanes[step.actor].name, step)

    def _exchange(self, thread: str, step: Step) -> None:
        self._clocks.exchange(thread, step.cell)

    def _observe(self, thread: str, step: Step) -> None:
        self._clocks.acquire(thread, step.cell)

    def _try_lock(self, thread: str, step: Step) -> None:
        (self._exchange if step.reply else self._observe)(thread, step)

    def _read(self, thread: str, step: Step) -> None:
        if step.atomic is False:
            self._against_write(thread, step)
            self._reads[step.cell][thread] = step
        self._clocks.acquire(thread, step.cell)

    def _write(self, thread: str, step: Step) -> None:
        if step.atomic is False:
            self._against_write(thread, step)
            for other, read in self._reads.pop(step.cell, {}).items():
                self._compare(other, read, thread, step)
            self._writes[step.cell] = thread, step
        if step.event != "Write":
            self._clocks.acquire(thread, step.cell)
        self._clocks.release(thread, step.cell)

    def _swap(self, thread: str, step: Step) -> None:
        (self._write if step.reply or step.atomic is False else self._observe)(thread, step)

    def _against_write(self, thread: str, step: Step) -> None:
        self._clocks.marks[thread] = step.seq
        if write := self._writes.get(step.cell):
            self._compare(*write, thread, step)

    def _compare(self, other: str, first: Step, thread: str, second: Step) -> None:
        if other == thread or follows(self._clocks.known[thread], other, first.seq):
            return
        key = first.cell, frozenset((first.at, second.at))
        if key not in self.races and len(self.races) < MAX_RACES:
            places = (self._run.place(s, _action(s)) for s in (first, second))
            self.races[key] = Race(cell_name(first.cell), *places)


def _action(step: Step) -> str:
    return f"{own_messages()[step.event].access}s {cell_name(step.cell)}"
