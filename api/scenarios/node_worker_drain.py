from typing import Literal

import safepoint as sp


@sp.scenario
def node_worker_drain(
    isolate: sp.Isolate,
    *,
    fix: Literal["none", "timed-wait"] = "none",
    workers: int = 1,
    spare: int = 0,
) -> None:
    """A Worker's compile jobs hang the drain of the main isolate, which shares their pool.

    It is node-drain-tasks across two isolates: the main one compiles nothing.
    """
    pool = isolate.node_pool(workers + spare)
    other = isolate.add_isolate("Worker")

    @other.task
    async def compile_job(thread: sp.Thread) -> None:
        async with thread.local_heap(), thread.unparked():
            await thread.allocate()

    @isolate.task
    async def gc_helper(thread: sp.Thread) -> None:
        """A parallel phase of a GC posts helpers, and leaves queued those that have not started."""

    async def drain_tasks(thread: sp.Thread) -> None:
        await thread.run_foreground_tasks()
        while not await thread.drain(pool, timeout=0.001 if fix == "timed-wait" else None):
            await thread.run_foreground_tasks()

    @other.main
    async def worker_main(thread: sp.Thread) -> None:
        for _ in range(workers):
            await thread.post_worker_task(pool, compile_job)
        await drain_tasks(thread)
        await thread.start_teardown()

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        await thread.post_worker_task(pool, gc_helper, priority="user-blocking")
        await drain_tasks(thread)
        await thread.join(worker_main)
        await thread.start_teardown()
        await thread.shut_down(pool)
