"""Programs from the model-checking literature. Each thread returns what it read."""

import safepoint as sp


@sp.scenario
def readers(isolate: sp.Isolate, *, n: int = 3) -> None:
    """One thread writes x, and n read it once: 2**n outcomes."""
    x = isolate.variable("x", 0, atomic=True)

    @isolate.background
    async def writer(thread: sp.Thread) -> None:
        await thread.write(x, 1)

    async def reader(thread: sp.Thread) -> int:
        return await thread.read(x)

    for _ in range(n):
        isolate.background(reader)


@sp.scenario
def lastzero(isolate: sp.Isolate, *, n: int = 3) -> None:
    """One thread looks for the last zero of an array while n others fill it."""
    array = [isolate.variable(f"a{i}", 0, atomic=True) for i in range(n + 1)]

    @isolate.background
    async def searcher(thread: sp.Thread) -> list[int]:
        seen = []
        for element in reversed(array):
            seen.append(await thread.read(element))
            if seen[-1] == 0:
                break
        return seen

    async def filler(thread: sp.Thread, j: int) -> int:
        before = await thread.read(array[j - 1])
        await thread.write(array[j], before + 1)
        return before

    for j in range(1, n + 1):
        isolate.background(filler, j)


@sp.scenario
def indexer(isolate: sp.Isolate, *, n: int = 12) -> None:
    """Threads insert into a hash table by compare-exchange. From 12 threads on they collide."""
    table = [isolate.variable(f"slot{i}", 0, atomic=True) for i in range(128)]

    async def inserter(thread: sp.Thread, t: int) -> list[int]:
        slots = []
        for m in range(1, 5):
            word = 11 * m + t
            slot = 7 * word % 128
            while not await thread.compare_exchange(table[slot], 0, word):
                slot = (slot + 1) % 128
            slots.append(slot)
        return slots

    for t in range(n):
        isolate.background(inserter, t)


@sp.scenario
def lock(isolate: sp.Isolate, *, n: int = 3) -> None:
    """Each thread increments a counter twice under one mutex: (2n)! / 2**n outcomes."""
    counter = isolate.variable("counter", 0, atomic=True)
    mutex = isolate.mutex("mutex")

    async def incrementer(thread: sp.Thread) -> list[int]:
        seen = []
        for _ in range(2):
            async with thread.lock(mutex):
                seen.append(await thread.read(counter))
                await thread.write(counter, seen[-1] + 1)
        return seen

    for _ in range(n):
        isolate.background(incrementer)


@sp.scenario
def counter(isolate: sp.Isolate, *, n: int = 3) -> None:
    """Each thread increments a counter three times, with no lock. This is hard to search."""
    total = isolate.variable("total", 0, atomic=True)

    async def incrementer(thread: sp.Thread) -> None:
        for _ in range(3):
            await thread.write(total, await thread.read(total) + 1)

    for _ in range(n):
        isolate.background(incrementer)
