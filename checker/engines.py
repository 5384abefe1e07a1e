"""Two ways to take one schedule, which behave alike: on the tables, and on the stepped driver."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol

from ..actors.scenario import Setup
from ..drivers.policies import Engine
from ..drivers.stepped import CROWD, Machine, SteppedThread
from ..protocol.lifecycle import Choose
from ..protocol.values import canonical
from ..traces.journal import Journal
from . import signatures
from .findings import Ending, Step
from .model import Model, Move, Moves, Stop
from .properties import When, fault

Outcome = tuple[bytes, ...]


class Run(Engine, Protocol):
    # What `ready` holds for each thread, by number.
    order: Sequence[Any]

    def finish(self) -> tuple[Ending, Outcome]: ...


class TableRun:
    """Many times as fast as running the coroutines, once the tables are learned.

    With `only`, the signature of one violation, no other counts as a failure.
    """

    def __init__(self, model: Model, only: Hashable = None) -> None:
        self.positions = [positions[0] for positions in model.positions]
        self.order: Sequence[int] = range(len(self.positions))
        self.ready = list(self.order)
        self.steps = 0
        self._model = model
        self._values: dict[int, int] = {}
        self._sleepers: dict[int, list[int]] = {}
        self._verdict: Ending | None = None
        self._only = only
        self._always = model.process.always
        self.signature: Hashable = None
        if not self._breaks("always") and model.has_racy_positions:
            self._look_for_race()

    def value(self, cell: int) -> int:
        return self._values.get(cell, 0)

    def moves(self, thread: int) -> Moves | Stop:
        position = self.positions[thread]
        return self._model.moves(position, self._values.get(position.cell, 0))

    def take(self, thread: int, move: Move) -> None:
        """Take a move of a thread that is ready."""
        cell = self.positions[thread].cell
        self.positions[thread] = move.after
        self.steps += 1
        changes, self._values[cell] = move.new != self._values.get(cell, 0), move.new
        self._follow_up(thread, cell, changes)

    def _follow_up(self, thread: int, cell: int, changes: bool) -> None:
        position = self.positions[thread]
        if changes and self._always and self._breaks("always"):
            return
        if position.message is None and self._model.is_over(self.positions):
            return self.ready.clear()
        for sleeper in sorted(self._sleepers.pop(cell, ())) if changes else ():
            waiting = self.ready if self.moves(sleeper) else self._sleepers.setdefault(cell, [])
            waiting.append(sleeper)
        if position.message is None:
            self.ready.remove(thread)
        elif position.racy:
            self._look_for_race()

    def block(self, thread: int) -> None:
        self.ready.remove(thread)
        self._sleepers.setdefault(self.positions[thread].cell, []).append(thread)

    def advance(self, thread: int, count: int, choose: Callable[[int], int]) -> None:
        """As `take`, many times. A long sample spends its time here."""
        positions, values, sleepers = self.positions, self._values, self._sleepers
        position = positions[thread]
        while count:
            count -= 1
            value = values.get(cell := position.cell, 0)
            if not (moves := position.moves.get(value) or self._model.moves(position, value)):
                return self.block(thread)
            self.steps += 1
            if isinstance(moves, Stop):
                if moves.choice:
                    choose(~moves.choice)
                return self._end(moves.verdict, signatures.of_stop(self._model, position, moves))
            choosing = len(moves) > 1 or type(position.message) is Choose
            position, values[cell], _ = move = moves[choose(len(moves)) if choosing else 0]
            positions[thread] = position
            if cell in sleepers or position.racy or position.message is None or self._always:
                self._follow_up(thread, cell, move.new != value)
                if self._verdict or position.message is None:
                    return

    def finish(self) -> tuple[Ending, Outcome]:
        if self._verdict is None and any(self.moves(thread) for thread in self.ready):
            return "inconclusive", ()
        if self._verdict is None and not all(position.resting for position in self.positions):
            self._end("deadlock", signatures.of_deadlock(self._model, self.state()))
        if self._verdict is None and not self._breaks("at_end"):
            return "ok", tuple(position.result for position in self.positions)
        assert self._verdict is not None
        return self._verdict if self._only in (None, self.signature) else "inconclusive", ()

    def state(self) -> list[int]:
        return [*(p.index for p in self.positions), *map(self.value, range(len(self._model.cells)))]

    def _breaks(self, when: When) -> bool:
        if stop := getattr(self._model.process, when) and fault(self._model, when, self.state()):
            self._end(stop.verdict, signatures.of_property(stop))
        return bool(stop)

    def _look_for_race(self) -> None:
        for signature in signatures.of_races(self.positions):
            if self._only in (None, signature):
                return self._end("race", signature)

    def _end(self, verdict: Ending, signature: Hashable) -> None:
        self._verdict, self.signature = verdict, signature
        self.ready.clear()


class SteppedRun(Machine):
    """A run in which a thread's exception is one more way to end."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup.build(), Journal(""))
        self.order: Sequence[Any] = list(self.threads.values())
        self.raised = False
        try:
            self.start()
        except Exception:
            self._end_in_exception()

    def advance(
        self,
        thread: SteppedThread,
        count: int,
        choose: Callable[[int], int],
        crowd: int | None = CROWD,
    ) -> None:
        before = self.steps
        try:
            Machine.advance(self, thread, count, choose, crowd)
        except Exception:
            self.steps = max(self.steps, before + 1)  # A rule that raises has taken no step.
            self._end_in_exception()

    def finish(self) -> tuple[Ending, Outcome]:
        ending = None if self.raised else self.conclude()
        self.close()
        if ending is None or ending.verdict != "ok":
            return ending.verdict if ending else "exception" if self.raised else "inconclusive", ()
        return "ok", tuple([canonical(thread.result) for thread in self.order])

    def _end_in_exception(self) -> None:
        self.raised = True
        for thread in self.ready:
            thread.ticket = None
        self.ready.clear()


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
            # The tables know only the one option that ends the run, and give it as ~option.
            choice = choose(options) if options > 0 else ~options
            return choice

        while count and thread in self.ready:
            count, choice = count - 1, 0
            self.run.advance(thread, 1, noting)
            if self.run.steps > self.steps:
                self.steps = self.run.steps
                self.taken.append((self._numbers[thread], choice))
