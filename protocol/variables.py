"""Shared variables, and what it means for two accesses to race."""

from typing import ClassVar, Literal

from .cells import Cell
from .errors import Violation
from .message import Answer, Message, Order
from .values import Value, same


class Access(Message, frozen=True):
    atomic: bool
    # The variable is on the heap and the thread is Parked.
    parked_on_heap: bool

    def _forbidden(self) -> Violation:
        name = Cell.of(self.cell).label
        return Violation("state", f"a Parked thread must not touch the heap, where {name} lives")


class Read(Access, frozen=True):
    access: ClassVar[Literal["", "read", "write"]] = "read"
    orders: ClassVar[Order] = "acquire"
    read_only: ClassVar[bool] = True

    def rule(self, value: Value) -> Answer:
        if self.parked_on_heap:
            raise self._forbidden()
        return value, value


class WaitUntil(Access, frozen=True):
    value: Value
    access: ClassVar[Literal["", "read", "write"]] = "read"
    orders: ClassVar[Order] = "acquire"
    read_only: ClassVar[bool] = True

    def rule(self, value: Value) -> Answer:
        if self.parked_on_heap:
            raise self._forbidden()
        return (value, None) if same(value, self.value) else None


class Write(Access, frozen=True):
    value: Value
    access: ClassVar[Literal["", "read", "write"]] = "write"
    orders: ClassVar[Order] = "release"

    def rule(self, value: Value) -> Answer:
        if self.parked_on_heap:
            raise self._forbidden()
        return self.value, None


class CompareExchange(Access, frozen=True):
    expected: Value
    value: Value
    access: ClassVar[Literal["", "read", "write"]] = "write"
    tries: ClassVar[bool] = True

    def rule(self, value: Value) -> Answer:
        if self.parked_on_heap:
            raise self._forbidden()
        return (self.value, True) if same(value, self.expected) else (value, False)


def may_race(message: Message) -> bool:
    return bool(message.access) and not message.atomic  # type: ignore[attr-defined]


def conflict(a: Message, b: Message) -> bool:
    """Whether two threads that are about to send these messages are in a data race."""
    return a.cell == b.cell and may_race(a) and may_race(b) and "write" in (a.access, b.access)
