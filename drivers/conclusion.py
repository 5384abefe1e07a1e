"""From a machine that has stopped to its Result, also when a thread raised or overran."""

from collections.abc import Callable, Sequence
from itertools import groupby
from traceback import format_exception_only, walk_tb

from msgspec import structs

from ..actors.faults import place, raised_at
from ..protocol.errors import Violation
from ..traces.events import PENDING, Entry, source_line, thread_of
from ..traces.journal import Journal
from .ending import Ending, Standing, standing
from .postmortem import Stack, as_traceback, frames_of, raised_in, suspended_in
from .result import Result
from .stepped import Machine, SteppedThread
from .watchdog import Overrun

_EXAMINED_THREADS = 4
_NAMED_TURNS = 12


def culprit(machine: Machine, error: BaseException) -> SteppedThread | None:
    """The thread whose code, or whose message's rule, raised. None if it was the driver's."""
    frames = [frame for frame, _ in walk_tb(error.__traceback__)]
    if any(frame.f_code is Journal.flush.__code__ for frame in frames):
        return None
    found = (frame.f_locals.get("thread") for frame in frames[::-1])
    return next((t for t in found if t in machine.threads.values()), None)


def broken_off(machine: Machine, error: BaseException) -> tuple[Ending, list[Standing]]:
    """How a run ends that an exception has stopped."""
    thread, kind = culprit(machine, error), type(error).__name__
    if thread is None:
        return Ending("inconclusive", str(error)), []
    site = thread.source or raised_at(error) or thread.site
    text = f"thread {thread.name!r} raised {kind} at {place(site)}"
    stopped = isinstance(error, Overrun)
    ending = Ending("inconclusive", str(error) if stopped else text)
    # Before the first step some threads have yet to start; and a faulty rule cannot say who waits.
    in_rule = getattr(thread.coroutine, "cr_frame", None) is not None
    thread.message = None
    if in_rule or not machine.steps:
        return ending, []
    own = structs.replace(
        standing(machine.process, thread, None),
        at=place(site),
        text=source_line(site),
        wait="stopped" if stopped else f"raised {kind}",
    )
    return ending, [own if each.actor == own.actor else each for each in machine.standings()]


def examine(
    result: Result, machine: Machine, recent: Sequence[Entry], error: BaseException | None = None
) -> None:
    """Add the failing threads' frames. Call this before the machine is closed."""

    def stack_of(name: str) -> Stack:
        asserting = result.verdict == "invariant"
        return suspended_in(machine.threads[name].coroutine, asserting=asserting)

    if error is None:
        add_frames(result, recent, stack_of)
    elif thread := culprit(machine, error):
        _add_stack(result, thread.name, raised_in(error), None)


def add_frames(result: Result, recent: Sequence[Entry], stack_of: Callable[[str], Stack]) -> None:
    """Those of the threads whose steps were refused; or else of some that have not ended."""
    failed = [e[1] for e in recent if e[3] is PENDING or isinstance(e[3], Violation)]
    stuck = [each.actor for each in result.threads if each.status in ("blocked", "ready")]
    for name in dict.fromkeys(map(thread_of, failed[::-1] or stuck[:_EXAMINED_THREADS])):
        _add_stack(result, name, stack_of(name), recent if result.verdict == "invariant" else None)


def _add_stack(result: Result, name: str, stack: Stack, recent: Sequence[Entry] | None) -> None:
    result.frames += frames_of(name, stack, recent)
    result.traceback = result.traceback or as_traceback(stack)


def attach(error: BaseException, result: Result) -> None:
    """Make a thread's exception carry the way to it."""
    if not result.frames:  # A live run has no machine to examine.
        _add_stack(result, "the thread", raised_in(error), None)
    bare = format_exception_only(error)
    notes = sum(note.count("\n") + 1 for note in getattr(error, "__notes__", ()))
    result.error = "".join(bare[: len(bare) - notes]).strip()
    vars(error)["safepoint_result"] = result
    if result.steps and result.seed is not None:
        error.add_note(f"Seed {result.seed} gets there, after {_steps(result.steps)}.")
    elif result.steps and result.journal is not None:
        actors = (event["actor"] for event in result.journal.events() if "reply" in event)
        turns = [f"{actor} takes {_steps(len([*same]))}" for actor, same in groupby(actors)]
        turns[:-_NAMED_TURNS] = ["..."] * (len(turns) > _NAMED_TURNS)
        error.add_note(f"This schedule gets there: {', '.join(turns)}.")
    if result.journal is not None and result.journal.file is not None:
        error.add_note(result.journal.file.whereabouts)


def _steps(count: int) -> str:
    return f"{count:,} step{'s' * (count != 1)}"
