"""A platform's worker pool, after Node's: one queue, and a count of outstanding tasks."""

from bisect import bisect_left
from typing import ClassVar, Literal, get_args

from msgspec.structs import replace

from .message import Answer, Cells, Message, Messages
from .queues import inserted
from .values import Record, Value
from .waits import Sleepers, notified, woken

Priority = Literal["best-effort", "user-visible", "user-blocking"]
PRIORITIES: tuple[Priority, ...] = get_args(Priority)


class WorkerTask(Record, frozen=True):
    task: str
    arguments: Value
    priority: int


class Pool(Record, frozen=True):
    # A drain waits for the tasks of this priority and higher.
    drained_priority: int = 0
    # Whether the last such task wakes every thread that drains, or only one.
    broadcast: bool = True
    queue: tuple[WorkerTask, ...] = ()
    # The workers that are inside a task which a drain waits for.
    busy: tuple[str, ...] = ()
    drainers: Sleepers = ()
    stopped: bool = False
    thread_fields: ClassVar[tuple[str, ...]] = ("busy", "drainers")

    @property
    def is_drained(self) -> bool:
        return not self.busy and not (self.queue and self.counts(self.queue[0]))

    def counts(self, task: WorkerTask) -> bool:
        return task.priority >= self.drained_priority


class PostWorkerTask(Message, frozen=True):
    task: str
    arguments: Value
    priority: int
    v8: ClassVar[str] = "Platform::PostTaskOnWorkerThread"

    def rule(self, pool: Pool) -> Answer:
        queue, task = pool.queue, WorkerTask(self.task, self.arguments, self.priority)
        index = bisect_left(queue, True, key=lambda queued: queued.priority < task.priority)
        return replace(pool, queue=inserted(queue, index, task)), None


class TakeWorkerTask(Message, frozen=True):
    """Replies with the oldest task of the highest priority, or with None once the pool stops."""

    owner: str
    idle: ClassVar[bool] = True
    v8: ClassVar[str] = "TaskQueue::BlockingPop"
    thread_fields: ClassVar[tuple[str, ...]] = ("owner",)
    queues: ClassVar[bool] = True

    def rule(self, pool: Pool) -> Answer:
        if pool.stopped:
            return pool, None
        if not pool.queue:
            return None
        task = pool.queue[0]
        busy = tuple(sorted((*pool.busy, self.owner))) if pool.counts(task) else pool.busy
        return replace(pool, queue=pool.queue[1:], busy=busy), task

    def undo(self, reply: Value) -> Messages:
        return (FinishWorkerTask(self.cell, self.owner),) if reply else ()


class FinishWorkerTask(Message, frozen=True):
    owner: str
    v8: ClassVar[str] = "TaskQueue::NotifyOfOutstandingCompletion"
    thread_fields: ClassVar[tuple[str, ...]] = ("owner",)

    def rule(self, pool: Pool) -> Answer:
        if self.owner not in pool.busy:
            return pool, None
        pool = replace(pool, busy=tuple(name for name in pool.busy if name != self.owner))
        if pool.is_drained:
            pool = replace(pool, drainers=notified(pool.drainers, pool.broadcast))
        return pool, None


class BeginDrain(Message, frozen=True):
    """Replies True if nothing is outstanding. Otherwise the thread joins those who wait."""

    owner: str
    v8: ClassVar[str] = "TaskQueue::BlockingDrain"
    thread_fields: ClassVar[tuple[str, ...]] = ("owner",)

    def rule(self, pool: Pool) -> Answer:
        if pool.is_drained:
            return pool, True
        return replace(pool, drainers=(*pool.drainers, self.owner)), False

    def undo(self, reply: Value) -> Messages:
        return () if reply else (AwaitDrain(self.cell, self.owner, 0.0),)


class AwaitDrain(Message, frozen=True):
    owner: str
    timeout: float | None
    v8: ClassVar[str] = "TaskQueue::BlockingDrain"
    thread_fields: ClassVar[tuple[str, ...]] = ("owner",)

    def rule(self, pool: Pool) -> Answer:
        answer = woken(pool.drainers, self.owner, self.timeout is not None)
        return answer and (replace(pool, drainers=answer[0]), answer[1])

    def waits_for(self, cells: Cells) -> tuple[str, ...]:
        pool: Pool = cells[self.cell]
        return pool.busy

    def repays(self) -> Message:
        return AwaitDrain(self.cell, self.owner, 0.0)


class StopPool(Message, frozen=True):
    """Tasks that are still queued never run."""

    v8: ClassVar[str] = "TaskQueue::Stop"

    def rule(self, pool: Pool) -> Answer:
        return replace(pool, stopped=True), None
