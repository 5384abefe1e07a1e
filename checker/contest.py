"""Choosing between the explicit and the symbolic search, by running both.

Nothing about a scenario's text says which will win, and the loser may never finish. So they take
turns, and whichever has covered more states for its work gets most of the next. Work is counted,
not timed, so that the same search wins on every machine. Its unit is one look-up in numpy, of which
a core does some hundred million a second.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from .findings import Finding, Reached

# A search's first figures say little.
_TRIAL = 8_000_000
# The work of putting one learned pair into a decision diagram.
PAIR_WORK = 3000
_LEAST_SHARE = 1 / 12
_FAR = 1_000_000


class OutOfRoom(Exception):
    """A search can tell that it will not fit in memory."""


class Contestant(Reached, Protocol):
    @property
    def work(self) -> int: ...

    @property
    def covered(self) -> int: ...

    def search(self) -> Iterator[Finding | None]: ...


@dataclass(eq=False)
class Entry:
    """A search that is made only if it gets a turn, since its library takes a while to load."""

    make: Callable[[], Contestant]
    # The work of making it, and the states for each unit of work that it is expected to cover.
    fee: int
    promise: float
    made: Contestant | None = None
    # The most that it has covered. One that starts again has not forgotten what it can do.
    covered: int = 0

    @property
    def work(self) -> int:
        return self.made.work if self.made else 0

    @property
    def rate(self) -> float:
        if self.work < self.fee + _TRIAL:
            return float("inf") if self.made else self.promise
        return self.covered / self.work


def _share(entry: Entry, leader: Entry) -> float:
    far_behind = entry.made and entry.rate * _FAR < leader.rate
    return _LEAST_SHARE / 8 if far_behind else _LEAST_SHARE


class Contest:
    def __init__(self, entries: list[Entry]) -> None:
        self._entries = entries
        # The search that moved last. At the end, it has the states.
        self.winner: Contestant | None = None

    @property
    def states(self) -> int:
        return max((each.made.states for each in self._entries if each.made), default=0)

    def search(self) -> Iterator[Finding | None]:
        running, searches = self._entries.copy(), dict[Entry, Iterator[Finding | None]]()
        while True:
            leader = max(running, key=lambda each: each.rate)
            starved = (e for e in running if e.work + e.fee < _share(e, leader) * leader.work)
            entry = next(starved, leader)
            self.winner = entry.made = entry.made or entry.make()
            try:
                finding = next(
                    searches.get(entry) or searches.setdefault(entry, entry.made.search())
                )
            except StopIteration:
                return
            except (MemoryError, OutOfRoom) as error:
                running.remove(entry)
                # If the better search has too many states, the other has no hope.
                if not running or (entry is leader and isinstance(error, OutOfRoom)):
                    raise
            else:
                entry.covered = max(entry.covered, entry.made.covered)
                yield finding
