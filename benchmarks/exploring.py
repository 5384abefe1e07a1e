"""`runs=` on an async test: what a run costs, and how many runs a bug takes to find."""

import asyncio
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from time import perf_counter

from measure import Cost, Row
from plugin import pytest

import safepoint as sp

RUNS = 300
HEAD = """
import asyncio
import pytest

@pytest.fixture
def anyio_backend():
    return "asyncio"

@pytest.mark.{runner}
"""
EMPTY = """\
@pytest.mark.parametrize("number", range({count}))
async def test_nothing(number):
    pass
"""
EXPLORED = """\
@pytest.mark.safepoint(runs={count})
async def test_three_tasks_of_three_steps(isolate):
    lock = asyncio.Lock()

    async def work(name):
        async with isolate.attach(name) as thread, lock, thread.unparked():
            await thread.access_heap()

    await asyncio.gather(*map(work, "abc"))
"""


def cost_of_runs(folder: Path, runner: str, test: str, batches: int) -> Cost:
    """That of RUNS tests or runs, without pytest's start."""
    few, many = (
        pytest(folder, (HEAD + test).format(runner=runner, count=size))
        for size in (1, 1 + RUNS * batches)
    )
    return Cost((many - few) / batches)


async def is_far_ahead(seed: int, shuffle: bool | str, lead: int) -> bool:
    """The bug: one task of three takes `lead` steps before either other has taken one."""
    order = []

    async def work(thread: sp.Thread) -> None:
        for _ in range(lead):
            await thread.pause_point("step")
            order.append(thread.name)

    async with sp.live(seed=seed, shuffle=shuffle) as isolate:
        hare, *_ = (isolate.background(work) for _ in range(3))
    return order[:lead] == [hare.name] * lead


async def hunt(shuffle: bool | str, lead: int, finds: int) -> tuple[Cost, float]:
    """The mean time, and the mean number of runs, until the bug shows."""
    start, found = perf_counter(), 0
    for seed in count():
        found += await is_far_ahead(seed, shuffle, lead)
        if found == finds:
            break
    return Cost((perf_counter() - start) / finds), (seed + 1) / finds


def rows(scratch: Path, quick: bool) -> Iterator[Row]:
    for runner in ("asyncio", "anyio"):
        ours, peer = (
            cost_of_runs(scratch, runner, t, 2 if quick else 6) for t in (EXPLORED, EMPTY)
        )
        feature = f"{RUNS} runs of three tasks, under {runner}'s plugin"
        yield Row(feature, "runs=", ours, f"{RUNS} empty async tests", peer, target=0.5)
    for lead in (4,) if quick else (4, 6):
        (ours, runs), (peer, uniform) = (
            asyncio.run(hunt(shuffle, lead, 10 if quick else 20)) for shuffle in (True, "random")
        )
        feature = f"A bug that needs one task {lead} steps ahead: {runs:.0f} runs"
        yield Row(feature, "shuffle=True", ours, f"uniform: {uniform:.0f} runs", peer, target=2)
