"""The `async with` form of a pair of protocol operations."""

from collections.abc import Awaitable, Callable, Coroutine
from types import TracebackType
from typing import Any, NoReturn, Self

from ..protocol.errors import ScenarioError
from .endpoint import Endpoint

Half = Callable[..., Coroutine[Any, Any, None]]


async def nothing(thread: Endpoint, *args: object) -> None:
    thread.unawaited = None


class Scope:
    """Runs `enter(thread, *args)`, the block, and `leave(thread, *args)`."""

    __slots__ = ("args", "enter", "indivisible", "leave", "site", "thread")

    def __init__(self, thread: Endpoint, enter: Half, leave: Half, args: tuple[Any, ...]) -> None:
        self.thread = thread
        self.enter = enter
        self.leave = leave
        self.args = args
        self.site = thread.site
        self.indivisible = False

    def indivisibly(self) -> Self:
        """Mark the block as one update, which a live driver's cancellation must not cut in two.

        The block must await nothing but its thread.
        """
        self.indivisible = True
        return self

    def __aenter__(self) -> Awaitable[None]:
        if self.thread.unawaited is self:
            self.thread.unawaited = None
        return self.thread.perform(self.enter(self.thread, *self.args))

    def __aexit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> Awaitable[None]:
        thread = self.thread
        if error is None:
            thread.check_awaited()
        elif (instead := thread.unwinding(error)) is not None:
            return instead
        thread.site = self.site
        return thread.perform(self.leave(thread, *self.args))

    def __enter__(self) -> NoReturn:
        raise ScenarioError("this scope needs `async with`, not `with`")

    def __exit__(self, *exc_info: object) -> None: ...

    def __await__(self) -> NoReturn:
        raise ScenarioError("this scope needs `async with`, not `await`")
