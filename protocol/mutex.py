"""A lock actor's cell: who owns the mutex, and how deep."""

from typing import ClassVar

from .message import Answer, Cells, Message, Messages, Order, check
from .values import Record, Value


class Hold(Record, frozen=True):
    """The cell of a mutex that is held. That of a free one is None."""

    owner: str
    depth: int
    # V8's guards count their own depth, so a guard inside a plain hold still blocks.
    recursive: bool
    thread_fields: ClassVar[tuple[str, ...]] = ("owner",)


def owners(hold: Hold | None) -> tuple[str, ...]:
    return () if hold is None else (hold.owner,)


def _acquire(hold: Hold | None, owner: str, recursive: bool) -> Hold | None:
    if hold is None:
        return Hold(owner, 1, recursive)
    if recursive and hold.recursive and hold.owner == owner:
        return Hold(owner, hold.depth + 1, True)
    return None


class Lock(Message, frozen=True):
    owner: str
    recursive: bool
    v8: ClassVar[str] = "base::Mutex::Lock"
    thread_fields: ClassVar[tuple[str, ...]] = ("owner",)
    queues: ClassVar[bool] = True
    synchronises: ClassVar[Order | None] = "acquire"

    def rule(self, hold: Hold | None) -> Answer:
        acquired = _acquire(hold, self.owner, self.recursive)
        return None if acquired is None else (acquired, None)

    def waits_for(self, cells: Cells) -> tuple[str, ...]:
        return owners(cells[self.cell])

    def undo(self, reply: Value) -> Messages:
        return (Unlock(self.cell, self.owner),)


class TryLock(Message, frozen=True):
    """The first step of a guard that parks when the mutex is busy."""

    owner: str
    recursive: bool
    parked: bool
    v8: ClassVar[str] = "ParkedMutexGuard::ParkedMutexGuard"
    thread_fields: ClassVar[tuple[str, ...]] = ("owner",)
    tries: ClassVar[bool] = True
    synchronises: ClassVar[Order | None] = "acquire"

    def rule(self, hold: Hold | None) -> Answer:
        check(not self.parked, "a guard that may park needs a Running thread", "state")
        acquired = _acquire(hold, self.owner, self.recursive)
        return (hold, False) if acquired is None else (acquired, True)

    def undo(self, reply: Value) -> Messages:
        return (Unlock(self.cell, self.owner),) if reply else ()


class Unlock(Message, frozen=True):
    owner: str
    v8: ClassVar[str] = "base::Mutex::Unlock"
    thread_fields: ClassVar[tuple[str, ...]] = ("owner",)
    orders: ClassVar[Order] = "release"

    def rule(self, hold: Hold | None) -> Answer:
        check(hold is not None and hold.owner == self.owner, "only its owner unlocks a mutex")
        assert hold is not None
        return (Hold(hold.owner, hold.depth - 1, True) if hold.depth > 1 else None), None
