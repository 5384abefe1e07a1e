from typing import Literal

import safepoint as sp


@sp.scenario
def forked_pool(isolate: sp.Isolate, *, fix: Literal["none", "single-threaded"] = "none") -> None:
    """A forked child waits for pool workers that exist only in its parent.

    Reported in https://github.com/rubyjs/mini_racer/issues/175.
    """
    pool = isolate.worker_pool()

    @isolate.task
    async def compile_job(thread: sp.Thread) -> None:
        async with thread.unparked_if_on_background():
            await thread.access_heap()

    async def fork(thread: sp.Thread) -> None:
        # Only the caller lives on in the child, which inherits the queue as it stands.
        await thread.shut_down(pool)

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        if fix == "single-threaded":
            await thread.post_task(compile_job)
        else:
            await thread.post_worker_task(pool, compile_job)
        await fork(thread)

        # The child disposes of the isolate, which waits for its compile jobs.
        await thread.run_foreground_tasks()
        await thread.start_teardown()
        await thread.drain(pool)
