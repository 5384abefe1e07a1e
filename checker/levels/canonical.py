"""Putting the interchangeable threads of each state in one order, for a batch of states.

Each member of a class gets a *colour* that says what the state holds about it, and that does not
depend on its number: the sum of a weight for each atom that singles it out. An atom that names two
members, such as a queue node's `next`, then passes the colour of each to the other for a few
rounds, which tells apart threads that differ only in their place in a queue. The members are
sorted by colour, with the swaps that `Symmetry` has verified.

Any order is sound, since the result is an image of the state. A poor one only stores more states.
"""

from itertools import islice

import numpy as np

from ..symmetry import Atom, Symmetry
from .store import Array, Layout, StateSet

_MIX = np.int64(0x2545F4914F6CDD1D)
_LOW = 24


def _hashed(numbers: Array) -> Array:
    mixed = numbers * _MIX
    return (mixed ^ mixed >> 31) * _MIX >> 20


class Canonical:
    def __init__(self, symmetry: Symmetry) -> None:
        self._symmetry = symmetry
        members = symmetry.members
        # For each swap, the first of the two neighbouring members that it exchanges.
        self._slots = [members.index(swap.threads[0]) for swap in symmetry.swaps]
        self._numbers: dict[Atom, int] = {}
        self._atoms = np.zeros((0, 2), np.int64)
        self._images = np.zeros((len(self._slots), 0), np.int32)
        self._weights = np.zeros((0, len(members)), np.int32)
        # For an atom that names two members: which they are, and a number for its orbit.
        self._ties = np.zeros((3, 0), np.int64)
        self._layout: Layout | None = None

    def catch_up(self, layout: Layout) -> None:
        swaps, known = self._symmetry.swaps, len(self._numbers)
        if fresh := list(islice(swaps[0].atoms, known, None)):
            self._numbers.update(zip(fresh, range(known, known + len(fresh)), strict=True))
            images = np.array([[self._numbers[s.atoms[a]] for a in fresh] for s in swaps], np.int32)
            self._atoms = np.concatenate((self._atoms, fresh))
            self._images = np.concatenate((self._images, images), 1)
            self._weigh(fresh, images - known, known)
        if fresh or layout is not self._layout:
            self._layout = layout
            variable, value = self._atoms.T
            moves = self._images != np.arange(len(variable))
            self._moving = np.unique(variable[moves.any(0)]).tolist()
            self._tying = set(variable[self._ties[2] != 0].tolist())
            self._by_value = np.zeros(layout.base[-1], np.int64)
            self._by_value[layout.base[variable] + value] = np.arange(len(variable))
            bits = value << layout.shift[variable]
            self._swaps = []
            for image, moved in zip(self._images, moves, strict=True):
                sources, examples = np.unique(variable[moved], return_index=True)
                words = layout.word[variable[image[moved][examples]]]
                changed = list(zip(sources.tolist(), words.tolist(), strict=True))
                self._swaps.append((~layout.only(sources), changed, bits[image]))

    def _weigh(self, atoms: list[Atom], images: Array, known: int) -> None:
        """Label each (atom, member) by its orbit. The new atoms are whole orbits."""
        count = len(self._symmetry.members)
        labels = np.arange(known * count, (known + len(atoms)) * count).reshape(-1, count)
        while True:
            before = labels
            for image, slot in zip(images, self._slots, strict=True):
                swapped = labels[image]
                swapped[:, [slot, slot + 1]] = swapped[:, [slot + 1, slot]]
                labels = np.minimum(labels, swapped)
            if (labels == before).all():
                break
        # In each class, the members with the commonest label are those that it says nothing of.
        rank = (labels[:, :, None] == labels[:, None, :]).sum(2) << 40 | labels
        singled, start = np.zeros(labels.shape, bool), 0
        for each in self._symmetry.classes:
            part = rank[:, start : start + len(each)]
            singled[:, start : start + len(each)] = part < part.max(1, keepdims=True)
            start += len(each)
        # A variable may be met late. Its first value must not change the order of earlier states.
        seed = self._symmetry.seed
        singled[[seed.get(variable, 0) == value for variable, value in atoms]] = False
        weights = np.where(singled, _hashed(labels + 1), 0).astype(np.int32)
        first, second = np.argsort(np.where(singled, rank, 1 << 62), 1, kind="stable").T[:2]
        orbit = np.where(singled.sum(1) > 1, _hashed(labels.min(1) + 1) | 1, 0)
        self._weights = np.concatenate((self._weights, weights))
        self._ties = np.concatenate((self._ties, [first, second, orbit]), 1)

    def sort(self, states: Array) -> Array:
        """Reorder the states in place. Returns, for each member's slot, the slot that it left."""
        colours = self._colours(states)
        order = np.empty(colours.shape, np.uint8)
        order[:] = np.arange(len(colours))[:, None]
        sweep, unsorted = list(enumerate(self._slots)), set(self._slots)
        while unsorted:
            for swap, slot in sweep:
                if slot not in unsorted:
                    continue
                if len(rows := np.flatnonzero(colours[slot] > colours[slot + 1])):
                    swapped = self._swapped(states.take(rows, 1), swap)
                    for word, new in zip(states, swapped, strict=True):
                        word[rows] = new
                    for left, right in (colours[slot : slot + 2], order[slot : slot + 2]):
                        left[rows], right[rows] = right.take(rows), left.take(rows)
                    unsorted.update({slot - 1, slot + 1}.intersection(self._slots))
                unsorted.remove(slot)
            sweep.reverse()
        return order

    def _atoms_of(self, states: Array, variable: int) -> Array:
        layout = self._layout
        assert layout is not None
        values = states[layout.word[variable]] >> layout.shift[variable]
        values &= layout.mask[variable]
        return self._by_value[layout.base[variable] :].take(values)

    def _swapped(self, states: Array, swap: int) -> Array:
        """A swap changes only a few variables. Each goes to some word of the new state."""
        kept, changed, bits = self._swaps[swap]
        swapped: Array = states & kept
        for variable, word in changed:
            swapped[word] |= bits.take(self._atoms_of(states, variable))
        return swapped

    def _colours(self, states: Array) -> Array:
        count = states.shape[1]
        total = np.zeros((count, self._weights.shape[1]), np.int32)
        ties = []
        # A variable at a time, so that the work stays in the processor's cache.
        for variable in self._moving:
            total += self._weights.take(atoms := self._atoms_of(states, variable), 0)
            if variable in self._tying:
                rows = np.flatnonzero(self._ties[2].take(atoms))
                ties.append((rows, atoms.take(rows)))
        colours = np.ascontiguousarray(total.T, np.int64)
        if not ties:
            return colours << _LOW
        rows, atoms = map(np.concatenate, zip(*ties, strict=True))
        first, second, orbit = self._ties.take(atoms, 1)
        first, second = first * count + rows, second * count + rows
        refined = colours.ravel().copy()
        for _ in range(max(1, len(colours) // 2 - 1)):
            to_second, to_first = refined.take(first) + orbit, refined.take(second) - orbit
            np.add.at(refined, second, _hashed(to_second))
            np.add.at(refined, first, _hashed(to_first))
        # The refinement only breaks ties, so that one step seldom changes the order much.
        return colours << _LOW | refined.reshape(colours.shape) & (1 << _LOW) - 1

    def images(self, states: Array) -> tuple[Array, Array, Array]:
        """Every image of the states: each with the column that it came from, and as `sort`."""
        found = StateSet(len(states))
        sources = found.add(states)
        order = np.tile(np.arange(len(self._symmetry.members), dtype=np.uint8), (len(sources), 1))
        parts, done = [(sources, order)], 0
        while done < found.count:
            level, done = found.states[:, done:].copy(), found.count
            fresh = []
            for swap, slot in enumerate(self._slots):
                new = found.add(self._swapped(level, swap))
                swapped = order[new]
                swapped[:, [slot, slot + 1]] = swapped[:, [slot + 1, slot]]
                fresh.append((sources[new], swapped))
            sources, order = (np.concatenate(each) for each in zip(*fresh, strict=True))
            parts.append((sources, order))
        sources, order = (np.concatenate(each) for each in zip(*parts, strict=True))
        return found.states, sources, order.T
