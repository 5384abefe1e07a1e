"""One live run: its threads and tasks, its log, and how it stops."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from ...actors.scenario import Setup
from ...protocol.errors import InputError, ScenarioError
from ...protocol.values import Value
from ...traces.events import Entry
from ...traces.journal import Journal, Sink
from ...traces.sinks import FileSink, LoggerSink
from ..ending import Ending, Standing, deadlock_text
from ..recording import TracePath, header, open_journal, result_of
from ..result import Result
from ..script.failure import Failure
from ..script.holds import Holds
from .deadlock import closed_wait
from .loops import Job, current_loop
from .process import LiveProcess
from .services import Services
from .status import BLOCKED, HELD
from .thread import LiveThread
from .watchers import Watchers

# With nobody listening, entries are moved to the journal's memory in batches of this size.
_BATCH = 4096


class LiveRun:
    def __init__(self, setup: Setup, seed: int, max_steps: int | None) -> None:
        self.setup = setup
        self.seed = seed
        self.max_steps = max_steps
        self.loop = current_loop()
        self.process = LiveProcess(self)
        self.holds = Holds()
        self.watchers = Watchers(self.loop)
        self.services = Services(self, seed)

        self.threads: dict[str, LiveThread] = {}
        self.active: dict[str, LiveThread] = {}
        # The active threads that are neither blocked nor held; and those blocked while Running.
        self.moving: set[LiveThread] = set()
        self.stalled_running: dict[LiveThread, None] = {}
        self.returns: dict[str, Value] = {}
        self.tasks = 0

        self.opened = False
        self.closing = False
        self.ending: Ending | None = None
        self.final_standings: list[Standing] = []
        # An exception that has stopped the run; and the failed assertion behind a verdict.
        self.fault: BaseException | None = None
        self.cause: BaseException | None = None
        self._report = ""
        # The host has been handed the result, so leaving the isolate need not raise it.
        self.verdict_seen = False
        # Told of the ending; or of None, when the host asks for the result.
        self.on_stop: Callable[[Ending | None], None] = lambda ending: None

        self.trace: str | None = None
        self.has_logger = False
        self.entries: list[Entry] = []
        self._sinks: Sequence[Sink] = ()
        self._journal: Journal | None = None

    def open(self, trace: TracePath | None, logger: Any) -> None:
        sinks: list[Sink] = [] if logger is None else [LoggerSink(logger)]
        if trace is not None:
            sinks.append(FileSink(trace))
            self.trace = os.fspath(trace)
        self._sinks, self.has_logger, self.opened = sinks, logger is not None, True
        self.process.launch_declared()

    # The log

    @property
    def begun(self) -> bool:
        return self._journal is not None

    def begin(self) -> Journal:
        """Log what has been declared. Until now, that could change as it can in a scenario."""
        if self._journal is None:
            start = header(self.setup, self.loop.name, self.seed, self.max_steps)
            # A host's log may hold many runs of one scenario, and no two are alike.
            self._journal = open_journal(start, self.process, self._sinks, os.urandom(4).hex())
            self.entries += self._journal.entries
            self._journal.entries = self.entries
            self.checkpoint()
        return self._journal

    def checkpoint(self) -> None:
        """Write out each step before its thread goes on, so that a killed test leaves them all."""
        if self.entries and (self._sinks or len(self.entries) > _BATCH):
            self.flush()
        if self.max_steps is not None and self.services.steps >= self.max_steps and self.moving:
            limit = f"the run had not ended at the limit of {self.max_steps:,} steps"
            self.stop(Ending("inconclusive", limit))

    def flush(self) -> None:
        try:
            self.begin().flush()
        except Exception as error:
            self.stop_for(error, "the log")

    # Threads and tasks

    def check_loop(self) -> None:
        if self.loop.current_task() is None:
            raise ScenarioError("this isolate was opened on another event loop")

    def spawn(self, job: Job, name: str, done: Callable[[], None]) -> None:
        def finished() -> None:
            self.tasks -= 1
            done()
            self.watchers.check()

        self.tasks += 1
        self.loop.spawn(job, f"safepoint: {name}", finished)

    def admit(self, thread: LiveThread) -> None:
        self.threads[thread.name] = self.active[thread.name] = thread
        self.moving.add(thread)

    def dismiss(self, thread: LiveThread, successor: LiveThread | None = None) -> None:
        if not thread.gone:
            thread.gone = True
            del self.active[thread.name]
            self.moving.discard(thread)
            self.holds.forget(thread.name)
            if successor is not None:
                self.admit(successor)
            self.watchers.check()

    def stall(self, thread: LiveThread) -> None:
        """A thread is about to sleep, held or blocked."""
        self.moving.discard(thread)
        if thread.status is BLOCKED:
            if not thread.is_parked:
                self.stalled_running[thread] = None
            if self.ending is None and (cycle := closed_wait(thread)):
                self.stop(Ending("deadlock", deadlock_text(cycle)))
        self.watchers.check()

    def unstall(self, thread: LiveThread) -> None:
        self.stalled_running.pop(thread, None)
        if not thread.gone:
            self.moving.add(thread)

    def release_held(self) -> None:
        """Send again each held message that no hold keeps back any more."""
        for thread in list(self.active.values()):
            if thread.status is HELD and not self.holds.is_holding(thread.name):
                self.services.retry(thread)

    def standings(self) -> list[Standing]:
        return [thread.standing() for thread in self.threads.values()]

    # Stopping

    def stop(self, ending: Ending) -> None:
        """Give the run its verdict. Every thread then raises, and cleans up."""
        if self.ending is not None:
            return
        self.ending, self.final_standings = ending, self.standings()
        self.holds.clear()
        if ending.verdict == "ok":
            return
        self.on_stop(ending)
        if self.fault is None and not (self.closing and ending.verdict == "inconclusive"):
            try:
                self._report = Failure.describe(self.result())
            except InputError as error:  # The scenario has logged something that a log cannot hold.
                self.fault = error
        for thread in list(self.active.values()):
            thread.announce(ending.verdict, again=True)
        for thread in list(self.active.values()):
            if not thread.stand_in:
                thread.abort(self.failure())
                if thread.cancel_scope is not None:
                    thread.cancel_scope.cancel()
        self.watchers.check()

    def stop_for(self, error: BaseException, culprit: str) -> None:
        self.fault = self.fault or error
        self.stop(Ending("inconclusive", f"{culprit} raised {type(error).__name__}: {error}"))

    @property
    def has_failed(self) -> bool:
        return bool(self._report)

    def failure(self) -> Exception:
        """What an operation raises once the run has stopped. Each task gets one of its own."""
        error: Exception
        if self.ending is None or self.ending.verdict == "ok":
            error = ScenarioError("the isolate has closed")
        elif self._report:
            error = Failure(self.ending, self._report)
        elif isinstance(self.fault, InputError):
            error = ScenarioError(str(self.fault))
        else:
            error = ScenarioError(f"the isolate has stopped: {self.ending.explanation}")
        error.__cause__ = self.fault or self.cause
        return error

    def result(self) -> Result:
        assert self.ending is not None
        journal, steps = self.begin(), self.services.steps
        result = result_of(self.setup, journal, self.ending, self.final_standings, steps)
        result.coverage = f"This is the one schedule that {self.loop.name} took."
        result.trace, result.returns = self.trace, self.returns
        return result
