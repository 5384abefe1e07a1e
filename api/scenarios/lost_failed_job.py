from typing import Literal

import safepoint as sp


@sp.scenario
def lost_failed_job(
    isolate: sp.Isolate, *, fix: Literal["none", "queue-failed-jobs"] = "none"
) -> None:
    """A failed Maglev job never reaches main, so its function stays marked as tiering.

    From a regression test of V8. The fix of parked-job-destruction is already applied.
    """
    in_progress = isolate.variable("tiering_in_progress", False, on_heap=True)
    pool = isolate.worker_pool()

    @isolate.task
    async def finalize(thread: sp.Thread) -> None:
        await thread.write(in_progress, False)

    @isolate.task
    async def compile_job(thread: sp.Thread) -> None:
        async with thread.unparked():
            failed = await thread.choose(2, "the compile fails")
        if failed and fix == "none":
            async with thread.unparked():
                await thread.pause_point("destroy the job")
        else:
            await thread.post_task(finalize)

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        await thread.write(in_progress, True)
        await thread.post_worker_task(pool, compile_job)
        async with thread.parked():
            await thread.drain(pool)
        await thread.run_foreground_tasks()
        await thread.check(not await thread.read(in_progress), "it will never be optimised again")
