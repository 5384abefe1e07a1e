from typing import Literal

import safepoint as sp


@sp.scenario
def lost_failed_job(
    isolate: sp.Isolate, *, fix: Literal["none", "queue-failed-jobs"] = "none"
) -> None:
    """A failed Maglev job never reaches main, so its function stays marked as tiering.

    From a regression test of V8. Node 24 meets parked-job-destruction first.
    """
    in_progress = isolate.variable("tiering_in_progress", False, on_heap=True)
    strong_roots = isolate.variable("strong_roots", 1, on_heap=True)
    pool = isolate.worker_pool()
    # None: the job goes back to main, as a failed TurboFan job always has.
    destroyed = isolate.version.failed_maglev_job if fix == "none" else None

    @isolate.task
    async def finalize(thread: sp.Thread) -> None:
        await thread.write(in_progress, False)

    @isolate.task
    async def compile_job(thread: sp.Thread) -> None:
        async with thread.unparked():
            failed = await thread.choose(2, "the compile fails")
        if not failed or destroyed is None:
            await thread.post_task(finalize)
        elif destroyed == "Parked":
            await thread.write(strong_roots, 0)
        else:
            async with thread.unparked():
                await thread.write(strong_roots, 0)

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        await thread.write(in_progress, True)
        await thread.post_worker_task(pool, compile_job)
        async with thread.parked():
            await thread.drain(pool)
        await thread.run_foreground_tasks()
        await thread.check(not await thread.read(in_progress), "it will never be optimised again")
