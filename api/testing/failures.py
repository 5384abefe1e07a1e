"""A live run that has failed, as pytest shows it."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from ..drivers.live.hangs import hang_of
from ..drivers.live.run import LiveRun
from ..drivers.result import Result
from ..drivers.script.failure import Failure, only_reports
from ..protocol.errors import InputError
from ..traces.columns import columns
from .options import as_typed, replay_command, trace_path

FOLLOWED = "This run has followed the trace."
NO_LONGER = (
    "The test no longer takes this schedule. If you have changed it, run it without "
    "--safepoint-replay."
)
_SHOWN_EVENTS = 40


def plain_failure(item: pytest.Item, text: str, result: Result) -> BaseException:
    """A traceback of this plugin would say nothing."""
    failure = pytest.fail.Exception(text, pytrace=False)
    # The debugger stops in a traceback's last frame, which is then the failing thread's.
    return failure.with_traceback(result.traceback if item.config.getoption("usepdb") else None)


@contextmanager
def failing_on_bad_input() -> Iterator[None]:
    __tracebackhide__ = True
    try:
        yield
    except InputError as error:
        if getattr(error, "__notes__", None):  # It is the test's own, and comes with a schedule.
            raise
        raise pytest.fail.Exception(str(error), pytrace=False) from None


def as_failure(
    item: pytest.Item, run: LiveRun, error: BaseException, lines: list[str]
) -> BaseException:
    """What the test fails with: the exception that tells most, with the schedule and `lines`."""
    result = run.result()
    if run.has_failed and only_reports(error, failure := run.failure()):
        if run.assertion is None:
            text = "\n".join([str(failure), *failure.__notes__, "", *lines])
            return plain_failure(item, text.rstrip(), result)
        error = run.assertion
    notes: list[str] = []
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        notes += getattr(error, "__notes__", [])
        error = error.exceptions[0]
    if not any(result.coverage in note for note in (*notes, *getattr(error, "__notes__", ()))):
        notes += [Failure.describe(result)] if run.has_failed else ["", *_last_events(run)]
    error.add_note("\n".join([*notes, "", *lines]).rstrip())
    return error


def _last_events(run: LiveRun) -> Iterator[str]:
    return columns(run.begin().events(), 100, limit=_SHOWN_EVENTS)


def saved(item: pytest.Item, run: LiveRun, path: Path | None = None) -> list[str]:
    """Save a run's trace, unless it has been written as it ran. Says how to run it again."""
    if item.config.getoption("safepoint_replay"):
        return []  # Its place is taken by the trace that is being replayed.
    journal = run.begin()
    try:
        if journal.file is not None:
            path = Path(journal.file.name).absolute()
        elif journal.whole:
            journal.save(path := (path or trace_path(item)).absolute())
        else:
            raise InputError("the run is too long to keep in memory; pass --safepoint-traces DIR")
    except InputError as error:
        return [f"The trace was not saved: {error}"]
    check = shlex.join(["safepoint", "replay", as_typed(path, item.config)])
    return [f"To check its trace: {check}", replay_command(item, path)]


def post_mortem(item: pytest.Item, run: LiveRun, failure: str) -> str:
    """The last events, unless the failure shows them, and where all of them are saved."""
    lines = []
    if run.ending is None or run.result().coverage not in failure:
        try:
            lines = [*_last_events(run), ""]
        except InputError as error:
            return f"The trace was not saved: {error}"
    if run.ending is None and run.active:  # The loop itself was stopped, as by a signal.
        lines += [f"When the test ended, {hang_of(run.active.values()).text}.", ""]
    return "\n".join([*lines, *saved(item, run)])
