"""Main's side of its interrupts and of its foreground task queue."""

from typing import TYPE_CHECKING

from ..protocol.tasks import FetchInterrupts, PopTask
from . import collector, global_safepoint, local_heap
from .process import Body

if TYPE_CHECKING:
    from .thread import Thread


def _handler(thread: "Thread", name: str) -> Body | None:
    if name in (collector.GC_REQUEST, collector.GC_TASK):
        return collector.handle_gc_request
    if name in (global_safepoint.GLOBAL_SAFEPOINT, global_safepoint.GLOBAL_SAFEPOINT_TASK):
        return local_heap.poll
    return thread.isolate.tasks.get(name)


async def handle_interrupts(thread: "Thread") -> tuple[str, ...]:
    await _require_running_main(thread, "handles interrupts")
    raised: tuple[str, ...] = await thread.exchange(FetchInterrupts(thread.isolate.interrupts))
    for name in raised:
        if handler := _handler(thread, name):
            await thread.invoke(name, handler, ())
    return raised


async def run_task(thread: "Thread", wait: bool) -> bool:
    await _require_running_main(thread, "runs foreground tasks")
    popped = await thread.exchange(PopTask(thread.isolate.foreground_tasks, wait))
    if popped is None:
        return False
    handler = _handler(thread, popped[0])
    assert handler is not None
    await thread.invoke(popped[0], handler, popped[1])
    return True


async def run_tasks(thread: "Thread") -> None:
    while await run_task(thread, False):
        pass


async def _require_running_main(thread: "Thread", action: str) -> None:
    if not thread.is_main or thread.is_parked:
        await thread.fail("state", f"only the main thread, while Running, {action}")
