"""Vector clocks: what each thread knows, through its messages, of how far the others have got.

Only the steps worth comparing are *marked*. A clock holds, for each thread, the `seq` of its latest
marked step that is known to have happened. A release leaves the sender's clock on the cell, and an
acquire joins the cell's clock into the sender's. A message's traits say which it does.

A clock is never changed, so threads and cells share one until it must differ. Even so, n threads
that take turns at a mutex leave n clocks of up to n entries. So a clock is a tree: the first few
threads are at its root, and the others on numbered branches, which clocks share in the same way.
"""

from collections import defaultdict
from typing import Any, TypeAlias

from .steps import Run, Step

# From a thread's name to a `seq`, and from a branch's number to a further Clock.
Clock: TypeAlias = dict[str | int, Any]

_NOTHING: Clock = {}


class Clocks:
    def __init__(self, run: Run) -> None:
        self.known: defaultdict[str, Clock] = defaultdict(lambda: _NOTHING)
        # Each thread's latest marked step, until the thread next releases.
        self.marks: dict[str, int] = {}
        self._cells: dict[str, Clock] = {}
        self._lanes = run.lanes
        self._traits = run.traits

    def order(self, step: Step) -> None:
        """Acquire, release or both, as the step's kind of message does."""
        traits = self._traits[step.event]
        if not (traits.acquires or traits.releases):
            return
        lane = self._lanes[step.actor]
        thread, theirs = lane.name, self._cells.get(step.cell)
        clock = self.known[thread]
        if theirs and theirs is not clock and traits.acquires:
            self.known[thread] = clock = joined(clock, theirs)
        if traits.releases and (step.reply or not traits.tries):
            if thread in self.marks:
                self.known[thread] = clock = _with(
                    clock, lane.branch, thread, self.marks.pop(thread)
                )
            self._cells[step.cell] = clock

    def follows(self, clock: Clock, actor: str, seq: int) -> bool:
        """Whether the clock knows of the actor's marked step with this `seq`."""
        lane = self._lanes[actor]
        for number in lane.branch:
            clock = clock.get(number, _NOTHING)
        return bool(clock.get(lane.name, -1) >= seq)

    def including(self, clock: Clock, step: Step) -> Clock:
        lane = self._lanes[step.actor]
        return joined(_with(_NOTHING, lane.branch, lane.name, step.seq), clock)


def joined(mine: Clock, theirs: Clock) -> Clock:
    """All that either knows. Wherever one of them knows it all, that one's branch is shared."""
    both = theirs
    for key, known in mine.items():
        other = theirs.get(key)
        if other is known:
            continue
        if other is not None:
            if type(known) is dict:
                known = joined(known, other)
            if known is other or (type(known) is int and known <= other):
                continue
        if both is theirs:
            both = theirs.copy()
        both[key] = known
    return mine if both is not theirs and both == mine else both


def _with(clock: Clock, branch: tuple[int, ...], thread: str, seq: int) -> Clock:
    clock = clock.copy()
    if branch:
        clock[branch[0]] = _with(clock.get(branch[0], _NOTHING), branch[1:], thread, seq)
    else:
        clock[thread] = seq
    return clock
