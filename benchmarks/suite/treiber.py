"""Treiber's stack over three nodes that are reused."""

import safepoint as sp

NODES = 3
NIL = NODES


@sp.scenario
def treiber(isolate: sp.Isolate, *, n: int = 3, broken: bool = False) -> None:
    """Each of n threads pops a node and pushes it back.

    Broken: a pop leaves the tag alone (ABA).
    """
    top = isolate.variable("top", (0, 0), atomic=True)
    link = [isolate.variable(f"link{i}", i + 1, atomic=True) for i in range(NODES)]

    async def worker(thread: sp.Thread) -> None:
        while True:
            node, tag = await thread.read(top)
            if node == NIL:
                return
            below = await thread.read(link[node])
            if await thread.compare_exchange(top, (node, tag), (below, tag if broken else tag + 1)):
                break
        while True:
            below, tag = await thread.read(top)
            await thread.write(link[node], below)
            if await thread.compare_exchange(top, (below, tag), (node, tag)):
                return

    workers = [isolate.background(worker) for _ in range(n)]

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        for other in workers:
            await thread.join(other)
        node, _ = await thread.read(top)
        for _ in range(NODES):
            assert node != NIL, "a node is lost"
            node = await thread.read(link[node])
        assert node == NIL, "the stack has a cycle"
