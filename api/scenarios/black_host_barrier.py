from typing import Literal

import safepoint as sp


@sp.scenario
def black_host_barrier(isolate: sp.Isolate, *, fix: Literal["none", "any-host"] = "none") -> None:
    """The barrier skips a host that is not black, though a marker has loaded its slot already.

    Fixed in V8's commit bd3d091dba.
    """
    removed = ["barrier-on-any-host"] if fix == "none" else []
    graph = sp.ObjectGraph(isolate, tricolour=False, without=removed)
    host = graph.object("host", field=None)
    graph.root("global", host)
    local = graph.handle("local", graph.object("value"))

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        await graph.start_marking(thread)
        await graph.store(thread, host.field, await thread.exchange(local, None))
        await graph.finish_marking(thread)

    graph.mutators(main)
