"""The queue lock of Mellor-Crummey and Scott. Each thread spins on a flag of its own."""

import safepoint as sp


@sp.scenario
def mcs_lock(isolate: sp.Isolate, *, n: int = 3, broken: bool = False) -> None:
    """Each of n threads locks once.

    Broken: a thread raises its flag only after it has linked itself to its predecessor.
    """
    nobody = n
    tail = isolate.variable("tail", nobody, atomic=True)
    successor = [isolate.variable(f"next{i}", nobody, atomic=True) for i in range(n)]
    waiting = [isolate.variable(f"waiting{i}", False, atomic=True) for i in range(n)]
    inside = isolate.variable("inside", False, atomic=True)

    async def worker(thread: sp.Thread, me: int) -> None:
        if (before := await thread.exchange(tail, me)) != nobody:
            if broken:
                await thread.write(successor[before], me)
                await thread.write(waiting[me], True)
            else:
                await thread.write(waiting[me], True)
                await thread.write(successor[before], me)
            await thread.wait_until(waiting[me], False)
        assert await thread.compare_exchange(inside, False, True), "two threads hold the lock"
        await thread.write(inside, False)
        if (after := await thread.read(successor[me])) == nobody:
            if await thread.compare_exchange(tail, me, nobody):
                return
            while (after := await thread.read(successor[me])) == nobody:
                pass
        await thread.write(waiting[after], False)

    for me in range(n):
        isolate.background(worker, me)
