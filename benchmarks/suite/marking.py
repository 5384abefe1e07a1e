"""Concurrent tri-colour marking with Dijkstra's insertion barrier."""

import safepoint as sp

WHITE, GREY, BLACK = range(3)
NIL = -1


class Push(sp.Message, frozen=True):
    item: int

    def rule(self, items):
        return items | {self.item}, None


class Pop(sp.Message, frozen=True):
    def rule(self, items):
        return (items - {min(items)}, min(items)) if items else (items, NIL)


@sp.scenario
def marking(isolate: sp.Isolate, *, n: int = 2, broken: bool = False) -> None:
    """Two markers trace n chains of three objects, while n mutators each unlink a middle object.

    Broken: the barrier looks at the host's colour before the store, not after it.
    """
    roots = range(0, 3 * n, 3)
    slot = [
        isolate.variable(f"slot{o}", NIL if o % 3 == 2 else o + 1, atomic=True)
        for o in range(3 * n)
    ]
    colour = [
        isolate.variable(f"colour{o}", WHITE if o % 3 else GREY, atomic=True) for o in range(3 * n)
    ]
    worklist = isolate.cell("worklist", frozenset(roots))

    async def shade(thread: sp.Thread, o: int) -> None:
        if o != NIL and await thread.compare_exchange(colour[o], WHITE, GREY):
            await thread.send(Push(worklist, o))

    async def marker(thread: sp.Thread) -> None:
        while (o := await thread.send(Pop(worklist))) != NIL:
            await thread.write(colour[o], BLACK)
            await shade(thread, await thread.read(slot[o]))

    async def mutator(thread: sp.Thread, root: int) -> None:
        last = await thread.read(slot[root + 1])
        if not broken:
            await thread.write(slot[root], last)
        if await thread.read(colour[root]) == BLACK:
            await shade(thread, last)
        if broken:
            await thread.write(slot[root], last)
        await thread.write(slot[root + 1], NIL)

    others = [isolate.background(mutator, root) for root in roots]
    others += [isolate.background(marker) for _ in range(2)]

    @isolate.main
    async def pause(thread: sp.Thread) -> None:
        for other in others:
            await thread.join(other)
        await marker(thread)
        for o in roots:
            while o != NIL:
                assert await thread.read(colour[o]) == BLACK, "a live object is not marked"
                o = await thread.read(slot[o])
