from typing import Literal

import safepoint as sp


@sp.scenario
def jsc_atomic_wait(isolate: sp.Isolate, *, fix: Literal["none", "sliced-wait"] = "none") -> None:
    """A worker that is blocked in an atomic wait never joins a stop-the-world.

    Reported in https://github.com/WebKit/WebKit/pull/64177.
    """
    address = isolate.semaphore("memory_cell")

    @isolate.background
    async def worker(thread: sp.Thread) -> None:
        async with thread.unparked():
            # memory.atomic.wait32
            while not await thread.acquire(address, timeout=0.05 if fix == "sliced-wait" else None):
                await thread.poll()

    @isolate.main
    async def debugger(thread: sp.Thread) -> None:
        async with thread.safepoint_scope():
            await thread.pause_point("the world is stopped")
        await thread.release(address)  # memory.atomic.notify
