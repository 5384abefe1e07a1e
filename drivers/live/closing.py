"""Ending a live run: wait for its threads, give the verdict, and leave no task behind."""

from collections.abc import Callable

from anyio import CancelScope

from ...protocol.errors import ScenarioError
from ..ending import Ending, deadlock_text
from .hangs import is_timeout
from .lifecycle import stand_in_for
from .loops import Interruptible, is_cancellation
from .post import Post
from .run import LiveRun
from .state import BLOCKED, LEAVING, LiveState

# How long an attached task, which nobody has awaited, may go on sending messages.
_TURNS_OF_GRACE = 1000


async def close(post: Post, error: BaseException | None = None) -> None:
    """After an `error` of the user's, the threads are cancelled and not awaited."""
    run = post.run
    if run.closing:
        return await run.watchers.until(lambda: run.host.has_ended)
    try:
        if error is None:
            run.holds.clear(abandoned=True)
            post.release_held()
            await _come_to_rest(run)
    except BaseException as raised:
        error = raised
        raise
    finally:
        if not run.closing:
            run.closing = True
            _conclude(run, error)
            await _dismantle(post)


async def _come_to_rest(run: LiveRun) -> None:
    turns = 0
    while run.active and run.ending is None:
        await run.watchers.until(
            lambda: run.ending or all(t.attached_to for t in run.moving) or _only_daemons_move(run)
        )
        await run.loop.turn()  # A thread that has just been cancelled still looks blocked.
        turns += 1
        if _only_daemons_move(run) or all(
            t.attached_to and (turns > _TURNS_OF_GRACE or not t.is_busy) for t in run.moving
        ):
            return


def _only_daemons_move(run: LiveRun) -> bool:
    """Whether a daemon is under way, and no other thread could be waiting for it."""

    def rests(thread: LiveState) -> bool:
        is_idle = thread.status is BLOCKED and thread.message is not None and thread.message.idle
        return thread.spec.daemon or is_idle or bool(thread.attached_to and not thread.is_busy)

    return all(map(rests, run.active.values())) and any(t.spec.daemon for t in run.moving)


def _conclude(run: LiveRun, error: BaseException | None) -> None:
    run.begin()
    if run.ending is not None:
        return
    if error is not None:
        cause = "a cancellation" if is_cancellation(error) else type(error).__name__
        text = f"the isolate was left by {cause}"
        if not (is_timeout(error) and (hang := run.hang()).standings):
            return run.stop(Ending("inconclusive", text))
        run.stop(Ending("inconclusive", f"{text}, while {hang.text}"), hang.standings)
        return error.add_note(hang.report(run.result()))
    standings = {thread: thread.standing() for thread in run.active.values()}
    stuck = [standing for standing in standings.values() if standing.status == "blocked"]
    if attached := [s for t, s in standings.items() if t.attached_to and s.status != "blocked"]:
        text = "; ".join(
            [f"thread {s.actor!r} is still attached ({s.at})" for s in attached[:4]]
            + [f"{s.actor} is {s.wait}" for s in stuck[:4]]
        )
        run.fault = ScenarioError(f"at the isolate's exit, {text}. Await its tasks before leaving.")
        run.stop(Ending("inconclusive", f"at the isolate's exit, {text}"))
    elif stuck:
        run.stop(Ending("deadlock", deadlock_text(stuck)))
    else:
        run.check_properties(run.process.at_end)
        run.stop(Ending("ok", ""))


async def _dismantle(post: Post) -> None:
    """This outlasts any cancellation, even `Task.cancel()`, which no shield stops."""
    run, waits = post.run, Interruptible()
    assert run.ending is not None
    post.wake()

    async def until(condition: Callable[[], object]) -> None:
        while not (run.host.has_ended or condition()):
            await waits.outlast(run.watchers.until(lambda: run.host.has_ended or condition()))

    try:
        with CancelScope(shield=True):
            if run.ending.verdict != "ok" or run.moving:
                while any(t.attached_to and t.is_busy for t in run.active.values()):
                    await waits.outlast(run.loop.turn())
                for thread in [thread for thread in run.active.values() if thread.attached_to]:
                    stand_in_for(post, thread)
                await until(lambda: not run.moving and all(map(_is_hopeless, run.active.values())))
            # What is left is idle, or can never finish its clean-up.
            for thread in list(run.active.values()):
                run.dismiss(thread)
                assert thread.cancel_scope is not None
                thread.cancel_scope.cancel()
            run.host.stop()
            await until(lambda: False)
    finally:
        run.close_log()
    if waits.interrupt is not None:
        raise waits.interrupt


def _is_hopeless(thread: LiveState) -> bool:
    return thread.phase is LEAVING and thread.status is BLOCKED
