"""The scenario as tables: (position, cell value) to (position, cell value), filled in on demand.

A state of the whole scenario is a number for each *variable*: first each thread's position, then
each cell's value. Both are numbered as they are met, so the first state is all zeros.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from ..actors.faults import place
from ..actors.scenario import Setup
from ..drivers.watchdog import MAX_MEMORY
from ..protocol.errors import ScenarioError, Violation
from ..protocol.lifecycle import Choose
from ..protocol.message import NO_CELL, Answer, Message, identity
from ..protocol.values import Value, canonical, is_own
from ..protocol.variables import may_race
from .automaton import MAX_NODES, Automaton, Edge, Merge, Node, Unbounded
from .findings import Ending
from .keys import key_of
from .names import (
    ANY_OWNER,
    MUTEX_STEPS,
    NamesMatter,
    held_by,
    is_own_mutex_step,
    mentions,
    renamed,
)
from .python.isolation import Isolation
from .python.lasting import RULES
from .python.libraries import Refusal

_MAX_CELL_BYTES = 30_000_000


class Position:
    """One thread at one node of its automaton."""

    __slots__ = ("cell", "index", "message", "moves", "node", "owned", "racy", "resting", "thread")

    def __init__(self, thread: int, index: int, node: Node, message: Message | None) -> None:
        self.thread = thread
        self.index = index
        self.node = node
        self.message = message
        self.resting = message is None or message.idle
        self.cell = 0
        self.racy = False
        # The cells of the mutexes that the thread holds, if the model is `anonymous`.
        self.owned: frozenset[int] = frozenset()
        # By the cell's value.
        self.moves: dict[int, Moves | Stop] = {}

    @property
    def result(self) -> bytes:
        return self.node.result


class Move(NamedTuple):
    after: Position
    new: int
    edge: Edge


class Stop(NamedTuple):
    """A step after which there is no next state. The verdict of a goal is "ok"."""

    verdict: Ending
    choice: int = 0
    text: str = ""


# One for each choice. None of them: the step is blocked.
Moves: TypeAlias = list[Move]
Pair: TypeAlias = tuple[Position, int]


def onward(moves: Moves | Stop) -> Moves:
    """The moves that lead to a next state."""
    return [] if isinstance(moves, Stop) else moves


class Faulty(Exception):
    """A thread raises an exception before its first step."""


class NamesAnOrder(Exception):
    """A thread names a memory order, which only an `ordered.OrderedModel` can follow."""


class Cell:
    """A cell's values, numbered as they are met."""

    def __init__(self, name: str, initial: Value) -> None:
        self.name = name
        self.values: list[Value] = []
        self._numbers: dict[Hashable, int] = {}
        self._bytes = 0
        self.number(initial)

    def number(self, value: Value) -> int:
        number = self._numbers.setdefault(key_of(value), len(self.values))
        if number == len(self.values):
            self.values.append(value)
            self._bytes += len(canonical(value))
            if number > MAX_NODES or (number > 1000 and self._bytes > _MAX_CELL_BYTES):
                raise Unbounded(
                    f"{self.name.replace(':', ' ')} keeps taking new values ({number:,} so far). "
                    "If a loop adds to it without waiting, bound that loop"
                )
        return number


