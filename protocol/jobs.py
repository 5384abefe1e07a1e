"""The queues between the main thread and the workers of one compiler tier."""

from typing import ClassVar

from msgspec.structs import replace

from .handles import Container
from .message import Message, Messages
from .objects import Ref
from .refs import Dependency
from .values import Blob, Record, Value


class Job(Record, frozen=True):
    number: int
    tier: str
    function: str
    unit: Blob
    protector: Ref

    def __repr__(self) -> str:
        return f"{self.tier} job {self.number} for {self.function}"


class NewPersistentHandles(Message, frozen=True):
    """Make the container that holds a job's references while it moves between threads."""

    v8: ClassVar[str] = "Isolate::NewPersistentHandles"

    def rule(self, value: None) -> tuple[Container, None]:
        return Container(), None


class ExecutedJob(Record, frozen=True):
    number: int
    code: Blob | None  # None if the compiler declined, for `reason`.
    dependencies: tuple[Dependency, ...] = ()
    reason: str = ""

    def __repr__(self) -> str:
        return f"job {self.number} with {len(self.dependencies)} dependencies"


class JobQueues(Record, frozen=True):
    input: tuple[Job, ...] = ()
    running: int = 0
    output: tuple[ExecutedJob, ...] = ()
    finalize: bool = True
    closed: bool = False
    # The phases at which workers are to be held, and those at which some worker now is.
    blocks: tuple[str, ...] = ()
    held: tuple[str, ...] = ()


class QueueJob(Message, frozen=True):
    job: Job
    capacity: int | None

    def rule(self, value: JobQueues) -> tuple[JobQueues, bool]:
        if value.closed or len(value.input) == self.capacity:
            return value, False
        return replace(value, input=(*value.input, self.job)), True


class NextJob(Message, frozen=True):
    """Wait for a job. The reply is None once the dispatcher has been torn down."""

    idle: ClassVar[bool] = True
    queues: ClassVar[bool] = True

    def rule(self, value: JobQueues) -> tuple[JobQueues, Job | None] | None:
        if value.input:
            return replace(value, input=value.input[1:], running=value.running + 1), value.input[0]
        return (value, None) if value.closed else None

    def undo(self, reply: Value) -> Messages:
        return () if reply is None else (EndCompileTask(self.cell), _declined(self.cell, reply))


class QueueFinishedJob(Message, frozen=True):
    """The reply says whether to raise the main thread's install interrupt."""

    job: ExecutedJob

    def rule(self, value: JobQueues) -> tuple[JobQueues, bool]:
        return replace(value, output=(*value.output, self.job)), value.finalize

    def repays(self) -> Message:
        return _declined(self.cell, self.job)


def _declined(cell: str, job: Job | ExecutedJob) -> QueueFinishedJob:
    """A cancelled job still goes back to main, which has marked its function as being compiled."""
    return QueueFinishedJob(cell, ExecutedJob(job.number, None, reason="cancelled"))


class EndCompileTask(Message, frozen=True):
    def rule(self, value: JobQueues) -> tuple[JobQueues, None]:
        return replace(value, running=value.running - 1), None


class AwaitCompileTasks(Message, frozen=True):
    read_only: ClassVar[bool] = True

    def rule(self, value: JobQueues) -> tuple[JobQueues, None] | None:
        return None if value.input or value.running else (value, None)


class TakeFinishedJobs(Message, frozen=True):
    def rule(self, value: JobQueues) -> tuple[JobQueues, tuple[ExecutedJob, ...]]:
        return replace(value, output=()), value.output


class FlushInputQueue(Message, frozen=True):
    close: bool = False

    def rule(self, value: JobQueues) -> tuple[JobQueues, tuple[Job, ...]]:
        return replace(value, input=(), closed=value.closed or self.close), value.input


class SetFinalize(Message, frozen=True):
    finalize: bool

    def rule(self, value: JobQueues) -> tuple[JobQueues, None]:
        return replace(value, finalize=self.finalize), None


class BlockAt(Message, frozen=True):
    phase: str

    def rule(self, value: JobQueues) -> tuple[JobQueues, None]:
        return replace(value, blocks=tuple(sorted({*value.blocks, self.phase}))), None


class ReachPhase(Message, frozen=True):
    """The reply says whether the worker is held."""

    phase: str

    def rule(self, value: JobQueues) -> tuple[JobQueues, bool]:
        if self.phase not in value.blocks:
            return value, False
        return replace(value, held=(*value.held, self.phase)), True


class AwaitResume(Message, frozen=True):
    phase: str
    read_only: ClassVar[bool] = True

    def rule(self, value: JobQueues) -> tuple[JobQueues, None] | None:
        return None if self.phase in value.held else (value, None)


class WaitUntilBlocked(Message, frozen=True):
    """The reply is False if no worker can get to the phase."""

    phase: str
    workers: int
    read_only: ClassVar[bool] = True

    def rule(self, value: JobQueues) -> tuple[JobQueues, bool] | None:
        if self.phase in value.held:
            return value, True
        moving = value.running > len(value.held) or (value.input and value.running < self.workers)
        return None if moving else (value, False)


class Resume(Message, frozen=True):
    phase: str | None  # None for every phase.

    def rule(self, value: JobQueues) -> tuple[JobQueues, None]:
        blocks, held = (
            tuple(phase for phase in phases if self.phase not in (phase, None))
            for phases in (value.blocks, value.held)
        )
        return replace(value, blocks=blocks, held=held), None
