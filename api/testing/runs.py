"""@pytest.mark.safepoint(runs=N) on an async test: its options, its verdict and its report."""

from collections.abc import Generator, Iterator
from functools import wraps
from pathlib import Path
from typing import Any, NoReturn

import pytest

from ..drivers.live.clocks import trio_clock
from ..drivers.live.isolate import LiveIsolate
from ..drivers.live.orders import CALM, MAX_DELAY, Guided, Order, Replayed, Shuffled
from ..drivers.script.failure import check_expectation
from ..embedding import HOSTED
from ..protocol.errors import InputError
from .exploring import Attempt, Explorer, Found
from .failures import FOLLOWED, NO_LONGER, as_failure, failing_on_bad_input, post_mortem, saved
from .options import RUNS_OPTIONS, live_trace, marker_options, replayed_trace

__tracebackhide__ = True

# Virtual time is free, but a longer delay than this would set off the timeouts that guard a test.
_MAX_VIRTUAL_DELAY = 2.0


class Runs:
    def __init__(self, item: pytest.Function) -> None:
        self._item = item
        self._explorer: Explorer | None = None
        self._fixtures: list[str] = []
        self._has_reported = False

    def calling(self, *, shared: bool) -> Generator[None, None, None]:
        """Around the test's call. Its runner is handed a function that makes all the runs."""
        item, test = self._item, self._item.obj
        backend = item.funcargs.get("anyio_backend")

        @wraps(test)
        async def all_runs(**arguments: Any) -> None:
            if "isolate" not in arguments:
                pytest.fail("with `runs=`, the test must take `isolate`", pytrace=False)
            if "anyio_backend" in arguments:
                arguments["anyio_backend"] = backend

            async def one_run(isolate: LiveIsolate) -> object:
                return await test(**arguments | {"isolate": isolate})

            self._fixtures = [name for name in arguments if name != "isolate"]
            with failing_on_bad_input():
                await self._explore(one_run, options)

        with failing_on_bad_input():
            options = _options(item)
        item.obj = all_runs
        if options["virtual_time"] and backend is not None:
            item.funcargs["anyio_backend"] = _with_virtual_clock(backend)
        try:
            yield
        finally:
            item.obj = test

    def post_mortem(self, failure: str) -> str:
        """If something outside the runs, such as a time limit of pytest's, has ended the test."""
        live = self._explorer.latest if self._explorer else None
        if live is None or self._has_reported or (live.run.ending and live.run.result().ok):
            return ""
        return post_mortem(self._item, live.run, failure)

    async def _explore(self, test: Any, options: dict[str, Any]) -> None:
        setup = HOSTED.configure(None, options["without"], options["node"])
        explorer = Explorer(
            test, setup, options["logger"], options["timeout"], options["max_steps"]
        )
        self._explorer, expect = explorer, options["expect"]
        with explorer.clocks(virtual=options["virtual_time"]):
            if (replayed := replayed_trace(self._item)) is not None:
                return self._judge_replay(await explorer.attempt(replayed), replayed, expect)
            first, steps = None, 0
            for number, (order, seed) in enumerate(self._orders(options), 1):
                attempt = await explorer.attempt(order, seed)
                if _is_expected(attempt, expect):
                    return None
                if attempt.error is not None:
                    self._report(await explorer.examine(attempt, first), number, options)
                first, steps = first or attempt, steps + attempt.run.steps
        if expect is not None:
            raise InputError(f"expected {expect}, but all {options['runs']:,} runs were ok")
        if not steps:
            raise InputError("no thread of `isolate` took a step, so there was no order to vary")

    def _orders(self, options: dict[str, Any]) -> Iterator[tuple[Order, int | None]]:
        if options["schedule"] is not None:
            kept = live_trace(self._item.path.parent / options["schedule"])
            yield Guided(kept.plan, kept.pace or CALM), None
        for seed in range(options["seed"], options["seed"] + options["runs"]):
            yield Shuffled(seed, options["strategy"], options["max_delay"]), seed

    def _judge_replay(self, attempt: Attempt, order: Replayed, expect: str | None) -> None:
        if _is_expected(attempt, expect):
            return
        parting = order.parting(attempt.run.result().verdict)
        if attempt.error is not None:
            self._fail(attempt, [parting or FOLLOWED])
        if parting:
            raise InputError(f"{parting}\n{NO_LONGER}")
        if expect is not None:
            raise InputError(f"expected {expect}, but the run was ok")

    def _report(self, found: Found, number: int, options: dict[str, Any]) -> NoReturn:
        seed, number = found.first.run.seed, number - (options["schedule"] is not None)
        lines = [f"Run {number:,} of {options['runs']:,} failed, with seed={seed}."]
        if seed is None:
            lines = [f"The schedule of {options['schedule']} failed."]
        before, after = (each.run.result().steps for each in (found.first, found.shrunk))
        lines[0] += f" It was shrunk from {before:,} steps to {after:,}." * (after < before)
        if options["expect"] is not None:
            lines.append(f"It is not the {options['expect']} that was expected.")
        if found.shrunk.scheduler.has_hung:
            lines.append("It hangs. If it is only slow, raise `timeout=`.")
        if found.doubt:
            lines.append(found.doubt.strip())
        if self._fixtures:
            lines.append(f"All runs shared these fixtures: {', '.join(self._fixtures)}.")
        path = options["trace"] and Path(options["trace"])
        self._fail(found.shrunk, [*lines, *saved(self._item, found.shrunk.run, path)])

    def _fail(self, attempt: Attempt, lines: list[str]) -> NoReturn:
        assert attempt.error is not None
        self._has_reported = True
        raise as_failure(self._item, attempt.run, attempt.error, lines)


def _options(item: pytest.Item) -> dict[str, Any]:
    options = RUNS_OPTIONS | marker_options(item, RUNS_OPTIONS)
    if check_expectation(options["expect"]) == "ok":
        options["expect"] = None
    if options["max_delay"] is None:
        options["max_delay"] = _MAX_VIRTUAL_DELAY if options["virtual_time"] else MAX_DELAY
    for name, kinds, least in [
        ("runs", (int,), 1),
        ("max_steps", (int,), 1),
        ("seed", (int,), 0),
        ("timeout", (int, float), 0.05),
        ("max_delay", (int, float), 0),
    ]:
        if type(value := options[name]) not in kinds or not value >= least:
            whole = "" if float in kinds else "whole "
            raise InputError(f"`{name}` is a {whole}number, {least} or more, and not {value!r}")
    return options


def _with_virtual_clock(backend: Any) -> object:
    """Trio takes its clock when it starts. `backend` is a name, or a name and options."""
    name, given = (backend, {}) if isinstance(backend, str) else backend
    return (name, {"clock": trio_clock()} | given) if name == "trio" else backend


def _is_expected(attempt: Attempt, expect: str | None) -> bool:
    return attempt.run.has_failed and attempt.run.result().verdict == expect
