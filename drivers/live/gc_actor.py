"""The GC actor: a task that takes the steps of each pause while main waits for it."""

from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

from anyio import CancelScope

from .loops import prevailing
from .mailbox import Actor

if TYPE_CHECKING:
    from .thread import LiveThread


class Pause:
    def __init__(self, thread: "LiveThread", steps: Coroutine[Any, Any, None]) -> None:
        self.thread = thread
        self.steps = steps
        self.scope = CancelScope()
        self.sleeper = thread.run.loop.sleeper()
        # The GC actor is taking the steps, as opposed to being about to, or having finished.
        self.running = False
        self.returned = False
        self.taken = False
        self.error: BaseException | None = None


class GCActor(Actor[Pause]):
    async def serve(self) -> None:
        pause = self.mailbox.popleft()
        pause.running = pause.taken = True
        with pause.scope:
            try:
                await pause.steps
            except BaseException as error:
                pause.error = error
        _give_back(pause)
        if pause.error is not None or pause.thread.interrupt is not None:
            # That may have been meant for this very task. The next pause gets a new one.
            self.stop()

    def serve_orphans(self) -> None:
        while self.mailbox:
            _give_back(self.mailbox.popleft())


def _give_back(pause: Pause) -> None:
    pause.running, pause.returned = False, True
    pause.sleeper.wake()


async def hand_over(thread: "LiveThread", steps: Coroutine[Any, Any, None]) -> None:
    """Main never leaves before the GC actor is done. If it is cancelled, it cancels the pause."""
    if thread.pause is not None or thread.interrupt is not None:
        return await steps
    thread.pause = pause = Pause(thread, steps)
    thread.run.services.gc_actor(thread.isolate.gc_name).post(pause)
    try:
        cancellation = await _await_return(pause)
    finally:
        thread.pause = None
    error, loop = pause.error, thread.run.loop
    if pause.scope.cancel_called:
        # What the pause's own cancel scope raised has no meaning in this task.
        if thread.interrupt is not None and loop.is_repeated(thread.interrupt):
            thread.interrupt = None
        if error is not None and loop.is_repeated(error):
            error = cancellation or thread.run.failure()
    if cancellation is not None:
        thread.take(cancellation)
    if error is not None:
        raise error
    if not pause.taken:
        await steps


async def _await_return(pause: Pause) -> BaseException | None:
    cancellation = None
    with CancelScope() as waiting:
        while not pause.returned:
            try:
                await pause.sleeper.sleep()
            except GeneratorExit:
                raise
            except BaseException as error:
                cancellation = prevailing(pause.thread.run.loop, cancellation, error)
                waiting.shield = True
                pause.scope.cancel()
    return cancellation
