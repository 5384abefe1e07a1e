"""Park, Unpark and the poll: ask for the transition, and on a refusal take the slow path."""

from ..protocol.collection_barrier import CancelCollectionAndResumeThreads
from ..protocol.mutex import Lock, Unlock
from ..protocol.safepoint import (
    AddLocalHeap,
    NotifyPark,
    NotifyStopped,
    RemoveLocalHeap,
    WaitInSafepoint,
    WaitInUnpark,
)
from ..protocol.thread_state import (
    COLLECTION_REQUESTED,
    PARKED,
    RUNNING,
    SAFEPOINT_REQUESTED,
    Park,
    Poll,
    SetParked,
    Unpark,
)
from .endpoint import Endpoint


async def park(thread: Endpoint) -> None:
    if thread.no_safepoints or not thread.has_local_heap:
        await forbid(thread, "Park")
    while (state := await thread.exchange(Park(thread.state_cell))) != RUNNING:
        thread.slow_path("LocalHeap::ParkSlowPath")
        if state & SAFEPOINT_REQUESTED:
            return await _park_for_safepoint(thread)
        if not thread.ignoring_gc_requests:
            await thread.collect_for_background()
        elif await thread.exchange(Park(thread.state_cell, state)) == state:
            thread.is_parked = True
            return await _cancel_collection(thread)
    thread.is_parked = True


async def _park_for_safepoint(thread: Endpoint) -> None:
    old = await thread.exchange(SetParked(thread.state_cell, thread.is_main))
    thread.is_parked = True
    await thread.exchange(NotifyPark(thread.isolate.barrier))
    if old & COLLECTION_REQUESTED:
        await _cancel_collection(thread)


async def _cancel_collection(thread: Endpoint) -> None:
    thread.slow_path("CollectionBarrier::CancelCollectionAndResumeThreads")
    await thread.exchange(CancelCollectionAndResumeThreads(thread.isolate.collection_barrier))


async def unpark(thread: Endpoint) -> None:
    if thread.no_safepoints or not thread.has_local_heap:
        await forbid(thread, "Unpark")
    while not await _try_unpark(thread):
        pass


async def _try_unpark(thread: Endpoint) -> bool:
    state = await thread.exchange(Unpark(thread.state_cell))
    if state == PARKED:
        thread.is_parked = False
        return True
    thread.slow_path("LocalHeap::UnparkSlowPath")
    if state & SAFEPOINT_REQUESTED:
        thread.slow_path("LocalHeap::SleepInUnpark")
        await thread.exchange(WaitInUnpark(thread.isolate.barrier))
        return False
    if await thread.exchange(Unpark(thread.state_cell, COLLECTION_REQUESTED)) != state:
        return False
    thread.is_parked = False
    if not thread.ignoring_gc_requests:
        await thread.collect_for_background()
    return True


async def poll(thread: Endpoint) -> None:
    if thread.no_safepoints or not thread.has_local_heap:
        await forbid(thread, "A poll")
    state = await thread.exchange(Poll(thread.state_cell))
    if state == RUNNING or state & PARKED:
        return
    thread.slow_path("LocalHeap::SafepointSlowPath")
    if state & SAFEPOINT_REQUESTED:
        await _sleep_in_safepoint(thread)
    # Unlike Park and Unpark, the poll collects even while requests are being ignored.
    if state & COLLECTION_REQUESTED:
        await thread.collect_for_background()


async def _sleep_in_safepoint(thread: Endpoint) -> None:
    thread.slow_path("LocalHeap::SleepInSafepoint")
    await thread.exchange(SetParked(thread.state_cell, thread.is_main))
    thread.is_parked = True
    await thread.exchange(NotifyStopped(thread.isolate.barrier))
    await thread.exchange(WaitInSafepoint(thread.isolate.barrier))
    with thread.ignore_local_gc_requests():
        await unpark(thread)


async def forbid(thread: Endpoint, operation: str) -> None:
    """Fail an operation that could let a collection happen where none may."""
    if not thread.has_local_heap:
        await thread.fail("state", f"{operation} needs a LocalHeap, and the thread has none")
    await thread.fail(
        "state", f"{operation} could let a collection happen inside DisallowSafepoints"
    )


async def add(thread: Endpoint) -> None:
    """Link a new LocalHeap. This blocks for the whole of any safepoint."""
    mutex = thread.isolate.local_heaps_mutex.cell
    await thread.exchange(Lock(mutex, thread.name, True))
    await thread.exchange(AddLocalHeap(thread.isolate.local_heaps, thread.name))
    thread.has_local_heap = True
    await thread.exchange(Unlock(mutex, thread.name))


async def remove(thread: Endpoint) -> None:
    if not thread.is_parked:
        # Said before the lock is taken: a safepoint would wait for us, and hide the cause.
        await thread.fail("state", "a LocalHeap must be Parked when it is removed")
    mutex = thread.isolate.local_heaps_mutex.cell
    await thread.exchange(Lock(mutex, thread.name, True))
    await thread.exchange(RemoveLocalHeap(thread.isolate.local_heaps, thread.name, True))
    thread.has_local_heap = False
    await thread.exchange(Unlock(mutex, thread.name))
