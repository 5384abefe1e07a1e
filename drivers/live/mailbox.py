"""An actor: a task that serves a mailbox. It starts when its first message arrives."""

from collections import deque
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from .run import LiveRun
    from .thread import LiveThread

T = TypeVar("T")


class Actor(Generic[T]):
    def __init__(self, run: "LiveRun", name: str) -> None:
        self.run = run
        self.name = name
        self.mailbox: deque[T] = deque()
        # Its task has ended: at the isolate's exit, or when a closing loop cancels every task.
        self.ended = False
        self._started = False
        self.stopping = False
        self._sleeper = run.loop.sleeper()

    def post(self, item: T) -> None:
        self.mailbox.append(item)
        self.rouse()

    def rouse(self) -> None:
        if self.ended:
            self.serve_orphans()
        elif self._started:
            self._sleeper.wake()
        else:
            self._started = True
            self.run.spawn(self._work, self.name, self._end)

    def stop(self) -> None:
        self.stopping = True
        self._sleeper.wake()

    async def serve(self) -> None:
        """Serve what is in the mailbox."""
        raise NotImplementedError

    def serve_orphans(self) -> None:
        """Deal with the mailbox without a task, so that other tasks can still clean up."""
        raise NotImplementedError

    async def _work(self) -> None:
        try:
            while not self.stopping:
                await (self.serve() if self.mailbox else self._sleeper.sleep())
        except BaseException as error:
            if not isinstance(error, GeneratorExit) and not self.run.loop.is_cancellation(error):
                self.run.stop_for(error, f"the {self.name} actor")

    def _end(self) -> None:
        self.ended = True
        self.serve_orphans()


class Service(Actor["LiveThread"]):
    """The coordinator, the heap or a lock actor. A thread posts itself, holding its message."""

    mailbox: "deque[LiveThread]"

    async def serve(self) -> None:
        run, mailbox, turn = self.run, self.mailbox, self.run.loop.turn
        answer = run.services.serve
        while mailbox:
            while mailbox and not run.watchers.frozen:
                answer(mailbox.popleft())
            run.checkpoint()
            # Staying awake for a turn saves a wake-up when the threads come straight back.
            await turn()

    def serve_orphans(self) -> None:
        while self.mailbox:
            self.run.services.serve(self.mailbox.popleft())
        self.run.checkpoint()
