"""The compiler threads of an isolate, and the queues that feed them."""

from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial

from ...protocol.jobs import (
    AwaitResume,
    EndCompileTask,
    JobQueues,
    NextJob,
    QueueFinishedJob,
    ReachPhase,
)
from ..isolate import Isolate
from ..process import PersistentHandles
from ..thread import Thread
from .job import MakePipeline, execute

INSTALL_INTERRUPTS = {"maglev": "INSTALL_MAGLEV_CODE", "turbofan": "INSTALL_CODE"}


def handles_of(job: int) -> PersistentHandles:
    return PersistentHandles(f"container:job-{job}")


class CompilerPool:
    """Adds `workers` threads for each tier in `pipelines`. Make it while declaring a scenario.

    `allocation_fails` says whether allocating Maglev's code object needs a collection; None leaves
    that to the schedule. `blockable` lets `Compilers.block_at` hold workers, at a step per phase.
    Without `repeats_steps` a job polls only once between two reads of the heap, and stays Parked
    from the last of those until it assembles its code.
    """

    def __init__(
        self,
        isolate: Isolate,
        pipelines: Mapping[str, MakePipeline],
        workers: int = 1,
        *,
        allocation_fails: bool | None = None,
        blockable: bool = False,
        repeats_steps: bool = True,
    ) -> None:
        self.pipelines = dict(pipelines)
        self.workers = workers
        self.allocation_fails = allocation_fails
        self.blockable = blockable
        self.repeats_steps = repeats_steps
        self.queues = {tier: isolate.cell(f"{tier}-queue", JobQueues()) for tier in pipelines}
        self.threads = [
            isolate.background(self._work, tier, name=tier if workers == 1 else f"{tier}-{n + 1}")
            for tier in pipelines
            for n in range(workers)
        ]

    async def _work(self, thread: Thread, tier: str) -> None:
        while await self._run_next_job(thread, tier):
            await thread.send(EndCompileTask(self.queues[tier]))

    async def _run_next_job(self, thread: Thread, tier: str) -> bool:
        queue = self.queues[tier]
        job = await thread.send(NextJob(queue))
        if job is None:
            return False
        reach = partial(self._reach, thread, queue)
        make_pipeline = self.pipelines[tier]
        async with thread.attached(handles_of(job.number)):
            executed = await execute(
                thread, job, make_pipeline, reach, self.allocation_fails, self.repeats_steps
            )
        # Even a failed job goes back, so that main can clear the function's mark.
        if await thread.send(QueueFinishedJob(queue, executed)):
            await thread.request_interrupt(INSTALL_INTERRUPTS[tier])
        return True

    async def _reach(self, thread: Thread, queue: str, phase: str) -> None:
        await thread.pause_point(phase)
        if self.blockable and await thread.send(ReachPhase(queue, phase)):
            async with nullcontext() if thread.is_parked else thread.parked():
                await thread.send(AwaitResume(queue, phase))
