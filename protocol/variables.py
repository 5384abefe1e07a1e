"""Shared variables, and what it means for two accesses to race.

A variable's cell holds its latest value, and a rule here says what an access does with one value.
Which value it meets, once a scenario has named a memory order, is up to `protocol.memory`.
"""

from collections.abc import Callable
from operator import add, and_, or_, sub, xor
from typing import Any, ClassVar, Literal, TypeVar

from msgspec.structs import astuple

from .cells import Cell
from .errors import ScenarioError, Violation
from .message import Answer, Message, Order
from .values import Record, Value, same

VARIABLE = "variable:"


class Freed(Record, frozen=True):
    """What a variable holds after `Free`."""


class Again(Record, frozen=True):
    """Weak memory's reply to a wait that has slept through the value that it wanted."""


class Access(Message, frozen=True):
    atomic: bool
    # The variable is on the heap and the thread is Parked.
    parked_on_heap: bool

    def _forbidden(self) -> Violation:
        name = Cell.of(self.cell).label
        if self.parked_on_heap:
            return Violation(
                "state", f"a Parked thread must not touch the heap, where {name} lives"
            )
        fault = "is freed twice" if type(self) is Free else "is used after it was freed"
        return Violation("invariant", f"{name} {fault}")


A = TypeVar("A", bound=Access)


class Read(Access, frozen=True):
    access: ClassVar[Literal["", "read", "write"]] = "read"
    orders: ClassVar[Order] = "acquire"
    read_only: ClassVar[bool] = True

    def rule(self, value: Value) -> Answer:
        if self.parked_on_heap or type(value) is Freed:
            raise self._forbidden()
        return value, value


class WaitUntil(Read, frozen=True):
    value: Value

    def rule(self, value: Value) -> Answer:
        if self.parked_on_heap or type(value) is Freed:
            raise self._forbidden()
        return (value, None) if same(value, self.value) else None


class Write(Access, frozen=True):
    value: Value
    access: ClassVar[Literal["", "read", "write"]] = "write"
    orders: ClassVar[Order] = "release"

    def rule(self, value: Value) -> Answer:
        if self.parked_on_heap or type(value) is Freed:
            raise self._forbidden()
        return self.value, None


class CompareExchange(Access, frozen=True):
    expected: Value
    value: Value
    access: ClassVar[Literal["", "read", "write"]] = "write"
    tries: ClassVar[bool] = True

    def rule(self, value: Value) -> Answer:
        if self.parked_on_heap or type(value) is Freed:
            raise self._forbidden()
        return (self.value, True) if same(value, self.expected) else (value, False)


class WaitWhile(Read, frozen=True):
    """Replies with the other value that it saw."""

    value: Value

    def rule(self, value: Value) -> Answer:
        if self.parked_on_heap or type(value) is Freed:
            raise self._forbidden()
        return None if same(value, self.value) else (value, value)


_OPERATIONS: dict[str, Callable[[Any, Any], Value]] = {
    "exchange": lambda old, new: new,
    "fetch_add": add,
    "fetch_sub": sub,
    "fetch_and": and_,
    "fetch_or": or_,
    "fetch_xor": xor,
}


class ReadModifyWrite(Access, frozen=True):
    """Replies with the old value."""

    operation: str
    operand: Value
    access: ClassVar[Literal["", "read", "write"]] = "write"

    def rule(self, value: Value) -> Answer:
        if self.parked_on_heap or type(value) is Freed:
            raise self._forbidden()
        try:
            return _OPERATIONS[self.operation](value, self.operand), value
        except TypeError:
            name = Cell.of(self.cell).label
            raise ScenarioError(
                f"{self.operation} cannot combine {name}, which holds {value!r}, "
                f"with {self.operand!r}"
            ) from None


class Touch(Access, frozen=True):
    """Goes before a scenario's own message to a variable, to be checked as a write would be."""

    access: ClassVar[Literal["", "read", "write"]] = "write"

    def rule(self, value: Value) -> Answer:
        if self.parked_on_heap or type(value) is Freed:
            raise self._forbidden()
        return value, None


class Free(Access, frozen=True):
    """It is sent as `atomic`, so that a use beside it is reported as a use after free."""

    access: ClassVar[Literal["", "read", "write"]] = "write"
    orders: ClassVar[Order] = "none"

    def rule(self, value: Value) -> Answer:
        if self.parked_on_heap or type(value) is Freed:
            raise self._forbidden()
        return Freed(), None


# The accesses above are seq_cst. These have a weaker order.


class OrderedRead(Read, frozen=True):
    order: str
    is_weak: ClassVar[bool] = True


class OrderedWaitUntil(WaitUntil, frozen=True):
    order: str
    is_weak: ClassVar[bool] = True


class OrderedWaitWhile(WaitWhile, frozen=True):
    order: str
    is_weak: ClassVar[bool] = True


class OrderedWrite(Write, frozen=True):
    order: str
    is_weak: ClassVar[bool] = True


class OrderedCompareExchange(CompareExchange, frozen=True):
    order: str
    is_weak: ClassVar[bool] = True


class OrderedReadModifyWrite(ReadModifyWrite, frozen=True):
    order: str
    is_weak: ClassVar[bool] = True


_ORDERED: dict[type, Any] = {
    Read: OrderedRead,
    WaitUntil: OrderedWaitUntil,
    WaitWhile: OrderedWaitWhile,
    Write: OrderedWrite,
    CompareExchange: OrderedCompareExchange,
    ReadModifyWrite: OrderedReadModifyWrite,
}


def ordered(access: A, order: str) -> A:
    """The same access, with an order."""
    return access if order == "seq_cst" else _ORDERED[type(access)](*astuple(access), order)


class Fence(Message, frozen=True):
    """std::atomic_thread_fence. It has no cell."""

    order: str
    is_weak: ClassVar[bool] = True
    orders: ClassVar[Order] = "none"
    signals: ClassVar[bool] = False

    def rule(self, nothing: None) -> Answer:
        return None, None


_METHODS: dict[type, str] = {
    WaitUntil: "wait_until",
    WaitWhile: "wait_until",
    Read: "read",
    Write: "write",
    CompareExchange: "compare_exchange",
    Fence: "fence",
}


def operation_of(message: Message) -> str | None:
    """The method of Thread that sends a message, if the message has a memory order."""
    if isinstance(message, Access) and not message.atomic:
        return None
    if isinstance(message, ReadModifyWrite):
        return message.operation
    return next((name for kind, name in _METHODS.items() if isinstance(message, kind)), None)


def may_race(message: Message) -> bool:
    return bool(message.access) and not message.atomic  # type: ignore[attr-defined]


def conflict(a: Message, b: Message) -> bool:
    """Whether two threads that are about to send these messages are in a data race."""
    return a.cell == b.cell and may_race(a) and may_race(b) and "write" in (a.access, b.access)
