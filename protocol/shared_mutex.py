"""A reader-writer lock. Its cell is the writer's Hold, a tuple of readers, or None if it is free.

Like std::shared_mutex it promises no fairness: readers can keep a writer out for ever.
"""

from typing import ClassVar, TypeAlias

from .message import Answer, Cells, Message, Messages, check
from .mutex import Hold
from .values import Value

Holders: TypeAlias = Hold | tuple[str, ...] | None


def holders(value: Holders) -> tuple[str, ...]:
    return (value.owner,) if isinstance(value, Hold) else value or ()


class _OnSharedMutex(Message, frozen=True):
    owner: str
    shared: bool
    thread_fields: ClassVar[tuple[str, ...]] = ("owner",)

    @property
    def _readers(self) -> str:
        """Readers release to this, so that one reader is not ordered before the next."""
        return f"{self.cell} readers"


class LockShared(_OnSharedMutex, frozen=True):
    """Take it as one of its readers or, unless `shared`, as its writer."""

    v8: ClassVar[str] = "base::SharedMutex::Lock"

    def rule(self, value: Holders) -> Answer:
        if isinstance(value, Hold) or (value and not self.shared):
            return None
        if not self.shared:
            return Hold(self.owner, 1, False), None
        check(self.owner not in (value or ()), "a thread holds a shared mutex at most once")
        return tuple(sorted((*(value or ()), self.owner))), None

    def waits_for(self, cells: Cells) -> tuple[str, ...]:
        return holders(cells[self.cell])

    def undo(self, reply: Value) -> Messages:
        return (UnlockShared(self.cell, self.owner, self.shared),)

    def channels(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return (self.cell,) if self.shared else (self.cell, self._readers), ()


class UnlockShared(_OnSharedMutex, frozen=True):
    v8: ClassVar[str] = "base::SharedMutex::Unlock"

    def rule(self, value: Holders) -> Answer:
        check(self.owner in holders(value), "only a holder unlocks a shared mutex")
        return tuple(each for each in holders(value) if each != self.owner) or None, None

    def channels(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return (), (self._readers if self.shared else self.cell,)
