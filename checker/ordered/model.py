"""The tables of a scenario that names memory orders.

Under weak memory a step changes its cell and the views at once, so it no longer fits the tables as
they are. Here every step is on one cell, the *world*, whose value is all the cells and the memory.
Any search can then run unchanged, though each state has to be learned in Python.

What memory may forget depends on what the threads can do, which is still being learned. So the
model assumes that they do only what it has met so far. When one does more, the search starts again.
"""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import partial
from random import Random
from typing import Any, NamedTuple

from ...actors.isolate import Isolate
from ...actors.process import Process
from ...actors.scenario import Setup
from ...drivers.policies import in_bursts
from ...protocol.errors import Violation
from ...protocol.lifecycle import Choose
from ...protocol.memory.rules import MAX_BEHIND, Memory, Way
from ...protocol.memory.tidying import tidy
from ...protocol.memory.uses import OVERRUN, Foresight, Use, uses_of
from ...protocol.memory.views import Snapshot
from ...protocol.message import Message
from ...protocol.values import Value
from ...protocol.variables import Access, Again
from ..automaton import MAX_NODES, NO_STRETCH, Edge, Unbounded
from ..engines import TableRun
from ..keys import key_of
from ..model import Cell, Model, Move, Moves, Position, Stop
from ..python.libraries import Refusal

# The number of each cell's value, unless that is its first.
Values = dict[int, int]

_WARM_UP_RUNS = 12
_WARM_UP_STEPS = 1000


class Unforeseen(Exception):
    """A thread does something that the search has assumed it would not."""


class ForeseenSetup(Setup, frozen=True):
    """Its runs forget just what the tables do, and so number a step's ways as they do."""

    uses: frozenset[Use] = frozenset()

    def build(self, isolate: Isolate | None = None) -> Process:
        process = super().build(isolate)
        process.ordering.begin(Foresight(self.uses))
        return process


def foreseen(setup: Setup, uses: frozenset[Use] | None) -> Setup:
    if uses is None:
        return setup
    return ForeseenSetup(*(getattr(setup, name) for name in Setup.__struct_fields__), uses)  # type: ignore[call-arg]


class World(NamedTuple):
    values: frozenset[tuple[int, int]]
    memory: Snapshot


class Worlds(Cell):
    def number(self, value: Value) -> int:
        number = self._numbers.setdefault(value, len(self.values))
        if number == len(self.values):
            self.values.append(value)
            if number > MAX_NODES:
                raise Unbounded(f"its memory keeps taking new states ({number:,} so far)")
        return number


