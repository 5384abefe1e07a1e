"""`check` beside SPIN, musil and simloop. A peer that is not installed is left out."""

import shutil
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from measure import SAFEPOINT, Cost, Row, call, command

import safepoint as sp

HERE = Path(__file__).parent
LITERATURE = HERE.parent / "examples" / "literature.py"
SAMPLES = 50_000


def rows(scratch: Path, quick: bool) -> Iterator[Row]:
    yield from _beside_spin(scratch, quick)
    yield from _beside_musil(quick)
    yield from _sampling()
    yield Row("check maglev", "command", command([SAFEPOINT, "check", "maglev"]))
    table = [SAFEPOINT, "check", "node-drain-tasks", "--each", "fix", "--trace", scratch]
    yield Row("check node-drain-tasks --each fix", "command", command(table, status=1))


def _check(scenario: object, setting: str, repeat: int = 3) -> Cost:
    return command([SAFEPOINT, "check", scenario, "--set", setting], repeat)


def _spin(scratch: Path) -> Cost | None:
    if not shutil.which("spin"):
        return None
    script = (
        f"spin -DCOMPILERS=4 -DPOLLS=2 -DCOLLECTIONS=2 -a {HERE / 'stress.pml'} && "
        "gcc -O2 -DSAFETY -DMEMLIM=19000 -o pan pan.c && ./pan -m10000 -w24"
    )
    cost = command(["sh", "-c", script], 1, cwd=scratch)
    assert "errors: 0" in cost.output and "not completed" not in cost.output
    return cost


def _beside_spin(scratch: Path, quick: bool) -> Iterator[Row]:
    four = _spin(scratch)
    # With five compilers, SPIN needs about 16 GB.
    targets = {4: 10, 5: 10, 8: 1} | ({} if quick else {12: 1, 20: 0.2})
    for compilers, target in targets.items():
        ours = _check("stress", f"compilers={compilers}", 3 if compilers < 12 else 1)
        feature = f"stress, {compilers} compilers"
        yield Row(feature, "command", ours, "SPIN, 4 compilers", four, target, None, 1024)


def _beside_musil(quick: bool) -> Iterator[Row]:
    cases = [("readers", 13, 13, 10), ("lastzero", 10, 10, 10), ("indexer", 15, 8, 1)]
    for program, ours, theirs, target in cases:
        peer = None
        if find_spec("musil") and not quick:
            peer = command([sys.executable, HERE / "peers" / "on_musil.py", program, theirs], 1)
        cost = _check(f"{LITERATURE}:{program}", f"n={ours}")
        yield Row(
            f"{program}({ours})", "command", cost, f"musil, {program}({theirs})", peer, target
        )
    for program in ("lock", "counter"):
        yield Row(f"{program}(5)", "command", _check(f"{LITERATURE}:{program}", "n=5"))


def _sampling() -> Iterator[Row]:
    lock = sp.load(f"{LITERATURE}:lock")
    ours = call(lambda: sp.check(lock, params={"n": 4}, runs=SAMPLES))
    peer = None
    if find_spec("simloop"):
        timed = command([sys.executable, HERE / "peers" / "on_simloop.py", SAMPLES], 1)
        peer = Cost(float(timed.output))
    growth = call(lambda: sp.check(lock, params={"n": 4}, runs=10 * SAMPLES), 1).seconds
    feature = f"{SAMPLES:,} random schedules of lock(4)"
    yield Row(feature, "API", ours, "simloop", peer, 2, growth / ours.seconds)

    words = [SAFEPOINT, "check", "stress", "--runs", 8 * SAMPLES]
    one, two = command(words), command([*words, "--jobs", 2])
    yield Row(f"{8 * SAMPLES:,} schedules of stress, --jobs 2", "command", two, "one job", one, 1.7)
