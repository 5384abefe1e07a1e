from typing import Literal

import safepoint as sp


@sp.scenario
def aliased_handles(
    isolate: sp.Isolate, *, fix: Literal["none", "compare-objects"] = "none"
) -> None:
    """A GC makes two of a compiler's handles point to one string.

    From a regression test of V8.
    """
    # Two equal strings, of which only one is internalised. A handle is a slot that a GC rewrites.
    first = isolate.variable("handle-1", "a copy", on_heap=True)
    second = isolate.variable("handle-2", "the internalised string", on_heap=True)
    folded: sp.Variable[bool | None] = isolate.variable("job.folded_comparison", None)

    @isolate.task
    async def shortcut_thin_string(thread: sp.Thread) -> None:
        await thread.write(first, await thread.read(second))

    @isolate.background
    async def compiler(thread: sp.Thread) -> None:
        async with thread.unparked():
            left, right = await thread.read(first), await thread.read(second)
            # Two internalised strings are equal only if they are one object. The bug asks
            # instead whether the handles are one slot.
            if "internalised" in left and "internalised" in right:
                same = left == right if fix == "compare-objects" else first is second
                await thread.write(folded, same)

    @isolate.main
    async def main(thread: sp.Thread) -> object:
        # Once it is internalised, the copy only forwards, and the next GC bypasses it.
        async with thread.gc_epilogue_callback(shortcut_thin_string):
            await thread.collect()
        await thread.parked_join(compiler)
        result = await thread.read(folded)
        await thread.check(result is not False, "the code says that two equal strings differ")
        return result
