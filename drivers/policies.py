"""Who steps next, when a seed decides. These drive the stepped driver and the checker's tables."""

from bisect import insort
from collections.abc import Callable
from itertools import takewhile
from typing import Any, Protocol

Random = Callable[[], float]

# A run draws one of these. Short bursts find close races; long ones let a thread get far ahead.
_LONGEST_BURSTS = (1, 4, 4, 16, 16, 64)


class Engine(Protocol):
    # The threads that are not known to be blocked. Those that wake are added at its end, and only
    # the one that steps can leave it. It is emptied when the run is over.
    ready: list[Any]
    steps: int

    def advance(self, thread: Any, count: int, choose: Callable[[int], int]) -> None:
        """Let a ready thread take up to `count` steps. `choose(n)` makes its choices."""


def in_bursts(engine: Engine, random: Random, max_steps: int) -> None:
    """Pick a ready thread at random, and let it take a random number of steps."""
    ready, advance, choose = engine.ready, engine.advance, _chooser(random)
    longest = _LONGEST_BURSTS[int(random() * len(_LONGEST_BURSTS))]
    while ready and (left := max_steps - engine.steps) > 0:
        count = 1 + int(random() * longest)
        advance(ready[int(random() * len(ready))], count if count < left else left, choose)


def by_priority(engine: Engine, random: Random, max_steps: int, length: int) -> None:
    """PCT: always run the ready thread of highest priority, and demote it at a few random steps.

    `length` is about how many steps a run takes. A thread is demoted after that many in any case,
    or one that spins would starve the thread that it waits for.
    """
    ready = engine.ready
    priority = {thread: random() for thread in ready}
    changes = sorted((1 + int(random() * length) for _ in range(int(random() * 4))), reverse=True)
    # The ready threads, highest priority last. A step changes it by little, so it is not rebuilt.
    ranked, known = sorted(ready, key=priority.__getitem__), set(ready)
    lowest, choose = 0.0, _chooser(random)
    while ready and engine.steps < max_steps:
        until = min(changes.pop() if changes else engine.steps + length, max_steps)
        thread = None
        while ready and engine.steps < until:
            engine.advance(thread := ranked[-1], 1, choose)
            if len(ready) == len(ranked) and ready[-1] in known:
                continue
            woken = list(takewhile(lambda each: each not in known, reversed(ready)))
            if len(ready) < len(ranked) + len(woken):
                known.remove(ranked.pop())
            for other in woken:
                known.add(other)
                insort(ranked, other, key=priority.__getitem__)
        if thread is not None:
            priority[thread] = lowest = lowest - 1
            ranked.sort(key=priority.__getitem__)


def _chooser(random: Random) -> Callable[[int], int]:
    return lambda options: int(random() * options)
