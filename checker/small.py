"""Breadth-first search a state at a time, for models that are done before numpy would have loaded.

A state is one integer, with a field for each variable.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial

from . import signatures
from .automaton import Edge
from .cycles import looping_pairs
from .findings import Ending, Finding, Step
from .model import Model, Pair, Position, Stop, onward
from .properties import When, fault

# Python hashes an integer modulo 2**61 - 1. This width spreads the fields evenly over that.
_BITS = 23
_FIELD = (1 << _BITS) - 1


def _field(state: int, variable: int) -> int:
    return state >> _BITS * variable & _FIELD


class Small:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._parents: dict[int, tuple[int, Step]] = {0: (-1, (0, 0))}
        self._frontier = [0]
        self._ends: list[int] = []
        # The states at which a run stops although a thread could move.
        self._over: set[int] = set()
        self._threads = range(len(model.names))
        self._signatures: set[Hashable] = set()
        # The first state in which each pair was met.
        self._met: dict[Pair, int] = {}
        # What each of a pair's steps adds to a state.
        self._changes: dict[Pair, list[tuple[Step, int | Stop]]] = {}
        self._cells_shift = _BITS * len(model.names)
        self._fields = [(each, _BITS * thread) for thread, each in enumerate(model.positions)]

    @property
    def finished(self) -> bool:
        return not self._frontier

    @property
    def states(self) -> int:
        return len(self._parents)

    def search(self, limit: float) -> Iterator[Finding | None]:
        """Each violation that is met, until finished or past `limit` states."""
        while self._frontier:
            level: list[int] = []
            stops: list[Finding] = []
            for state in self._frontier:
                if len(self._parents) > limit:
                    return
                yield from self._expand(state, level, stops)
            yield from stops  # A deadlock anywhere in this level would be one step shorter.
            yield None
            self._frontier = level
        if not self.model.goal:
            yield self._find_livelock()

    def _expand(self, state: int, level: list[int], stops: list[Finding]) -> Iterator[Finding]:
        model, parents, positions = self.model, self._parents, self._positions(state)
        if model.process.always and (breach := self._breach("always", state)) is not None:
            self._over.add(state)
            yield from breach
            return
        if model.is_over(positions):
            self._over.add(state)
            yield from self._end(state)
            return
        for signature in signatures.of_races(positions) if model.has_racy_positions else ():
            yield from self._found("race", signature, state)
        stuck = True
        for position in positions:
            value = state >> self._cells_shift + _BITS * position.cell & _FIELD
            if (changes := self._changes.get((position, value))) is None:
                changes = self._learn(position, value, state)
            for step, change in changes:
                stuck = False
                if type(change) is int:
                    if (after := state + change) not in parents:
                        parents[after] = state, step
                        level.append(after)
                elif isinstance(change, Stop):
                    signature = signatures.of_stop(model, position, change)
                    stops += self._found(change.verdict, signature, state, step)
        if stuck and all(position.resting for position in positions):
            yield from self._end(state)
        elif stuck and not model.goal:
            yield from self._found(
                "deadlock", signatures.of_deadlock(model, self._all(state)), state
            )

    def _end(self, state: int) -> list[Finding]:
        self._ends.append(state)
        return (self._breach("at_end", state) if self.model.process.at_end else None) or []

    def _breach(self, when: When, state: int) -> list[Finding] | None:
        if (stop := fault(self.model, when, self._all(state))) is None:
            return None
        return (
            []
            if self.model.goal
            else self._found(stop.verdict, signatures.of_property(stop), state)
        )

    def _found(
        self, verdict: Ending, signature: Hashable, state: int, *last: Step
    ) -> list[Finding]:
        if signature in self._signatures:
            return []
        self._signatures.add(signature)
        return [Finding(verdict, self._path(state, *last), signature=signature)]

    def _all(self, state: int) -> list[int]:
        return [_field(state, variable) for variable in range(len(self.model.sizes()))]

    def _positions(self, state: int) -> list[Position]:
        return [each[state >> shift & _FIELD] for each, shift in self._fields]

    def _learn(self, position: Position, value: int, state: int) -> list[tuple[Step, int | Stop]]:
        thread, shift = position.thread, self._cells_shift + _BITS * position.cell
        self._met[position, value] = state
        changes = self._changes[position, value] = []
        if isinstance(moves := self.model.moves(position, value), Stop):
            changes.append(((thread, moves.choice), moves))
            return changes
        for choice, (after, new, _) in enumerate(moves):
            change = (after.index - position.index << _BITS * thread) + (new - value << shift)
            changes.append(((thread, choice), change))
        return changes

    def _successors(self, state: int, thread: int) -> list[tuple[Step, int]]:
        position = self.model.positions[thread][_field(state, thread)]
        pair = position, _field(state, self.model.variable(position))
        changes = self._changes[pair] if pair in self._changes else self._learn(*pair, state)
        return [(step, state + change) for step, change in changes if not isinstance(change, Stop)]

    def _path(self, state: int, *last: Step) -> list[Step]:
        steps = list(last)
        while state:
            state, step = self._parents[state]
            steps.append(step)
        return steps[::-1]

    def _find_livelock(self) -> Finding | None:
        looping = set().union(*(looping_pairs(self.model, thread) for thread in self._threads))
        allowed = looping | {(p, value) for p, value in self._met if not p.moves[value]}
        trapped: dict[int, None] = {}
        for state in self._parents if looping else ():
            pairs = [(p, _field(state, self.model.variable(p))) for p in self._positions(state)]
            if (
                state not in self._over
                and allowed.issuperset(pairs)
                and not looping.isdisjoint(pairs)
            ):
                busy = (p for p, value in pairs if p.moves[value] or not p.resting)
                if any(position.thread not in self.model.daemons for position in busy):
                    trapped[state] = None
        before: dict[int, list[int]] = {}
        escaping: deque[int] = deque()
        for state in trapped:
            for thread in self._threads:
                for _, after in self._successors(state, thread):
                    (before.setdefault(after, []) if after in trapped else escaping).append(state)
        while escaping:
            if (state := escaping.popleft()) in trapped:
                del trapped[state]
                escaping += before.get(state, ())
        return self.lasso(self._path(next(iter(trapped)))) if trapped else None

    def lasso(self, steps: list[Step]) -> Finding:
        """After steps from which no run ends, let the threads take turns until they repeat."""
        state = 0
        for thread, choice in steps:
            state = self._successors(state, thread)[choice][1]
        seen: dict[int, int] = {}
        while state not in seen:
            seen[state] = len(steps)
            for thread in self._threads:
                for step, after in self._successors(state, thread)[:1]:
                    steps, state = [*steps, step], after
        return Finding("livelock", steps[: seen[state]], steps[seen[state] :], "livelock")

    def count(self, variables: Sequence[int]) -> int:
        mask = sum(_FIELD << _BITS * variable for variable in variables)
        return len(set(map(mask.__and__, self._parents)))

    def pairs(self, thread: int, variable: int) -> set[tuple[int, int]]:
        return {(_field(state, thread), _field(state, variable)) for state in self._parents}

    def outcomes(self) -> int:
        return len(set(self.results()))

    def results(self) -> Iterator[tuple[bytes, ...]]:
        return (tuple(p.result for p in self._positions(state)) for state in self._ends)

    def reductions(self) -> list[str]:
        return []

    def ways(self) -> Iterator[tuple[Edge, Callable[[], list[Step]]]]:
        for (position, value), state in reversed(self._met.items()):
            for choice, move in enumerate(onward(position.moves[value])):
                yield move.edge, partial(self._path, state, (position.thread, choice))
