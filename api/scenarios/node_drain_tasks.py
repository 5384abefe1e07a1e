from typing import Literal

import safepoint as sp

Fix = Literal["none", "user-blocking-only", "user-blocking-job", "signal", "no-drain", "timed-wait"]


@sp.scenario
def node_drain_tasks(
    isolate: sp.Isolate,
    *,
    fix: Fix = "none",
    workers: int = 2,
    spare: int = 0,
    hard_limit: bool = False,
) -> None:
    """Node drains worker tasks while a compile job waits for a GC.

    Reported in https://github.com/nodejs/node/issues/54918. Node 20 and 22 wait for the job itself.
    Later ones wait for an urgent task, which finds no thread once such jobs fill the pool.
    """
    if hard_limit:
        isolate.limit_heap(1)
    drained: Literal["user-blocking"] | None = "user-blocking" if "blocking" in fix else None
    pool = isolate.node_pool(workers + spare, drained=drained, broadcast=fix != "signal")

    @isolate.task
    async def compile_job(thread: sp.Thread) -> None:
        async with thread.local_heap(), thread.unparked():
            await thread.allocate()

    @isolate.task
    async def gc_helper(thread: sp.Thread) -> None:
        """A parallel phase of a GC posts helpers, and leaves queued those that have not started."""

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        await thread.allocate(fails=False)  # Garbage, which fills a heap that has a hard limit.
        for _ in range(workers):
            if fix == "user-blocking-job":  # --concurrent-maglev-high-priority-threads
                await thread.post_worker_task(pool, compile_job, priority="user-blocking")
            else:
                await thread.post_worker_task(pool, compile_job)
        await thread.post_worker_task(pool, gc_helper, priority="user-blocking")

        # The script has ended: NodePlatform::DrainTasks.
        await thread.run_foreground_tasks()
        if fix == "timed-wait":
            while not await thread.drain(pool, timeout=0.001):
                await thread.run_foreground_tasks()
        elif fix != "no-drain":
            await thread.drain(pool)

        # Isolate::Dispose, and then the platform's end.
        await thread.start_teardown()
        await thread.shut_down(pool)
