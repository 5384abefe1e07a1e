from typing import Literal

import safepoint as sp


@sp.scenario
def julia_lock_wait(isolate: sp.Isolate, *, fix: Literal["none", "park"] = "none") -> None:
    """A thread waits for a runtime lock without entering the GC-safe state.

    Reported in https://github.com/JuliaLang/julia/issues/56638.
    """
    mutex = isolate.mutex("runtime_lock")

    @isolate.background
    async def holder(thread: sp.Thread) -> None:
        async with thread.unparked(), thread.parked_lock(mutex):
            await thread.poll()

    @isolate.background
    async def waiter(thread: sp.Thread) -> None:
        wait = thread.parked_lock if fix == "park" else thread.lock
        async with thread.unparked(), wait(mutex):
            await thread.access_heap()

    @isolate.main
    async def collector(thread: sp.Thread) -> None:
        await thread.collect()
