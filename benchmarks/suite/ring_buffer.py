"""Vyukov's bounded queue for many producers and consumers. Each slot has a sequence number."""

import safepoint as sp

SLOTS = 2


@sp.scenario
def ring_buffer(isolate: sp.Isolate, *, n: int = 2, broken: bool = False) -> None:
    """Each of n producers adds one item, and each of n consumers takes one.

    Broken: a producer publishes a slot before it has filled it.
    """
    head, tail = (isolate.variable(name, 0, atomic=True) for name in ("head", "tail"))
    sequence = [isolate.variable(f"sequence{i}", i, atomic=True) for i in range(SLOTS)]
    item = [isolate.variable(f"item{i}", -1, atomic=True) for i in range(SLOTS)]

    async def claim(thread: sp.Thread, end: sp.Variable[int], ahead: int) -> int:
        while True:
            at = await thread.read(end)
            ready = await thread.read(sequence[at % SLOTS]) == at + ahead
            if ready and await thread.compare_exchange(end, at, at + 1):
                return at

    async def producer(thread: sp.Thread) -> None:
        at = await claim(thread, tail, 0)
        if broken:
            await thread.write(sequence[at % SLOTS], at + 1)
            await thread.write(item[at % SLOTS], at)
        else:
            await thread.write(item[at % SLOTS], at)
            await thread.write(sequence[at % SLOTS], at + 1)

    async def consumer(thread: sp.Thread) -> None:
        at = await claim(thread, head, 1)
        assert await thread.read(item[at % SLOTS]) == at, "the wrong item is taken"
        await thread.write(sequence[at % SLOTS], at + SLOTS)

    for _ in range(n):
        isolate.background(producer)
        isolate.background(consumer)
