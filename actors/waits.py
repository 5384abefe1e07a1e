"""Waiting on a condition variable or a semaphore, staying Running or parking."""

from collections.abc import Callable, Coroutine
from math import isfinite
from typing import Any, TypeVar

from msgspec import Struct

from ..protocol.errors import ScenarioError
from ..protocol.lifecycle import Choose, Join, life_cell
from ..protocol.message import NO_CELL
from ..protocol.values import Value
from ..protocol.waits import AcquireSemaphore, AwaitSignal, BeginWait
from . import guards, local_heap
from .endpoint import Endpoint
from .process import Mutex, ThreadHandle

T = TypeVar("T")


class ConditionVariable(Struct, frozen=True):
    """`Isolate.condition_variable` makes one."""

    cell: str
    mutex: Mutex
    spurious: bool


class Semaphore(Struct, frozen=True):
    """`Isolate.semaphore` makes one."""

    cell: str


def seconds(timeout: object) -> float | None:
    if timeout is None:
        return None
    if isinstance(timeout, int | float) and isfinite(timeout) and timeout >= 0:
        return float(timeout)
    raise ScenarioError(f"a timeout is a number of seconds, or None, not {timeout!r}")


def expect(value: T, kind: type, made_by: str) -> T:
    if not isinstance(value, kind):
        raise ScenarioError(f"this needs what `isolate.{made_by}` returned, not {value!r}")
    return value


async def while_parked(
    thread: Endpoint, wait: Callable[..., Coroutine[Any, Any, T]], *args: object
) -> T:
    """ExecuteWhileParked. The Unpark may sleep through a safepoint, holding what the wait won."""
    await local_heap.park(thread)
    result = await wait(thread, *args)
    await local_heap.unpark(thread)
    return result


async def wait(thread: Endpoint, condition: ConditionVariable, timeout: float | None) -> bool:
    # A choice, and not a step that is always enabled: that would hide every lost wake-up.
    asleep = not (
        condition.spurious and await thread.exchange(Choose(NO_CELL, "spurious wake-up", 2))
    )
    if asleep:
        await thread.exchange(BeginWait(condition.cell, thread.name))
    await guards.unlock(thread, condition.mutex, False)
    signalled = not asleep or await thread.exchange(
        AwaitSignal(condition.cell, thread.name, timeout)
    )
    await guards.lock(thread, condition.mutex, False)
    return bool(signalled)


async def acquire(thread: Endpoint, semaphore: Semaphore, timeout: float | None) -> bool:
    return bool(await thread.exchange(AcquireSemaphore(semaphore.cell, timeout)))


async def join(thread: Endpoint, handle: ThreadHandle) -> Value:
    return await thread.exchange(Join(life_cell(handle.name)))
