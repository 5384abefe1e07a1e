"""Proofs under memory orders, beside GenMC: run if it is on the path, or else as recorded."""

import json
from collections.abc import Iterator
from pathlib import Path
from shutil import which

from measure import SAFEPOINT, Cost, Row, call, command

import safepoint as sp

HERE = Path(__file__).parent
MODELS = HERE.parent / "tests" / "data" / "memory"


def rows(scratch: Path, quick: bool) -> Iterator[Row]:
    for name, model in json.loads((MODELS / "models.json").read_text()).items():
        if not (quick and name == "native_transition"):
            yield _proof(name, model, scratch)
    deque = MODELS / "chase_lev.py"
    each = command([SAFEPOINT, "check", deque, "--each", "order"], 1, cwd=scratch)
    yield Row("weaken each order of chase_lev", "command", each)
    short, long = (call(lambda n=n: sp.run(_counting, params={"turns": n})) for n in (2000, 20_000))
    yield Row(
        "8,000 relaxed steps, under a seed", "API", short, growth=long.seconds / short.seconds
    )


def _proof(name: str, model: dict, scratch: Path) -> Row:
    n = model["big_n"]
    ours = command([SAFEPOINT, "check", MODELS / f"{name}.py", "--set", f"n={n}"], 1, cwd=scratch)
    peer, cost = "GenMC, as recorded", Cost(model["genmc_seconds"])
    if genmc := which("genmc"):
        source = HERE / "peers" / "genmc" / f"{name}.c"
        flags = model["genmc_timing_flags"].split()
        peer, cost = "GenMC", command([genmc, *flags, "--", f"-DN={n}", source], 1)
    return Row(f"prove {name}, n={n}", "command", ours, peer, cost, target=2)


def _counting(isolate: sp.Isolate, *, turns: int) -> None:
    counter = isolate.variable("counter", 0, atomic=True)

    async def count(thread: sp.Thread) -> None:
        for _ in range(turns):
            await thread.read(counter, order="relaxed")
            await thread.fetch_add(counter, 1, order="relaxed")

    isolate.background(count)
    isolate.background(count)
