"""The life of one test's live isolate."""

import shlex
from collections.abc import Generator
from functools import partial, wraps
from inspect import iscoroutinefunction
from typing import Any

import pytest

from ..drivers.live.isolate import LiveIsolate
from ..embedding import live
from ..protocol.errors import InputError, Violation
from ..traces.columns import columns
from .options import as_typed, marker_options, trace_path

_OPTIONS = ("expect", "without", "seed", "trace", "logger")
_SHOWN_EVENTS = 30
# How long, in seconds, a test may go on once its isolate has failed.
_GRACE = 1.0


class Session:
    def __init__(self, item: pytest.Function) -> None:
        self._item = item
        options = marker_options(item, _OPTIONS)
        if item.config.getoption("safepoint_traces"):
            options.setdefault("trace", trace_path(item))
        self._live = live(**options)
        # Why not to wait for the threads. A fixture's teardown is not told that the test failed.
        self._error: BaseException | None = RuntimeError("the test did not run")
        self._judged = False

    async def open(self) -> LiveIsolate:
        return await self._live.__aenter__()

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
        __tracebackhide__ = True
        if self._judged or self._live.run.ending is None:
            return False
        self._judged = True
        try:
            return self._live.judge(error)
        except Violation as failure:
            # A traceback of this plugin would say nothing. That of a failed assert says much.
            text = "\n".join([str(failure), *failure.__notes__])
            if failure.__cause__ is not None:
                failure.__cause__.add_note(text)
                raise failure.__cause__ from None
            raise pytest.fail.Exception(text, pytrace=False) from None

    def post_mortem(self, failure: str) -> str:
        """The last events, unless the failure shows them, and where all of them are saved."""
        run = self._live.run
        try:
            events = run.begin().events()
            path = file.name if (file := run.begin().file) else self._save()
        except InputError as error:
            return f"The trace was not saved: {error}"
        shown = run.has_failed and run.result().coverage in failure
        lines = [] if shown else [*columns(events, 100, limit=_SHOWN_EVENTS), ""]
        return "\n".join([*lines, f"To replay it: {shlex.join(['safepoint', 'replay', path])}"])

    def _save(self) -> str:
        journal = self._live.run.begin()
        if not journal.whole:
            raise InputError("the run is too long to keep in memory; pass --safepoint-traces DIR")
        path = trace_path(self._item)
        journal.save(path)
        return as_typed(path, self._item.config)
