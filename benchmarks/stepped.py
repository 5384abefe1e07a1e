"""The stepped driver, the log, replay and start-up."""

import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import structlog
from measure import SAFEPOINT, Cost, Row, call, command

import safepoint as sp

REQUESTS = 200_000


def rows(scratch: Path, quick: bool) -> Iterator[Row]:
    yield _requests()
    yield _recording(scratch)
    yield from _long_trace(scratch, 100_000 if quick else 1_000_000)
    yield from _start_up()


def _reading(isolate: sp.Isolate, *, requests: int) -> None:
    variable = isolate.variable("x", 0, atomic=True)

    @isolate.background
    async def client(thread: sp.Thread) -> None:
        for _ in range(requests):
            await thread.read(variable)


def _on_simpy() -> None:
    import simpy

    world = simpy.Environment()
    requests, replies = simpy.Store(world), simpy.Store(world)

    def server():
        while True:
            replies.put((yield requests.get()))

    def client():
        for number in range(REQUESTS):
            requests.put(number)
            yield replies.get()

    world.process(server())
    world.run(world.process(client()))


def _requests() -> Row:
    def run(requests: int, repeat: int) -> Cost:
        params = {"requests": requests}
        return call(lambda: sp.run(_reading, params=params, max_steps=requests + 1), repeat)

    ours, peer = run(REQUESTS, 5), call(_on_simpy, 5) if find_spec("simpy") else None
    growth = run(10 * REQUESTS, 1).seconds / ours.seconds
    return Row(f"{REQUESTS:,} requests and replies", "API", ours, "SimPy", peer, 2, growth)


def _recording(scratch: Path) -> Row:
    """We run the scenario and write its events; structlog only writes the same events."""
    params, path = {"compilers": 4, "polls": 10_000, "collections": 500}, scratch / "ours.jsonl"
    events = sp.run("stress", params=params).events

    def on_structlog() -> None:
        with (scratch / "theirs.jsonl").open("w") as file:
            logger = structlog.wrap_logger(
                structlog.WriteLogger(file),
                processors=[structlog.processors.JSONRenderer()],
                wrapper_class=structlog.make_filtering_bound_logger(0),
            ).bind()
            for event in events:
                logger.info(**event)

    ours = call(lambda: sp.run("stress", params=params, trace=path), 5)
    feature = f"Run and record {len(events):,} events"
    return Row(feature, "API", ours, "structlog, writing only", call(on_structlog, 5), 2)


def _long_trace(scratch: Path, events: int) -> Iterator[Row]:
    path = scratch / "long.jsonl.gz"
    costs = []
    for size in (events, 10 * events):
        run = [SAFEPOINT, "run", "stress", "--set", f"polls={size // 4}", "--max-steps", 2 * size]
        costs.append((command([*run, "--trace", path], 1), command([SAFEPOINT, "replay", path], 1)))
    for verb, small, large in zip(("Record", "Replay"), *costs, strict=True):
        growth = large.seconds / small.seconds
        yield Row(f"{verb} {events:,} events", "command", small, growth=growth)
        yield Row(f"{verb} {10 * events:,} events", "command", large, memory_limit=200)


def _start_up() -> Iterator[Row]:
    for words, libraries in [(["--help"], "typer"), (["run", "maglev"], "typer, msgspec")]:
        baseline = command([sys.executable, "-c", f"import {libraries}"], 10)
        ours = command([SAFEPOINT, *words], 10)
        yield Row(" ".join(words), "command", ours, f"import {libraries}", baseline, 0.5)
