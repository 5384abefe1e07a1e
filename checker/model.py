"""The scenario as tables: (node, cell value) to (node, cell value), filled in on demand."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from ..actors.faults import located, place
from ..actors.scenario import Setup
from ..protocol.errors import ScenarioError, Verdict, Violation
from ..protocol.lifecycle import Choose
from ..protocol.message import NO_CELL, Answer, Message, identity
from ..protocol.values import Value, canonical, is_own
from ..protocol.variables import conflict, may_race
from .automaton import MAX_NODES, Automaton, Node, Unbounded
from .python.isolation import RULES, Builder
from .python.reach import Refusal


class Stop(NamedTuple):
    """A step after which there is no next state. The verdict of a goal is "ok"."""

    verdict: Verdict
    choice: int = 0


# For each choice, the next node and the cell's next value. None of them: the step is blocked.
Moves: TypeAlias = list[tuple[Node, int]]


_MAX_CELL_BYTES = 30_000_000


class Cell:
    """A cell's values, numbered as they are met. Its first value is 0."""

    def __init__(self, name: str, initial: Value) -> None:
        self.name = name
        self.values: list[Value] = []
        self._numbers: dict[bytes, int] = {}
        self._bytes = 0
        self.number(initial)

    def number(self, value: Value) -> int:
        number = self._numbers.setdefault(key := canonical(value), len(self.values))
        if number == len(self.values):
            self.values.append(value)
            self._bytes += len(key)
            if number > MAX_NODES or (number > 1000 and self._bytes > _MAX_CELL_BYTES):
                raise Unbounded(
                    f"{self.name.replace(':', ' ')} keeps taking new values ({number:,} so far). "
                    "If a loop adds to it without waiting, bound that loop"
                )
        return number


class Model:
    """With a `goal`, reaching that place is the only Stop, and violations are dead ends."""

    def __init__(self, setup: Setup, *, merge: bool = True, goal: str | None = None) -> None:
        self.builder = Builder(setup)
        self.process = self.builder.process
        self.goal = goal
        self.cells = [Cell(NO_CELL, None)]
        self.cell_numbers = {NO_CELL: 0}
        self.threads: list[Automaton] = []
        # Every move in the order learned, by thread, for searches that keep tables of their own.
        self.learned: list[list[tuple[Node, int]]] = []
        self.places: set[str] = set()
        self.has_racy_nodes = False
        self._prepared: set[Node] = set()
        try:
            for name in self.process.threads:
                self.threads.append(thread := Automaton(name, self.builder, merge=merge))
                self.learned.append([])
                self.places.update(thread.first_places)
                self._prepare(thread.root)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        for thread in self.threads:
            thread.close()

    def moves(self, thread: int, node: Node, value: int) -> Moves | Stop:
        """What the thread can do. Ask only about a pair that some schedule really reaches."""
        moves: Moves | Stop | None = node.moves.get(value)
        if moves is None:
            node.moves[value] = moves = self._learn(thread, node, value)
            self.learned[thread].append((node, value))
        return moves

    def racers(self, nodes: Sequence[Node]) -> bool:
        """Whether two threads at these nodes are in a data race."""
        racy = [node.message for node in nodes if node.racy and node.message is not None]
        return any(conflict(a, b) for index, a in enumerate(racy) for b in racy[:index])

    def edges(self, thread: int) -> Iterator[tuple[Node, int, int, Node, int]]:
        """Each known step: its node, the cell's value, the choice, and what those become."""
        for node, value in self.learned[thread]:
            if not isinstance(moves := node.moves[value], Stop):
                for choice, (after, new) in enumerate(moves):
                    yield node, value, choice, after, new

    def _learn(self, thread: int, node: Node, value: int) -> Moves | Stop:
        if (message := node.message) is None:
            return []
        cell = self.cells[node.cell]
        try:
            answer = self._answer(node, message, cell.values[value])
        except Violation as violation:
            return [] if self.goal else Stop(violation.verdict)
        if answer is None:
            return []
        new = value if answer[0] is cell.values[value] else cell.number(answer[0])
        if new != value and not node.cell:
            raise _fault(node, "changes a cell that it does not name. Give it an `isolate.cell`")
        moves = []
        for choice, reply in enumerate(
            range(message.options) if type(message) is Choose else [answer[1]]
        ):
            after, places = self.threads[thread].follow(node, reply)
            self.places.update(places)
            if self.goal and any(names(passed, self.goal) for passed in places):
                return Stop("ok", choice)
            self._prepare(after)
            moves.append((after, new))
        return moves

    def _answer(self, node: Node, message: Message, value: Value) -> Answer:
        if node.build is None and type(message) not in self.process.rules:
            return message.rule(value)
        # A kind of message may be a new class in each build, which only that build's rules know.
        process = node.build.process if node.build else self.process
        try:
            with self.builder.watching(RULES, node.build):
                answer = process.answer(message, value)
        except Violation:
            raise
        except Exception as error:
            raise located(error) from error.__cause__
        if answer is not None and (type(answer) is not tuple or len(answer) != 2):
            raise _fault(node, f"has a rule that returns {answer!r}, not (value, reply) or None")
        return answer

    def _prepare(self, node: Node) -> None:
        if node in self._prepared:
            return
        self._prepared.add(node)
        message = node.message
        node.resting = message is None or message.idle
        if message is None:
            return
        if message.cell not in self.cell_numbers:
            self.cell_numbers[message.cell] = len(self.cells)
            self.cells.append(Cell(message.cell, self.process.cells.get(message.cell)))
        node.cell = self.cell_numbers[message.cell]
        node.racy = may_race(message) and not self.goal
        self.has_racy_nodes |= node.racy
        if is_own(type(message)):
            node.build = None
        else:
            _check_custom(node, message)


def _check_custom(node: Node, message: Message) -> None:
    """Its rule is applied again after its thread has moved on, so it can hold nothing of that."""
    kind = type(message)
    if "<locals>" in kind.__qualname__ and node.build and id(kind) not in node.build.fixed:
        raise _fault(node, "is a class that a thread defines. Define it at module level")
    try:
        identity(message)
    except ScenarioError as error:
        raise _fault(node, f"has a field that is no value: {error}".rstrip(".")) from None


def _fault(node: Node, text: str) -> Refusal:
    return Refusal(f"{place(node.site)}: the message {type(node.message).__name__} {text}.")


def names(place: str, wanted: str) -> bool:
    """A V8 function may be named without its class."""
    return place == wanted or place.endswith(f"::{wanted}")
