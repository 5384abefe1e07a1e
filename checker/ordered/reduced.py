"""A search of weak memory that tries few of the interleavings, and loses no outcome by it.

Which writes a load may read does not depend on when it runs, so long as they have been made. Most
interleavings therefore give the same executions, and three things cut them down.

1. A store never needs a branch: a later one can still take its place before it. Nor does a load of
   a variable that no other thread will write again. More generally, the search picks a *team*: some
   threads whose next steps need nothing that a thread outside it may yet do. Only they go on.
2. A load can always be put off. So a thread runs through its loads up to a step that others can
   see, and on through those that need nobody, in one *stride*. Only the state after it is stored.
3. A state is dropped if another that is stored can do all that it can (see `visited.py`). More are
   alike if nobody remembers what it has seen of a *calm* variable: one that is only waited for, and
   whose old values turn out to be of no use even to a thread that has seen none of them.

A reduction like this could put a thread off for ever behind another that spins. It has not, if from
every stored state the run can end without a stale read. Otherwise this search gives up.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NoReturn, TypeAlias, cast

from ...protocol.lifecycle import Choose, life_cell
from ...protocol.memory.rules import MAX_BEHIND
from ..automaton import Edge
from ..findings import Ending, Finding, Step
from ..model import Position, Stop
from ..properties import When, fault
from .futures import Futures, Location
from .model import OrderedModel, Unforeseen, Values
from .visited import State, Trail, Visited

# Turns a Trail's steps into those of the tables, and perhaps goes on until all threads are stuck.
Translate: TypeAlias = Callable[[list[Step], bool], list[Step]]

_LONGEST_STRIDE = 64


class Found(Exception):
    def __init__(self, verdict: Ending, trail: Trail) -> None:
        self.verdict, self.trail = verdict, trail


class Reduced:
    """Raises Unforeseen if it has to be begun again."""

    def __init__(
        self, model: OrderedModel, translate: Translate, symmetry: bool, restless: set[str]
    ) -> None:
        """`restless` are the variables that earlier attempts have found not to be calm."""
        self.model = model
        # Whether it has covered everything. If it has not, and has found nothing, it has given up.
        self.finished = False
        self._translate = translate
        self._watched = frozenset(model.watched_parts if model.process.always else ())
        self._futures = Futures(model, self._watched)
        self._locations = self._futures.locations
        self._classes = list(self._futures.interchangeable()) if symmetry else []
        self._class_of = {life_cell(model.names[t]): each for each in self._classes for t in each}
        self._visited = Visited(model, self._classes)
        self._restless = restless
        self._calm = self._futures.only_awaited() - restless
        self._ends: dict[int, tuple[bytes, ...]] = {}
        self._edges: dict[Edge, Trail] = {}

    @property
    def states(self) -> int:
        return len(self._visited)

    def search(self) -> Iterator[Finding | None]:
        model = self.model
        first = State(tuple(each[0] for each in model.positions), {}, model.first_memory(), None)
        try:
            self._check(first.values, None)
            self._store(first, None)
            for number, state in self._visited.pending():
                self._expand(number, state)
                yield None
        except Found as found:
            yield Finding(found.verdict, self._steps(found.trail, found.verdict == "deadlock"))
            return
        if self._classes and self._classes != list(self._futures.interchangeable()):
            raise Unforeseen
        self.finished = self._visited.all_lead_to(set(self._ends))

    def _expand(self, number: int, state: State) -> None:
        self.model.pulse()
        team, movers = self._team(state)
        distinct = {self._visited.row(state, thread): thread for thread in reversed(movers)}
        for thread in reversed(distinct.values()):
            for after, fresh in self._strides(state, thread, team):
                self._store(after, number if fresh else None)
        if not movers and not all(position.resting for position in state.positions):
            raise Found("deadlock", state.trail)
        if not movers:
            self._check(state.values, state.trail, "at_end")
            self._ends[number] = tuple(position.result for position in state.positions)

    def _check(self, values: Values, trail: Trail, when: When = "always") -> None:
        if stop := fault(self.model, when, cast(Any, values)):
            raise Found(stop.verdict, trail)
        if when == "always" and self.model.process.always:  # noqa: SIM102
            if len(self.model.watched_parts) > len(self._watched):
                raise Unforeseen

    def _team(self, state: State) -> tuple[set[int], list[int]]:
        """The team in which the fewest threads can step, and those threads."""
        positions = state.positions
        locations = [self._locations[position] for position in positions]
        able: dict[int, bool] = {}

        def can_step(thread: int) -> bool:
            if thread not in able:
                position = positions[thread]
                able[thread] = not self._is_held(position, positions) and bool(
                    not locations[thread].may_wait
                    or self.model.ways(position, state.values, state.memory)
                )
            return able[thread]

        live = [position.thread for position in positions if position.message is not None]
        needed = {
            thread: [o for o in live if not needs.isdisjoint(locations[o].future.marks)]
            for thread in live
            for needs in [locations[thread].needs]
        }
        for thread in live:
            if self._is_held(positions[thread], positions):
                needed[thread] = [t for t in self._class_of[_cell(positions[thread])] if t in live]
        best: tuple[set[int], list[int]] = set(), []
        for leader in sorted(
            live, key=lambda thread: len(needed[thread]) - (thread in needed[thread])
        ):
            if not can_step(leader):
                continue
            team, members = {leader}, [leader]
            for member in members:
                members += (fresh := set(needed[member]) - team)
                team |= fresh
            movers = [thread for thread in sorted(team) if can_step(thread)]
            if not best[1] or len(movers) < len(best[1]):
                best = team, movers
            if len(movers) == 1:
                break
        return best

    def _is_held(self, position: Position, positions: Sequence[Position]) -> bool:
        """Whether it joins one of some twins while another of them has yet to end."""
        twins = self._class_of and self._class_of.get(_cell(position))
        return bool(
            twins and position.thread not in twins and any(positions[t].message for t in twins)
        )

    def _strides(self, state: State, thread: int, team: set[int]) -> Iterator[tuple[State, bool]]:
        """Each state that a stride leads to, and whether it met only the latest values."""
        model, positions = self.model, state.positions
        futures = [(p.thread, self._locations[p].future.marks) for p in positions]
        others = frozenset().union(*(marks for t, marks in futures if t != thread))
        outsiders = frozenset().union(*(marks for t, marks in futures if t not in team))
        first = positions[thread]
        # Also: the marks that the next step must not need, and the positions so far.
        stack: list[Any] = [(first, *state[1:], outsiders, True, ())]
        while stack:
            position, values, memory, trail, barred, fresh, passed = stack.pop()
            location, message, ways = self._locations[position], position.message, None
            if not passed or not (
                message is None
                or position in passed
                or len(passed) == _LONGEST_STRIDE
                or not location.needs.isdisjoint(barred)
                or self._is_held(position, positions)
            ):
                ways = model.ways(position, values, memory)
            if isinstance(ways, Stop):
                raise Found(ways.verdict, (thread, 0, trail))
            if not ways:
                moved = (*positions[:thread], position, *positions[thread + 1 :])
                yield State(moved, values, memory, trail), fresh
                continue
            if ways[-1].behind and message.cell in self._calm:
                self._disturb(message.cell)
            for choice, way in enumerate(ways):
                taken = choice if type(message) is Choose else memory.missed(message.cell, way)
                after, onward = self._follow(location, position, way.reply, (thread, taken, trail))
                own = memory if passed and way is ways[-1] else memory.copy()
                wrote = model.take(position, changed := values.copy(), own, way)
                if location.is_watched:
                    self._check(changed, onward)
                seen = wrote or not location.only_reads
                rest = others if seen else barred, fresh and not way.behind, (*passed, position)
                stack.append((after, changed, own, onward, *rest))

    def _follow(
        self, location: Location, position: Position, reply: Any, trail: Trail
    ) -> tuple[Position, Trail]:
        move = self.model.follow(position, reply, 0, 0)
        if isinstance(move, Stop):
            raise Found(move.verdict, trail)
        self._futures.after(location, move.after)
        if not move.edge.stretch.confirmed:
            self._edges.setdefault(move.edge, trail)
        return move.after, trail

    def _store(self, state: State, after: int | None) -> None:
        memory = state.memory
        futures = tuple([self._locations[position].future.uses for position in state.positions])
        memory.foresight = self._futures.foresight(futures)
        for cell in self._calm.intersection(memory.writes):
            if len(writes := memory.writes[cell]) > MAX_BEHIND:
                self._disturb(cell)
            memory.rewrite((~sum(1 << write.block for write in writes[1:])).__and__)
        self.model.settle(memory)
        self._visited.add(state, after)

    def _disturb(self, cell: str) -> NoReturn:
        self._restless.add(cell)
        raise Unforeseen

    def _steps(self, trail: Trail, until_stuck: bool = False) -> list[Step]:
        steps = []
        while trail is not None:
            thread, taken, trail = trail
            steps.append((thread, taken))
        return self._translate(steps[::-1], until_stuck)

    def outcomes(self) -> int:
        return len(set(self.results()))

    def results(self) -> Iterator[tuple[bytes, ...]]:
        return iter(self._ends.values())

    def reductions(self) -> list[str]:
        twins = [f"symmetry among {len(each)} threads" for each in self._classes]
        return [*twins, "partial order"]

    def ways(self) -> Iterator[tuple[Edge, Callable[[], list[Step]]]]:
        return (
            (edge, partial(self._steps, trail)) for edge, trail in reversed(self._edges.items())
        )


def _cell(position: Position) -> str:
    return position.message.cell if position.message else ""
