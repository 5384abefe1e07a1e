from typing import Literal

import safepoint as sp

Fix = Literal[
    "none",
    "teardown-first",
    "teardown-last",
    "parked-join",
    "turbofan-only",
    "no-background-allocation",
]


@sp.scenario
def node_exit_hang(
    isolate: sp.Isolate, *, fix: Fix = "none", workers: int = 2, hard_limit: bool = False
) -> None:
    """process.exit() joins the worker pool while a compile job waits for a GC.

    Reported in https://github.com/nodejs/node/issues/64274.
    """
    if hard_limit:
        isolate.limit_heap(1)
    pool = isolate.node_pool(workers)
    compiling = isolate.semaphore("compiling")
    compilers = isolate.version.compilers
    if fix == "turbofan-only":  # --no-maglev --no-concurrent-sparkplug
        compilers = ("turbofan",)
    elif fix == "no-background-allocation":  # Also --no-concurrent-recompilation
        compilers = ()

    @isolate.task
    async def compile_job(thread: sp.Thread) -> None:
        await thread.release(compiling)
        if compilers:  # Each allocates: code, or in TurboFan a string that it has folded.
            async with thread.local_heap(), thread.unparked():
                await thread.allocate()

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        await thread.allocate(fails=False)  # Garbage, which fills a heap that has a hard limit.
        for _ in range(workers):
            await thread.post_worker_task(pool, compile_job)
        await thread.acquire(compiling)  # The script runs on until a job has started.

        # process.exit()
        if fix == "teardown-first":
            await thread.start_teardown()
        if fix == "parked-join":
            async with thread.parked():
                await thread.shut_down(pool)
        else:
            await thread.shut_down(pool)
        if fix == "teardown-last":
            await thread.start_teardown()
