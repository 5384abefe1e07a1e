from typing import Literal

import safepoint as sp


@sp.scenario
def lost_wakeup(isolate: sp.Isolate, *, fix: Literal["none", "wake-on-refusal"] = "none") -> None:
    """A second request sets the bit again before the first waiter has seen it clear."""
    if fix != "none":
        isolate.patch(fix)

    async def job(thread: sp.Thread) -> None:
        async with thread.unparked():
            await thread.allocate()

    jobs = [isolate.background(job, name=f"job-{n}") for n in (1, 2)]

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        async with thread.parked():  # As in a blocking flush of the compilers.
            for each in jobs:
                await thread.join(each)
