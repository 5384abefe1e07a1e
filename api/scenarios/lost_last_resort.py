from typing import Literal

import safepoint as sp


@sp.scenario
def lost_last_resort(
    isolate: sp.Isolate, *, fix: Literal["none", "keep-request-bit"] = "none"
) -> None:
    """An ordinary GC clears CollectionRequested, so main parks with a last-resort waiter asleep."""
    if fix != "none":
        isolate.patch(fix)

    @isolate.background
    async def job(thread: sp.Thread) -> None:
        async with thread.unparked():
            await thread.collect("last resort")  # An allocation's third try.

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        await thread.collect()
        await thread.parked_join(job)
