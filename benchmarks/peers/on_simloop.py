"""on_simloop.py RUNS: prints the seconds that simloop takes for random schedules of lock(4)."""

import asyncio
import gc
import sys
from time import perf_counter

from simloop import explore


async def lock():
    mutex, counter = asyncio.Lock(), 0

    async def incrementer():
        nonlocal counter
        for _ in range(2):
            async with mutex:
                seen = counter
                await asyncio.sleep(0)  # Without a turn of the loop there is nothing to schedule.
                counter = seen + 1

    await asyncio.gather(*(incrementer() for _ in range(4)))
    assert counter == 8


gc.freeze()
start = perf_counter()
assert explore(lock, range(int(sys.argv[1]))) is None
print(perf_counter() - start)
