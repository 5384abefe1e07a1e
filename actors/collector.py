"""The GC actor's pause, how other threads ask for one, and the allocations that need one."""

from collections.abc import Awaitable, Callable

from ..protocol.collection_barrier import (
    AwaitCollection,
    BlockForCollection,
    CancelCollectionAndResumeThreads,
    NotifyShutdownRequested,
    RequestedGCKind,
    ResumeThreadsAwaitingCollection,
    TryRequestGC,
    WasGCRequested,
)
from ..protocol.heap import Allocate, BeginCollection, EndCollection
from ..protocol.lifecycle import Choose
from ..protocol.message import NO_CELL
from ..protocol.requested_gc import (
    AwaitCollectionOfKind,
    IsStillRequested,
    RequestedGC,
    ResumeThreadsAwaitingKind,
    TryRequestGCKind,
)
from ..protocol.tasks import PostTask, RequestInterrupt
from ..protocol.thread_state import (
    PARKED,
    ClearCollectionRequested,
    SetCollectionRequested,
    state_cell,
)
from . import global_safepoint, local_heap, safepoint
from .endpoint import Endpoint
from .process import IsolateData

GC_REQUEST = "GC_REQUEST"
GC_TASK = "BackgroundCollectionInterruptTask"


async def pause(
    thread: Endpoint, reason: str, mark: Callable[[], Awaitable[None]] | None = None
) -> None:
    """One collection. The GC actor takes these steps, and `mark`'s, under main's identity."""
    isolate = thread.isolate
    is_shared = isolate.shared_space_isolate is isolate
    await (global_safepoint.enter if is_shared else safepoint.enter)(thread)
    if mark:
        await mark()
    if isolate.version.has_request_kinds and reason == "last resort":
        # V8 collects two to seven times, until no weak callback frees more.
        await _move_objects(thread, reason)
        await _move_objects(thread, reason)
        await thread.exchange(ResumeThreadsAwaitingKind(isolate.collection_barrier, "last resort"))
    else:
        await _move_objects(thread, reason)
    if isolate.version.keeps_request_bit and await thread.exchange(
        RequestedGC(isolate.collection_barrier)
    ):
        await thread.exchange(SetCollectionRequested(thread.state_cell))
    await (global_safepoint.leave if is_shared else safepoint.leave)(thread)


async def _move_objects(thread: Endpoint, reason: str) -> None:
    isolate = thread.isolate
    await thread.exchange(BeginCollection(isolate.heap, reason))
    for callback in await thread.exchange(EndCollection(isolate.heap)):
        with thread.disallow_safepoints():
            await thread.invoke(callback, isolate.tasks[callback], ())
    await thread.exchange(ClearCollectionRequested(thread.state_cell))
    if isolate.version.has_request_kinds:
        await thread.exchange(ResumeThreadsAwaitingKind(isolate.collection_barrier, "major"))
    else:
        await thread.exchange(ResumeThreadsAwaitingCollection(isolate.collection_barrier))


async def collect_for_background(thread: Endpoint) -> None:
    """What Park, Unpark and the poll do about CollectionRequested."""
    version, wanted = thread.isolate.version, None
    if version.has_request_kinds:
        wanted = await thread.exchange(RequestedGC(thread.isolate.collection_barrier))
    # Only a collection clears the bit. If a cancellation has left it, Node 26's Park spins.
    if wanted or version.collects_unasked:
        await _perform(thread, wanted)


async def handle_gc_request(thread: Endpoint) -> None:
    """What the interrupt and the foreground task both do."""
    ask = RequestedGC if thread.isolate.version.has_request_kinds else WasGCRequested
    if wanted := await thread.exchange(ask(thread.isolate.collection_barrier)):
        await _perform(thread, wanted)


async def _perform(thread: Endpoint, wanted: object) -> None:
    thread.slow_path("Heap::CollectGarbageForBackground")  # Node 26: PerformRequestedGC.
    reason = "last resort" if wanted == "last resort" else "background allocation failure"
    await thread.hand_over(pause(thread, reason))


async def collect(thread: Endpoint, reason: str, isolate: IsolateData | None = None) -> bool:
    """CollectGarbageFromAnyThread, of the thread's own isolate by default. Says if one ran."""
    await _require_running(thread, "A collection")
    isolate = isolate or thread.isolate
    if thread.is_main and isolate is thread.isolate:
        await thread.hand_over(pause(thread, reason))
        return True
    if isolate.version.has_request_kinds:
        return await _trigger_and_wait(
            thread, isolate, "last resort" if reason == "last resort" else "major"
        )
    if not await thread.exchange(TryRequestGC(isolate.collection_barrier)):
        return False
    if not await _flag_main(thread, isolate):
        return False
    first = await thread.exchange(BlockForCollection(isolate.collection_barrier))
    if first is None:
        return False
    thread.slow_path("CollectionBarrier::AwaitCollectionBackground")
    if first:
        await _alert_main(thread, isolate)
    return await _await_collection(thread, AwaitCollection(isolate.collection_barrier))


async def _trigger_and_wait(thread: Endpoint, isolate: IsolateData, kind: RequestedGCKind) -> bool:
    """Node 26 alerts main as part of the request, so even while main is Parked."""
    first = await thread.exchange(TryRequestGCKind(isolate.collection_barrier, kind))
    if first is None:
        return False
    if first:
        await _alert_main(thread, isolate)
    if not await _flag_main(thread, isolate):
        return False
    if not await thread.exchange(IsStillRequested(isolate.collection_barrier, kind)):
        return False
    thread.slow_path("CollectionBarrier::AwaitCollectionBackground")
    return await _await_collection(thread, AwaitCollectionOfKind(isolate.collection_barrier, kind))


async def _flag_main(thread: Endpoint, isolate: IsolateData) -> bool:
    """Returns whether main is Running, and so worth waiting for."""
    if not await thread.exchange(SetCollectionRequested(state_cell(isolate.main_name))) & PARKED:
        return True
    if isolate.version.wakes_on_refusal:
        await thread.exchange(CancelCollectionAndResumeThreads(isolate.collection_barrier))
    return False


async def _alert_main(thread: Endpoint, isolate: IsolateData) -> None:
    await thread.exchange(RequestInterrupt(isolate.interrupts, GC_REQUEST))
    await thread.exchange(PostTask(isolate.foreground_tasks, GC_TASK, ()))


async def _await_collection(thread: Endpoint, wait: AwaitCollection) -> bool:
    await local_heap.park(thread)
    performed: bool = await thread.exchange(wait)
    await local_heap.unpark(thread)
    return performed


async def allocate(
    thread: Endpoint, size: int, fails: bool | None, retain: bool, light: bool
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
        # The result is ignored: a retry may grow the heap even though no collection ran. Node 26
        # skips a retry while the heap is beyond its limit, which this heap never is.
        await collect(thread, reason)
        await local_heap.poll(thread)
        if await thread.exchange(request):
            return True
    if not light:
        await thread.fail("invariant", "out of memory: the heap has reached its hard limit")
    return False


async def start_teardown(thread: Endpoint) -> None:
    if not thread.is_main:
        await thread.fail("state", "only an isolate's main thread tears it down")
    await thread.exchange(NotifyShutdownRequested(thread.isolate.collection_barrier))
    thread.ignoring_gc_requests += 1


async def _require_running(thread: Endpoint, operation: str) -> None:
    if thread.is_parked:
        await thread.fail("state", f"{operation} needs a Running thread")
    if thread.no_safepoints:
        await local_heap.forbid(thread, operation)
