"""The host: one task that owns the task group of all an isolate's actors and threads.

A task group must be left by the task that entered it, which an isolate cannot promise of its user.
"""

from collections.abc import Awaitable, Callable, Coroutine
from contextlib import ExitStack
from functools import partial
from math import inf
from typing import Any

from anyio import EndOfStream, Event, create_memory_object_stream, create_task_group
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream

from .loops import Loop

Inbox = MemoryObjectReceiveStream[Any]
Mailbox = MemoryObjectSendStream[Any]


class Host:
    def __init__(
        self, loop: Loop, on_change: Callable[[], None], on_error: Callable[[Exception, str], None]
    ) -> None:
        # False once it has been stopped, or cancelled by a loop that is ending.
        self.is_open = False
        self.has_ended = False
        # Called when no actor will read its mailbox again.
        self.on_close: Callable[[], None] = lambda: None
        # Closed when its last task has ended.
        self.resources = ExitStack()
        self._loop = loop
        self._on_change = on_change
        self._on_error = on_error
        self._stopping = Event()
        self._streams: list[tuple[Mailbox, Inbox]] = []
        # A loop that ends may cancel a task before it begins, and Python would warn of that.
        self._unbegun: set[Coroutine[Any, Any, None]] = set()

    async def start(self) -> None:
        # asyncio itself keeps only a weak reference.
        self._task = self._loop.start(self._own_group, "safepoint host", self._end)
        try:
            while not (self.is_open or self.has_ended):
                await self._loop.turn()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        """Close every mailbox. The host ends once its last task has."""
        self._stopping.set()

    def spawn(self, job: Callable[[], Awaitable[None]], name: str) -> None:
        async def begin() -> None:
            self._unbegun.remove(task)
            await job()

        task: Any = begin()
        self._unbegun.add(task)
        self._group.start_soon(lambda: task, name=f"safepoint: {name}")

    def actor(self, work: Callable[[Inbox], Awaitable[None]], name: str) -> Mailbox:
        """Start a task that reads a mailbox until it is closed."""
        self._streams.append(ends := create_memory_object_stream[Any](inf))
        self.spawn(partial(self._act, work, ends[1], name), name)
        return ends[0]

    async def _act(self, work: Callable[[Inbox], Awaitable[None]], inbox: Inbox, name: str) -> None:
        while True:
            try:
                return await work(inbox)
            except EndOfStream:
                return
            except Exception as error:  # It stays, since the threads' clean-up needs it.
                self._on_error(error, f"the {name} actor")

    async def _own_group(self) -> None:
        async with create_task_group() as self._group:
            self.is_open = True
            try:
                await self._stopping.wait()
            finally:
                self.is_open = False
                for mailbox, _ in self._streams:
                    mailbox.close()
                self.on_close()

    def _end(self) -> None:
        self.has_ended = True
        for _, inbox in self._streams:
            inbox.close()
        for task in self._unbegun:
            task.close()
        self.resources.close()
        self._on_change()
