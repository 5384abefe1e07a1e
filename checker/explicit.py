"""Breadth-first search, a state at a time. It suits deep, narrow models, and finds shortest paths.

A state is one integer, with a field for each thread's node and for each cell's value.
"""

from collections import deque
from collections.abc import Iterator, Sequence

from .automaton import Node
from .cycles import looping_pairs
from .findings import Finding, Step
from .model import Model, Stop

# Python hashes an integer modulo 2**61 - 1. This width spreads the fields evenly over that.
_BITS = 23
_FIELD = (1 << _BITS) - 1


def pack(values: Sequence[int]) -> int:
    return sum(value << _BITS * variable for variable, value in enumerate(values))


def _field(state: int, variable: int) -> int:
    return state >> _BITS * variable & _FIELD


class Explicit:
    def __init__(self, model: Model, start: int = 0) -> None:
        self.model = model
        self.parents: dict[int, int] = {start: -1}
        self.frontier = [start]
        self._width = len(model.threads)
        self._ends: list[int] = []
        # For each thread: by its own field, the mask that adds its cell's; and by the state under
        # that mask, what each move adds to the state.
        self._tables: list[tuple[int, int, dict[int, int], dict[int, tuple[int, ...]]]] = [
            (thread, _FIELD << _BITS * thread, {}, {}) for thread in range(self._width)
        ]
        self._race_free: set[int] = set()

    @property
    def finished(self) -> bool:
        return not self.frontier

    def search(self, limit: float = float("inf")) -> Finding | None:
        """Go on, a level at a time, until finished or past `limit` states."""
        while self.frontier and len(self.parents) < limit:
            if finding := self._find_race() or self._expand():
                return finding
        return self._find_livelock() if self.finished and not self.model.goal else None

    def _expand(self) -> Finding | None:
        parents, tables = self.parents, self._tables
        level: list[int] = []
        stopped = None
        for state in self.frontier:
            stuck = True
            for thread, field, masks, table in tables:
                try:
                    deltas = table[state & masks[state & field]]
                except KeyError:
                    deltas = None
                # Not in the handler, or it would be the context of the thread's own exceptions.
                if deltas is None:
                    learned = self._learn(thread, state)
                    if isinstance(learned, Stop):
                        # A deadlock later in this level would be one step shorter.
                        stopped = stopped or (state, thread, learned)
                        stuck = False
                        continue
                    deltas = learned
                for delta in deltas:
                    stuck = False
                    if (after := state + delta) not in parents:
                        parents[after] = state
                        level.append(after)
            if stuck:
                if all(node.resting for node in self.nodes(state)):
                    self._ends.append(state)
                elif not self.model.goal:
                    return Finding("deadlock", self.path(state))
        if stopped:
            state, thread, stop = stopped
            return Finding(stop.verdict, [*self.path(state), (thread, stop.choice)])
        self.frontier = level
        return None

    def _learn(self, thread: int, state: int) -> tuple[int, ...] | Stop:
        node, value = self._pair(thread, state)
        moves = self.model.moves(thread, node, value)
        if isinstance(moves, Stop):
            return moves
        _, field, masks, table = self._tables[thread]
        shift = _BITS * (self._width + node.cell)
        masks[state & field] = mask = field | _FIELD << shift
        table[state & mask] = tuple(
            (after.index - node.index << _BITS * thread) + (new - value << shift)
            for after, new in moves
        )
        return table[state & mask]

    def _pair(self, thread: int, state: int) -> tuple[Node, int]:
        node = self.model.threads[thread].nodes[_field(state, thread)]
        return node, _field(state, self._width + node.cell)

    def nodes(self, state: int) -> list[Node]:
        return [a.nodes[_field(state, thread)] for thread, a in enumerate(self.model.threads)]

    def successors(self, state: int) -> Iterator[tuple[Step, int]]:
        for thread, field, masks, table in self._tables:
            deltas = table.get(state & masks.get(state & field, -1)) or self._learn(thread, state)
            if not isinstance(deltas, Stop):
                for choice, delta in enumerate(deltas):
                    yield (thread, choice), state + delta

    def path(self, state: int) -> list[Step]:
        steps = []
        while (parent := self.parents[state]) >= 0:
            steps.append(next(step for step, after in self.successors(parent) if after == state))
            state = parent
        return steps[::-1]

    def _find_race(self) -> Finding | None:
        if not self.model.has_racy_nodes:
            return None
        threads = (1 << _BITS * self._width) - 1
        for state in self.frontier:
            if state & threads not in self._race_free:
                if self.model.racers(self.nodes(state)):
                    return Finding("race", self.path(state))
                self._race_free.add(state & threads)
        return None

    def _find_livelock(self) -> Finding | None:
        trapped = self._only_looping()
        before: dict[int, list[int]] = {}
        escaping: deque[int] = deque()
        for state in trapped:
            for _, after in self.successors(state):
                if after in trapped:
                    before.setdefault(after, []).append(state)
                else:
                    escaping.append(state)
        while escaping:
            if (state := escaping.popleft()) in trapped:
                del trapped[state]
                escaping += before.get(state, ())
        if not trapped:
            return None
        first = next(iter(trapped))
        return self.lasso(first, self.path(first))

    def _only_looping(self) -> dict[int, None]:
        """The states that can move, but by no move that brings a thread nearer to its end."""
        looping = [looping_pairs(self.model, thread) for thread in range(self._width)]
        if not any(looping):
            return {}
        states = list(self.parents)
        for (thread, field, masks, table), pairs in zip(self._tables, looping, strict=True):
            allowed = {
                k for k, moves in table.items() if not moves or self._pair(thread, k) in pairs
            }
            states = [state for state in states if state & masks[state & field] in allowed]
        return dict.fromkeys(state for state in states if any(self.successors(state)))

    def lasso(self, state: int, steps: list[Step]) -> Finding:
        """From a state that cannot end, let the threads take turns until they repeat."""
        seen: dict[int, int] = {}
        while state not in seen:
            seen[state] = len(steps)
            for thread in range(self._width):
                move = next((m for m in self.successors(state) if m[0][0] == thread), None)
                if move is not None:
                    steps.append(move[0])
                    state = move[1]
        return Finding("livelock", steps[: seen[state]], steps[seen[state] :])

    def count(self, variables: Sequence[int] | None = None) -> int:
        return len(self.parents if variables is None else self._project(variables))

    def pairs(self, first: int, second: int) -> set[tuple[int, int]]:
        return {(_field(s, first), _field(s, second)) for s in self._project([first, second])}

    def outcomes(self) -> int:
        return len({tuple(node.result for node in self.nodes(state)) for state in self._ends})

    def _project(self, variables: Sequence[int]) -> set[int]:
        mask = sum(_FIELD << _BITS * variable for variable in variables)
        return set(map(mask.__and__, self.parents))
