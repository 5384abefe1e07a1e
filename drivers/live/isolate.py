"""The Isolate that `live` gives: a scenario's isolate that runs as it is being declared."""

from collections.abc import Awaitable, Callable
from functools import partial
from math import inf
from sys import _getframe
from types import TracebackType
from typing import Any, Self

from anyio import CancelScope, current_time

from ...actors.isolate import Isolate, valid_name
from ...actors.process import MAX_THREADS, ThreadSpec
from ...actors.scenario import Setup
from ...protocol.errors import ScenarioError
from ...protocol.lifecycle import Life, life_cell
from ...protocol.message import Message, Rule
from ...protocol.thread_state import PARKED, state_cell
from ...traces.journal import Journal
from ..conclusion import attach
from ..ending import Ending
from ..recording import TracePath, result_of
from ..result import Result
from ..script.failure import check_expectation, check_verdict
from ..script.holds import ThreadLike
from ..watchdog import Overrun, Watch
from .closing import close
from .lifecycle import Attachment, launch
from .post import Post
from .run import LiveRun
from .script import LiveScript
from .state import ENDED, LEAVING


class LiveIsolate(Isolate, LiveScript):
    """An isolate on an event loop. Declare as in a scenario, attach tasks, and script them."""

    def __init__(self, post: Post, name: str = "") -> None:
        Isolate.__init__(self, post.run.process, name)
        LiveScript.__init__(self, post, self.suffix)

    def __repr__(self) -> str:
        run = self._run
        return f"<LiveIsolate on {run.loop.name}: {', '.join(run.active) or 'no thread'}>"

    def _another(self, name: str) -> Self:
        return type(self)(self._post, name)

    def attach(self, name: str = "", main: bool = False) -> Attachment:
        """Make the current task a thread, for an `async with` block.

        A background thread adds its LocalHeap and starts Parked. The main thread unparks, and is
        always called "main".
        """
        if main:
            name = self.main_name
        elif name in ("main", "gc"):
            raise ScenarioError(f"{name!r} is the main thread's; attach to that with `main=True`")
        else:
            name = valid_name(name) + self.suffix
        caller = _getframe(1)
        site = caller.f_code.co_filename, caller.f_lineno
        return Attachment(self._post, name, partial(self._enrol, name, main), site)

    def _enrol(self, name: str, main: bool) -> ThreadSpec:
        """Declare a thread that attaches. A name is free again once its block has ended."""
        run, process = self._run, self._run.process
        process.check_open()
        run.check_loop()
        if name in run.active:
            raise ScenarioError(f"there is a thread named {name!r} already")
        if len(run.active) >= MAX_THREADS:
            raise ScenarioError(f"an isolate has at most {MAX_THREADS:,} threads at a time")
        if name in process.threads and not main and name in process.cells[self.local_heaps].threads:
            raise ScenarioError(f"the name {name!r} belongs to a thread that was declared")
        run.begin()
        if name in process.threads:
            process.redeclare(life_cell(name), Life())
        else:
            process.declare(life_cell(name), Life(), "coordinator")
            if not main:
                process.declare(state_cell(name), PARKED, "coordinator")
        process.threads[name] = spec = ThreadSpec(name, self, _attached, main=main)
        process.log_thread(spec)
        return spec

    def replace_rule(self, kind: type[Message], rule: Rule) -> None:
        """As in a scenario, but only before any thread has started or attached."""
        if self._run.process.begun:
            raise ScenarioError("a rule is replaced before any thread has started or attached")
        super().replace_rule(kind, rule)

    def cancel(self, thread: ThreadLike) -> None:
        """Cancel the task of a thread that was added with `main` or `background`."""
        found = self._thread(thread)
        if found.cancel_scope is None:
            raise ScenarioError(f"thread {found.name!r} is attached; cancel the task that it is")
        if found.phase not in (ENDED, LEAVING):
            self._run.begin()
            found.announce("cancelled")
            found.cancel_scope.cancel()

    async def finish(self) -> Result:
        """Close the isolate, as leaving it would. Returns a violation, and does not raise it."""
        self._run.on_stop(None)
        self._run.holds.clear()
        await close(self._post)
        self._run.verdict_seen = True
        if self._run.fault is not None:
            raise self._run.fault
        self._check_holds()
        return self._run.result()


