"""`analyze` beside a loop that only parses the same file, and the costs of `view` and `export`."""

import gzip
import json
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

from measure import SAFEPOINT, Row, command

import safepoint as sp

LOADS = "import json, sys\nfor line in open(sys.argv[1], encoding='utf-8'): json.loads(line)"
LOAD = "import json, sys; json.load(open(sys.argv[1], encoding='utf-8'))"
REAL = Path(__file__).parent.parent / "tests/data/node_traces/node24-worker.json.gz"
LOGS = REAL.parent.parent / "node_logs"
REGEX_LOOP = Path(__file__).parent / "peers/regex_loop.py"
# The recordings that each log is made of, and how many of the program's lines follow each of V8's.
TEXT_LOGS = {
    "every flag": (("gc", "opt-deopt", "concurrent-recompilation"), 0),
    "--trace-gc": (("gc",), 0),
    "--trace-gc-nvp": (("gc-nvp",), 0),
    "mostly the program's own lines": (("gc", "opt-deopt"), 10),
}


def mixed(path: Path, events: int) -> None:
    params = {"compilers": 4, "polls": events // 12, "collections": events // 60}
    sp.run("stress", params=params, trace=path, max_steps=2 * events)


def collecting(path: Path, events: int) -> None:
    params = {"compilers": 3, "polls": 200, "collections": events // 17}
    sp.run("stress", params=params, trace=path, max_steps=2 * events)


def counting(path: Path, events: int) -> None:
    """The worst case: every event is a lock or an access that could race."""

    def counter(isolate: sp.Isolate) -> None:
        lock, total = isolate.mutex("lock"), isolate.variable("total", 0)

        async def add(thread: sp.Thread) -> None:
            for _ in range(events // 16):
                async with thread.lock(lock):
                    await thread.write(total, await thread.read(total) + 1)

        for _ in range(4):
            isolate.background(add)

    sp.run(counter, trace=path, max_steps=2 * events)


def real(path: Path, events: int) -> None:
    """A recording of Node, repeated."""
    once = json.loads(gzip.decompress(REAL.read_bytes()))["traceEvents"]
    with path.open("w", encoding="utf-8") as file:
        for lap in range(events // len(once)):
            shifted = [event | {"ts": event["ts"] + lap * 10**6} for event in once]
            file.write("," if lap else '{"traceEvents":[')
            file.write(json.dumps(shifted, separators=(",", ":"))[1:-1])
        file.write("]}")


def text_log(path: Path, megabytes: int, flags: tuple[str, ...], others: int) -> None:
    """Recordings of Node, repeated with each duration changed by up to a half."""
    rng = Random(0)
    own = b'{"level":"info","time":1798895785589,"msg":"GET /orders/17 200","ms":12.5}\n'
    logs = [LOGS / f"node26-trace-{flag}.txt.gz" for flag in flags]
    once = b"".join(gzip.decompress(log.read_bytes()) for log in logs)
    once = once.replace(b"\n", b"\n" + own * others)
    duration = re.compile(rb'(?:(?<=MB, )|(?<="pause":))[\d.]+|(?<=, )[\d.]+(?=, [\d.]+ ms])')
    times = [(len(text.partition(b".")[2]), float(text)) for text in duration.findall(once)]
    *pieces, last = duration.split(once)
    with path.open("wb") as file:
        while file.tell() < megabytes * 10**6:
            for piece, (digits, time) in zip(pieces, times, strict=True):
                file.write(b"%s%.*f" % (piece, digits, time * rng.uniform(0.5, 1.5)))
            file.write(last)


WORKLOADS: dict[str, Callable[[Path, int], None]] = {
    "polls and collections": mixed,
    "collections only": collecting,
    "locked variable": counting,
    "Node": real,
}


def rows(scratch: Path, quick: bool) -> Iterator[Row]:
    events = 200_000 if quick else 1_000_000
    small, large = scratch / "small.jsonl", scratch / "large.jsonl"
    for name, write in WORKLOADS.items():
        write(small, events // 10)
        write(large, events)
        ours = command([SAFEPOINT, "analyze", large, "--json"])
        peer_name, peer = ("json.load", LOAD) if write is real else ("json.loads loop", LOADS)
        yield Row(
            f"Analyse {json.loads(ours.output)['events']:,} events: {name}",
            "command",
            ours,
            peer_name,
            command([sys.executable, "-c", peer, large]),
            target=None if quick else 2,
            growth=ours.seconds / command([SAFEPOINT, "analyze", small, "--json"]).seconds,
            memory_limit=200,
        )
        small.unlink()
        large.unlink()
    megabytes = 20 if quick else 100
    for name, recipe in TEXT_LOGS.items():
        text_log(small, megabytes // 10, *recipe)
        text_log(large, megabytes, *recipe)
        ours = command([SAFEPOINT, "analyze", large, "--json"])
        peer_cost = command([sys.executable, REGEX_LOOP, large])
        assert json.loads(ours.output)["events"] == int(peer_cost.output)
        yield Row(
            f"Analyse a log of {megabytes} MB: {name}",
            "command",
            ours,
            "loop of regular expressions",
            peer_cost,
            target=None if quick else 2,
            growth=ours.seconds / command([SAFEPOINT, "analyze", small, "--json"]).seconds,
            memory_limit=200,
        )
    large.unlink()
    mixed(large, 200_000)
    for name, output in (("view", "page.html"), ("export", "out.json")):
        cost = command([SAFEPOINT, name, large, "-o", scratch / output], 1)
        yield Row(f"{name.capitalize()} 200,000 events", "command", cost)
