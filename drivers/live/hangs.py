"""What a run that does not move is waiting for.

A timeout destroys its own evidence: by the time that it is raised, every thread has been cancelled
and has cleaned up. So the first thread to be cancelled notes where all of them stand.
"""

from collections.abc import Collection, Iterator
from heapq import nsmallest
from traceback import walk_tb
from typing import NamedTuple

from anyio import current_time, get_running_tasks

from ...actors.faults import Whereabouts, place, suspended_at, whereabouts
from ...traces.columns import columns
from ...traces.events import INTERRUPTED
from ..ending import Standing
from ..result import Result
from .loops import is_cancellation
from .state import BLOCKED, LiveState

_EXAMINED = 24
_NAMED = 4
_SHOWN_EVENTS = 40
# Cancellations that are closer together than this, in seconds, have one cause.
_CASCADE = 0.005


class Hang(NamedTuple):
    standings: list[Standing]
    # Microseconds since the run began.
    time: int = 0

    @property
    def has_waits(self) -> bool:
        return any(each.status == "blocked" for each in self.standings)

    @property
    def text(self) -> str:
        """Who waits for whom. Waits for a thread that is not itself blocked are the cause."""
        free = {each.actor: each for each in self.standings if each.status == "ready"}
        blocked = [each for each in self.standings if each.status == "blocked"]
        causes = [
            f"{each.actor}, {each.wait}, waits for {name}, which {_doing(free[name])}"
            for each in blocked
            for name in each.waits_for
            if name in free
        ]
        parts = causes or [f"{each.actor} {_doing(each)}" for each in (*blocked, *free.values())]
        return "; ".join(parts[:_NAMED] + ["and more"] * (len(parts) > _NAMED))

    def report(self, result: Result) -> str:
        """The steps that led to it, without the clean-up that followed, and then the result."""
        assert result.journal is not None
        events = [event for event in result.journal.events() if event.get("t", 0) <= self.time]
        while events and events[-1]["event"] in (INTERRUPTED, "source", "schema"):
            events.pop()
        title, _, rest = result.report(width=100, events=0).partition("\n\n")
        return "\n".join(["", title, "", *columns(events, 100, limit=_SHOWN_EVENTS), "", rest])


def _doing(thread: Standing) -> str:
    return f"is {thread.state} at {thread.at}" + f", {thread.wait}" * bool(thread.wait)


def hang_of(
    threads: Collection[LiveState], cancelled: tuple[LiveState, BaseException] | None = None
) -> Hang:
    """Some blocked threads, those that they wait for, and some of the rest."""

    def standing(thread: LiveState) -> Standing:
        # A task that is unwinding has left its await, but the exception shows where that was.
        if cancelled is not None and thread is cancelled[0]:
            return thread.standing(whereabouts(walk_tb(cancelled[1].__traceback__)))
        return thread.standing()

    # A safepoint's many sleepers all wait for main, so it comes first.
    first = nsmallest(_EXAMINED, threads, key=lambda t: (not t.is_main, t.status is not BLOCKED))
    found = {thread: standing(thread) for thread in first}
    awaited = {name for each in found.values() for name in each.waits_for[:_NAMED]}
    return Hang(
        [*found.values(), *(standing(t) for t in threads if t.name in awaited and t not in found)]
    )


def bystanders(threads: Collection[LiveState]) -> Iterator[str]:
    """Where the user's tasks that are no thread are suspended, unless on those that are."""
    attached = {thread.task.id for thread in threads if thread.task is not None}
    stacks = (suspended_at(task.coro) for task in get_running_tasks() if task.id not in attached)
    places = {
        ", ".join(filter(None, [place(at.site), at.doing]))
        for at in stacks
        if at and not (threads and _is_joining(at))
    }
    return (f"a task that is no thread is at {each}" for each in sorted(places)[:_NAMED])


def _is_joining(at: Whereabouts) -> bool:
    """`gather` leaves no frame, so its call has no name."""
    return not at.call or at.call.endswith((".TaskGroup", ".NurseryManager"))


class Witness:
    """Keeps how a run stood when the latest wave of cancellations began."""

    def __init__(self) -> None:
        self.hang: Hang | None = None
        # A thread has come since, so the test has survived that wave.
        self.is_outdated = False
        self._latest = 0.0

    def look(
        self,
        threads: Collection[LiveState],
        time: int,
        cancelled: tuple[LiveState, BaseException] | None = None,
    ) -> None:
        earlier = None if self.is_outdated else self.hang
        if earlier is None or current_time() - self._latest > _CASCADE:
            now = hang_of(threads, cancelled)
            if earlier is None or _has_moved_on(now, earlier, threads):
                self.hang, self.is_outdated = now._replace(time=time), False
        self._latest = current_time()


def _has_moved_on(now: Hang, earlier: Hang, threads: Collection[LiveState]) -> bool:
    """A slow wave has late cancellations too. But in it, only threads that clean up have moved."""
    cleaning = {thread.name for thread in threads if thread.cause is not None}
    moved = [
        each
        for each in now.standings
        if each not in earlier.standings and each.actor not in cleaning
    ]
    return Hang(moved).has_waits if earlier.has_waits else bool(moved)


def is_timeout(error: BaseException | None) -> bool:
    """Whether a timeout or a cancellation is behind an error."""
    seen = set()
    while error is not None and id(error) not in seen:
        if isinstance(error, TimeoutError) or is_cancellation(error):
            return True
        if isinstance(error, BaseExceptionGroup) and any(map(is_timeout, error.exceptions)):
            return True
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return False
