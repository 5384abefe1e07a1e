"""The platform's worker pool: its threads, and how others drain it and shut it down."""

from msgspec import Struct

from ..protocol.cells import Cell
from ..protocol.errors import ScenarioError, unknown
from ..protocol.message import sibling
from ..protocol.values import Value, checked
from ..protocol.worker_pool import (
    PRIORITIES,
    AwaitDrain,
    BeginDrain,
    FinishWorkerTask,
    PostWorkerTask,
    Priority,
    StopPool,
    TakeWorkerTask,
)
from . import waits
from .endpoint import Endpoint, Front, endpoint_of
from .process import Task, ThreadHandle


class WorkerPool(Struct, frozen=True):
    """Threads that run posted tasks. `Isolate.worker_pool` makes one."""

    cell: str
    workers: tuple[ThreadHandle, ...]


def rank(priority: Priority) -> int:
    if priority not in PRIORITIES:
        raise unknown("priority", str(priority), PRIORITIES)
    return PRIORITIES.index(priority)


def post(pool: WorkerPool, task: Task, args: Value, priority: Priority) -> PostWorkerTask:
    waits.expect(pool, WorkerPool, "worker_pool")
    waits.expect(task, Task, "task")
    if sibling(task.name, "") != Cell.of(pool.cell).suffix:
        raise ScenarioError("a pool runs only tasks of the isolate that it was added to")
    return PostWorkerTask(pool.cell, task.name, checked(args), rank(priority))


async def work(worker: Front, pool: str) -> None:
    """PlatformWorkerThread."""
    thread = endpoint_of(worker)
    while task := await thread.perform(thread.exchange(TakeWorkerTask(pool, thread.name))):
        await thread.invoke(task.task, thread.isolate.tasks[task.task], task.arguments)
        if not thread.is_parked:
            await thread.perform(thread.fail("state", "a worker task must end Parked"))
        await thread.perform(thread.exchange(FinishWorkerTask(pool, thread.name)))


async def drain(thread: Endpoint, pool: WorkerPool, timeout: float | None) -> bool:
    while not await thread.exchange(BeginDrain(pool.cell, thread.name)):
        if not await thread.exchange(AwaitDrain(pool.cell, thread.name, timeout)):
            return False
    return True


async def shut_down(thread: Endpoint, pool: WorkerPool) -> None:
    await thread.exchange(StopPool(pool.cell))
    for worker in pool.workers:
        await waits.join(thread, worker)
