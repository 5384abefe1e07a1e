"""The live driver: request and reply beside anyio's streams, and its growth with the threads."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import anyio
from measure import Row, call

import safepoint as sp


async def polls(count: int, trace: Path | None = None) -> None:
    async with sp.live(trace=trace) as isolate, isolate.attach(main=True) as thread:
        for _ in range(count):
            await thread.poll()


async def streams(count: int) -> None:
    ask, requests = anyio.create_memory_object_stream[int](1)
    answer, replies = anyio.create_memory_object_stream[int](1)

    async def serve() -> None:
        async for request in requests:
            await answer.send(request)

    with requests, answer, replies:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(serve)
            with ask:
                for number in range(count):
                    await ask.send(number)
                    await replies.receive()


async def crowd(threads: int, safepoints: int) -> None:
    """Every thread is Running when a safepoint begins, so each stops and wakes them all."""
    go, all_running, running = anyio.Event(), anyio.Event(), 0

    async def work() -> None:
        """Stands for what a compiler does between two polls."""
        nonlocal running
        running += 1
        if running % threads == 0:
            all_running.set()
        await go.wait()

    async def compiler(name: str) -> None:
        async with isolate.attach(name) as thread, thread.unparked():
            for _ in range(safepoints):
                await work()
                await thread.poll()

    async with sp.live() as isolate, anyio.create_task_group() as tasks:
        for number in range(threads):
            tasks.start_soon(compiler, f"compiler-{number}")
        async with isolate.attach(main=True) as main:
            for _ in range(safepoints):
                await all_running.wait()
                async with anyio.create_task_group() as collection:
                    collection.start_soon(main.collect)
                    await isolate.run_until_blocked(main, timeout=None)
                    go.set()
                    go, all_running = anyio.Event(), anyio.Event()


def rows(scratch: Path, quick: bool) -> Iterator[Row]:
    count = 5_000 if quick else 30_000
    for backend in ("asyncio", "trio"):
        run = partial(anyio.run, backend=backend)
        peer = call(partial(run, streams, count))
        feature = f"{count:,} requests and replies, live on {backend}"
        ours = call(partial(run, polls, count))
        yield Row(feature, "sp.live", ours, "anyio memory streams", peer, target=2)
        ours = call(partial(run, polls, count, scratch / "live.jsonl"))
        yield Row(f"{feature}, each written out", "sp.live(trace=)", ours, "the same streams", peer)
    safepoints = 10 if quick else 100
    for backend in ("asyncio", "trio"):
        few, many = (
            call(partial(anyio.run, crowd, threads, safepoints, backend=backend), repeat=1)
            for threads in (100, 1000)
        )
        feature = f"{safepoints} safepoints that each stop {{}} threads, on {backend}"
        yield Row(feature.format(100), "sp.live", few, growth=many.seconds / few.seconds)
        yield Row(feature.format("1,000"), "sp.live", many)
