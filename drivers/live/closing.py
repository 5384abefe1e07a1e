"""Ending a live run: wait for its threads, give the verdict, and leave no task behind."""

from collections.abc import Awaitable, Callable

from anyio import CancelScope

from ...protocol.errors import ScenarioError, unknown
from ..ending import Ending, deadlock_text
from ..recording import close_journal
from .lifecycle import stand_in_for
from .loops import prevailing
from .run import LiveRun
from .status import BLOCKED
from .thread import LiveThread

# How long an attached task, which nobody has awaited, may go on sending messages.
_TURNS_OF_GRACE = 1000


async def close(run: LiveRun, error: BaseException | None = None) -> None:
    """After an `error` of the host's, the threads are cancelled and not awaited."""
    if run.closing:
        return await run.watchers.until(lambda: not run.active and not run.tasks)
    try:
        if error is None and run.ending is None:
            _check_holds(run)
        if error is None and run.active:
            await _come_to_rest(run)
    except BaseException as raised:
        error = raised
        raise
    finally:
        if not run.closing:
            run.closing = True
            _conclude(run, error)
            await _dismantle(run)


def _check_holds(run: LiveRun) -> None:
    """A thread may be held before it attaches, so only now is a misspelt name known to be one."""
    named = {*run.holds.stopped, *(hold.thread for hold in run.holds.pending if hold.thread)}
    if strangers := named - run.threads.keys():
        run.begin()
        run.stop_for(unknown("thread", min(strangers), run.threads), "a hold")


async def _come_to_rest(run: LiveRun) -> None:
    run.holds.clear()
    run.release_held()
    turns = 0
    while run.ending is None:
        await run.watchers.until(lambda: run.ending or all(t.host for t in run.moving))
        await run.loop.turn()  # A thread that has just been cancelled still looks blocked.
        turns += 1
        if all(t.host and (turns > _TURNS_OF_GRACE or not t.busy) for t in run.moving):
            return


def _conclude(run: LiveRun, error: BaseException | None) -> None:
    run.begin()
    if run.ending is not None:
        return
    if error is not None:
        cause = "a cancellation" if run.loop.is_cancellation(error) else type(error).__name__
        return run.stop(Ending("inconclusive", f"the isolate was left by {cause}"))
    standings = {thread: thread.standing() for thread in run.active.values()}
    stuck = [standing for standing in standings.values() if standing.status == "blocked"]
    if attached := [s for t, s in standings.items() if t.host and s.status != "blocked"]:
        text = "; ".join(
            [f"thread {s.actor!r} is still attached ({s.at})" for s in attached[:4]]
            + [f"{s.actor} is {s.wait}" for s in stuck[:4]]
        )
        run.fault = ScenarioError(f"at the isolate's exit, {text}. Await its tasks before leaving.")
        run.stop(Ending("inconclusive", f"at the isolate's exit, {text}"))
    else:
        run.stop(Ending("deadlock", deadlock_text(stuck)) if stuck else Ending("ok", ""))


async def _dismantle(run: LiveRun) -> None:
    assert run.ending is not None
    waits = _Unstoppable(run)
    try:
        if run.ending.verdict != "ok":
            while any(thread.host and thread.busy for thread in run.active.values()):
                await waits.outlast(run.loop.turn())
            for thread in [thread for thread in run.active.values() if thread.host]:
                stand_in_for(thread)
            await waits.until(lambda: not run.moving and all(map(_is_stuck, run.active.values())))
        # What is left is idle, or can never finish its clean-up.
        for thread in list(run.active.values()):
            run.dismiss(thread)
            assert thread.cancel_scope is not None
            thread.cancel_scope.cancel()
        for actor in run.services.actors():
            actor.stop()
        await waits.until(lambda: not run.tasks)
    finally:
        close_journal(run.begin(), run.ending, run.final_standings, run.services.steps)
    if waits.cancellation is not None:
        raise waits.cancellation


def _is_stuck(thread: LiveThread) -> bool:
    return thread.stand_in and thread.status is BLOCKED


class _Unstoppable:
    """Waits that outlast any cancellation, even `Task.cancel()`, which no shield stops."""

    def __init__(self, run: LiveRun) -> None:
        self._run = run
        self.cancellation: BaseException | None = None

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            with CancelScope(shield=True):
                await self.outlast(self._run.watchers.until(condition))

    async def outlast(self, wait: Awaitable[None]) -> None:
        try:
            await wait
        except GeneratorExit:
            raise
        except BaseException as error:
            self.cancellation = prevailing(self._run.loop, self.cancellation, error)
