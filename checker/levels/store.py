"""States packed into machine words, and a set of them that takes thousands at a time."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

_WORD = 63
_SPARE_BITS = 2
_GOLDEN = np.int64(0x9E3779B97F4A7C15 - (1 << 64))


class Layout:
    """Where each variable lies. A batch of states is an array of shape (words, states)."""

    def __init__(self, sizes: list[int]) -> None:
        widths = [(size - 1).bit_length() for size in sizes]
        word, free = [0] * len(widths), [_WORD]
        for variable in sorted(range(len(widths)), key=lambda v: -widths[v]):
            if max(free) < widths[variable]:
                free.append(_WORD)
            word[variable] = next(w for w, left in enumerate(free) if left >= widths[variable])
            free[word[variable]] -= widths[variable]
        # Outgrowing a field means packing every state again, so what is left goes to the fullest.
        growing = [v for v, size in enumerate(sizes) if size > 2]
        for variable in sorted(growing, key=lambda v: (1 << widths[v]) / sizes[v]) * _SPARE_BITS:
            if free[word[variable]]:
                free[word[variable]] -= 1
                widths[variable] += 1
        shift, used = [], [0] * len(free)
        for variable, width in enumerate(widths):
            shift.append(used[word[variable]])
            used[word[variable]] += width
        self.words = len(free)
        self.word, self.shift = np.array(word), np.array(shift)
        self.mask = (1 << np.array(widths)) - 1
        # Numbers every value that any variable could take: `base[variable] + value`.
        self.base = np.concatenate(([0], np.cumsum(self.mask + 1)))

    def holds(self, sizes: list[int]) -> bool:
        return len(sizes) == len(self.mask) and bool((np.array(sizes) <= self.mask + 1).all())

    def fields(self, states: Array, variables: Any) -> Array:
        """The values of some variables, in an array of shape (variables, states)."""
        words = states if self.words == 1 else states[self.word[variables]]
        return words >> self.shift[variables, None] & self.mask[variables, None]

    def bits(self, variables: Any, values: Array) -> Array:
        """For each variable, a state that is zero but for it."""
        states = np.zeros((self.words, len(values)), np.int64)
        states[self.word[variables], np.arange(len(values))] = values << self.shift[variables]
        return states

    def only(self, variables: Any) -> Array:
        """A mask that keeps these variables."""
        return self.bits(variables, self.mask[variables]).sum(1, keepdims=True)

    def convert(self, states: Array, old: "Layout") -> Array:
        converted = np.zeros((self.words, states.shape[1]), np.int64)
        for variable in np.flatnonzero(old.mask):
            value = states[old.word[variable]] >> old.shift[variable] & old.mask[variable]
            converted[self.word[variable]] |= value << self.shift[variable]
        return converted


def grown(array: Array, size: int) -> Array:
    """The array, with room for `size` along its last axis. New entries are zero."""
    if size <= array.shape[-1]:
        return array
    larger = np.zeros((*array.shape[:-1], max(size, 2 * array.shape[-1])), array.dtype)
    larger[..., : array.shape[-1]] = array
    return larger


class StateSet:
    """Numbers states in the order of their arrival. Whole states are compared, never hashes."""

    def __init__(self, words: int) -> None:
        self.count = 0
        self._states = np.zeros((words, 1024), np.int64)
        # Open addressing. An entry is a state's number plus one.
        self._table = np.zeros(0, np.int32)

    @property
    def states(self) -> Array:
        return self._states[:, : self.count]

    @property
    def nbytes(self) -> int:
        return self.states.nbytes + self._table.nbytes

    def replace(self, states: Array) -> None:
        """Put the same states, packed another way, in the place of these."""
        self._states, self._table = states, np.zeros(0, np.int32)

    def add(self, states: Array, numbers: Array | None = None) -> Array:
        """Returns the columns that were new, in their new order. Fills `numbers`, if given."""
        self._reserve(self.count + states.shape[1])
        table, stored = self._table, self._states
        slots, columns = self._slots(states), np.arange(states.shape[1], dtype=np.int32)
        fresh = [columns[:0]]
        while len(columns):
            found = table.take(slots)
            if len(empty := np.flatnonzero(found == 0)):
                # Several may want one slot. Whichever is written last has it.
                wanted = slots.take(empty)
                table[wanted] = claims = empty.astype(np.int32)
                won = np.flatnonzero(table.take(wanted) == claims)
                winners, end = empty.take(won), self.count + len(won)
                table[wanted.take(won)] = np.arange(self.count + 1, end + 1, dtype=np.int32)
                stored[:, self.count : end], self.count = states.take(winners, 1), end
                fresh.append(columns.take(winners))
                found[empty] = table.take(wanted)
            found -= 1
            if numbers is not None:
                numbers[columns] = found
            differs = stored[0].take(found) != states[0]
            for word in range(1, len(states)):
                differs |= stored[word].take(found) != states[word]
            left = np.flatnonzero(differs)
            states, columns = states.take(left, 1), columns.take(left)
            slots = slots.take(left) + 1 & len(table) - 1
        return np.concatenate(fresh)

    def number(self, states: Array) -> Array:
        """The number of each state, added if need be."""
        self.add(states, numbers := np.empty(states.shape[1], np.int64))
        return numbers

    def _slots(self, states: Array) -> Array:
        mixed = states[0] * _GOLDEN
        for word in states[1:]:
            mixed = (mixed ^ mixed >> 29 ^ word) * _GOLDEN
        mixed = (mixed ^ mixed >> 32) * _GOLDEN
        return mixed >> 65 - len(self._table).bit_length() & len(self._table) - 1

    def _reserve(self, count: int) -> None:
        self._states = grown(self._states, count)
        if 2 * count < len(self._table):
            return
        self._table = np.zeros(0, np.int32)  # So that the two are never held together.
        self._table = table = np.zeros(4 << count.bit_length(), np.int32)
        for start in range(0, self.count, 1 << 16):
            slots = self._slots(self.states[:, start : start + (1 << 16)])
            entries = np.arange(start + 1, start + 1 + len(slots), dtype=np.int32)
            while len(slots):
                empty = np.flatnonzero(table.take(slots) == 0)
                table[slots.take(empty)] = entries.take(empty)
                left = np.flatnonzero(table.take(slots) != entries)
                slots, entries = slots.take(left) + 1 & len(table) - 1, entries.take(left)


def distinct(states: Array) -> Array:
    """One column for each distinct state."""
    seen, size = StateSet(len(states)), 1 << 16
    parts = [s + seen.add(states[:, s : s + size]) for s in range(0, states.shape[1], size)]
    return np.concatenate([np.zeros(0, np.int64), *parts])
