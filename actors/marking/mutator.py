"""What the program's own threads do: allocate, store with the barrier, and come and go."""

from typing import Any

from ...protocol.marking import (
    BLACK,
    FREE,
    WHITE,
    AllocateObject,
    EnterWriteBarrier,
    LeaveWriteBarrier,
    LinkBarrier,
    PublishSegment,
    Segment,
    TakeBarrierSegment,
    TryMarkObject,
)
from ...protocol.values import Value
from ...protocol.variables import Write
from .. import guards, local_heap
from ..endpoint import Endpoint
from ..process import Variable
from .layout import UNINITIALISED, Layout, Node


async def read(thread: Endpoint, variable: Variable[Any]) -> Any:
    """The collector's own access, which needs no LocalHeap."""
    return await thread.exchange(variable.reads[False])


async def write(thread: Endpoint, variable: Variable[Any], value: Value) -> None:
    await thread.exchange(Write(variable.cell, variable.atomic, False, value))


async def _require_running(thread: Endpoint, operation: str) -> None:
    if thread.is_parked:
        await thread.fail("state", f"{operation} needs a Running thread")


async def allocate(
    thread: Endpoint, heap: Layout, node: Node, values: tuple[tuple[Variable[Any], Value], ...]
) -> None:
    await _require_running(thread, "An allocation")
    if node.young and not thread.is_main:
        await thread.fail("state", "only the main thread allocates young objects")
    if node.young:
        await write(thread, heap.pending, await read(thread, heap.pending) | {node.name})
    may_be_black = not node.young and "black-allocation" not in heap.without
    is_black = may_be_black and await read(thread, heap.is_marking)
    await thread.exchange(AllocateObject(node.mark.cell, BLACK if is_black else WHITE))
    for slot, value in values:
        await _store(thread, heap, slot, value, not node.young)


async def load(thread: Endpoint, slot: Variable[Any]) -> Any:
    await _require_running(thread, "A load")
    if (value := await read(thread, slot)) == UNINITIALISED:
        await thread.fail("invariant", f"{slot.name} is uninitialised, or its object was swept")
    return value


async def store(
    thread: Endpoint, heap: Layout, slot: Variable[Any], value: Value, with_barrier: bool
) -> None:
    await _require_running(thread, "A store")
    if await read(thread, (host := heap.host(slot)).mark) == FREE:
        await thread.fail("invariant", f"{host.name} is not allocated, or was swept")
    await _store(thread, heap, slot, value, with_barrier)


async def _store(
    thread: Endpoint, heap: Layout, slot: Variable[Any], value: Value, with_barrier: bool
) -> None:
    host, node = heap.host(slot), heap.target(value)
    barrier = heap.barrier(thread.name).cell
    if node is None or not with_barrier or "write-barrier" in heap.without:
        return await write(thread, slot, value)
    is_active = await thread.exchange(EnterWriteBarrier(barrier, node.name))
    await write(thread, slot, value)
    if is_active:
        skips = "barrier-on-any-host" in heap.without and await read(thread, host.mark) != BLACK
        won = not skips and await thread.exchange(TryMarkObject(node.mark.cell))
        full = await thread.exchange(LeaveWriteBarrier(barrier, won, heap.segment))
        await publish(thread, heap, full)


async def publish(thread: Endpoint, heap: Layout, segment: Segment) -> None:
    if segment:
        await thread.exchange(PublishSegment(heap.worklist, segment))


async def publish_barrier(thread: Endpoint, heap: Layout, owner: str) -> None:
    await publish(thread, heap, await thread.exchange(TakeBarrierSegment(heap.barrier(owner).cell)))


async def publish_allocations(thread: Endpoint, heap: Layout) -> None:
    if thread.is_parked or not thread.is_main:
        await thread.fail("state", "only a Running main thread publishes its allocations")
    await write(thread, heap.pending, frozenset())


async def add_local_heap(thread: Endpoint, heap: Layout) -> None:
    """Marking starts and stops with this mutex held, so the new barrier cannot miss either."""
    barrier, mutex = heap.barrier(thread.name), thread.isolate.local_heaps_mutex
    await guards.lock(thread, mutex, True)
    await local_heap.add(thread)
    is_active = "barrier-on-join" not in heap.without and await read(thread, heap.is_marking)
    await thread.exchange(LinkBarrier(barrier.cell, True, is_active))
    await guards.unlock(thread, mutex, True)


async def remove_local_heap(thread: Endpoint, heap: Layout) -> None:
    if not thread.is_parked:
        return await local_heap.remove(thread)  # It refuses, before any lock can hide the cause.
    mutex = thread.isolate.local_heaps_mutex
    await guards.lock(thread, mutex, True)
    if "publish-on-leave" not in heap.without:
        await publish_barrier(thread, heap, thread.name)
    await thread.exchange(LinkBarrier(heap.barrier(thread.name).cell, False, False))
    await local_heap.remove(thread)
    await guards.unlock(thread, mutex, True)
