"""Condition variables and semaphores.

A wait with a `timeout` never blocks: it may time out at any moment, and then replies False.
"""

from operator import length_hint
from typing import ClassVar, TypeAlias

from .message import Answer, Message, Messages, Order
from .values import Value

# Waiting threads in order of arrival, with SIGNAL wherever one was sent. A signal is for any one
# thread ahead of it, so the schedule, and not the order of arrival, decides who wakes.
Sleepers: TypeAlias = tuple[str | None, ...]
SIGNAL = None


def notified(sleepers: Sleepers, everyone: bool) -> Sleepers:
    """A signal that finds nobody still asleep is lost."""
    asleep = 2 * len(tuple(filter(None, sleepers))) - len(sleepers)
    return sleepers + (SIGNAL,) * (asleep if everyone else min(asleep, 1))


def signalled(sleepers: Sleepers) -> Sleepers:
    """Those who could be `woken`: all that are ahead of the last signal, amid other signals."""
    # Each name is true, so `all` stops at a signal. It is many times as quick as `index`.
    backwards = reversed(sleepers)
    return () if all(backwards) else sleepers[: length_hint(backwards)]


def woken(sleepers: Sleepers, owner: str, timed: bool) -> tuple[Sleepers, bool] | None:
    """The sleepers without `owner`, and whether a signal woke it; or None if it sleeps on."""
    index = len(sleepers) - 1 if sleepers[-1] == owner else sleepers.index(owner)
    behind = iter(sleepers[index:])
    if all(behind):
        return (sleepers[:index] + sleepers[index + 1 :], False) if timed else None
    rest = list(sleepers)
    del rest[-1 - length_hint(behind)], rest[index]
    return tuple(rest), True


class _OnCondition(Message, frozen=True):
    # It is the mutex that orders memory.
    synchronises: ClassVar[Order | None] = "none"


class BeginWait(_OnCondition, frozen=True):
    """Sent while the mutex is still held, so that no signal falls between the two."""

    owner: str
    v8: ClassVar[str] = "base::ConditionVariable::Wait"
    thread_fields: ClassVar[tuple[str, ...]] = ("owner",)

    def rule(self, sleepers: Sleepers) -> Answer:
        return (*sleepers, self.owner), None

    def undo(self, reply: Value) -> Messages:
        return (AwaitSignal(self.cell, self.owner, 0.0),)


class AwaitSignal(_OnCondition, frozen=True):
    owner: str
    timeout: float | None
    v8: ClassVar[str] = "base::ConditionVariable::Wait"
    thread_fields: ClassVar[tuple[str, ...]] = ("owner",)
    queues: ClassVar[bool] = True

    def rule(self, sleepers: Sleepers) -> Answer:
        return woken(sleepers, self.owner, self.timeout is not None)

    def repays(self) -> Message:
        return AwaitSignal(self.cell, self.owner, 0.0)

    def called(self, sleepers: Sleepers) -> Sleepers:
        return signalled(sleepers)


class NotifyOne(_OnCondition, frozen=True):
    v8: ClassVar[str] = "base::ConditionVariable::NotifyOne"
    commutative: ClassVar[bool] = True

    def rule(self, sleepers: Sleepers) -> Answer:
        return notified(sleepers, everyone=False), None


class NotifyAll(_OnCondition, frozen=True):
    v8: ClassVar[str] = "base::ConditionVariable::NotifyAll"
    commutative: ClassVar[bool] = True

    def rule(self, sleepers: Sleepers) -> Answer:
        return notified(sleepers, everyone=True), None


class AcquireSemaphore(Message, frozen=True):
    timeout: float | None
    v8: ClassVar[str] = "base::Semaphore::Wait"
    synchronises: ClassVar[Order | None] = "acquire"
    queues: ClassVar[bool] = True

    def rule(self, count: int) -> Answer:
        if count:
            return count - 1, True
        return None if self.timeout is None else (count, False)

    def undo(self, reply: Value) -> Messages:
        return (ReleaseSemaphore(self.cell),) if reply else ()


class ReleaseSemaphore(Message, frozen=True):
    v8: ClassVar[str] = "base::Semaphore::Signal"
    synchronises: ClassVar[Order | None] = "release"
    commutative: ClassVar[bool] = True
    lapses: ClassVar[bool] = True

    def rule(self, count: int) -> Answer:
        return count + 1, None
