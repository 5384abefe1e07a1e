"""The initiator's side of a safepoint."""

from ..protocol.safepoint import (
    Arm,
    Disarm,
    EnterSafepointScope,
    LeaveSafepointScope,
    WaitUntilRunningThreadsInSafepoint,
)
from ..protocol.thread_state import (
    PARKED,
    ClearSafepointRequested,
    SetSafepointRequested,
    state_cell,
)
from . import guards
from .endpoint import Endpoint
from .process import IsolateData


async def enter(thread: Endpoint) -> None:
    if not thread.is_main:
        await thread.fail("state", "only an isolate's main thread starts a safepoint")
    if thread.is_parked:
        await thread.fail("state", "the thread that starts a safepoint must be Running")
    isolate = thread.isolate
    with thread.ignore_local_gc_requests():
        await guards.parked_lock(thread, isolate.local_heaps_mutex, True)
    threads = await thread.exchange(EnterSafepointScope(isolate.local_heaps))
    if threads is not None:
        await thread.exchange(
            WaitUntilRunningThreadsInSafepoint(
                isolate.barrier, await request_stop(thread, isolate, threads)
            )
        )


async def request_stop(thread: Endpoint, isolate: IsolateData, threads: tuple[str, ...]) -> int:
    """Arm the barrier, then flag all but the initiator. Returns how many were Running."""
    await thread.exchange(Arm(isolate.barrier))
    running = 0
    for name in threads:
        if name != thread.name:
            flag = SetSafepointRequested(state_cell(name), name == isolate.main_name)
            running += not await thread.exchange(flag) & PARKED
    return running


async def leave(thread: Endpoint) -> None:
    await release(thread, thread.isolate)


async def release(thread: Endpoint, isolate: IsolateData) -> None:
    """Close one scope. The flags are cleared before anybody is woken."""
    threads = await thread.exchange(LeaveSafepointScope(isolate.local_heaps))
    if threads is not None:
        for name in threads:
            if name != thread.name:
                await thread.exchange(
                    ClearSafepointRequested(state_cell(name), name == isolate.main_name)
                )
        await thread.exchange(Disarm(isolate.barrier))
    await guards.unlock(thread, isolate.local_heaps_mutex, True)
