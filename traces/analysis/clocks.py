"""Vector clocks that count only the events worth comparing."""

from collections import defaultdict
from typing import TypeAlias

# For each thread, the `seq` of its latest marked event that is known to have happened.
# A clock is never changed, so threads and cells can share one, and compare by identity.
Clock: TypeAlias = dict[str, int]


def follows(clock: Clock, thread: str, seq: int) -> bool:
    return clock.get(thread, -1) >= seq


class Clocks:
    def __init__(self) -> None:
        nothing: Clock = {}
        self.known: defaultdict[str, Clock] = defaultdict(lambda: nothing)
        # Each thread's latest marked event, until the thread next publishes its clock.
        self.marks: dict[str, int] = {}
        self._cells: dict[str, Clock] = {}

    def learn(self, thread: str, theirs: Clock) -> None:
        mine = self.known[thread]
        for name, seq in mine.items():
            if theirs.get(name, -1) < seq:
                self.known[thread] = joined(mine, theirs)
                return
        self.known[thread] = theirs

    def acquire(self, thread: str, cell: str) -> None:
        theirs = self._cells.get(cell)
        if theirs and theirs is not self.known[thread]:
            self.learn(thread, theirs)

    def release(self, thread: str, cell: str) -> None:
        clock = self.known[thread]
        if thread in self.marks:
            self.known[thread] = clock = clock.copy()
            clock[thread] = self.marks.pop(thread)
        self._cells[cell] = clock

    def exchange(self, thread: str, cell: str) -> None:
        """Order a step after every earlier one on its cell, and before every later one."""
        if thread in self.marks or self._cells.get(cell) is not self.known[thread]:
            self.acquire(thread, cell)
            self.release(thread, cell)


def joined(mine: Clock, theirs: Clock) -> Clock:
    newer = {name: seq for name, seq in theirs.items() if seq > mine.get(name, -1)}
    return mine | newer if newer else mine
