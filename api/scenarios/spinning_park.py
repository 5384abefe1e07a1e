from typing import Literal

import safepoint as sp


@sp.scenario
def spinning_park(isolate: sp.Isolate, *, fix: Literal["none", "collect-anyway"] = "none") -> None:
    """A cancelled request leaves CollectionRequested set, and main's next Park spins for ever."""
    if fix != "none":
        isolate.patch(fix)

    @isolate.background
    async def job(thread: sp.Thread) -> None:
        async with thread.unparked():
            await thread.allocate()

    @isolate.background(registered=False)
    async def newcomer(thread: sp.Thread) -> None:
        async with thread.local_heap():  # Any new compile task holds local_heaps_mutex briefly.
            pass

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        # No collection: the start of incremental marking, say. If main has to wait for the mutex,
        # it parks, and cancels the job's request.
        async with thread.safepoint_scope():
            pass
        await thread.parked_join(job)
