"""The filter lock: Peterson's algorithm for n threads."""

import safepoint as sp


@sp.scenario
def filter_lock(isolate: sp.Isolate, *, n: int = 3, broken: bool = False) -> None:
    """Each of n threads locks once.

    Broken: a thread names itself victim before it raises its level.
    """
    level = [isolate.variable(f"level{i}", 0, atomic=True) for i in range(n)]
    victim = [isolate.variable(f"victim{i}", 0, atomic=True) for i in range(n)]
    inside = isolate.variable("inside", False, atomic=True)

    async def worker(thread: sp.Thread, me: int) -> None:
        for stage in range(1, n):
            if broken:
                await thread.write(victim[stage], me)
                await thread.write(level[me], stage)
            else:
                await thread.write(level[me], stage)
                await thread.write(victim[stage], me)
            for k in range(n):
                while (
                    k != me
                    and await thread.read(level[k]) >= stage
                    and await thread.read(victim[stage]) == me
                ):
                    pass
        assert await thread.compare_exchange(inside, False, True), "two threads hold the lock"
        await thread.write(inside, False)
        await thread.write(level[me], 0)

    for me in range(n):
        isolate.background(worker, me)
