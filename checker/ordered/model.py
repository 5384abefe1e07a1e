"""The tables of a scenario that names memory orders.

Under weak memory a step changes its cell and the views at once, so it no longer fits the tables as
they are. Here every step is on one cell, the *world*, whose value is all the cells and the memory.
Any search can then run unchanged, though each state has to be learned in Python.

What memory may forget depends on what the threads can do, which is still being learned. So the
model assumes that they do only what it has met so far. When one does more, the search starts again.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from random import Random
from typing import Any, NamedTuple

from ...actors.isolate import Isolate
from ...actors.process import Process
from ...actors.properties import breach
from ...actors.scenario import Setup
from ...drivers.policies import in_bursts
from ...protocol.cells import Cell as Name
from ...protocol.errors import Violation
from ...protocol.lifecycle import Choose
from ...protocol.memory.rules import MAX_BEHIND, Memory, Way
from ...protocol.memory.tidying import tidy
from ...protocol.memory.uses import Foresight, Use, uses_of
from ...protocol.memory.views import Snapshot
from ...protocol.message import Message
from ...protocol.values import Value
from ..automaton import MAX_NODES, Unbounded
from ..engines import TableRun
from ..findings import Ending
from ..keys import key_of
from ..model import Cell, Model, Moves, Position, Stop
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
        super().__init__(setup, **options)
        self.foresee()

    def foresee(self) -> None:
        """Empty the tables, and assume that the threads do no more than is known by now."""
        for thread, automaton in enumerate(self.automata):
            for node in automaton.nodes:
                self.position(thread, node)  # What one twin has done, any of them may.
        self.foresight = Foresight(frozenset().union(*self.uses.values()))
        self._memory = self.first_memory()
        self.cells[1:] = [Worlds("world", World(frozenset(), self._memory.snapshot()))]
        self.learned.clear()
        self.judged.clear()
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
        world: World = self.cells[1].values[state[len(self.names) + 1]]
        return self.cells_of(dict(world.values))

    def value_in(self, state: Sequence[int], name: str) -> Value:
        self.watched.add(1)
        whole = len(state) > len(self.names) + 1
        return (self.cells_in(state) if whole else self.process.cells).get(name)

    def cells_of(self, values: Values) -> dict[str, Value]:
        changed = {self.parts[part].name: self.parts[part].values[n] for part, n in values.items()}
        return self.process.cells | changed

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
            for way in ways:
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

    def watched_names(self) -> frozenset[str]:
        return frozenset(self.process.cells) if self.process.always else frozenset()

    def judge(self, values: Values, at_end: bool) -> Ending | None:
        """How the state fails the scenario's properties, if it does."""
        properties = self.process.at_end if at_end else self.process.always
        try:
            return (
                "invariant"
                if properties and breach(properties, self.cells_of(values).get)
                else None
            )
        except Exception:
            return "exception"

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
            settle(memory)
            new = self.cells[1].number(World(frozenset(values.items()), memory.snapshot()))
            if isinstance(move := self.follow(position, way.reply, choice, new), Stop):
                return move
            moves.append(move)
        return moves

    def _bind(self, position: Position, message: Message) -> None:
        cell = message.cell
        if cell not in self.part_numbers:
            self.part_numbers[cell] = len(self.parts)
            self.parts.append(Cell(cell, self.process.cells.get(cell)))
        position.cell, self.part_of[position] = 1, self.part_numbers[cell]
        self.uses[position] = frozenset(uses_of(self.names[position.thread], message))


def settle(memory: Memory) -> None:
    tidy(memory)
    for cell, writes in memory.writes.items():
        if len(writes) > MAX_BEHIND + 1:
            raise Unbounded(
                f"a thread can fall more than {MAX_BEHIND} writes behind on {Name.of(cell).label}, "
                "and could still read each of them. If a loop keeps writing it, bound that loop"
            )
