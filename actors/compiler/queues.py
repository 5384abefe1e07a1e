"""The main thread's dealings with the workers' queues: waiting, flushing and tearing down.

None of it needs the heap. So a search need not learn the teardown again for each history of a
script, if main lets go of its heap first.
"""

from contextlib import nullcontext

from ...protocol.jobs import (
    AwaitCompileTasks,
    BlockAt,
    ExecutedJob,
    FlushInputQueue,
    Resume,
    SetFinalize,
    TakeFinishedJobs,
    WaitUntilBlocked,
)
from ..thread import Thread
from .job import TIER_OF_PHASE
from .pool import CompilerPool, handles_of


class Queues:
    def __init__(self, pool: CompilerPool, thread: Thread) -> None:
        self.pool = pool
        self.thread = thread
        self._outstanding: dict[int, tuple[str, str]] = {}  # Each job's function and tier.
        # A worker may still be busy after its job is finalised: it has yet to raise the interrupt.
        self._maybe_busy = dict.fromkeys(pool.queues, False)
        # TurboFan comes first wherever V8 deals with both.
        self._queues = dict(sorted(pool.queues.items(), reverse=True))

    def without_heap(self) -> "Queues":
        """A successor, that can discard the outstanding jobs but not install them."""
        queues = Queues(self.pool, self.thread)
        queues._outstanding, queues._maybe_busy = self._outstanding, self._maybe_busy
        return queues

    async def hold_finished_jobs(self) -> None:
        """From now on TurboFan's jobs wait for `finalize`."""
        if "turbofan" in self._queues:
            await self.thread.send(SetFinalize(self._queues["turbofan"], False))

    async def wait_for_background(self) -> None:
        """%WaitForBackgroundOptimization."""
        for tier in self._queues:
            await self._await_tasks(tier)

    async def flush(self, blocking: bool = True) -> None:
        """Discard jobs. One that is running is not interrupted, and without blocking it arrives."""
        for tier in self._queues:
            await self._flush_input(tier)
            if blocking:
                await self._await_tasks(tier)
            await self._flush_output(tier)

    async def tear_down(self) -> None:
        await self.thread.start_teardown()
        for tier in self._queues:
            await self._flush_input(tier, close=True)
            # A worker that wants a collection is now refused, so Maglev need not park for this.
            await self._await_tasks(tier, park=tier == "turbofan")
            await self._flush_output(tier)
        for worker in self.pool.threads:
            await self.thread.join(worker)

    async def block_at(self, phase: str) -> None:
        """%BlockAt. Waiting for the jobs lifts the block, as its timeout would."""
        if queue := self._queue_of(phase):
            await self.thread.send(BlockAt(queue, phase))

    async def wait_until_blocked(self, phase: str) -> bool:
        """%WaitUntilBlocked. Returns False if no job can get to the phase."""
        if not (queue := self._queue_of(phase)):
            return False
        async with self.thread.parked():
            return bool(await self.thread.send(WaitUntilBlocked(queue, phase, self.pool.workers)))

    async def resume(self, phase: str) -> None:
        """%Resume."""
        if queue := self._queue_of(phase):
            await self.thread.send(Resume(queue, phase))

    def _queue_of(self, phase: str) -> str | None:
        assert self.pool.blockable, "the pool was made without `blockable`"
        return self._queues.get(TIER_OF_PHASE.get(phase, ""))

    async def _await_tasks(self, tier: str, park: bool = True) -> None:
        if not self._maybe_busy[tier]:
            return
        self._maybe_busy[tier] = False
        if self.pool.blockable:
            await self.thread.send(Resume(self._queues[tier], None))
        # Parked, so that a worker which needs a collection is refused rather than left waiting.
        async with self.thread.parked() if park else nullcontext():
            await self.thread.send(AwaitCompileTasks(self._queues[tier]))

    async def _take_finished_jobs(self, tier: str) -> tuple[ExecutedJob, ...]:
        if all(tier != each for _, each in self._outstanding.values()):
            return ()
        jobs: tuple[ExecutedJob, ...] = await self.thread.send(TakeFinishedJobs(self._queues[tier]))
        return jobs

    async def _flush_input(self, tier: str, close: bool = False) -> None:
        for job in await self.thread.send(FlushInputQueue(self._queues[tier], close)):
            await self._end(job.number, "discarded", "flushed")

    async def _flush_output(self, tier: str) -> None:
        for job in await self._take_finished_jobs(tier):
            await self._end(job.number, "discarded", "flushed")

    async def _end(self, number: int, stage: str, reason: str = "") -> None:
        function, tier = self._outstanding.pop(number)
        self.thread.note("job", tier=tier, function=function, stage=stage, reason=reason)
        await self.thread.destroy(handles_of(number))
