from typing import Literal

import safepoint as sp


@sp.scenario
def regexp_last_index(isolate: sp.Isolate, *, fix: Literal["none", "barrier"] = "none") -> None:
    """A RegExp's lastIndex is taken for a Smi, so a HeapNumber is stored with no barrier.

    CVE-2022-1310, fixed in https://github.com/electron/electron/pull/33831.
    """
    graph = sp.ObjectGraph(isolate, tricolour=False)
    regexp = graph.object("regexp", last_index=0)
    graph.root("global", regexp)
    number = graph.unallocated("heap_number", young=True)

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        await graph.start_marking(thread)
        index: int | sp.Object = 1
        if await thread.choose(2, "is the index too large for a Smi?"):
            await graph.allocate(thread, number)
            index = number
        await graph.store(thread, regexp.last_index, index, barrier=fix == "barrier")
        await graph.finish_marking(thread)

    graph.mutators(main)
