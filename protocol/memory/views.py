"""What weak memory remembers: recent writes, plain accesses, and who knows of which.

An atomic variable keeps the writes that may still be read, in *modification order*. A *view* is
what its holder knows. A thread has three: its current one, one that an acquire fence would add to
that, and the one that it had at its last release fence. A write holds the view that it releases,
and so does a *channel*: a mutex, a thread's life, or any other cell that threads meet at.

A view is one integer, so that joining two is `|`. Each write and each plain access has a *block* of
bits in it. The block's first bit says that the holder has seen it: it can read nothing older.

The other bits serve seq_cst. RC11 forbids a cycle in `psc`, a relation on seq_cst accesses and
fences. A new event's edges come from older events, with one exception: if it misses a write w, or
is placed before w, an edge leads back to events that came after w. So two *tokens* stand for all
that the past can be asked:

    WRITTEN(w)  the seq_cst writes from w on, and the fences that happen after any write from w on
    READ(w)     those, and the fences that happen after a read of any such write

A seq_cst access that misses w gets an edge to WRITTEN(w), and a fence that happens before any
access that misses w gets one to READ(w). No event is kept. For each set of events that a future
edge may leave from, a *lane* of the view holds the tokens from which `psc` leads to that set. An
edge back to a token closes a cycle exactly if that token is in the lane that the edge leaves from.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from typing import Any, Self, TypeAlias

from ..values import Value

# A token's bit in a lane.
WRITTEN, READ = 0, 1

# Where each lane begins in a block. These pass from a release to an acquire:
FENCES = 2  # The fences that happen before the holder.
TO_FENCE = 4  # What a fence of the holder would follow.
ELSEWHERE = 6  # Accesses that happen before it by way of an event on another variable.
# A thread's alone:
TO_ACCESS = 8  # What its next seq_cst access follows, on any variable.
# A write's alone:
TO_WRITE = 10  # What a later write follows.
TO_READER = 12  # The fences that come before its readers, in coherence order.
TO_LATER_READER = 14  # Those that come before the readers of later writes.
# Then, passed on as well, a lane for each variable: its seq_cst accesses that happen before.
VARIABLES = 16

# Whose view it is: a thread's name and one of the first three, or a channel's name and the last.
CURRENT, ACQUIRABLE, FENCED, CHANNEL = range(4)
Holder: TypeAlias = tuple[str, int]

# The thread and the site of a write, for reports; or None, for the first.
Origin: TypeAlias = tuple[str, Any] | None
Snapshot: TypeAlias = tuple[Any, ...]


@dataclass(slots=True)
class Stored:
    """One write to an atomic variable."""

    # The lowest bit of its block.
    block: int
    value: Value
    # Equal only for values that are the same.
    key: Hashable
    view: int
    # It read the write before it, so no other can come between the two.
    adjacent: bool
    # How many writes it stands for, once earlier ones have been merged into it.
    weight: int = 1
    origin: Origin = None


@dataclass(slots=True)
class Accessed:
    """An access that the next plain write, or free, must happen after."""

    block: int
    # A plain write, which the next access of any kind must happen after.
    wrote: bool
    thread: str = ""
    site: Any = None


class Masks:
    """The same bits of every block."""

    def __init__(self, width: int, blocks: int) -> None:
        self.seen = sum(1 << width * block for block in range(blocks))
        self.lane = 3 * self.seen
        self.carried = (1 << width * blocks) - 1 & ~self.lanes(*range(TO_ACCESS, VARIABLES, 2))
        # Of one block: the first bit of each lane.
        self.starts = sum(1 << lane for lane in range(FENCES, width, 2))
        self.written = self.starts * self.seen << WRITTEN

    def lanes(self, *lanes: int) -> int:
        return sum(self.lane << lane for lane in lanes)


_masks = lru_cache(256)(Masks)


class Views:
    def __init__(self, lanes: int) -> None:
        """`lanes` is how many variables can have a lane of their own."""
        self.width = VARIABLES + 2 * lanes
        self.threads: set[str] = set()
        self.views: dict[Holder, int] = {}
        self.writes: dict[str, list[Stored]] = {}
        self.accesses: dict[str, list[Accessed]] = {}
        # The variable of each thread's last event, if that was an access.
        self.last: dict[str, str] = {}
        # How many atomic writes there have been.
        self.made = 0
        self.resize(0)

    def resize(self, blocks: int) -> None:
        self.blocks = blocks
        self.masks = _masks(self.width, 1 << blocks.bit_length())

    def new_block(self) -> int:
        self.resize(self.blocks + 1)
        return (self.blocks - 1) * self.width

    def rewrite(self, change: Callable[[int], int]) -> None:
        """Apply a function to every view."""
        views = self.views
        for holder, view in views.items():
            views[holder] = change(view)
        for writes in self.writes.values():
            for write in writes:
                write.view = change(write.view)

    def known_to(self, threads: Iterable[str]) -> int:
        """What all of these threads know, or need not know because they have ended."""
        common = -1
        for thread in self.threads.intersection(threads):
            common &= self.views.get((thread, CURRENT), 0)
        return common

    def copy(self) -> Self:
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        other.threads, other.views = self.threads.copy(), self.views.copy()
        other.last = self.last.copy()
        other.writes = {
            cell: [Stored(w.block, w.value, w.key, w.view, w.adjacent, w.weight) for w in writes]
            for cell, writes in self.writes.items()
        }
        other.accesses = {
            cell: [Accessed(a.block, a.wrote, a.thread) for a in accesses]
            for cell, accesses in self.accesses.items()
        }
        return other

    def snapshot(self) -> Snapshot:
        """A hashable copy, without what only reports need. After tidying, it is canonical."""
        return (
            self.blocks,
            frozenset(self.threads),
            tuple(sorted(filter(itemgetter(1), self.views.items()))),
            tuple(sorted(self.last.items())),
            tuple(
                (cell, *[(w.block, w.value, w.key, w.view, w.adjacent) for w in writes])
                for cell, writes in sorted(self.writes.items())
            ),
            tuple(
                (cell, *[(a.block, a.wrote) for a in accesses])
                for cell, accesses in sorted(self.accesses.items())
            ),
        )

    def restore(self, snapshot: Snapshot) -> Self:
        blocks, threads, views, last, writes, accesses = snapshot
        self.resize(blocks)
        self.threads, self.views, self.last = set(threads), dict(views), dict(last)
        self.writes = {cell: [Stored(*write) for write in each] for cell, *each in writes}
        self.accesses = {cell: [Accessed(*access) for access in each] for cell, *each in accesses}
        return self
