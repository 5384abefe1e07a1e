"""The model's tables as arrays, so that every move of a batch of states is looked up at once.

A *place* numbers a thread's position, as `layout.base[thread] + index`. Each has a row with an
entry for each value of its cell, and an entry is the number of a move. A move holds the bits that
it flips. A pair that has not been met reads as UNKNOWN, and is then learned in Python.
"""

from array import array
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..findings import Step
from ..model import Model, Pair, Position, Stop
from .store import Array, Layout, StateSet, grown

UNKNOWN, BLOCKED, STOP, WIDE, FIRST_MOVE = range(5)
# A cell with more values than this would make rows that are long and nearly empty.
_LONGEST_ROW = 128

# A link says how a state was reached: from which state, by which step, and how many more steps
# that thread then took.
STEP_SHIFT, STATE_SHIFT = 12, 32
_LONGEST_BURST = (1 << STEP_SHIFT) - 1


class Outgrown(Exception):
    """A variable has a value that its field cannot hold."""


class Batch(NamedTuple):
    # For each thread and state.
    places: Array
    entries: Array
    # For each successor. A link's state is its column in the batch.
    successors: Array
    links: Array


class Tables:
    """`meet` is told of each pair before it is first used, with a link to a state that has it.

    `is_held` positions never move, and `is_safe` ones need no branch.
    """

    def __init__(
        self,
        model: Model,
        meet: Callable[[list[tuple[Pair, int]]], None],
        is_held: Callable[[Position], bool],
        is_safe: Callable[[Position], bool],
    ) -> None:
        self.steps: list[Step] = [(0, 0)]
        self._model, self._meet, self._is_held, self._is_safe = model, meet, is_held, is_safe
        self._step_numbers: dict[Step, int] = {}
        self._threads = np.arange(len(model.names))
        # All that has been met, in a form that does not depend on the layout.
        self._pairs, self._moves = array("q"), array("q", [0] * 8 * FIRST_MOVE)
        self._has_choices = False
        self.lay_out()

    def lay_out(self) -> None:
        self.layout = layout = Layout(self._model.sizes())
        places = int(layout.base[len(self._threads)])
        self._first_place = layout.base[self._threads, None]
        self._word, self._shift, self._mask, self._row = np.zeros((4, places), np.int64)
        self.safe, self.resting, self.ended = np.zeros((3, places), bool)
        # Twice the cell of an access that might race, and one more if it writes.
        self.racy = np.zeros(places, np.int32)
        self._entries, self._rows_end = np.arange(FIRST_MOVE, dtype=np.int32), FIRST_MOVE
        self._wide, self._wide_entries = StateSet(1), np.zeros(0, np.int32)
        self._flips = np.zeros((layout.words, 0), np.int64)
        self._after, self._step, self._sibling = np.zeros((3, 0), np.int64)
        self._placed = [0] * len(self._threads)
        self._pairs_done = self._moves_done = 0
        self._any_safe = False
        self.catch_up()

    def place(self, position: Position) -> int:
        return int(self.layout.base[position.thread]) + position.index

    def places(self, states: Array) -> Array:
        return self.layout.fields(states, self._threads) + self._first_place

    def expand(self, states: Array, first: int, frozen: Callable[[Array], Array | None]) -> Batch:
        """`first` is the number of the first state. Those that `frozen` picks out do not move."""
        places = self.places(states)
        count = states.shape[1]
        if (still := frozen(places)) is None:
            columns = np.arange(count)
            entries = self._look_up(states, places, lambda at: first + at % count << STATE_SHIFT)
        else:
            columns = np.flatnonzero(~still)
            entries = np.full(places.shape, BLOCKED, np.int32)
            entries[:, columns] = self._look_up(
                states[:, columns],
                places[:, columns],
                lambda at: first + columns[at % len(columns)] << STATE_SHIFT,
            )
        enabled = entries >= FIRST_MOVE
        if self._any_safe:
            alone = self.safe.take(places) & enabled
            if len(decided := np.flatnonzero(alone.any(0))):
                enabled[:, decided] = alone[:, decided].argmax(0) == self._threads[:, None]
        rows = list(map(np.flatnonzero, enabled))
        moves = np.concatenate([each.take(row) for each, row in zip(entries, rows, strict=True)])
        sources, moves = self._with_choices(np.concatenate(rows), moves.astype(np.int64))
        successors = states.take(sources, 1) ^ self._flips.take(moves, 1)
        links = sources + first << STATE_SHIFT | self._step.take(moves)
        if self._any_safe:
            self._go_on(successors, links, self._after.take(moves))
        return Batch(places, entries, successors, links)

    def _with_choices(self, sources: Array, moves: Array) -> tuple[Array, Array]:
        if not self._has_choices:
            return sources, moves
        parts = [(sources, moves)]
        while len(more := np.flatnonzero(self._sibling.take(moves))):
            parts.append((sources := sources.take(more), moves := moves.take(more) + 1))
        return np.concatenate([s for s, _ in parts]), np.concatenate([m for _, m in parts])

    def _go_on(self, states: Array, links: Array, places: Array) -> None:
        """Let each thread that has moved take its safe steps too."""
        columns = np.flatnonzero(self.safe.take(places))
        places = places.take(columns)
        for _ in range(_LONGEST_BURST - 1):
            if not len(columns):
                return
            here = states.take(columns, 1)
            moves = self._look_up(here, places, lambda at: links[columns[at]])  # noqa: B023
            going = np.flatnonzero((moves >= FIRST_MOVE) & (self._sibling.take(moves) == 0))
            columns, moves = columns.take(going), moves.take(going)
            for word, flips, old in zip(states, self._flips, here, strict=True):
                word[columns] = old.take(going) ^ flips.take(moves)
            links[columns] += 1
            places = self._after.take(moves)
            safe = np.flatnonzero(self.safe.take(places))
            columns, places = columns.take(safe), places.take(safe)

    def next_places(self, states: Array, places: Array) -> Array:
        """Where a known move leads from each place. With none, the thread stays."""
        entries = self._find(places, self._values(states, places))
        return np.where(entries >= FIRST_MOVE, self._after.take(entries), places)

    def _values(self, states: Array, places: Array) -> Array:
        words = states[0]
        if len(states) > 1:
            count = states.shape[1]
            words = states.ravel().take(self._word.take(places) * count + np.arange(count))
        values: Array = words >> self._shift.take(places)
        values &= self._mask.take(places)
        return values

    def _find(self, places: Array, values: Array) -> Array:
        slots = self._row.take(places)
        entries: Array = self._entries.take(slots + values, mode="clip")
        if self._has_wide and len(wide := np.flatnonzero(slots == WIDE)):
            keys = places.ravel().take(wide) << STATE_SHIFT | values.ravel().take(wide)
            numbers = self._wide.number(keys[None])
            self._wide_entries = grown(self._wide_entries, self._wide.count)
            entries.ravel()[wide] = self._wide_entries.take(numbers)
        return entries

    def _look_up(self, states: Array, places: Array, link: Callable[[Array], Array]) -> Array:
        values = self._values(states, places)
        while True:
            entries = self._find(places, values)
            if entries.all():
                return entries
            missing = np.flatnonzero(entries == UNKNOWN)
            keys = places.ravel().take(missing) << STATE_SHIFT | values.ravel().take(missing)
            keys, examples = np.unique(keys, return_index=True)
            self._learn(keys >> STATE_SHIFT, keys & (1 << STATE_SHIFT) - 1, link(missing[examples]))

    @property
    def _has_wide(self) -> bool:
        return bool(self.layout.mask[len(self._threads) :].max() >= _LONGEST_ROW)

    def _learn(self, places: Array, values: Array, links: Array) -> None:
        model, base = self._model, self.layout.base
        threads = np.searchsorted(base, places, "right") - 1
        columns = (each.tolist() for each in (threads, places - base[threads], values, links))
        met = [((model.positions[t][i], v), link) for t, i, v, link in zip(*columns, strict=True)]
        self._meet(met)
        for (position, value), _ in met:
            self._note(position, value)
        if not self.layout.holds(model.sizes()):
            raise Outgrown
        self.catch_up()

    def _note(self, position: Position, value: int) -> None:
        thread, index, moves = position.thread, position.index, position.moves[value]
        if isinstance(moves, Stop) or not moves:
            return self._pairs.extend((thread, index, value, STOP if moves else BLOCKED))
        self._pairs.extend((thread, index, value, len(self._moves) // 8))
        self._has_choices |= len(moves) > 1
        variable = self._model.variable(position)
        for choice, (after, new, _) in enumerate(moves):
            step = self._step_numbers.setdefault((thread, choice), len(self.steps))
            if step == len(self.steps):
                self.steps.append((thread, choice))
            more = choice < len(moves) - 1
            self._moves.extend((thread, index, after.index, variable, value, new, step, more))

    def catch_up(self) -> None:
        """Write into the arrays what they do not have yet."""
        self._write_places()
        layout = self.layout
        thread, index, value, entry = np.array(self._pairs[self._pairs_done :]).reshape(-1, 4).T
        places = layout.base[thread] + index
        wide = self._row[places] == WIDE
        self._entries[self._row[places[~wide]] + value[~wide]] = entry[~wide]
        if wide.any():
            numbers = self._wide.number((places[wide] << STATE_SHIFT | value[wide])[None])
            self._wide_entries = grown(self._wide_entries, self._wide.count)
            self._wide_entries[numbers] = entry[wide]

        moves = np.array(self._moves[self._moves_done :], np.int64).reshape(-1, 8)
        thread, index, after, variable, old, new, step, more = moves.T
        fresh = slice(self._moves_done // 8, len(self._moves) // 8)
        self._flips, self._after, self._step, self._sibling = (
            grown(each, fresh.stop)
            for each in (self._flips, self._after, self._step, self._sibling)
        )
        self._flips[:, fresh] = layout.bits(thread, index ^ after) | layout.bits(
            variable, old ^ new
        )
        self._after[fresh] = layout.base[thread] + after
        self._step[fresh], self._sibling[fresh] = step << STEP_SHIFT | 1, more
        self._pairs_done, self._moves_done = len(self._pairs), len(self._moves)

    def _write_places(self) -> None:
        model, layout = self._model, self.layout
        fresh = [
            p for ps, done in zip(model.positions, self._placed, strict=True) for p in ps[done:]
        ]
        self._placed = list(map(len, model.positions))
        if not fresh:
            return
        facts = [
            (
                *(p.thread, p.index, model.variable(p), p.resting, p.message is None),
                *(self._is_held(p), self._is_safe(p)),
                2 * p.cell + (p.message.access == "write") if p.racy and p.message else 0,
            )
            for p in fresh
        ]
        thread, index, variable, resting, ended, held, safe, racy = np.array(facts).T
        places, still = layout.base[thread] + index, (ended | held).astype(bool)
        mask = np.where(still, 0, layout.mask[variable])
        lengths = np.where(still | (mask >= _LONGEST_ROW), 0, mask + 1)
        rows = self._rows_end + np.cumsum(lengths) - lengths
        self._rows_end += int(lengths.sum())
        self._entries = grown(self._entries, self._rows_end)
        self._row[places] = np.where(still, BLOCKED, np.where(lengths, rows, WIDE))
        self._word[places], self._shift[places] = layout.word[variable], layout.shift[variable]
        self._mask[places], self.racy[places] = mask, racy
        self.resting[places], self.ended[places], self.safe[places] = resting, ended, safe
        self._any_safe |= bool(safe.any())
