"""The everyday algorithms of `suite/`, each beside its fastest peer, Rumur or SPIN.

A peer's time includes generating and compiling its verifier. One that is not installed is left out.
"""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from measure import SAFEPOINT, Cost, Row, command

SUITE = Path(__file__).parent / "suite"
# The last three were written after the search had been tuned on the others.
MODELS = [
    ("treiber", 6, "Rumur"),
    ("chase_lev", 6, "Rumur"),
    ("marking", 3, "SPIN"),
    ("futex_mutex", 14, "Rumur"),
    ("counter", 6, "Rumur"),
    ("filter_lock", 5, "SPIN"),
    ("mcs_lock", 8, "Rumur"),
    ("barrier", 8, "Rumur"),
    ("ring_buffer", 5, "Rumur"),
]


def rows(scratch: Path, quick: bool) -> Iterator[Row]:
    for model, n, name in MODELS:
        check = [SAFEPOINT, "check", SUITE / f"{model}.py", "--set", f"n={n}"]
        ours = command(check, 1 if quick else 2)
        assert "Every schedule is covered" in " ".join(ours.output.split())
        present = shutil.which(name.lower()) and not quick
        peer = (_rumur if name == "Rumur" else _spin)(scratch, model, n) if present else None
        yield Row(f"{model}({n})", "command", ours, name, peer, 2, None, 1024)


def _spin(scratch: Path, model: str, n: int) -> Cost:
    script = (
        f"spin -DN={n} -a {SUITE / model}.pml && gcc -O2 -DSAFETY -o pan pan.c && "
        "./pan -m10000 -w24"
    )
    cost = command(["sh", "-c", script], 1, cwd=scratch)
    assert "errors: 0" in cost.output and "not completed" not in cost.output
    return cost


def _rumur(scratch: Path, model: str, n: int) -> Cost:
    source = (SUITE / f"{model}.m").read_text()
    (scratch / "m.m").write_text(re.sub(r"(?m)^  N: .*", f"  N: {n};", source))
    # With its defaults, one model takes fifteen times as long.
    script = (
        "rumur --threads 1 --deadlock-detection stuck --scalarset-schedules off "
        "--counterexample-trace off -o m.c m.m && "
        "gcc -std=c11 -O2 -march=native -mcx16 -o m m.c -lpthread && ./m"
    )
    cost = command(["sh", "-c", script], 1, cwd=scratch)
    assert "No error found" in cost.output
    return cost
