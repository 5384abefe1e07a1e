"""Main's side of its interrupts and of its foreground task queue."""

from ..protocol.tasks import FetchInterrupts, PopTask
from ..protocol.values import Value
from . import collector, global_safepoint, local_heap
from .endpoint import Endpoint


async def _serve(thread: Endpoint, name: str, arguments: tuple[Value, ...] = ()) -> None:
    if name in (collector.GC_REQUEST, collector.GC_TASK):
        await collector.handle_gc_request(thread)
    elif name in (global_safepoint.GLOBAL_SAFEPOINT, global_safepoint.GLOBAL_SAFEPOINT_TASK):
        await local_heap.poll(thread)
    elif name in thread.isolate.tasks:
        await thread.invoke(name, thread.isolate.tasks[name], arguments)


async def handle_interrupts(thread: Endpoint) -> tuple[str, ...]:
    await _require_running_main(thread, "handles interrupts")
    raised: tuple[str, ...] = await thread.exchange(FetchInterrupts(thread.isolate.interrupts))
    for name in raised:
        await _serve(thread, name)
    return raised


async def run_task(thread: Endpoint, wait: bool) -> bool:
    await _require_running_main(thread, "runs foreground tasks")
    popped = await thread.exchange(PopTask(thread.isolate.foreground_tasks, wait))
    if popped is None:
        return False
    await _serve(thread, *popped)
    return True


async def run_tasks(thread: Endpoint) -> None:
    while await run_task(thread, False):
        pass


async def _require_running_main(thread: Endpoint, action: str) -> None:
    if not thread.is_main or thread.is_parked:
        await thread.fail("state", f"only the main thread, while Running, {action}")
