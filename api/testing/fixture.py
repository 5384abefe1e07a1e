"""The life of one test's live isolate."""

from collections.abc import Generator
from functools import partial, wraps
from inspect import iscoroutinefunction
from typing import Any

import pytest

from ..drivers.live.clocks import ticking
from ..drivers.live.isolate import LiveIsolate
from ..drivers.live.scheduler import Scheduler
from ..embedding import live
from ..protocol.errors import InputError, Violation
from .failures import FOLLOWED, NO_LONGER, as_failure, failing_on_bad_input, post_mortem
from .options import RUNS_OPTIONS, marker_options, replayed_trace, trace_path

_OPTIONS = ("expect", "without", "node", "seed", "shuffle", "trace", "logger")
# How long, in seconds, a test may go on once its isolate has failed.
_GRACE = 1.0


def _unless_plain(raised: pytest.ExceptionInfo[BaseException] | None) -> bool:
    """A plain failure shows no frame anyway, and pytest would remark that all are hidden."""
    return raised is None or not raised.errisinstance(pytest.fail.Exception)


class Session:
    def __init__(self, item: pytest.Function) -> None:
        self._item = item
        with failing_on_bad_input():
            options = marker_options(item, {*_OPTIONS, *RUNS_OPTIONS})
            options.pop("runs", None)  # It is None here.
            for name in options.keys() - _OPTIONS:
                raise InputError(f"on an async test, `{name}` goes with `runs=`, which may be 1")
            self._replayed = replayed_trace(item)
        if self._replayed is not None:
            options["trace"] = None  # It would take the place of the one that is being replayed.
        elif item.config.getoption("safepoint_traces"):
            options.setdefault("trace", trace_path(item))
        self._live = live(**options)
        if self._replayed is not None:
            self._live.new_post = partial(Scheduler, order=self._replayed)
        # Why not to wait for the threads. A fixture's teardown is not told that the test failed.
        self._error: BaseException | None = RuntimeError("the test did not run")
        self._judged = False

    async def open(self) -> LiveIsolate:
        isolate = await self._live.__aenter__()
        if self._replayed is not None and isinstance(post := self._live.post, Scheduler):
            post.run.host.resources.enter_context(ticking(post.run.loop, post.tick))
        return isolate

    def calling(self, *, shared: bool) -> Generator[None, None, None]:
        """Around the test's call, so that a violation fails the test and not its teardown.

        The isolate closes with the test, unless it is `shared` with a fixture that has yet to end.
        """
        __tracebackhide__ = True
        test = self._item.obj
        if iscoroutinefunction(test):
            watched = self._supervised(test)
            self._item.obj = watched if shared else self._closing_after(watched)
        try:
            yield
        except BaseException as error:
            self._error = error
            if not self._judge_if_stopped(error):
                raise
        else:
            self._error = None
            self._judge_if_stopped(None)
        finally:
            self._item.obj = test

    async def tear_down(self) -> None:
        __tracebackhide__ = True
        await self._live.close(self._error)
        if self._error is None:
            self._judge_if_stopped(None)

    def _supervised(self, test: Any) -> Any:
        @wraps(test)
        async def supervised(*args: object, **kwargs: object) -> object:
            __tracebackhide__ = True
            return await self._live.supervise(partial(test, *args, **kwargs), _GRACE)

        return supervised

    def _closing_after(self, test: Any) -> Any:
        @wraps(test)
        async def test_and_close(*args: object, **kwargs: object) -> object:
            __tracebackhide__ = True
            try:
                outcome = await test(*args, **kwargs)
            except BaseException as error:
                await self._live.close(error)
                raise
            await self._live.close(None)
            return outcome

        return test_and_close

    def _judge_if_stopped(self, error: BaseException | None) -> bool:
        __tracebackhide__ = _unless_plain
        run = self._live.run
        if self._judged or run.ending is None:
            return False
        self._judged = True
        parting = self._replayed.parting(run.ending.verdict) if self._replayed else ""
        remark = parting or FOLLOWED * (self._replayed is not None)
        try:
            expected = self._live.judge(error)
        except Violation as failure:
            lines = [*failure.__notes__[1:], remark]  # The first note is the report.
            raise as_failure(self._item, run, failure, lines) from None
        if error is not None and not expected:
            # Under the debugger, a violation stops in its thread's frame and not in the driver's.
            if run.has_failed and self._item.config.getoption("usepdb"):
                raise as_failure(self._item, run, error, [remark]) from None
            if remark:
                error.add_note(remark)
        elif parting and not expected:
            pytest.fail(f"{parting}\n{NO_LONGER}", pytrace=False)
        return expected

    def post_mortem(self, failure: str) -> str:
        return post_mortem(self._item, self._live.run, failure)
