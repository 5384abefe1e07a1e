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
    """Threads that run posted tasks. `Isolate.worker_pool` and `Isolate.node_pool` make one."""

    cell: str
    workers: tuple[ThreadHandle, ...]
    # Its threads belong to no isolate, and so can serve all.
    shared: bool = False
    # Otherwise tasks run in the order in which they were posted.
    has_priorities: bool = True


def rank(priority: Priority) -> int:
    if priority not in PRIORITIES:
        raise unknown("priority", str(priority), PRIORITIES)
    return PRIORITIES.index(priority)


def post(pool: WorkerPool, task: Task, args: Value, priority: Priority) -> PostWorkerTask:
    waits.expect(pool, WorkerPool, "worker_pool")
    waits.expect(task, Task, "task")
    if not pool.shared and sibling(task.name, "") != Cell.of(pool.cell).suffix:
        raise ScenarioError(
            "a worker_pool runs only tasks of the isolate that it was added to; "
            "a node_pool runs those of every isolate"
        )
    urgency = rank(priority)
    return PostWorkerTask(pool.cell, task.name, checked(args), urgency * pool.has_priorities)


async def work(worker: Front, pool: str) -> None:
    """PlatformWorkerThread."""
    thread = endpoint_of(worker)
    while task := await thread.perform(thread.exchange(TakeWorkerTask(pool, thread.name))):
        owner = next(each for each in thread.isolate.process.isolates if task.task in each.tasks)
        thread.isolate = owner
        await thread.invoke(task.task, owner.tasks[task.task], task.arguments)
        # This use keeps `owner` live, so the checker never merges tasks of two isolates.
        assert thread.isolate is owner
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
