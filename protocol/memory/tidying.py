"""Forgetting all that can no longer matter, so that a spin loop comes back to the same state."""

from collections.abc import Callable
from functools import cache

from ..message import NO_CELL
from .rules import Memory
from .uses import OVERRUN_BEHIND, Foresight
from .views import (
    ACQUIRABLE,
    CHANNEL,
    CURRENT,
    ELSEWHERE,
    FENCED,
    FENCES,
    READ,
    TO_ACCESS,
    TO_FENCE,
    TO_LATER_READER,
    TO_READER,
    Accessed,
    Stored,
)

# What every thread knows that may yet use a cell in one of some ways.
Known = Callable[..., int]


def tidy(memory: Memory) -> None:
    """This costs no thread a way but on an overrun variable, or where two do the same."""
    foresight, known_to = memory.foresight, cache(memory.known_to)
    everyone = frozenset(memory.threads)

    def known(cell: str, *uses: str) -> int:
        return known_to(foresight.threads(cell, *uses) if foresight else everyone)

    # To miss a write whose token leads to an earlier fence would close a cycle.
    seen = memory.masks.seen
    memory.rewrite(lambda view: view | view >> FENCES + READ & seen)
    if foresight:
        _drop_unused(memory, foresight)
    _drop_accesses(memory, known)
    while True:
        merged = [_merge_writes(memory, cell, known) for cell in memory.writes]
        _renumber(memory)
        if not any(merged):
            break
        known_to.cache_clear()
    if foresight and foresight.overrun:
        for cell in foresight.overrun:
            del memory.writes.get(cell, [])[: -1 - OVERRUN_BEHIND]
        _renumber(memory)
    for cell in [cell for cell, each in memory.writes.items() if not (each[1:] or each[0].view)]:
        del memory.writes[cell]
    _drop_repeats(memory)


def _drop_unused(memory: Memory, foresight: Foresight) -> None:
    """Views that nobody will acquire, and the bits that serve a kind of event that is over."""
    live, masks = memory.threads, memory.masks
    fencing = live.intersection(foresight.threads(NO_CELL, "acquire"))
    for holder in list(memory.views):
        name, part = holder
        if (
            (part == ACQUIRABLE and name not in fencing)
            or (part == FENCED and name not in foresight.storers)
            or (part == CHANNEL and live.isdisjoint(foresight.threads(name, "acquire")))
        ):
            del memory.views[holder]
    accesses = sum(1 << each.block for cell in memory.accesses.values() for each in cell)
    for channel in foresight.last_channels:
        if (channel, CHANNEL) in memory.views:
            memory.views[channel, CHANNEL] &= accesses
    for cell, writes in memory.writes.items():
        if live.isdisjoint(foresight.threads(cell, "acquire")) and fencing.isdisjoint(
            foresight.threads(cell, "load", "update")
        ):
            for write in writes:
                write.view &= ~masks.carried
    unused = 0
    if not foresight.threads(NO_CELL, "seq_cst"):
        unused |= masks.lanes(TO_FENCE, TO_READER, TO_LATER_READER)
        if not foresight.sequential:
            unused = ~(masks.seen | masks.lanes(FENCES))
    if not foresight.sequential:
        unused |= masks.written
    memory.rewrite((~unused).__and__)


def _drop_accesses(memory: Memory, known: Known) -> None:
    for cell, accesses in list(memory.accesses.items()):
        to_writers = known(cell, "write", "free")
        to_all = to_writers & known(cell, "read", "load", "store", "update")
        kept = [a for a in accesses if not (to_all if a.wrote else to_writers) >> a.block & 1]
        if kept:
            memory.accesses[cell] = sorted(kept, key=_by_thread)
        else:
            del memory.accesses[cell]


def _by_thread(access: Accessed) -> tuple[bool, str]:
    return not access.wrote, access.thread


def _merge_writes(memory: Memory, cell: str, known: Known) -> bool:
    """Merge into its successor each write that no store can follow and no load needs."""
    writes = memory.writes[cell]
    to_loaders, to_storers = known(cell, "load"), known(cell, "store", "update")
    kept = [writes[0]]
    for write in writes[1:]:
        earlier, block = kept[-1], write.block
        if (write.adjacent or to_storers >> block & 1) and (
            to_loaders >> block & 1 or _read_alike(memory, earlier, write)
        ):
            write.block, write.adjacent = earlier.block, earlier.adjacent
            write.weight += earlier.weight
            kept.pop()
        kept.append(write)
    memory.writes[cell] = kept
    return len(kept) < len(writes)


def _read_alike(memory: Memory, earlier: Stored, write: Stored) -> bool:
    """Whether a load that reads the earlier one could as well read the other."""
    if earlier.key != write.key:
        return False
    to_reader = memory.masks.carried | memory.masks.lane << TO_READER
    own_block = (1 << memory.width) - 1 << write.block
    return not (earlier.view ^ write.view) & to_reader & ~own_block


def _renumber(memory: Memory) -> None:
    """Lay the blocks out in a fixed order. Nobody can miss an oldest write, so it needs none."""
    kept: list[Stored | Accessed] = []
    for _, writes in sorted(memory.writes.items()):
        writes[0].adjacent, writes[0].block = False, 0
        kept += writes[1:]
    for _, accesses in sorted(memory.accesses.items()):
        kept += accesses
    width = memory.width
    # For each distance, the bits that move by it. All are first moved up by `size`.
    size, moves = len(kept) * width, dict[int, int]()
    for number, each in enumerate(kept):
        distance = size + each.block - number * width
        each.block = number * width
        moves[distance] = moves.get(distance, 0) | (1 << width) - 1 << each.block

    def moved(view: int) -> int:
        new, view = 0, view << size
        for distance, bits in moves.items():
            new |= view >> distance & bits
        return new

    memory.rewrite(moved)
    memory.resize(len(kept))


def _drop_repeats(memory: Memory) -> None:
    """What a view says that another says already."""
    views, lane = memory.views, memory.masks.lane
    for holder in [holder for holder in views if holder[1] == ACQUIRABLE]:
        if rest := views.pop(holder) & ~views.get((holder[0], CURRENT), 0):
            views[holder] = rest
    for thread in list(memory.last):
        view = views.get((thread, CURRENT), 0)
        if not (view >> TO_ACCESS ^ view >> ELSEWHERE) & lane:
            del memory.last[thread]
