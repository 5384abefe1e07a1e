"""Breadth-first search from some states, in batches that fit the processor's cache."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator

import numpy as np

from .. import signatures
from ..cycles import looping_pairs
from ..findings import Ending, Finding, Step
from ..independence import Independence
from ..model import Model, Pair, Position, Stop
from ..symmetry import Symmetry, joined_by
from .canonical import Canonical
from .store import Array, Layout, StateSet, distinct
from .tables import BLOCKED, STATE_SHIFT, STEP_SHIFT, STOP, Batch, Outgrown, Tables

# Look-ups in one batch.
_BATCH = 48_000

Way = Callable[[int], list[Step]]


def permuted(steps: list[Step], threads: list[int]) -> list[Step]:
    return [(threads[thread], choice) for thread, choice in steps]


class Phase:
    """`way` gives the steps to each of the first states, which are packed by `layout`."""

    def __init__(
        self,
        model: Model,
        first: tuple[Array, Layout],
        way: Way,
        independence: Independence | None,
        symmetry: Symmetry | None,
    ) -> None:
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
        self.meeting: Pair | None = None
        self._signatures: set[Hashable] = set()
        self._demoted = self._learned = 0
        # A step that was taken as safe has proved not to be.
        self.mistaken = False
        self._update()
        self.tables = Tables(model, self._meet, self._is_held, self._is_safe)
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

    def _is_held(self, position: Position) -> bool:
        return joined_by(self.model, position) in self._held

    def _is_safe(self, position: Position) -> bool:
        return self._independence is not None and self._independence.is_safe(position)

    def _meet(self, pairs: list[tuple[Pair, int]]) -> None:
        for pair, link in pairs:
            self.met[pair] = link
            self.meeting = pair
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
        size, done = max(16, _BATCH // len(self.model.names)), 0
        while done < (end := self.store.count):
            stops: list[Finding] = []
            for start in range(done, end, size):
                self.model.pulse()
                batch, order = self._expand(slice(start, min(start + size, end)))
                yield from self._inspect(batch, start, stops)
                self._keep(batch, order)
                yield None
            yield from stops  # A deadlock anywhere in this level would be one step shorter.
            done = end
            self.levels.append(self.store.count - end)

    def _expand(self, which: slice | Array) -> tuple[Batch, Array | None]:
        while True:
            try:
                if not self.layout.holds(self.model.sizes()):  # Another search shares the model.
                    raise Outgrown
                self._update_places()
                first = which.start if isinstance(which, slice) else 0
                states = np.ascontiguousarray(self.store.states[:, which])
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

    def _update_places(self) -> None:
        if len(self.model.learned) != self._learned:
            self._meet([])
            self.tables.catch_up()
            self._learned = len(self.model.learned)

    def _is_over(self, places: Array) -> Array | None:
        """The states that this phase does not go on from."""
        if not self._held and not self.model.awaited:
            return None
        over = self._has_ended(places, self._held) | self._has_ended(places, self.model.awaited)
        return over if np.any(over) else None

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
        model, places = self.model, batch.places
        for column in self._racing(places) if model.has_racy_positions else ():
            for signature in signatures.of_races(self.positions(first + column)):
                yield from self._found("race", signature, first + column)
        if len(stuck := np.flatnonzero((batch.entries == BLOCKED).all(0))):
            leaving = self._has_ended(places[:, stuck], self._held)
            resting = self.tables.resting.take(places[:, stuck]).all(0)
            resting |= self._has_ended(places[:, stuck], model.awaited)
            self.exits.append(first + stuck[leaving])
            self.ends.append(first + stuck[resting & ~leaving])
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

    def path(self, state: int) -> list[Step]:
        return self.follow(state << STATE_SHIFT)

    def follow(self, link: int) -> list[Step]:
        """The steps to where a link leads, with the threads named as they are there."""
        threads = list(range(len(self.model.names)))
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

    def cycling(self) -> tuple[Array, Array, Array]:
        """The states that might lie on a cycle which nothing leaves, and the moves from them."""
        model, tables = self.model, self.tables
        looping = set().union(*(looping_pairs(model, t) for t in range(len(model.names))))
        lingers = np.zeros(len(tables.safe), bool)
        for position in {p for p, _ in looping} | {p for p, v in self.met if not p.moves[v]}:
            if position.index <= self.layout.mask[position.thread]:
                lingers[tables.place(position)] = True
        for position in filter(self._is_held, (p for each in model.positions for p in each)):
            lingers[tables.place(position)] = True
        lingers |= tables.ended
        states = np.arange(self.store.count if looping else 0)
        for thread in range(len(model.names)):
            index = self.layout.fields(self.store.states[:, states], [thread])[0]
            states = states[lingers.take(index + self.layout.base[thread])]
        size, empty = max(16, _BATCH // len(model.names)), np.zeros(0, np.int64)
        sources, targets = [empty], [empty]
        for start in range(0, len(states), size):
            model.pulse()
            batch, _ = self._expand(part := states[start : start + size])
            # A state with a violation is a way out, as is one that cannot move.
            going = ~(batch.entries == STOP).any(0).take(batch.links >> STATE_SHIFT)
            sources.append(part.take(batch.links[going] >> STATE_SHIFT))
            targets.append(self.store.number(batch.successors[:, going]))
        return states, np.concatenate(sources), np.concatenate(targets)

    def trapped(self) -> int | None:
        """The first state from which no run ends."""
        _, sources, targets = self.cycling()
        inside = np.zeros(self.store.count, bool)
        inside[sources] = True
        while len(leaving := sources[~inside.take(targets)]):
            inside[leaving] = False
            kept = inside.take(sources)
            sources, targets = sources[kept], targets[kept]
        return int(sources.min()) if len(sources) else None
