"""Who steps next, when a seed decides. These drive the stepped driver and the checker's tables."""

from collections.abc import Callable
from typing import Any, Protocol

Random = Callable[[], float]

# A run draws one of these. Short bursts find close races; long ones let a thread get far ahead.
_LONGEST_BURSTS = (1, 4, 4, 16, 16, 64)


class Engine(Protocol):
    # The threads that are not known to be blocked. It is emptied when the run is over.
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
    priority = {thread: random() for thread in engine.ready}
    changes = sorted((1 + int(random() * length) for _ in range(int(random() * 4))), reverse=True)
    lowest, choose = 0.0, _chooser(random)
    while engine.ready and engine.steps < max_steps:
        until = min(changes.pop() if changes else engine.steps + length, max_steps)
        thread = None
        while engine.ready and engine.steps < until:
            thread = max(engine.ready, key=priority.__getitem__)
            engine.advance(thread, 1, choose)
        if thread is not None:
            priority[thread] = lowest = lowest - 1


def _chooser(random: Random) -> Callable[[int], int]:
    return lambda options: int(random() * options)
