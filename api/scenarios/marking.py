"""Each thread tries to hide `payload` from the markers, by moving the one pointer to it.

    global -> table -> holder -> payload -> leaf

Main moves it into the table, into a handle or into a new young object. A compile job, whose
LocalHeap may be added and removed at any moment, moves it into new code.
"""

import safepoint as sp


@sp.scenario
def marking(
    isolate: sp.Isolate, *, markers: int = 1, segment: int = 1, tricolour: bool = True
) -> None:
    """Markers trace a graph of objects, while main and a compile job change it."""
    graph = sp.ObjectGraph(isolate, markers=markers, segment=segment, tricolour=tricolour)
    holder = graph.object("holder", next=graph.object("payload", next=graph.object("leaf")))
    table = graph.object("table", next=holder, kept=None)
    box = graph.unallocated("box", "value", young=True)
    code = graph.unallocated("code", "constant")
    graph.root("global", table)
    handle = graph.handle("handle")

    @isolate.background(started=False, registered=False)
    async def compiler(thread: sp.Thread) -> None:
        async with graph.local_heap(thread), thread.unparked():
            await graph.allocate(thread, code)
            # No fence keeps an object's initialisation before the store that publishes it.
            await graph.store(thread, table.kept, code)
            await graph.store(thread, code.constant, await graph.load(thread, holder.next))
            await graph.store(thread, holder.next, None)
            await thread.poll()

    @isolate.main
    async def main(thread: sp.Thread) -> tuple[str, ...]:
        await thread.start(compiler)
        await graph.start_marking(thread)
        move = ("nowhere", "table", "handle", "box")[await thread.choose(4, "move")]
        if move != "nowhere":
            payload = await graph.load(thread, holder.next)
            if move == "table":
                await graph.store(thread, table.kept, payload)
            elif move == "handle":
                await thread.write(handle, payload)
            else:
                await graph.allocate(thread, box, value=None)
                await graph.store(thread, table.kept, box)
                # Compiled code skips the barrier on the young object that it has just allocated.
                await graph.store(thread, box.value, payload, barrier=False)
            await graph.store(thread, holder.next, None)
        if await thread.choose(2, "take a step?"):
            await graph.step(thread)
        return await graph.finish_marking(thread)

    graph.mutators(main, compiler)
