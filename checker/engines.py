"""Two ways to take one schedule, which behave alike: on the tables, and on the stepped driver."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from ..actors.scenario import Setup
from ..drivers.policies import Engine
from ..drivers.stepped import Machine
from ..protocol.errors import Verdict
from ..protocol.lifecycle import Choose
from ..protocol.values import canonical
from ..traces.journal import Journal
from .findings import Step
from .model import Model, Stop

Outcome = tuple[bytes, ...]


class Run(Engine, Protocol):
    # What `ready` holds for each thread, by number.
    order: Sequence[Any]

    def finish(self) -> tuple[Verdict, Outcome]: ...


class TableRun:
    """About ten times as fast as running the coroutines, once the tables are learned."""

    __slots__ = ("_model", "_nodes", "_sleepers", "_values", "_verdict", "order", "ready", "steps")

    def __init__(self, model: Model) -> None:
        self._model = model
        self._nodes = [thread.root for thread in model.threads]
        self._values = [0] * len(model.cells)
        self._sleepers: dict[int, list[int]] = {}
        self._verdict: Verdict | None = None
        self.order: Sequence[int] = range(len(self._nodes))
        self.ready = list(self.order)
        self.steps = 0
        if model.has_racy_nodes and model.racers(self._nodes):
            self._end("race")

    def advance(self, thread: int, count: int, choose: Callable[[int], int]) -> None:
        nodes, values, sleepers = self._nodes, self._values, self._sleepers
        node = nodes[thread]
        while count:
            count -= 1
            value = values[cell := node.cell]
            moves = node.moves.get(value)
            if moves is None:
                moves = self._moves(thread)
            if type(moves) is Stop:
                self.steps += 1
                return self._end(moves.verdict)
            if not moves:
                self.ready.remove(thread)
                sleepers.setdefault(cell, []).append(thread)
                return
            choosing = not cell and type(node.message) is Choose
            node, new = moves[choose(len(moves)) if choosing else 0]
            nodes[thread] = node
            self.steps += 1
            if new != value:
                values[cell] = new
                if cell in sleepers:
                    self._wake(cell)
            if node.message is None:
                return self.ready.remove(thread)
            if node.racy and self._model.racers(nodes):
                return self._end("race")

    def finish(self) -> tuple[Verdict, Outcome]:
        nodes = self._nodes
        if self._verdict is not None:
            return self._verdict, ()
        if self.ready and any(self._moves(thread) for thread in self.ready):
            return "inconclusive", ()
        if self._sleepers or self.ready:  # noqa: SIM102
            if not all(node.resting for node in nodes):
                return "deadlock", ()
        return "ok", tuple([node.result for node in nodes])

    def _moves(self, thread: int) -> Any:
        node = self._nodes[thread]
        moves = node.moves.get(value := self._values[node.cell])
        if moves is None:
            moves = self._model.moves(thread, node, value)
            self._values += [0] * (len(self._model.cells) - len(self._values))
        return moves

    def _wake(self, cell: int) -> None:
        for thread in sorted(self._sleepers.pop(cell)):
            if self._moves(thread):
                self.ready.append(thread)
            else:
                self._sleepers.setdefault(cell, []).append(thread)

    def _end(self, verdict: Verdict) -> None:
        self._verdict = verdict
        self.ready.clear()


class SteppedRun(Machine):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup.build(), Journal(""))
        self.order: Sequence[Any] = list(self.threads.values())
        self.start()

    def finish(self) -> tuple[Verdict, Outcome]:
        ending = self.conclude()
        self.close()
        if ending is None or ending.verdict != "ok":
            return (ending.verdict if ending else "inconclusive"), ()
        return "ok", tuple(canonical(thread.result) for thread in self.order)


class Recorded:
    """A run that keeps its schedule."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.ready = run.ready
        self.steps = 0
        self.taken: list[Step] = []
        self._numbers = {thread: number for number, thread in enumerate(run.order)}

    def advance(self, thread: Any, count: int, choose: Callable[[int], int]) -> None:
        choice = 0

        def noting(options: int) -> int:
            nonlocal choice
            choice = choose(options)
            return choice

        while count and thread in self.ready:
            count, choice = count - 1, 0
            self.run.advance(thread, 1, noting)
            if self.run.steps > self.steps:
                self.steps = self.run.steps
                self.taken.append((self._numbers[thread], choice))
