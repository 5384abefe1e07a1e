from typing import Literal

import safepoint as sp


@sp.scenario
def left_trimming(isolate: sp.Isolate, *, fix: Literal["none", "not-during-jobs"] = "none") -> None:
    """Main moves an array's start while a compile job has a handle to it.

    Reported in https://github.com/electron/electron/pull/29785.
    """
    start = isolate.variable("backing_store", "elements", atomic=True, on_heap=True)
    has_jobs = isolate.variable("dispatcher.has_jobs", True)

    @isolate.background
    async def compiler(thread: sp.Thread) -> None:
        async with thread.unparked(), thread.handle_scope():
            handle = await thread.local_handle(start)
            found = await thread.read_through(handle)
            await thread.check(found == "elements", "the handle points to filler")

    async def shift(thread: sp.Thread) -> str:
        if fix == "not-during-jobs" and await thread.read(has_jobs):
            return "copied"
        await thread.write(start, "filler")  # With no safepoint, so no handle is updated.
        return "trimmed"

    @isolate.main
    async def main(thread: sp.Thread) -> tuple[str, str]:
        during = await shift(thread)
        await thread.parked_join(compiler)
        await thread.write(has_jobs, False)
        return during, await shift(thread)
