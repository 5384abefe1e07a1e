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

from ...protocol.memory.rules import MAX_BEHIND
from ...protocol.orders import ACQUIRING, RELEASING
from ..events import STALE
from .steps import Lane, Run, Step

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
            return self._other(step)
        lane = self._lanes[step.actor]
        thread, theirs = lane.name, self._cells.get(step.cell)
        clock = self.known[thread]
        if theirs and theirs is not clock and traits.acquires:
            self.known[thread] = clock = joined(clock, theirs)
        if traits.releases and (step.reply or not traits.tries):
            self._cells[step.cell] = self._released(lane) if thread in self.marks else clock

    def _released(self, lane: Lane) -> Clock:
        """What a release by the thread makes known, its own marked step included."""
        if (mark := self.marks.pop(lane.name, None)) is not None:
            self.known[lane.name] = _with(self.known[lane.name], lane.branch, lane.name, mark)
        return self.known[lane.name]

    def _other(self, step: Step) -> None:
        """A step that orders nothing by its cell, or an event that is no step."""

    def follows(self, clock: Clock, actor: str, seq: int) -> bool:
        """Whether the clock knows of the actor's marked step with this `seq`."""
        lane = self._lanes[actor]
        for number in lane.branch:
            clock = clock.get(number, _NOTHING)
        return bool(clock.get(lane.name, -1) >= seq)

    def including(self, clock: Clock, step: Step) -> Clock:
        lane = self._lanes[step.actor]
        return joined(_with(_NOTHING, lane.branch, lane.name, step.seq), clock)


class AtomicClocks(Clocks):
    """Clocks that also follow atomic variables and fences, by their memory orders."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        # What each of a variable's last writes releases, in modification order.
        self._writes: defaultdict[str, list[Clock]] = defaultdict(lambda: [_NOTHING])
        # For each thread: what an acquire fence would add, and what its last release fence knew.
        self._acquirable: dict[str, Clock] = {}
        self._fenced: dict[str, Clock] = {}
        self._missed: dict[str, int] = {}

    def access(self, step: Step) -> None:
        traits, lane = self._traits[step.event], self._lanes[step.actor]
        thread, order, writes = lane.name, step.order or "seq_cst", self._writes[step.cell]
        index = max(0, len(writes) - 1 - self._missed.pop(thread, 0))
        met = writes[index] if traits.acquires else _NOTHING
        if met:
            into = self.known if order in ACQUIRING else self._acquirable
            into[thread] = joined(into.get(thread, _NOTHING), met)
        if traits.releases and (step.reply or not traits.tries):
            own = self._released(lane) if order in RELEASING else self._fenced.get(thread, _NOTHING)
            writes.insert(index + 1, joined(own, met) if met else own)
            del writes[: -2 * MAX_BEHIND]

    def _other(self, step: Step) -> None:
        if step.event == STALE:
            self._missed[self._lanes[step.actor].name] = step.missed
        elif step.event == "Fence":
            thread = (lane := self._lanes[step.actor]).name
            if step.order in ACQUIRING:
                acquirable = self._acquirable.pop(thread, _NOTHING)
                self.known[thread] = joined(self.known[thread], acquirable)
            if step.order in RELEASING:
                self._fenced[thread] = self._released(lane)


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
