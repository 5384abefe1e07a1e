from typing import Literal

import safepoint as sp

Fix = Literal["none", "black-allocation", "on-hold", "both"]


@sp.scenario
def half_built_object(isolate: sp.Isolate, *, fix: Fix = "none") -> None:
    """A marker scans an object that is still being built.

    Fixed in V8's commit 2bed5a290c.
    """
    removed = [each for each in ("black-allocation", "on-hold") if fix not in (each, "both")]
    graph = sp.ObjectGraph(isolate, without=removed)
    host = graph.object("host", field=None)
    graph.root("global", host)
    objects = graph.unallocated("old", "value"), graph.unallocated("young", "value", young=True)

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        await graph.start_marking(thread)
        new = objects[await thread.choose(2, "young?")]
        await graph.allocate(thread, new)
        # With no fence between them, a marker may see these two stores in this order.
        await graph.store(thread, host.field, new)
        await graph.store(thread, new.value, 0)
        await graph.finish_marking(thread)

    graph.mutators(main)
