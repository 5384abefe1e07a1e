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
            moves = (self._images != np.arange(len(variable))).any(0)
            self._moving = np.unique(variable[moves])
            self._tying = np.flatnonzero(np.isin(self._moving, variable[self._ties[2] != 0]))
            self._kept = ~layout.only(self._moving)
            self._bits = layout.bits(variable, value)
            self._by_value = np.zeros(layout.base[-1], np.int32)
            self._by_value[layout.base[variable] + value] = np.arange(len(variable))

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
        atoms = self._unpack(states)
        colours = self._colours(atoms)
        order = np.empty(colours.shape, np.uint8)
        order[:] = np.arange(len(colours))[:, None]
        changed, sweep = (
            np.zeros(len(atoms), bool),
            list(zip(self._slots, self._images, strict=True)),
        )
        while True:
            swapped = False
            for slot, image in sweep:
                if len(rows := np.flatnonzero(colours[slot] > colours[slot + 1])):
                    atoms[rows] = image.take(atoms.take(rows, 0))
                    for left, right in (colours[slot : slot + 2], order[slot : slot + 2]):
                        left[rows], right[rows] = right.take(rows), left.take(rows)
                    swapped = changed[rows] = True
            if not swapped:
                break
            sweep.reverse()
        rows = np.flatnonzero(changed)
        states[:, rows] = self._pack(states.take(rows, 1), atoms.take(rows, 0))
        return order

    def _unpack(self, states: Array) -> Array:
        assert self._layout is not None
        values = self._layout.fields(states, self._moving) + self._layout.base[self._moving, None]
        return self._by_value.take(values.T)

    def _pack(self, states: Array, atoms: Array) -> Array:
        ones = np.ones(atoms.shape[1], np.int64)
        return states & self._kept | [bits.take(atoms) @ ones for bits in self._bits]

    def _colours(self, atoms: Array) -> Array:
        total = self._weights.take(atoms[:, 0], 0)
        for column in atoms.T[1:]:
            total += self._weights.take(column, 0)
        colours = np.ascontiguousarray(total.T, np.int64)
        tying = atoms[:, self._tying].ravel()
        if not len(found := np.flatnonzero(self._ties[2].take(tying))):
            return colours << _LOW
        rows = found // len(self._tying)
        first, second, orbit = self._ties.take(tying.take(found), 1)
        first, second = first * len(atoms) + rows, second * len(atoms) + rows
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
            atoms, fresh = self._unpack(level), []
            for slot, image in zip(self._slots, self._images, strict=True):
                new = found.add(self._pack(level, image.take(atoms)))
                swapped = order[new]
                swapped[:, [slot, slot + 1]] = swapped[:, [slot + 1, slot]]
                fresh.append((sources[new], swapped))
            sources, order = (np.concatenate(each) for each in zip(*fresh, strict=True))
            parts.append((sources, order))
        sources, order = (np.concatenate(each) for each in zip(*parts, strict=True))
        return found.states, sources, order.T
