"""The GC actor's pause, how other threads ask for one, and the allocations that need one."""

from typing import TYPE_CHECKING

from ..protocol.collection_barrier import (
    AwaitCollection,
    BlockForCollection,
    NotifyShutdownRequested,
    ResumeThreadsAwaitingCollection,
    TryRequestGC,
    WasGCRequested,
)
from ..protocol.heap import Allocate, BeginCollection, EndCollection
from ..protocol.lifecycle import Choose
from ..protocol.message import NO_CELL
from ..protocol.tasks import PostTask, RequestInterrupt
from ..protocol.thread_state import (
    PARKED,
    ClearCollectionRequested,
    SetCollectionRequested,
    state_cell,
)
from . import local_heap, safepoint

if TYPE_CHECKING:
    from .thread import Thread

GC_REQUEST = "GC_REQUEST"
GC_TASK = "BackgroundCollectionInterruptTask"


async def pause(thread: "Thread", reason: str) -> None:
    """One collection. The GC actor takes these steps under main's identity."""
    isolate = thread.isolate
    await safepoint.enter(thread)
    await thread.exchange(BeginCollection(isolate.heap, reason))
    for callback in await thread.exchange(EndCollection(isolate.heap)):
        with thread.disallow_safepoints():
            await thread.invoke(callback, isolate.tasks[callback], ())
    await thread.exchange(ClearCollectionRequested(thread.state_cell))
    await thread.exchange(ResumeThreadsAwaitingCollection(isolate.collection_barrier))
    await safepoint.leave(thread)


async def collect_for_background(thread: "Thread") -> None:
    thread.slow_path("Heap::CollectGarbageForBackground")
    await thread.hand_over(pause(thread, "background allocation failure"))


async def handle_gc_request(thread: "Thread") -> None:
    """What the interrupt and the foreground task both do."""
    if await thread.exchange(WasGCRequested(thread.isolate.collection_barrier)):
        await collect_for_background(thread)


async def collect(thread: "Thread", reason: str) -> bool:
    """CollectGarbageFromAnyThread. Returns whether a collection ran."""
    await _require_running(thread, "A collection")
    if thread.is_main:
        await thread.hand_over(pause(thread, reason))
        return True
    isolate = thread.isolate
    if not await thread.exchange(TryRequestGC(isolate.collection_barrier)):
        return False
    if await thread.exchange(SetCollectionRequested(state_cell(isolate.main_name))) & PARKED:
        return False
    return await _await_collection(thread)


async def _await_collection(thread: "Thread") -> bool:
    isolate = thread.isolate
    first = await thread.exchange(BlockForCollection(isolate.collection_barrier))
    if first is None:
        return False
    thread.slow_path("CollectionBarrier::AwaitCollectionBackground")
    if first:
        await thread.exchange(RequestInterrupt(isolate.interrupts, GC_REQUEST))
        await thread.exchange(PostTask(isolate.foreground_tasks, GC_TASK, ()))
    del first  # Waiters that differ only in this would be two states to the checker.
    await local_heap.park(thread)
    performed: bool = await thread.exchange(AwaitCollection(isolate.collection_barrier))
    await local_heap.unpark(thread)
    return performed


async def allocate(
    thread: "Thread", size: int, fails: bool | None, retain: bool, light: bool
) -> bool:
    await _require_running(thread, "An allocation")
    request = Allocate(thread.isolate.heap, size, retain, False)
    await local_heap.poll(thread)
    if fails is None:
        fails = bool(await thread.exchange(Choose(NO_CELL, "allocation fails", 2)))
    if not fails and await thread.exchange(request):
        return True
    thread.slow_path("HeapAllocator::AllocateRawWithLightRetrySlowPath")
    for reason in ("allocation failure", "allocation failure", "last resort")[: 2 if light else 3]:
        # The result is ignored: a retry may grow the heap even though no collection ran.
        await collect(thread, reason)
        await local_heap.poll(thread)
        if await thread.exchange(request):
            return True
    if not light:
        await thread.fail("invariant", "out of memory: the heap has reached its hard limit")
    return False


async def start_teardown(thread: "Thread") -> None:
    if not thread.is_main:
        await thread.fail("state", "only an isolate's main thread tears it down")
    await thread.exchange(NotifyShutdownRequested(thread.isolate.collection_barrier))
    thread.ignoring_gc_requests += 1


async def _require_running(thread: "Thread", operation: str) -> None:
    if thread.is_parked:
        await thread.fail("state", f"{operation} needs a Running thread")
    if thread.no_safepoints:
        await local_heap.forbid(thread, operation)
