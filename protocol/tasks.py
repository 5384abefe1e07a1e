"""The two ways to get main's attention: an interrupt, and its foreground task queue."""

from typing import ClassVar, TypeAlias

from .message import Answer, Message
from .queues import inserted
from .values import Value

INTERRUPTS = "interrupts"
FOREGROUND_TASKS = "foreground_tasks"

Queue: TypeAlias = tuple[tuple[str, Value], ...]


class RequestInterrupt(Message, frozen=True):
    interrupt: str
    v8: ClassVar[str] = "StackGuard::RequestInterrupt"

    def rule(self, raised: tuple[str, ...]) -> Answer:
        return tuple(sorted({*raised, self.interrupt})), None


class FetchInterrupts(Message, frozen=True):
    v8: ClassVar[str] = "StackGuard::FetchAndClearInterrupts"

    def rule(self, raised: tuple[str, ...]) -> Answer:
        return (), raised


class PostTask(Message, frozen=True):
    task: str
    arguments: Value
    v8: ClassVar[str] = "TaskRunner::PostTask"

    def rule(self, queue: Queue) -> Answer:
        return inserted(queue, len(queue), (self.task, self.arguments)), None


class PopTask(Message, frozen=True):
    """Replies with the oldest task and its arguments, or with None if there is none."""

    wait: bool
    v8: ClassVar[str] = "DefaultForegroundTaskRunner::PopTaskFromQueue"

    def rule(self, queue: Queue) -> Answer:
        if queue:
            return queue[1:], queue[0]
        return None if self.wait else (queue, None)
