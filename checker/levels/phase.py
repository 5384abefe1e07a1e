"""Breadth-first search from some states, in batches that fit the processor's cache."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator
from typing import get_args

import numpy as np

from .. import signatures
from ..findings import Ending, Finding, Step
from ..independence import Independence
from ..model import Model, Pair, Position, Stop
from ..properties import When
from ..symmetry import Symmetry, joined_by
from .canonical import Canonical
from .monitor import Monitor
from .store import Array, Layout, StateSet, distinct
from .tables import BLOCKED, STATE_SHIFT, STEP_SHIFT, STOP, Batch, Outgrown, Tables

# Look-ups in one batch.
_BATCH = 48_000

Way = Callable[[int], list[Step]]


class Phase:
    """`way` gives the steps to each of the first states, which are packed by a layout.

    `guard` is called before anything is learned, and raises if those states were a mistake.
    """

    def __init__(
        self,
        model: Model,
        first: tuple[Array, Layout],
        way: Way,
        independence: Independence | None,
        symmetry: Symmetry | None,
        guard: Callable[[], None] = lambda: None,
    ) -> None:
        self.guard = guard
        self.model, self.symmetry, self._independence, self._way = (
            model,
            symmetry,
            independence,
            way,
        )
        self.canonical = Canonical(symmetry) if symmetry else None
        self._held = sorted(symmetry.held) if symmetry else []
        # Each pair that has been met, with a link to a state that has it.
        self.met: dict[Pair, int] = {}
        self.batch_size = max(16, _BATCH // len(model.names))
        self._always, self._at_end = (Monitor(model, w, symmetry) for w in get_args(When))
        self._signatures: set[Hashable] = set()
        self._demoted, self._known = 0, (0, 0)
        # A step that was taken as safe has proved not to be.
        self.mistaken = False
        self._update()
        self.tables = Tables(model, self._meet, self.is_held, self._is_safe)
        self.store = StateSet(self.layout.words)
        self._seeds = self.store.add(self.layout.convert(*first))
        # For each batch of new states: the number of its first, their links, and their reordering.
        self._starts: list[int] = []
        self._links: list[tuple[Array, Array | None]] = []
        # The states in which all is done, and those in which a held thread may go on.
        self.ends: list[Array] = []
        self.exits: list[Array] = []
        # How many states each level has, and how much has been done, in look-ups.
        self.levels = [self.store.count]
        self.work = 0

    @property
    def layout(self) -> Layout:
        return self.tables.layout

    @property
    def nbytes(self) -> int:
        members = len(self.symmetry.members) if self.symmetry else 0
        return self.store.nbytes + self.store.count * (8 + members)

    def is_held(self, position: Position) -> bool:
        return joined_by(self.model, position) in self._held

    def _is_safe(self, position: Position) -> bool:
        return self._independence is not None and self._independence.is_safe(position)

    def _meet(self, pairs: list[tuple[Pair, int]]) -> None:
        self.guard()
        for pair, link in pairs:
            self.met[pair] = link
            self.model.moves(*pair)
            if self.symmetry:
                self.symmetry.close(pair)
        for position in self._update():
            if position.index <= self.layout.mask[position.thread]:
                self.mistaken |= bool(self.tables.safe[place := self.tables.place(position)])
                self.tables.safe[place] = False

    def _update(self) -> list[Position]:
        if self._independence is None:
            return []
        self._independence.update()
        demoted = self._independence.demoted
        fresh, self._demoted = demoted[self._demoted :], len(demoted)
        return fresh

    def search(self) -> Iterator[Finding | None]:
        """Each violation that is met, and None after each batch."""
        size, done = self.batch_size, 0
        while done < (end := self.store.count):
            stops: list[Finding] = []
            for start in range(done, end, size):
                self.model.pulse()
                batch, order = self.expand(slice(start, min(start + size, end)))
                yield from self._inspect(batch, start, stops)
                self._keep(batch, order)
                yield None
            yield from stops  # A deadlock anywhere in this level would be one step shorter.
            done = end
            self.levels.append(self.store.count - end)
        self._meet([])

    def expand(self, which: slice | Array) -> tuple[Batch, Array | None]:
        while True:
            try:
                states = np.ascontiguousarray(self.store.states[:, which])
                self._breaches = self._always.judge(states, self.layout)
                self._catch_up()
                first = which.start if isinstance(which, slice) else 0
                batch = self.tables.expand(states, first, self._is_over)
                break
            except Outgrown:
                old = self.layout
                self.tables.lay_out()
                self.store.replace(self.layout.convert(self.store.states, old))
        self.work += batch.entries.size + 4 * len(batch.links) + 3000
        if self.canonical is None:
            return batch, None
        self.work += 8 * len(batch.links) + 3000
        self.canonical.catch_up(self.layout)
        return batch, self.canonical.sort(batch.successors)

    def _catch_up(self) -> None:
        """Another search may have taught the model, or a property may have read a new cell."""
        if (known := (len(self.model.learned), len(self.model.watched))) != self._known:
            if not self.layout.holds(self.model.sizes()):
                raise Outgrown
            self._meet([])
            self.tables.catch_up()
            self._known = known

    def _is_over(self, places: Array) -> Array | None:
        """The states that this phase does not go on from."""
        over = self._breaches > 0
        for threads in filter(None, (self._held, self.model.awaited)):
            over |= self._has_ended(places, threads)
        return over if over.any() else None

    def _has_ended(self, places: Array, threads: list[int]) -> Array:
        return np.all(self.tables.ended.take(places[threads]), axis=0) & bool(threads)

    def _keep(self, batch: Batch, order: Array | None) -> None:
        first = self.store.count
        if len(new := self.store.add(batch.successors)):
            self._starts.append(first)
            self._links.append(
                (batch.links.take(new), None if order is None else order.take(new, 1))
            )

    def _inspect(self, batch: Batch, first: int, stops: list[Finding]) -> Iterator[Finding]:
        model, places, whole = self.model, batch.places, self._breaches == 0
        yield from self._broken(self._always, self._breaches, np.arange(len(whole)) + first)
        for column in self._racing(places) if model.has_racy_positions else ():
            positions = self.positions(first + column)
            for signature in signatures.of_races(positions):
                if whole[column] and not model.is_over(positions):
                    yield from self._found("race", signature, first + column)
        if len(stuck := np.flatnonzero((batch.entries == BLOCKED).all(0) & whole)):
            leaving = self._has_ended(places[:, stuck], self._held)
            resting = self.tables.resting.take(places[:, stuck]).all(0) & ~leaving
            self.exits.append(first + stuck[leaving])
            self.ends.append(ends := first + stuck[resting])
            faults = self._at_end.judge(self.store.states[:, ends], self.layout)
            yield from self._broken(self._at_end, faults, ends)
            stuck = stuck[~resting & ~leaving]
            for column in stuck[distinct(places[:, stuck])].tolist() if not model.goal else ():
                signature = signatures.of_deadlock(model, self.values(first + column))
                yield from self._found("deadlock", signature, first + column)
        threads, columns = np.nonzero(batch.entries == STOP)
        for at in distinct(places[threads, columns][None]).tolist() if len(threads) else ():
            state, thread = first + int(columns[at]), int(threads[at])
            position = self.positions(state)[thread]
            stop = position.moves[self.values(state)[model.variable(position)]]
            assert isinstance(stop, Stop)
            signature = signatures.of_stop(model, position, stop)
            stops += self._found(stop.verdict, signature, state, (thread, stop.choice))

    def _broken(self, monitor: Monitor, faults: Array, states: Array) -> Iterator[Finding]:
        if faults.any() and not self.model.goal:
            for fault, column in zip(*np.unique(faults, return_index=True), strict=True):
                if stop := monitor.faults[fault]:
                    signature = signatures.of_property(stop)
                    yield from self._found(stop.verdict, signature, int(states[column]))

    def _found(
        self, verdict: Ending, signature: Hashable, state: int, *last: Step
    ) -> list[Finding]:
        if signature in self._signatures:
            return []
        self._signatures.add(signature)
        return [Finding(verdict, [*self.path(state), *last], signature=signature)]

    def _racing(self, places: Array) -> list[int]:
        """One state for each distinct way in which two threads' next steps conflict."""
        racy = self.tables.racy.take(places)
        columns = np.flatnonzero(np.count_nonzero(racy, 0) > 1)
        racy, racing = racy[:, columns], np.zeros(len(columns), bool)
        for thread in range(1, len(racy)):
            same = (racy[thread] ^ racy[:thread] <= 1) & (racy[thread] > 0)
            racing |= (same & (racy[thread] | racy[:thread]) & 1).any(0)
        columns = columns[racing]
        return columns[distinct(places[:, columns] * (racy[:, racing] > 0))].tolist()

    def values(self, state: int) -> list[int]:
        every = np.arange(len(self.layout.mask))
        return self.layout.fields(self.store.states[:, state, None], every)[:, 0].tolist()

    def positions(self, state: int) -> list[Position]:
        return self.model.positions_in(self.values(state))

    def latest(self) -> list[Step] | None:
        """The steps that end with the pair that was met last."""
        for (position, _), link in reversed(self.met.items()):
            return [*self.follow(link), (position.thread, 0)]
        return None

    def path(self, state: int) -> list[Step]:
        return self.follow(state << STATE_SHIFT)

    def follow(self, link: int, threads: list[int] | None = None) -> list[Step]:
        """The steps to where a link leads; or to its image, in which each thread is `threads`'."""
        threads = threads or list(range(len(self.model.names)))
        steps: list[Step] = []
        while True:
            state, length = link >> STATE_SHIFT, link & (1 << STEP_SHIFT) - 1
            if length:
                thread, choice = self.tables.steps[(link & (1 << STATE_SHIFT) - 1) >> STEP_SHIFT]
                steps += [(threads[thread], 0)] * (length - 1) + [(threads[thread], choice)]
            if state < len(self._seeds):
                return self._way(int(self._seeds[state])) + steps[::-1]
            batch = bisect_right(self._starts, state) - 1
            (links, order), at = self._links[batch], state - self._starts[batch]
            link = int(links[at])
            if order is not None:
                threads = self.before(threads, order[:, at].tolist())

    def before(self, threads: list[int], order: list[int]) -> list[int]:
        """What each thread is called in the end, if a reordering comes before `threads`."""
        assert self.symmetry is not None
        members, earlier = self.symmetry.members, threads.copy()
        for member, left in zip(members, order, strict=True):
            earlier[members[left]] = threads[member]
        return earlier