async def _attached(thread: object) -> None:
    raise AssertionError("an attached thread's code is its task's own")


class Live:
    """The `async with` block of a live isolate. One task may enter it and another leave it."""

    def __init__(
        self,
        setup: Setup,
        seed: int | None,
        trace: TracePath | None,
        logger: Any,
        expect: str | None,
        new_post: Callable[[LiveRun], Post] = Post,
        max_steps: int | None = None,
    ) -> None:
        self.new_post = new_post
        self._max_steps = max_steps
        self._setup = setup
        self._seed = seed
        self._outputs = trace, logger
        self._expect = check_expectation(expect)
        self._entered = False

    async def __aenter__(self) -> LiveIsolate:
        if self._entered:
            raise ScenarioError("an isolate is entered once; call `live` again for another")
        self._entered = True
        self.run = LiveRun(self._setup, self._seed, self._max_steps)
        self.post = self.new_post(self.run)
        self._isolate = LiveIsolate(self.post)
        await _open(self.post, *self._outputs)
        return self._isolate

    async def __aexit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        __tracebackhide__ = True
        if isinstance(error, GeneratorExit) and self.run.loop.current_task() is None:
            return False
        await self.close(error)
        return self.judge(error)

    async def supervise(self, test: Callable[[], Awaitable[object]], grace: float) -> object:
        """Run a test. If it outlasts a failure, it waits for a thread that is gone: cancel it."""
        __tracebackhide__ = True
        run = self.run

        def stopped(ending: Ending | None) -> None:
            failed = ending is not None and ending.verdict not in ("ok", self._expect)
            scope.deadline = current_time() + grace if failed and not run.closing else inf

        with CancelScope() as scope:
            run.on_stop = stopped
            stopped(run.ending)
            return await test()
        return None

    async def close(self, error: BaseException | None) -> None:
        await close(self.post, error)

    def judge(self, error: BaseException | None) -> bool:
        """Raise what the run should fail with. Returns whether `error` was expected."""
        __tracebackhide__ = True
        run = self.run
        if run.verdict_seen and self._expect is None:
            return False
        if run.fault is not None:
            if error is None:
                raise run.fault
            if error is not run.fault:
                error.add_note(f"The isolate had stopped: {run.fault!r}")
            return False
        assert run.ending is not None
        failure = run.failure() if run.has_failed else None
        expected = check_verdict(run.ending.verdict, failure, self._expect, error)
        if error is None or expected:
            self._isolate._check_holds()
        return expected

    def __enter__(self) -> None:
        raise ScenarioError("`live` needs `async with`, not `with`")

    def __exit__(self, *exc_info: object) -> None: ...


async def _open(post: Post, trace: TracePath | None, logger: Any) -> None:
    process = post.run.process
    await post.run.open(trace, logger)
    post.start()
    process.launch = partial(launch, post)
    for spec in process.threads.values():
        process.launch(spec)


async def run_scenario(
    setup: Setup, seed: int, max_steps: int, max_memory: int, trace: TracePath | None, logger: Any
) -> Result:
    post = Post(run := LiveRun(setup, seed, max_steps))
    isolate = LiveIsolate(post)
    try:
        with Watch(max_memory, pulse=lambda: run.steps):
            setup.build(isolate)
            await _open(post, trace, logger)
            return await isolate.finish()
    except Overrun as overrun:
        if not run.process.begun:
            return result_of(setup, Journal(""), Ending("inconclusive", str(overrun)), [], 0)
        return await isolate.finish()
    except Exception as error:
        if error is run.fault:
            attach(error, run.result())
        raise
