from typing import Literal

import safepoint as sp


@sp.scenario
def unmarked_map(isolate: sp.Isolate, *, fix: Literal["none", "barrier-if-old"] = "none") -> None:
    """A new object's map is stored with no barrier, though the object is born black.

    Fixed in V8's commit b853d7fbb3.
    """
    graph = sp.ObjectGraph(isolate, tricolour=False)
    local = graph.handle("local", graph.object("map"))
    objects = graph.unallocated("old", "map"), graph.unallocated("young", "map", young=True)

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        await graph.start_marking(thread)
        young = await thread.choose(2, "young?")
        await graph.allocate(thread, new := objects[young])
        barrier = fix == "barrier-if-old" and not young
        await graph.store(thread, new.map, await thread.read(local), barrier=barrier)
        await thread.write(local, new)
        await graph.finish_marking(thread)

    graph.mutators(main)