class OrderedModel(Model):
    def __init__(self, setup: Setup, **options: Any) -> None:
        # The scenario's own cells, and the one that each position names.
        self.parts: list[Cell] = []
        self.part_of: dict[Position, int] = {}
        self.uses: dict[Position, frozenset[Use]] = {}
        self.part_numbers: dict[str, int] = {}
        self._overruns: set[Use] = set()
        # Those that properties have read.
        self.watched_parts: dict[str, int] = {}
        super().__init__(setup, **options)
        self.foresee()

    def foresee(self) -> None:
        """Empty the tables, and assume that the threads do no more than is known by now."""
        for thread, automaton in enumerate(self.automata):
            for node in automaton.nodes:
                self.position(thread, node)  # What one twin has done, any of them may.
        self.foresight = Foresight(self._overruns.union(*self.uses.values()))
        self._memory = self.first_memory()
        self.cells[1:] = [Worlds("world", World(frozenset(), self._memory.snapshot()))]
        self.learned.clear()
        for position in self.uses:
            position.moves.clear()

    def warm_up(self) -> None:
        """A few runs meet most of what the threads do, at less cost than new starts would."""
        for seed in range(_WARM_UP_RUNS):
            while True:
                with suppress(Unforeseen):
                    in_bursts(TableRun(self), Random(seed).random, _WARM_UP_STEPS)
                    break
                self.foresee()

    def first_memory(self) -> Memory:
        memory = Memory(self.foresight)
        memory.threads.update(self.names)
        return memory

    def cells_in(self, state: Sequence[int]) -> dict[str, Value]:
        parts = ((self.parts[part], number) for part, number in self._values_in(state).items())
        return self.process.cells | {part.name: part.values[number] for part, number in parts}

    def value_in(self, state: Sequence[int] | Values, name: str) -> Value:
        self.watched.add(1)
        part = self.watched_parts.setdefault(name, self._part(name))
        return self.parts[part].values[self._values_in(state).get(part, 0)]

    def watched_values(self, state: Sequence[int] | Values) -> Hashable:
        return tuple(map(self._values_in(state).get, self.watched_parts.values()))

    def _values_in(self, state: Sequence[int] | Values) -> Values:
        if isinstance(state, dict):
            return state
        world = len(self.names) + 1
        return dict(self.cells[1].values[state[world] if world < len(state) else 0].values)

    def ways(self, position: Position, values: Values, memory: Memory) -> list[Way] | Stop:
        """The ways to take a position's step."""
        message: Any = position.message
        if not self.uses[position] <= self.foresight.uses:
            raise Unforeseen
        if type(message) is Choose:
            return [Way(0, None, option) for option in range(message.options)]
        part, name = self.part_of[position], self.names[position.thread]
        latest = self.parts[part].values[values.get(part, 0)]
        try:
            ways = memory.ways(name, message, latest, partial(self._answer, position))
            for way in () if isinstance(message, Access) else ways:
                key_of((way.new, way.reply))
        except Violation as violation:
            return [] if self.goal else Stop(violation.verdict, 0, violation.rule)
        except (Refusal, Unbounded):
            raise
        except Exception:
            return Stop("exception")
        if ways and not self.goal and memory.rival(name, message):
            return Stop("race", 0, f"{message.cell} at {position.node.site}")
        return ways

    def take(self, position: Position, values: Values, memory: Memory, way: Way) -> bool:
        """Change the values and the memory by one of those ways. Returns whether it wrote."""
        message: Any = position.message
        part = self.part_of[position]
        cell = self.parts[part]
        old = cell.values[values.get(part, 0)]
        made = memory.made
        new = memory.take(self.names[position.thread], message, old, way)
        if new is not old:
            values[part] = number = cell.number(new)
            self._check_named(position, bool(number))
            if not number:
                del values[part]
        return memory.made != made

    def follow(
        self, position: Position, reply: Value, choice: int, new: int, *owned: Any
    ) -> Move | Stop:
        if type(reply) is Again:
            # The wait sends its message again, and the thread's own code learns nothing of it.
            return Move(position, new, Edge(position.node, (), NO_STRETCH))
        return super().follow(position, reply, choice, new)

    def settle(self, memory: Memory) -> None:
        tidy(memory)
        for cell, writes in memory.writes.items():
            if len(writes) > MAX_BEHIND + 1:
                self._overruns.add(("", cell, OVERRUN))
                raise Unforeseen

    def _learn(self, position: Position, value: int) -> Moves | Stop:
        if position.message is None:
            return []
        self.pulse()
        world: World = self.cells[1].values[value]
        memory = self._memory.restore(world.memory)
        if isinstance(ways := self.ways(position, dict(world.values), memory), Stop):
            return ways
        moves = []
        for choice, way in enumerate(ways):
            if choice:
                memory.restore(world.memory)
            self.take(position, values := dict(world.values), memory, way)
            self.settle(memory)
            new = self.cells[1].number(World(frozenset(values.items()), memory.snapshot()))
            if isinstance(move := self.follow(position, way.reply, choice, new), Stop):
                return move
            moves.append(move)
        return moves

    def _bind(self, position: Position, message: Message) -> None:
        position.cell, self.part_of[position] = 1, self._part(message.cell)
        self.uses[position] = frozenset(uses_of(self.names[position.thread], message))

    def _part(self, name: str) -> int:
        if name not in self.part_numbers:
            self.part_numbers[name] = len(self.parts)
            self.parts.append(Cell(name, self.process.cells.get(name)))
        return self.part_numbers[name]