class Model:
    """With a `goal`, reaching that place is the only Stop, and violations are dead ends.

    `pulse` is called often, and raises if the search is to stop. It may use `megabytes`.
    """

    def __init__(
        self,
        setup: Setup,
        *,
        merge: Merge = True,
        twins: bool = True,
        anonymous: bool = True,
        goal: str | None = None,
        pulse: Callable[[], None] = lambda: None,
        megabytes: int = MAX_MEMORY,
    ) -> None:
        self.isolation = Isolation(setup)
        self.process = self.isolation.process
        self.goal = goal
        self.pulse = pulse
        self.megabytes = megabytes
        self.names = list(self.process.threads)
        self.numbers = {name: thread for thread, name in enumerate(self.names)}
        # The cells that properties have read, and what the properties said of their values.
        self.watched: set[int] = set()
        self.judged: dict[Hashable, Stop | None] = {}
        specs = list(self.process.threads.values())
        self.daemons = [thread for thread, spec in enumerate(specs) if spec.daemon]
        # With daemons, a run is over when these have ended.
        self.awaited = [t for t, spec in enumerate(specs) if self.daemons and not spec.daemon]
        self.declared_alike = [[self.numbers[n] for n in each] for each in self.process.symmetric]
        self.cells = [Cell(NO_CELL, None)]
        self.cell_numbers = {NO_CELL: 0}
        self.automata: list[Automaton] = []
        self.positions: list[list[Position]] = [[] for _ in self.names]
        # Every pair in the order learned, for those that keep tables of their own.
        self.learned: list[Pair] = []
        self.places: set[str] = set()
        self.has_racy_positions = False
        self._anonymous = anonymous and self.process.rules.keys().isdisjoint(MUTEX_STEPS)
        self._mutexes: set[int] = set()
        self._by_node: list[dict[tuple[Node, frozenset[int]], Position]] = [{} for _ in self.names]
        self._twins: set[str] = set()
        try:
            self._begin(merge, twins)
        except BaseException:
            self.close()
            raise

    def _begin(self, merge: Merge, twins: bool) -> None:
        kinds: dict[Hashable, list[str]] = {}
        for name, spec in self.process.threads.items():
            role = spec.isolate.suffix, spec.main, spec.started, spec.registered
            kinds.setdefault((role, self.isolation.code_of(name)) if twins else name, []).append(
                name
            )
        first = {name: group for group in kinds.values() for name in group}
        self._twins = {name for name in self.names if len(first[name]) > 1}
        made: dict[str, Automaton] = {}
        for thread, name in enumerate(self.names):
            if (leader := first[name][0]) not in made:
                shared = name in self._twins
                made[leader] = Automaton(leader, self.isolation, merge=merge, shared=shared)
            self.automata.append(automaton := made[leader])
            if automaton.start.after is None:
                raise Faulty
            self.places.update(automaton.start.places)
            self.position(thread, automaton.start.after)

    def close(self) -> None:
        for automaton in self.automata:
            automaton.close()

    def sizes(self) -> list[int]:
        """How many values each variable has had."""
        return [*map(len, self.positions), *(len(cell.values) for cell in self.cells)]

    def positions_in(self, state: Sequence[int]) -> list[Position]:
        return [each[index] for each, index in zip(self.positions, state, strict=False)]

    def cells_in(self, state: Sequence[int]) -> dict[str, Value]:
        values = zip(self.cells, state[len(self.names) :], strict=False)
        cells = self.process.cells | {cell.name: cell.values[value] for cell, value in values}
        for position in self.positions_in(state):
            for name in (self.cells[cell].name for cell in position.owned):
                cells[name] = held_by(cells[name], self.names[position.thread])
        return cells

    def value_in(self, state: Sequence[int], name: str) -> Value:
        """What a property reads."""
        self.watched.add(cell := self._cell(name))
        variable = len(self.names) + cell
        return self.cells[cell].values[state[variable] if variable < len(state) else 0]

    def watched_values(self, state: Sequence[int]) -> Hashable:
        """Equal for two states that agree on all that properties have read."""
        variables = (len(self.names) + cell for cell in sorted(self.watched))
        return tuple([state[each] if each < len(state) else 0 for each in variables])

    def is_over(self, positions: Sequence[Position]) -> bool:
        """Whether only daemons are left."""
        return bool(self.awaited) and all(positions[t].message is None for t in self.awaited)

    def alike(self) -> list[list[int]]:
        """Groups of threads that might be symmetric: those with one function, or declared so."""
        groups: dict[object, list[int]] = {}
        for thread, spec in enumerate(self.process.threads.values()):
            code = getattr(getattr(spec.body, "func", spec.body), "__code__", type(spec.body))
            declared = next((n for n, g in enumerate(self.declared_alike) if thread in g), None)
            groups.setdefault(code if declared is None else declared, []).append(thread)
        return [group for group in groups.values() if 1 < len(group) < 256]

    def variable(self, position: Position) -> int:
        """That of the cell which its message names."""
        return len(self.names) + position.cell

    def moves(self, position: Position, value: int) -> Moves | Stop:
        """What the thread can do. Ask only about a pair that some schedule really reaches."""
        moves = position.moves.get(value)
        if moves is None:
            position.moves[value] = moves = self._learn(position, value)
            self.learned.append((position, value))
        return moves

    def steps(self, thread: int) -> Iterator[tuple[Position, int, int, Move]]:
        """Each known step of a thread: its position, the cell's value, the choice, and the move."""
        for position in self.positions[thread]:
            for value, moves in position.moves.items():
                for choice, move in enumerate(onward(moves)):
                    yield position, value, choice, move

    def _learn(self, position: Position, value: int) -> Moves | Stop:
        if (message := position.message) is None:
            return []
        self.pulse()
        cell = self.cells[position.cell]
        old, owned, name = cell.values[value], position.owned, self.names[position.thread]
        if position.cell in owned:
            old = held_by(old, name)
        try:
            if (answer := self._answer(position, message, old)) is None:
                return []
            if answer[0] is old:
                new = value
            elif position.cell in self._mutexes:
                new = cell.number(held_by(answer[0], ANY_OWNER))
                owned = owned | {position.cell} if answer[0] else owned - {position.cell}
            else:
                new = cell.number(answer[0])
            key_of(answer[1])
        except Violation as violation:
            return [] if self.goal else Stop(violation.verdict, 0, violation.rule)
        except (Refusal, Unbounded):
            raise
        except Exception:
            return Stop("exception")
        self._check_named(position, new != value)
        moves = []
        replies = range(message.options) if type(message) is Choose else [answer[1]]
        for choice, reply in enumerate(replies):
            if isinstance(move := self.follow(position, reply, choice, new, owned), Stop):
                return move
            moves.append(move)
        return moves

    def follow(
        self,
        position: Position,
        reply: Value,
        choice: int,
        new: int,
        owned: frozenset[int] = frozenset(),
    ) -> Move | Stop:
        """The move by which a thread gets a reply, and its cell the value numbered `new`."""
        automaton = self.automata[position.thread]
        if automaton.shared and reply is not None and mentions(reply, self._twins):
            raise NamesMatter("twins")
        edge = automaton.follow(position.node, reply)
        if edge.places:
            self.places.update(edge.places)
            if self.goal and any(names(passed, self.goal) for passed in edge.places):
                return Stop("ok", choice)
        if edge.after is None:
            return Stop("exception", choice)
        return Move(self.position(position.thread, edge.after, owned), new, edge)

    def _check_named(self, position: Position, changes: bool) -> None:
        if changes and position.message and not position.message.cell:
            text = "changes a cell that it does not name. Give it an `isolate.cell`"
            raise _fault(position, text)

    def is_standard(self, message: Message) -> bool:
        """Whether its rule is the protocol's, so that its traits can be trusted."""
        return is_own(type(message)) and type(message) not in self.process.rules

    def _answer(self, position: Position, message: Message, value: Value) -> Answer:
        if self.is_standard(message):
            return message.rule(value)
        build = position.node.build
        try:
            answer = self.isolation.run(build, build.process.answer, message, value)
        finally:
            self.isolation.verify(RULES, build)
        if answer is not None and (type(answer) is not tuple or len(answer) != 2):
            raise _fault(
                position, f"has a rule that returns {answer!r}, not (value, reply) or None"
            )
        return answer

    def _cell(self, name: str) -> int:
        if name not in self.cell_numbers:
            self.cell_numbers[name] = len(self.cells)
            self.cells.append(Cell(name, self.process.cells.get(name)))
        return self.cell_numbers[name]

    def position(self, thread: int, node: Node, owned: frozenset[int] = frozenset()) -> Position:
        if position := self._by_node[thread].get((node, owned)):
            return position
        message = node.message
        if self.automata[thread].shared:
            message = renamed(message, self.names[thread].partition("@")[0])
        position = Position(thread, len(self.positions[thread]), node, message)
        self._by_node[thread][node, owned], position.owned = position, owned
        self.positions[thread].append(position)
        if message is None:
            return position
        self._bind(position, message)
        position.resting |= thread in self.daemons
        position.racy = may_race(message) and not self.goal
        self.has_racy_positions |= position.racy
        if not is_own(type(message)):
            _check_custom(position, message)
        return position

    def _bind(self, position: Position, message: Message) -> None:
        """Find the cell that a new position's step is on."""
        if message.is_weak:
            raise NamesAnOrder
        position.cell = self._cell(message.cell)
        if self._anonymous and self.process.services.get(message.cell) == "lock":
            self._mutexes.add(position.cell)
            if not is_own_mutex_step(message, self.names[position.thread]):
                raise NamesMatter("anonymous")


def _check_custom(position: Position, message: Message) -> None:
    """Its rule is applied again after its thread has moved on, so it can hold nothing of that."""
    kind = type(message)
    if "<locals>" in kind.__qualname__ and id(kind) not in position.node.build.fixed:
        raise _fault(position, "is a class that a thread defines. Define it at module level")
    try:
        identity(message)
    except ScenarioError as error:
        raise _fault(position, f"has a field that is no value: {error}".rstrip(".")) from None


def _fault(position: Position, text: str) -> Refusal:
    kind = type(position.message).__name__
    return Refusal(f"{place(position.node.site)}: the message {kind} {text}.")


def names(place: str, wanted: str) -> bool:
    """A V8 function may be named without its class."""
    return place == wanted or place.endswith(f"::{wanted}")
