"""The main thread's side of compiling: prepare a job, and finalise it."""

from collections.abc import Callable

from ...protocol.installs import TakeJobsUpTo
from ...protocol.jobs import (
    ExecutedJob,
    Job,
    NewPersistentHandles,
    QueueJob,
    SetFinalize,
)
from ...protocol.values import Blob
from ..objects.code import Code, Optimizable
from ..objects.heap import Heap
from ..objects.model import HeapThing
from .dependencies import commit
from .job import execute
from .pool import INSTALL_INTERRUPTS, CompilerPool, handles_of
from .queues import Queues

QUEUE_CAPACITY = {"maglev": None, "turbofan": 8}


class Compilers(Queues):
    """Both of V8's dispatchers. Make it inside the main thread's coroutine."""

    def __init__(self, pool: CompilerPool, heap: Heap) -> None:
        assert heap.thread
        super().__init__(pool, heap.thread)
        self.heap = heap
        self.pending = 0  # Jobs that are not yet finalised.
        # Called with the function, the tier, "installed", "discarded" or "declined", and why.
        self.on_finalized: Callable[[Optimizable, str, str, str], None] | None = None
        self.jobs: dict[int, tuple[Optimizable, str]] = {}  # With the tier, by number.
        self.reach: dict[int, set[HeapThing]] = {}  # All that each job can read.
        self._abandoned: dict[int, str] = {}  # Why each is to be discarded when it arrives.
        self.prepared = 0  # All jobs so far.

    async def compile(
        self, function: Optimizable, tier: str, unit: Blob, concurrent: bool = True
    ) -> bool:
        """Start a job. Returns False if there is no room for it; ask again later."""
        job = await self._prepare(function, tier, unit)
        if not concurrent:
            make_pipeline, reach = self.pool.pipelines[tier], self.thread.pause_point
            repeats = self.pool.repeats_steps
            await self._finalize(
                await execute(self.thread, job, make_pipeline, reach, False, repeats)
            )
        elif await self.thread.send(QueueJob(self._queues[tier], job, QUEUE_CAPACITY[tier])):
            self._maybe_busy[tier] = True
        else:
            await self._end(job.number, "discarded", "the queue is full")
            return False
        return True

    async def handle_interrupts(self) -> tuple[str, ...]:
        """A stack check: serve requests for a collection, and finalise finished jobs."""
        raised = await self.thread.handle_interrupts()
        for tier in self._queues:
            if INSTALL_INTERRUPTS[tier] in raised:
                await self._finalize_finished_jobs(tier)
        return raised

    async def finalize_if_finished(self, number: int) -> None:
        """The stack check of a schedule in which no job after this one has finished yet."""
        if number in self.jobs:
            queue = self._queues[self.jobs[number][1]]
            for job in await self.thread.send(TakeJobsUpTo(queue, number)):
                await self._finalize(job)

    def abandon(self, function: Optimizable, reason: str) -> None:
        """The function's outstanding jobs run on, but their code will not be installed."""
        self._abandoned |= {n: reason for n, (each, _) in self.jobs.items() if each is function}

    async def disable_finalization(self) -> None:
        """%DisableOptimizationFinalization. It has no effect on Maglev."""
        if "turbofan" in self._queues:
            await self._await_tasks("turbofan")
            await self.handle_interrupts()
            await self._finalize_finished_jobs("turbofan")
        await self.hold_finished_jobs()

    async def finalize(self) -> None:
        """%FinalizeOptimization."""
        for tier, queue in self._queues.items():
            await self._await_tasks(tier)
            await self._finalize_finished_jobs(tier)
            if tier == "turbofan":
                await self.thread.send(SetFinalize(queue, True))

    async def _prepare(self, function: Optimizable, tier: str, unit: Blob) -> Job:
        self.thread.note("job", tier=tier, function=function.name, stage="prepare")
        protector = self.heap.ref(self.heap.no_elements_protector)
        self.prepared += 1
        self.reach[self.prepared] = await self.heap.mirror.publish()
        await self.thread.send(NewPersistentHandles(handles_of(self.prepared).cell))
        self.jobs[self.prepared] = function, tier
        self._outstanding[self.prepared] = function.name, tier
        self.pending = self.heap.mirror.readers = len(self.jobs)
        function.tiering_in_progress = True
        return Job(self.prepared, tier, function.name, unit, protector)

    async def _finalize_finished_jobs(self, tier: str) -> None:
        for job in await self._take_finished_jobs(tier):
            await self._finalize(job)

    async def _finalize(self, job: ExecutedJob) -> None:
        function, tier = self.jobs[job.number]
        if job.code is None:
            return await self._end(job.number, "declined", job.reason)
        if reason := self._abandoned.pop(job.number, None):
            return await self._end(job.number, "discarded", reason)
        if function.code and function.code.tier == "turbofan":
            return await self._end(job.number, "discarded", "TurboFan code is already active")
        if tier == "turbofan":
            await self.thread.allocate(fails=False)  # The code object.
        code = Code(function, tier, job.code, job.dependencies)
        if broken := await commit(self.heap, code):
            return await self._end(job.number, "discarded", f"{broken} no longer holds")
        function.code = code
        await self._end(job.number, "installed")

    async def _end(self, number: int, stage: str, reason: str = "") -> None:
        function, tier = self.jobs.pop(number)
        del self.reach[number]
        self.pending = self.heap.mirror.readers = len(self.jobs)
        function.tiering_in_progress = any(function is each for each, _ in self.jobs.values())
        if self.on_finalized:
            self.on_finalized(function, tier, stage, reason)
        await super()._end(number, stage, reason)
