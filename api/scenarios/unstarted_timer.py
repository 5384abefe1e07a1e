from typing import Literal

import safepoint as sp


@sp.scenario
def unstarted_timer(
    isolate: sp.Isolate, *, fix: Literal["none", "start-every-timer"] = "none"
) -> None:
    """A request for a GC starts no timer behind a last-resort request, and a CHECK aborts.

    V8 has fixed it since Node 26.
    """
    if fix != "none":
        isolate.patch(fix)

    async def job(thread: sp.Thread, reason: str) -> None:
        async with thread.unparked():
            await thread.collect(reason)

    isolate.background(job, "last resort", name="desperate")
    isolate.background(job, "allocation failure", name="ordinary")

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        await thread.poll()
        await thread.start_teardown()
