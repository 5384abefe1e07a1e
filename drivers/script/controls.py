"""The half of a script's vocabulary that takes no step, and so is the same on both drivers."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

from ...actors.process import Mutex, Process, Variable
from ...actors.services import Services
from ...protocol.cells import Cell
from ...protocol.collection_barrier import COLLECTION_BARRIER
from ...protocol.errors import ScenarioError, suggestion, unknown
from ...protocol.lifecycle import Choose
from ...protocol.message import Message
from ...protocol.safepoint import BARRIER, Barrier
from ...protocol.thread_state import ThreadState, state_cell
from ...protocol.values import Value
from ...traces.assertions import Events
from ...traces.events import Event, thread_of
from ...traces.journal import Journal
from ..ending import Standing
from .holds import Hold, Holds, Kind, ThreadLike, hold_at
from .log import RunningLog

# pytest then shows a failure at the line of the test.
__tracebackhide__ = True


class Controls:
    def __init__(
        self, process: Process, services: Services[Any], holds: Holds, suffix: str = ""
    ) -> None:
        self._services = services
        self._process = process
        self._holds = holds
        self._suffix = suffix

    # Holding

    def hold(
        self,
        thread: ThreadLike | None = None,
        at: str | None = None,
        *,
        before: Kind | None = None,
        cell: object = None,
    ) -> None:
        """Stop a thread `at` a pause point, `before` a kind of message, or else where it is.

        `cell` narrows that to one mutex or variable. With no thread, the first to come is held.
        The test fails if the hold is never reached, or is never resumed.
        """
        name = None if thread is None else self._name(thread)
        if hold := hold_at(name, at, before, cell):
            self._holds.add(hold)
            self._holds.unreached.append(hold)
        elif name is None:
            raise ScenarioError("hold needs a thread, a pause point or a kind of message")
        else:
            self._holds.stop(name)
            self._holds.unresumed.add(name)

    def resume(self, thread: ThreadLike | None = None) -> None:
        """Let a held thread, or all of them, go on. Holds further on still apply."""
        holds = self._holds
        names = sorted(holds.stopped) if thread is None else [self._name(thread)]
        for name in names:
            if name not in holds.stopped and not self._is_held(name):
                raise ScenarioError(f"thread {name!r} is not held; `wait_until_held` comes first")
            self._let_go(name)
        self._resumed()

    # Inspection

    def is_held(self, thread: ThreadLike) -> bool:
        """Whether the thread has reached a hold, and stands there."""
        return self._is_held(self._name(thread))

    def state_of(self, thread: ThreadLike) -> ThreadState:
        """The thread's ThreadState, as the coordinator has it."""
        name = self._name(thread)
        if state_cell(name) not in self._process.cells:
            raise unknown("thread", name, self.states())
        return self._services.coordinator.state_of(name)

    def states(self) -> dict[str, ThreadState]:
        """Every ThreadState. Main has one even where no thread acts as main."""
        return self._services.coordinator.states()

    def standing_of(self, thread: ThreadLike) -> Standing:
        """A thread's state, its line of source and, if it is blocked, whom it waits for."""
        return self._standing(self._name(thread))

    def owner_of(self, mutex: Mutex | str) -> str | None:
        """The name of the thread that holds the mutex, or None."""
        lock = self._services.locks.get(self._cell("mutex", mutex))
        return None if lock is None else lock.owner

    def value_of(self, variable: Variable[Any] | str) -> Value:
        """The variable's value. This is no step, so it cannot race."""
        return self._process.cells[self._cell("variable", variable)]

    def barrier_state(self) -> Barrier:
        """Whether the safepoint's barrier is `armed`, and how many threads have `stopped`."""
        return self._process.cells[BARRIER + self._suffix]  # type: ignore[no-any-return]

    def collection_barrier_state(self) -> Value:
        """The CollectionBarrier's flags, such as `collection_requested`."""
        return self._process.cells[COLLECTION_BARRIER + self._suffix]

    def leftovers(self) -> list[str]:
        """Each Running or flagged thread, held lock and armed barrier, in words."""
        return self._services.leftovers()

    @property
    def events(self) -> Events:
        """The events so far."""
        return Events(self._log.events())

    # For the drivers

    @cached_property
    def _log(self) -> RunningLog:
        return RunningLog(self._journal())

    def _names(self) -> list[str]:
        raise NotImplementedError

    def _standing(self, name: str) -> Standing:
        raise NotImplementedError

    def _is_held(self, name: str) -> bool:
        raise NotImplementedError

    def _journal(self) -> Journal:
        raise NotImplementedError

    def _resumed(self) -> None:
        pass

    def _name(self, thread: ThreadLike) -> str:
        name = thread if isinstance(thread, str) else getattr(thread, "name", None)
        if not isinstance(name, str):
            raise ScenarioError(f"a thread is given by its name or its handle, not {thread!r}")
        return thread_of(name + self._suffix if name is thread and "@" not in name else name)

    def _cell(self, kind: str, thing: Mutex | Variable[Any] | str) -> str:
        if not isinstance(thing, str):
            return thing.cell
        cell = f"{kind}:{thing}{self._suffix * ('@' not in thing)}"
        if cell not in self._process.services:
            cells = map(Cell.of, self._process.services)
            raise unknown(kind, thing, [each.label for each in cells if each.kind == kind])
        return cell

    def _let_go(self, name: str) -> None:
        # The message at which it stands must not be caught again by a hold for the next one.
        if self._is_held(name):
            self._holds.grant(name)
        self._holds.stopped.discard(name)
        self._holds.unresumed.discard(name)

    def _awaited_hold(self, thread: ThreadLike | None) -> str | None:
        holds, name = self._holds, None if thread is None else self._name(thread)
        targets = {*holds.stopped, *(hold.thread for hold in holds.pending)}
        if not (targets if name is None else targets & {name, None}):
            raise ScenarioError(f"there is no hold for {name or 'any thread'}; call `hold` first")
        return name

    def _first_held(self, name: str | None) -> str | None:
        return next(filter(self._is_held, self._names() if name is None else [name]), None)

    def _never_held(self, name: str | None, why: str) -> ScenarioError:
        holds = [h for h in self._holds.pending if name is None or h.thread in (name, None)]
        # The test is being told now, so it need not be told again at its end.
        self._holds.unreached = [hold for hold in self._holds.unreached if hold not in holds]
        return self._unreached(f"{name or 'every thread'} {why}", holds)

    def _unreached(self, who: str, holds: list[Hold]) -> ScenarioError:
        passed = dict.fromkeys(e["point"] for e in self._journal().events() if "point" in e)
        places = " or ".join(map(str, holds)) or "a hold"
        hints = "".join(self._hint(hold, passed) for hold in holds)
        return ScenarioError(
            f"{who} without reaching {places}.{hints} "
            f"Pause points passed: {', '.join(passed) or 'none'}.\n{self._whereabouts()}"
        )

    def _hint(self, hold: Hold, passed: Collection[str]) -> str:
        if hold.point is not None:
            return "" if hold.point in passed else suggestion(hold.point, passed)
        labels = {Cell.of(cell).label for cell in self._process.cells}
        if hold.cell is None or hold.cell in labels or hold.cell in self._process.cells:
            return ""
        return f" There is no cell {hold.cell!r}.{suggestion(hold.cell, labels)}"

    def _check_holds(self) -> None:
        """Once the run is over. A hold that did nothing leaves the test's schedule untested."""
        holds, self._holds.unreached = self._holds.unreached, []
        abandoned, self._holds.abandoned = self._holds.abandoned, set()
        # A live thread may be held before it attaches, so only now is a name known to be wrong.
        named = {*abandoned, *(hold.thread for hold in holds if hold.thread)}
        if strangers := named.difference(self._names()):
            raise unknown("thread", min(strangers), self._names())
        if holds:
            raise self._unreached("the test ended", holds)
        if abandoned:
            raise ScenarioError(
                f"thread {min(abandoned)!r} was held and never resumed; call `resume`, or `finish`"
            )

    def _whereabouts(self) -> str:
        def doing(standing: Standing) -> str:
            return "held" if self._is_held(standing.actor) else standing.wait or standing.status

        standings = map(self._standing, self._names()[:24])
        return "\n".join(f"  {s.actor}: {s.state}, {doing(s)} {s.at}".rstrip() for s in standings)

    def _aim(
        self, thread: ThreadLike, point: str | None, kind: Kind | None, cell: object
    ) -> tuple[str, Hold | None]:
        name = self._name(thread)
        aimed = hold_at(name, point, kind, cell)
        self._let_go(name)
        if aimed is not None:
            self._holds.add(aimed)
        return name, aimed

    def _check_arrival(self, name: str, aimed: Hold | None) -> None:
        status = self._standing(name).status
        if status != "ended":
            self._holds.stop(name)
        if aimed is not None and aimed in self._holds.pending:
            why = "has ended" if status == "ended" else "has stopped"
            error = self._never_held(name, why)
            self._holds.pending.remove(aimed)
            raise error

    def _check_steppable(self, name: str, message: Message | None, choice: int | None) -> None:
        if message is None:
            standing = self._standing(name)
            why = "it has ended" if standing.status == "ended" else standing.wait or "it is waiting"
            raise ScenarioError(f"thread {name!r} cannot step: {why}")
        if choice is None:
            return
        kind = type(message).__name__
        if not (options := self._process.options(name, message)):
            raise ScenarioError(f"the next message of {name!r} is {kind}, which has no choice")
        if type(choice) not in (int, bool) or choice not in range(options):
            label = message.label if isinstance(message, Choose) else kind
            raise ScenarioError(f"{label!r} has {options} options, not {choice!r}")

    def _last_step(self, name: str) -> Event:
        return self._log.last_message(name)
