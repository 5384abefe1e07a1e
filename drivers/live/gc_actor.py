"""The GC actor: a task that takes the steps of each pause while main waits for it."""

from collections.abc import Coroutine
from typing import Any

from anyio import CancelScope, Event

from ...actors.faults import catching_forgotten_awaits
from .host import Inbox
from .loops import Interruptible


class Pause(Interruptible):
    """Main's request. Its `interrupt` is why main has called it off."""

    def __init__(self, steps: Coroutine[Any, Any, None]) -> None:
        self.steps = steps
        self.scope = CancelScope()
        self.taken = False
        self.returned = Event()
        self.error: BaseException | None = None

    @property
    def is_running(self) -> bool:
        return self.taken and not self.returned.is_set()

    def take(self, error: BaseException) -> None:
        self.defer(error)
        self.scope.cancel()


async def collect_garbage(inbox: Inbox) -> None:
    async for pause in inbox:
        if pause.returned.is_set():
            continue  # The loop is ending, and main has taken it back.
        pause.taken = True
        with pause.scope:
            try:
                with catching_forgotten_awaits(attached=True):
                    await pause.steps
            except BaseException as error:
                pause.error = error
        pause.returned.set()
