"""The two ways to wait for a mutex: staying Running, and parking."""

from ..protocol.mutex import Lock, TryLock, Unlock
from ..protocol.shared_mutex import LockShared, UnlockShared
from . import local_heap
from .endpoint import Endpoint
from .process import Mutex, SharedMutex


async def lock(thread: Endpoint, mutex: Mutex, recursive: bool) -> None:
    await thread.exchange(Lock(mutex.cell, thread.name, recursive))
    thread.no_safepoints += mutex.no_safepoints


async def unlock(thread: Endpoint, mutex: Mutex, recursive: bool) -> None:
    thread.no_safepoints -= mutex.no_safepoints
    await thread.exchange(Unlock(mutex.cell, thread.name))


async def parked_lock(thread: Endpoint, mutex: Mutex, recursive: bool) -> None:
    """ParkedMutexGuard. When the mutex is free there is no Park and no poll."""
    if thread.no_safepoints:
        await local_heap.forbid(thread, "A guard that may park")
    if not await thread.exchange(TryLock(mutex.cell, thread.name, recursive, thread.is_parked)):
        thread.slow_path("ParkedMutexGuard::LockWhileParked")
        await local_heap.park(thread)
        await thread.exchange(Lock(mutex.cell, thread.name, recursive))
        # The mutex is held already, and this may sleep through a whole safepoint.
        await local_heap.unpark(thread)
    thread.no_safepoints += mutex.no_safepoints


async def lock_shared(thread: Endpoint, mutex: SharedMutex, shared: bool) -> None:
    await thread.exchange(LockShared(mutex.cell, thread.name, shared))


async def unlock_shared(thread: Endpoint, mutex: SharedMutex, shared: bool) -> None:
    await thread.exchange(UnlockShared(mutex.cell, thread.name, shared))
