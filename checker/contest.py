"""Choosing between the explicit and the symbolic search, by running both.

Nothing about a scenario's text says which will win, and the loser may never finish. So they take
turns, and whichever has covered more states for its work gets most of the next. Work is counted,
not timed, so that the same search wins on every machine.
"""

from collections.abc import Iterator, Sequence
from typing import Protocol

from .findings import Finding, Reached

# In look-ups, of which a core does some thirty million a second.
_HEAD_START = 3_000_000
_LEAST_SHARE = 1 / 12


class Contestant(Reached, Protocol):
    @property
    def work(self) -> int: ...

    @property
    def covered(self) -> int: ...

    def search(self) -> Iterator[Finding | None]: ...


class Contest:
    """The first of the contestants has a head start. Once it is over, `winner` has the states."""

    def __init__(self, contestants: Sequence[Contestant]) -> None:
        self.contestants = contestants
        self.winner = contestants[0]

    def search(self) -> Iterator[Finding | None]:
        searches = {each: each.search() for each in self.contestants}
        while True:
            self.winner = self._next(list(searches))
            try:
                finding = next(searches[self.winner])
            except StopIteration:
                return
            except MemoryError:
                del searches[self.winner]
                if not searches:
                    raise
            else:
                yield finding

    def _next(self, running: list[Contestant]) -> Contestant:
        if running[0].work < _HEAD_START:
            return running[0]
        leader = max(running, key=lambda each: each.covered / (each.work + 1))
        starved = (each for each in running if each.work < _LEAST_SHARE * leader.work)
        return next(starved, leader)
