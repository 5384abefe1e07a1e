"""Forgetting all that can no longer matter, so that a spin loop comes back to the same state."""

from collections.abc import Callable

from ..message import NO_CELL
from .rules import Memory
from .uses import OVERRUN_BEHIND, Foresight, Users
from .views import (
    ACQUIRABLE,
    CHANNEL,
    CURRENT,
    ELSEWHERE,
    FENCES,
    READ,
    TO_ACCESS,
    TO_FENCE,
    TO_LATER_READER,
    TO_READER,
    Accessed,
    Stored,
)


class _Known(dict[frozenset[str], int]):
    """What all of some threads know."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def __missing__(self, threads: frozenset[str]) -> int:
        self[threads] = known = self._memory.known_to(threads)
        return known


def tidy(memory: Memory) -> None:
    """This costs no thread a way but on an overrun variable, or where two do the same."""
    foresight, known, seen = memory.foresight, _Known(memory), memory.masks.seen
    anyone = None if foresight else Users(*[frozenset(memory.threads)] * len(Users._fields))
    users: Callable[[str], Users] = foresight.users if foresight else lambda cell: anyone  # type: ignore[assignment,return-value]
    used = _used_bits(memory, foresight) if foresight else -1
    # To miss a write whose token leads to an earlier fence would close a cycle.
    memory.rewrite(lambda view: (view | view >> FENCES + READ & seen) & used)
    if foresight:
        _drop_unused(memory, foresight)
    _drop_accesses(memory, known, users)
    merged = _merge_all(memory, known, users)
    _renumber(memory)
    # Without the blocks that have gone, more views may be equal.
    while merged and (merged := _merge_all(memory, _Known(memory), users)):
        _renumber(memory)
    if foresight and foresight.overrun:
        for cell in foresight.overrun:
            del memory.writes.get(cell, [])[: -1 - OVERRUN_BEHIND]
        _renumber(memory)
    for cell in [cell for cell, each in memory.writes.items() if not (each[1:] or each[0].view)]:
        del memory.writes[cell]
    _drop_repeats(memory)


def _used_bits(memory: Memory, foresight: Foresight) -> int:
    """All but those that serve a kind of event of which there will be no more."""
    masks, fences = memory.masks, foresight.has_fences
    used = -1 if fences else ~masks.lanes(TO_FENCE, TO_READER, TO_LATER_READER)
    if foresight.sequential:
        return used
    return ~masks.written if fences else masks.seen | masks.lane << FENCES & ~masks.written


def _drop_unused(memory: Memory, foresight: Foresight) -> None:
    """Views that nobody will acquire."""
    live, views = memory.threads, memory.views
    fencing = live & foresight.users(NO_CELL).acquirers
    accesses = sum(1 << each.block for cell in memory.accesses.values() for each in cell)
    for holder in [holder for holder in views if holder[1] != CURRENT]:
        name, part = holder
        if part != CHANNEL:
            wanted = name in (fencing if part == ACQUIRABLE else foresight.storers)
        elif wanted := not live.isdisjoint(foresight.users(name).acquirers):
            views[holder] &= accesses if name in foresight.last_channels else -1
        if not wanted:
            del views[holder]
    for cell, writes in memory.writes.items():
        users = foresight.users(cell)
        if live.isdisjoint(users.acquirers) and fencing.isdisjoint(users.atomic):
            for write in writes:
                write.view &= ~memory.masks.carried


def _drop_accesses(memory: Memory, known: _Known, users: Callable[[str], Users]) -> None:
    for cell, accesses in list(memory.accesses.items()):
        to_writers, to_all = known[users(cell).plain_writers], known[users(cell).everyone]
        kept = [a for a in accesses if not (to_all if a.wrote else to_writers) >> a.block & 1]
        if kept:
            memory.accesses[cell] = sorted(kept, key=_by_thread)
        else:
            del memory.accesses[cell]


def _by_thread(access: Accessed) -> tuple[bool, str]:
    return not access.wrote, access.thread


def _merge_all(memory: Memory, known: _Known, users: Callable[[str], Users]) -> bool:
    cells = [cell for cell, writes in memory.writes.items() if len(writes) > 1]
    return sum(_merge_writes(memory, cell, known, users(cell)) for cell in cells) > 0


def _merge_writes(memory: Memory, cell: str, known: _Known, users: Users) -> bool:
    """Merge into its successor each write that no store can follow and no load needs."""
    writes = memory.writes[cell]
    to_loaders, to_storers = known[users.loaders], known[users.storers]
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

    if list(moves) == [size]:
        memory.rewrite(moves[size].__and__)
    else:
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
