"""One live run: its threads and tasks, its log, and how it stops."""

import os
from collections import OrderedDict
from collections.abc import Callable, Sequence
from time import perf_counter_ns
from typing import Any

from ...actors.process import Property
from ...actors.properties import breach
from ...actors.scenario import Setup
from ...actors.services import Services
from ...protocol.errors import InputError, ScenarioError
from ...protocol.values import Value
from ...traces.journal import Journal, Sink
from ...traces.sinks import FileSink, LoggerSink
from ..conclusion import add_frames
from ..ending import Ending, Standing, at_step_limit, deadlock_text
from ..postmortem import Stack, raised_in
from ..recording import TracePath, close_journal, header, open_journal, result_of
from ..result import Result
from ..script.failure import Failure
from ..script.holds import Holds
from .deadlock import closed_wait
from .hangs import Hang, Witness
from .host import Host
from .log import log_to
from .loops import current_loop
from .process import LiveProcess
from .state import BLOCKED, ENDED, LEAVING, LiveState
from .watchers import Watchers

# With nobody listening, entries are moved to the journal's memory in batches of this size.
_BATCH = 4096


class LiveRun:
    def __init__(self, setup: Setup, seed: int | None, max_steps: int | None) -> None:
        self.setup = setup
        self.seed = seed
        self.max_steps = max_steps
        # What the header says of the order, if the loop does not decide it.
        self.params: dict[str, Value] = {}
        self.loop = current_loop()
        self.process = LiveProcess(setup.without, setup.version, self._check_running)
        self.services = Services[LiveState](self.process, self.process.entries.append, self.now)
        self.holds = Holds()
        self.watchers = Watchers()
        self.host = Host(self.loop, self.watchers.check, self.stop_for)

        self.threads: dict[str, LiveState] = {}
        self.active: dict[str, LiveState] = {}
        # The active threads that are neither blocked nor held. A set that has once been large is
        # slow to start iterating.
        self.moving: OrderedDict[LiveState, None] = OrderedDict()
        self._stalled_running: dict[LiveState, None] = {}
        self.returns: dict[str, Value] = {}
        self.steps = 0

        self.closing = False
        self.ending: Ending | None = None
        self.witness = Witness()
        self._result: Result | None = None
        # An exception that has stopped the run; and the failed assertion behind a verdict.
        self.fault: BaseException | None = None
        self.assertion: BaseException | None = None
        self._report = ""
        # The host has been handed the result, so leaving the isolate need not raise it.
        self.verdict_seen = False
        # Told of the ending; or of None, when the host asks for the result.
        self.on_stop: Callable[[Ending | None], None] = lambda ending: None

        self.has_logger = False
        self._sinks: Sequence[Sink] = ()
        self._log: Callable[[Any], None] | None = None
        self._journal: Journal | None = None
        self._epoch = perf_counter_ns()

    async def open(self, trace: TracePath | None, logger: Any) -> None:
        sinks: list[Sink] = [] if logger is None else [LoggerSink(logger)]
        await self.host.start()
        if trace is not None:
            try:
                sinks.append(FileSink(trace))
            except BaseException:
                self.host.stop()
                raise
        self._sinks, self.has_logger = sinks, logger is not None
        self._log = log_to(sinks) if sinks else None

    # The log

    def now(self) -> int:
        return (perf_counter_ns() - self._epoch) // 1000

    def begin(self) -> Journal:
        """Log what has been declared."""
        if self._journal is None:
            start = header(self.setup, self.loop.name, self.seed, self.max_steps)
            start["params"] |= self.params
            # A host's log may hold many runs of one scenario, and no two are alike.
            self._journal = open_journal(start, self.process, self._sinks, os.urandom(4).hex())
            self._journal.log = self._log
            self.process.entries += self._journal.entries
            self._journal.entries, self.process.begun = self.process.entries, True
            for spec in self.process.threads.values():
                self.process.log_daemon(spec)
            self.checkpoint()
            self.check_properties(self.process.always)
        return self._journal

    def checkpoint(self) -> None:
        """Write out each step before its thread goes on, so that a killed test leaves them all."""
        if len(self.process.entries) > (0 if self._sinks else _BATCH):
            self.flush()
        if self.max_steps and self.steps >= self.max_steps and self.moving and not self.ending:
            self.stop(at_step_limit(self.max_steps))

    def flush(self) -> None:
        try:
            self.begin().flush()
        except Exception as error:
            self.stop_for(error, "the log")
        self.process.entries.clear()  # Any that are left came after the verdict.

    def close_log(self) -> None:
        result = self.result()
        assert self.ending is not None
        close_journal(self.begin(), self.ending, result.threads, result.steps)
        result.trace = file.name if (file := self.begin().file) else None

    # Threads and tasks

    def check_loop(self) -> None:
        if self.loop.current_task() is None:
            raise ScenarioError("this isolate was opened on another event loop")

    def _check_running(self) -> None:
        if self.ending is not None:
            raise self.failure()

    def admit(self, thread: LiveState) -> None:
        self.threads[thread.name] = self.active[thread.name] = thread
        self.moving[thread] = None
        self.witness.is_outdated |= thread.phase is not LEAVING

    def dismiss(self, thread: LiveState, successor: LiveState | None = None) -> None:
        if thread.phase is not ENDED:
            thread.become(ENDED)
            del self.active[thread.name]
            self.moving.pop(thread, None)
            self.holds.forget(thread.name)
            if successor is not None:
                self.admit(successor)
            self.watchers.check()

    def stall(self, thread: LiveState) -> None:
        """A thread is about to sleep, held or blocked."""
        self.moving.pop(thread, None)
        if thread.status is BLOCKED and self.ending is None:
            if not thread.is_parked:
                self._stalled_running[thread] = None
            if cycle := closed_wait(thread, self.active, self._stalled_running):
                self.stop(Ending("deadlock", deadlock_text(cycle)))
        self.watchers.check()

    def unstall(self, thread: LiveState) -> None:
        self._stalled_running.pop(thread, None)
        if thread.phase is not ENDED:
            self.moving[thread] = None

    def bear_witness(self, cancelled: tuple[LiveState, BaseException] | None = None) -> None:
        """Something has been cancelled, perhaps because the run hangs."""
        if self.ending is None:
            self.witness.look(self.active.values(), self.now(), cancelled)

    def hang(self) -> Hang:
        """How the run stood when it was cancelled."""
        self.bear_witness()
        assert self.witness.hang is not None
        return self.witness.hang

    # Stopping

    def stop(self, ending: Ending, standings: list[Standing] | None = None) -> None:
        """Give the run its verdict, and end its log. Every thread then raises, and cleans up."""
        if self.ending is not None:
            return
        self.ending = ending
        self.flush()
        self._result = self._conclude(ending, standings)
        self.holds.clear()
        if ending.verdict == "ok" and not self.moving:
            return
        self.on_stop(ending)
        if self._has_a_finding(ending):
            try:
                self._report = Failure.describe(self.result())
            except InputError as error:  # The scenario has logged something that a log cannot hold.
                self.fault = error
        for thread in list(self.active.values()):
            thread.cause = None
            # An audit tells a live deadlock by the blocked threads that have had to be freed.
            if ending.verdict == "deadlock":
                thread.announce(ending.verdict)
            thread.cause = ending.verdict
        self.flush()
        self.begin().entries = []
        for thread in list(self.active.values()):
            if thread.phase is not LEAVING:
                thread.abort(self.failure())
                if thread.cancel_scope is not None:
                    thread.cancel_scope.cancel()
        self.watchers.check()

    def check_properties(self, properties: list[Property]) -> None:
        try:
            found = None if self.ending else breach(properties, self.process.cells.get)
        except Exception as error:
            return self.stop_for(error, "a property")
        if found is not None:
            self.process.entries.append(found.entry())
            self.stop(Ending("invariant", str(found)))

    def stop_for(self, error: BaseException, culprit: str) -> None:
        self.fault = self.fault or error
        self.stop(Ending("inconclusive", f"{culprit} raised {type(error).__name__}: {error}"))

    def _has_a_finding(self, ending: Ending) -> bool:
        """Not if it is an exception that has ended the run. That one speaks for itself."""
        was_left = self.closing and ending.verdict == "inconclusive"
        return ending.verdict != "ok" and self.fault is None and not was_left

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
        error.__cause__ = self.fault or self.assertion
        return error

    def result(self) -> Result:
        assert self._result is not None
        return self._result

    def _conclude(self, ending: Ending, standings: list[Standing] | None) -> Result:
        standings = standings or [thread.standing() for thread in self.threads.values()]
        result = result_of(self.setup, self.begin(), ending, standings, self.steps)
        result.coverage = f"This is one schedule, on {self.loop.name}."
        if not self.params:
            result.coverage = f"This is the one schedule that {self.loop.name} took."
        if "shuffle" in self.params:
            result.seed = self.seed
        result.returns = self.returns
        if not result.ok:
            result.keep_variables(self.process.cells)
        if self._has_a_finding(ending):
            add_frames(result, self.begin().recent(), self._stack_of)
        return result

    def _stack_of(self, name: str) -> Stack:
        stack = dict(self.threads[name].stack())
        return list((stack | dict(raised_in(self.assertion) if self.assertion else ())).items())
