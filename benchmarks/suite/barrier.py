"""A barrier that is used again and again, by reversing its sense."""

import safepoint as sp

ROUNDS = 3


@sp.scenario
def barrier(isolate: sp.Isolate, *, n: int = 3, broken: bool = False) -> None:
    """Each of n threads notes its round and then passes the barrier, three times.

    Broken: the last to arrive lets the others go before it has reset the count.
    """
    count = isolate.variable("count", 0, atomic=True)
    sense = isolate.variable("sense", False, atomic=True)
    last = isolate.variable("last", None, atomic=True)
    reached = [isolate.variable(f"round{i}", 0, atomic=True) for i in range(n)]

    async def worker(thread: sp.Thread, me: int) -> None:
        for turn in range(1, ROUNDS + 1):
            await thread.write(reached[me], turn)
            await thread.write(last, me)
            if await thread.fetch_add(count, 1) < n - 1:
                await thread.wait_until(sense, turn % 2 == 1)
            elif broken:
                await thread.write(sense, turn % 2 == 1)
                await thread.write(count, 0)
            else:
                await thread.write(count, 0)
                await thread.write(sense, turn % 2 == 1)
            other = await thread.read(last)
            assert await thread.read(reached[other]) >= turn, "a thread is left behind"

    for me in range(n):
        isolate.background(worker, me)
