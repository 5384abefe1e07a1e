"""The initiator's side of a safepoint over every isolate that shares a heap."""

from ..protocol.global_safepoint import (
    CLIENTS,
    AppendClient,
    EnterGlobalSafepointScope,
    LeaveGlobalSafepointScope,
    RemoveClient,
)
from ..protocol.message import sibling
from ..protocol.mutex import TryLock
from ..protocol.safepoint import EnterSafepointScope, WaitUntilRunningThreadsInSafepoint
from ..protocol.tasks import PostTask, RequestInterrupt
from . import guards, local_heap, safepoint
from .endpoint import Endpoint
from .process import IsolateData, shared_space_isolate

GLOBAL_SAFEPOINT = "GLOBAL_SAFEPOINT"
GLOBAL_SAFEPOINT_TASK = "GlobalSafepointInterruptTask"


def _clients_cell(thread: Endpoint) -> str:
    return sibling(shared_space_isolate(thread.isolate).heap, CLIENTS)


def _isolate_of(thread: Endpoint, main: str) -> IsolateData:
    return next(found for found in thread.isolate.process.isolates if found.main_name == main)


def _everyone(thread: Endpoint, clients: tuple[str, ...]) -> tuple[str, ...]:
    return (shared_space_isolate(thread.isolate).main_name, *clients)


async def enter(thread: Endpoint) -> None:
    await _lock_clients(thread)
    clients = await thread.exchange(EnterGlobalSafepointScope(_clients_cell(thread)))
    if clients is None:
        return
    if thread.name not in _everyone(thread, clients):
        await thread.fail("state", "only an isolate that uses the shared heap stops the others")
    running: dict[str, int] = {}
    for main in _everyone(thread, clients):
        mutex = _isolate_of(thread, main).local_heaps_mutex
        if await thread.exchange(TryLock(mutex.cell, thread.name, True, False)):
            running[main] = await _initiate(thread, _isolate_of(thread, main))
    for main in _everyone(thread, clients):
        if main not in running:
            with thread.ignore_local_gc_requests():
                await guards.parked_lock(thread, _isolate_of(thread, main).local_heaps_mutex, True)
            running[main] = await _initiate(thread, _isolate_of(thread, main))
    for main in _everyone(thread, clients):
        barrier = _isolate_of(thread, main).barrier
        await thread.exchange(WaitUntilRunningThreadsInSafepoint(barrier, running.pop(main)))


async def _initiate(thread: Endpoint, isolate: IsolateData) -> int:
    """Flag one isolate's threads, and get its main thread to poll. Returns how many ran."""
    threads = await thread.exchange(EnterSafepointScope(isolate.local_heaps))
    if threads is None:
        await thread.fail("invariant", "a global safepoint cannot start inside a local one")
    running = await safepoint.request_stop(thread, isolate, threads)
    if isolate is not thread.isolate:
        # The task reaches a thread that sleeps in its event loop; the interrupt, one in JavaScript.
        await thread.exchange(PostTask(isolate.foreground_tasks, GLOBAL_SAFEPOINT_TASK, ()))
        await thread.exchange(RequestInterrupt(isolate.interrupts, GLOBAL_SAFEPOINT))
    return running


async def leave(thread: Endpoint) -> None:
    clients = await thread.exchange(LeaveGlobalSafepointScope(_clients_cell(thread)))
    if clients is not None:
        for main in _everyone(thread, clients):
            await safepoint.release(thread, _isolate_of(thread, main))
    await guards.unlock(thread, thread.isolate.clients_mutex, True)


async def append_client(thread: Endpoint) -> None:
    await _lock_clients(thread)
    if thread.isolate.shared_space_isolate is thread.isolate:
        await thread.fail("state", "the shared-space isolate is not its own client")
    await thread.exchange(AppendClient(_clients_cell(thread), thread.name))
    await guards.unlock(thread, thread.isolate.clients_mutex, True)


async def remove_client(thread: Endpoint) -> None:
    """Always parks: a safepoint that is under way may have counted this thread."""
    await _require_running_main(thread)
    with thread.ignore_local_gc_requests():
        await local_heap.park(thread)
        await guards.lock(thread, thread.isolate.clients_mutex, True)
        await local_heap.unpark(thread)
    await thread.exchange(RemoveClient(_clients_cell(thread), thread.name))
    await guards.unlock(thread, thread.isolate.clients_mutex, True)


async def _lock_clients(thread: Endpoint) -> None:
    await _require_running_main(thread)
    with thread.ignore_local_gc_requests():
        await guards.parked_lock(thread, thread.isolate.clients_mutex, True)


async def _require_running_main(thread: Endpoint) -> None:
    if not thread.is_main or thread.is_parked:
        await thread.fail("state", "only a main thread, while Running, uses the global safepoint")
