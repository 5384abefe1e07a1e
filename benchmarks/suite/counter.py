"""Increments with no lock. However many are lost, the total is at least two."""

import safepoint as sp

TIMES = 3


@sp.scenario
def counter(isolate: sp.Isolate, *, n: int = 3, broken: bool = False) -> None:
    """Each of n threads increments three times.

    Broken: main trusts that one thread's three survive.
    """
    total = isolate.variable("total", 0, atomic=True)

    async def worker(thread: sp.Thread) -> None:
        for _ in range(TIMES):
            await thread.write(total, await thread.read(total) + 1)

    workers = [isolate.background(worker) for _ in range(n)]

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        for other in workers:
            await thread.join(other)
        assert (TIMES if broken else 2) <= await thread.read(total) <= TIMES * n
