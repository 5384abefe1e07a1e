"""A script on the stepped driver. Nothing moves between its calls, and no loop is needed."""

import os
from collections.abc import Callable, Sequence
from random import Random
from types import TracebackType

from ...actors.faults import catching_forgotten_awaits
from ...actors.scenario import Setup
from ...protocol.errors import ScenarioError, unknown
from ...traces.events import Event
from ...traces.journal import Journal, Sink
from ...traces.sinks import FileSink
from ..conclusion import broken_off, examine
from ..ending import Ending, Standing, at_step_limit, standing
from ..recording import TracePath, close_journal, header, open_journal, result_of
from ..result import Result
from ..stepped import Machine, SteppedThread
from ..watchdog import MAX_MEMORY, Overrun, Watch
from .controls import Controls
from .failure import Failure, check_expectation, check_verdict
from .holds import Holds, Kind, ThreadLike

# pytest then shows a failure at the line of the test.
__tracebackhide__ = True


class Script(Controls):
    """A run that takes only the steps that it is told to. The seed decides what is left open."""

    def __init__(
        self,
        setup: Setup,
        seed: int,
        max_steps: int,
        trace: TracePath | None,
        sinks: Sequence[Sink],
        expect: str | None,
    ) -> None:
        self._expect = check_expectation(expect)
        try:
            with Watch(MAX_MEMORY):
                process = setup.build()
        except Overrun as overrun:
            raise ScenarioError(str(overrun)) from None
        self._setup, self._max_steps, self._random = setup, max_steps, Random(seed)
        sinks = sinks if trace is None else [*sinks, FileSink(trace)]
        start = header(setup, "script", seed, max_steps)
        # The header does not say what the script will do, so it cannot name the run.
        run = os.urandom(4).hex() if sinks and trace is None else None
        self._machine = Machine(process, open_journal(start, process, sinks, run))
        super().__init__(process, self._machine.services, Holds())
        self._failure: Failure | None = None
        self._result: Result | None = None
        self._closed = False
        self._guarded(self._machine.start)

    def __enter__(self) -> "Script":
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        if self._result is not None and self._expect is None:
            return False
        if error is None:
            self._holds.clear(abandoned=self._machine.ending is None)
            self._run_out()
        elif not self._closed:
            self._close(Ending("inconclusive", f"the script raised {type(error).__name__}"))
        verdict = "inconclusive" if self._result is None else self._result.verdict
        expected = check_verdict(verdict, self._failure, self._expect, error)
        if error is None or expected:
            self._check_holds()
        return expected

    def wait_until_held(self, thread: ThreadLike | None = None) -> str:
        """Run the threads until this one, or any, has reached its hold. Returns its name."""
        name = self._awaited_hold(thread)
        self._run(lambda: self._first_held(name) is not None)
        if (held := self._first_held(name)) is None:
            raise self._never_held(name, "has stopped")
        return held

    def step(self, thread: ThreadLike, *, choice: int | None = None) -> Event:
        """Let the thread send one message, and hold it again. Returns the event."""
        self._check_running()
        found = self._thread(self._name(thread))
        ready = self._machine.is_ready(found)
        self._check_steppable(found.name, found.message if ready else None, choice)
        self._holds.stop(found.name)
        self._guarded(lambda: self._take_step(found, choice))
        self._check_running()
        return self._last_step(found.name)

    def advance(
        self,
        thread: ThreadLike,
        to: str | None = None,
        *,
        before: Kind | None = None,
        cell: object = None,
    ) -> None:
        """Run this thread alone to a place, or else until it blocks or ends, and hold it there."""
        name, aimed = self._aim(thread, to, before, cell)
        self._run(lambda: False, [self._thread(name)])
        self._check_arrival(name, aimed)

    def run_until(self, condition: Callable[[], object]) -> None:
        """Run the threads that are not held until `condition()` is true."""
        if not self._run(condition):
            raise ScenarioError(
                f"no thread can step, and the condition does not hold\n{self._whereabouts()}"
            )

    def run_until_blocked(self, *threads: ThreadLike) -> None:
        """Run the threads that are not held until these, or all, are blocked, held or ended."""
        awaited = [self._thread(self._name(thread)) for thread in threads]
        self._run(lambda: awaited and not any(map(self._can_step, awaited)))

    def join(self, *threads: ThreadLike) -> None:
        """Run the threads that are not held until these have ended."""
        awaited = [self._thread(self._name(thread)) for thread in threads]
        self.run_until(lambda: all(thread.message is None for thread in awaited))

    def finish(self) -> Result:
        """Drop every hold and run to the end. Returns a violation, and does not raise it."""
        self._holds.clear()
        result = self._run_out()
        self._check_holds()
        return result

    def _run_out(self) -> Result:
        if not self._closed:
            self._guarded(lambda: self._steps(lambda: False, self._machine.ready))
            self._close(Ending("ok", ""))
        if self._result is None:
            raise ScenarioError("the script has been stopped by an exception")
        return self._result

    def _run(
        self, done: Callable[[], object], among: Sequence[SteppedThread] | None = None
    ) -> bool:
        self._check_running()
        reached: list[bool] = []
        self._guarded(lambda: reached.append(self._steps(done, among or self._machine.ready)))
        self._check_running()
        return reached[0]

    def _steps(self, done: Callable[[], object], among: Sequence[SteppedThread]) -> bool:
        while not done():
            if not (able := list(filter(self._can_step, among))) or self._machine.ending:
                return False
            self._take_step(self._random.choice(able), None)
        return True

    def _can_step(self, thread: SteppedThread) -> bool:
        return self._machine.is_ready(thread) and not self._is_held(thread.name)

    def _take_step(self, thread: SteppedThread, choice: int | None) -> None:
        machine, message = self._machine, thread.message
        assert message is not None
        self._holds.attempt(thread.name, message)
        if choice is None and (options := machine.options(thread)):
            choice = self._random.randrange(options)
        machine.step(thread, int(choice or 0))
        if not machine.ready:
            machine.conclude()
        elif machine.ending is None and machine.steps >= self._max_steps:
            machine.ending = at_step_limit(self._max_steps, machine.standings())
        if machine.steps % 1024 == 0:
            machine.journal.flush()

    def _guarded(self, steps: Callable[[], object]) -> None:
        """Take steps, and write them out. An exception from a thread ends the script."""
        try:
            try:
                with Watch(MAX_MEMORY), catching_forgotten_awaits():
                    steps()
            except Overrun as overrun:
                self._machine.ending = broken_off(self._machine, overrun)[0]
            self._machine.journal.flush()
        except BaseException:
            self._closed = True
            self._machine.journal.close()
            self._machine.close()
            raise

    def _check_running(self) -> None:
        if self._closed and self._failure is None:
            raise ScenarioError("the script has ended")
        ending = self._machine.ending
        if ending is not None and ending.verdict != "ok":
            raise Failure(ending, Failure.describe(self._result_of(ending)))

    def _close(self, otherwise: Ending) -> None:
        machine, self._closed = self._machine, True
        ending = machine.ending or otherwise
        try:
            close_journal(machine.journal, ending, machine.standings(), machine.steps)
            self._result = self._result_of(ending)
        finally:
            machine.close()
        if ending is machine.ending and ending.verdict != "ok":
            self._failure = Failure(ending, Failure.describe(self._result))

    def _result_of(self, ending: Ending) -> Result:
        machine = self._machine
        result = result_of(self._setup, machine.journal, ending, machine.standings(), machine.steps)
        if not result.ok:
            result.keep_variables(self._process.cells)
            examine(result, machine, machine.journal.recent())
        result.returns = {n: t.result for n, t in machine.threads.items() if t.message is None}
        return result

    def _name(self, thread: ThreadLike) -> str:
        name = super()._name(thread)
        if name not in self._machine.threads and name not in self.states():
            raise unknown("thread", name, self._machine.threads)
        return name

    def _thread(self, name: str) -> SteppedThread:
        if name not in self._machine.threads:
            raise unknown("thread", name, self._machine.threads)
        return self._machine.threads[name]

    def _names(self) -> list[str]:
        return list(self._machine.threads)

    def _standing(self, name: str) -> Standing:
        thread = self._thread(name)
        return standing(self._process, thread, thread.message)

    def _is_held(self, name: str) -> bool:
        thread = self._thread(name)
        if thread.message is None or not self._machine.is_ready(thread):
            return False
        return self._holds.catches(name, thread.message)

    def _journal(self) -> Journal:
        return self._machine.journal
