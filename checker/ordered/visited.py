"""The states that a reduced search has met, and which of them stand for others.

Twins are stored in sorted order. And the more a view holds, the less its holder can do. So of two
states that differ only in their views, one *covers* the other if it knows nothing that the other
does not: every run from the other is a run from it too.
"""

from collections import deque
from collections.abc import Hashable, Iterator
from itertools import chain, repeat
from typing import Any, NamedTuple, TypeAlias

from ...protocol.lifecycle import life_cell
from ...protocol.memory.rules import Memory
from ...protocol.memory.views import ACQUIRABLE, CHANNEL, CURRENT, FENCED
from ..model import Position
from .model import OrderedModel, Values

# The steps so far, last first. Each is a thread, and how many writes it missed or what it chose.
Trail: TypeAlias = tuple[int, int, "Trail"] | None


class State(NamedTuple):
    positions: tuple[Position, ...]
    values: Values
    memory: Memory
    trail: Trail


class Visited:
    def __init__(self, model: OrderedModel, classes: list[list[int]]) -> None:
        self._names = model.names
        self._classes = classes
        self._twins = frozenset(chain(*classes))
        lives = [life_cell(name) for name in model.names]
        self._holders = [
            [(name, CURRENT), (name, ACQUIRABLE), (name, FENCED), (life, CHANNEL)]
            for name, life in zip(model.names, lives, strict=True)
        ]
        acquired = {cell for _, cell, use in model.foresight.uses if use == "acquire"}
        others = (cell for cell in acquired.difference(lives) if not cell.startswith("variable:"))
        self._channels = [(cell, CHANNEL) for cell in sorted(others)]
        # A twin's position says all that its life does.
        self._lives = {model.part_numbers.get(lives[thread]) for thread in self._twins}
        # For all that states can differ in besides their views: each one's views, and its number.
        self._alike: dict[Hashable, dict[int, int]] = {}
        self._pending: dict[int, State] = {}
        self._queue: deque[int] = deque()
        # For each state, those that can end if it can.
        self._before: list[list[int]] = []

    def __len__(self) -> int:
        return len(self._before)

    def pending(self) -> Iterator[tuple[int, State]]:
        """Each state that is still to be expanded, with its number, for as long as there is one."""
        while self._queue:
            if state := self._pending.pop(number := self._queue.popleft(), None):
                yield number, state

    def row(self, state: State, thread: int) -> tuple[Any, ...]:
        """All that is a thread's own. Two twins with equal rows do the same."""
        position, memory = state.positions[thread], state.memory
        place = id(position.node if thread in self._twins else position)
        views = map(memory.views.get, self._holders[thread], repeat(0))
        return place, memory.last.get(self._names[thread], ""), *views

    def add(self, state: State, after: int | None) -> None:
        """Store a tidy state, unless it is covered. `after` leads to it without a stale step."""
        key, knows = self._split(state)
        alike = self._alike.setdefault(key, {})
        number = alike.get(knows)
        if number is None:
            number = next((n for less, n in alike.items() if less & knows == less), None)
        if number is None:
            covered = [alike.pop(more) for more in list(alike) if more & knows == knows]
            alike[knows] = number = len(self._before)
            self._before.append([each for each in covered if self._pending.pop(each, None)])
            self._pending[number] = state
            self._queue.append(number)
        if after is not None:
            self._before[number].append(after)

    def all_lead_to(self, ends: set[int]) -> bool:
        found, queue = set(ends), list(ends)
        for number in queue:
            queue += (fresh := set(self._before[number]) - found)
            found |= fresh
        return len(found) == len(self)

    def _split(self, state: State) -> tuple[Hashable, int]:
        """What a state is apart from its views, and all of those as one integer."""
        memory = state.memory
        rows = [self.row(state, thread) for thread in range(len(state.positions))]
        for twins in self._classes:
            for thread, row in zip(twins, sorted(map(rows.__getitem__, twins)), strict=True):
                rows[thread] = row
        key: list[Any] = [row[:2] for row in rows]
        key.append(frozenset([each for each in state.values.items() if each[0] not in self._lives]))
        views = [view for row in rows for view in row[2:]]
        views += map(memory.views.get, self._channels, repeat(0))
        for cell, writes in sorted(memory.writes.items()):
            key.append((cell, *[(write.key, write.adjacent) for write in writes]))
            views += [write.view for write in writes]
        for cell, accesses in sorted(memory.accesses.items()):
            key.append((cell, *[access.wrote for access in accesses]))
        knows, size = 0, memory.blocks * memory.width
        for view in views:
            knows = knows << size | view
        return tuple(key), knows
