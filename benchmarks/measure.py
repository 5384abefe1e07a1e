"""What every benchmark shares: timing a call or a command, and the row that it reports.

A benchmark is a module here with a function `rows(scratch: Path, quick: bool)` that yields Rows.
"""

import gc
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

SAFEPOINT = str(Path(sys.executable).with_name("safepoint"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    # Peak resident memory; known only for a whole command.
    megabytes: float | None = None
    output: str = ""


@dataclass(frozen=True)
class Row:
    """One feature beside its peer. Both costs are for the same amount of work."""

    feature: str
    interface: str
    ours: Cost
    peer_name: str = ""
    peer: Cost | None = None
    # The least ratio of the peer's time to ours that meets the target.
    target: float | None = None
    # Our time at ten times the size, over our time at this size.
    growth: float | None = None
    memory_limit: float | None = None

    @property
    def ratio(self) -> float | None:
        return self.peer.seconds / self.ours.seconds if self.peer else None

    @property
    def missed(self) -> bool:
        slow = self.target is not None and self.ratio is not None and self.ratio < self.target
        return slow or (self.ours.megabytes or 0) > (self.memory_limit or float("inf"))


def call(function: Callable[[], object], repeat: int = 3) -> Cost:
    """The best wall time of a call."""
    times = []
    for _ in range(repeat):
        gc.collect()
        start = perf_counter()
        function()
        times.append(perf_counter() - start)
    return Cost(min(times))


def command(
    words: Sequence[object], repeat: int = 3, *, status: int = 0, cwd: Path | None = None
) -> Cost:
    """The best wall time of a whole command, which must exit with `status`."""
    costs = [_once([str(word) for word in words], status, cwd) for _ in range(repeat)]
    return min(costs, key=lambda cost: cost.seconds)


# A child starts with its parent's peak memory, so a small process stands in between.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)
with open(sys.argv[1], "w") as report:
    print(time.perf_counter() - start, usage.ru_maxrss, file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def _once(words: list[str], status: int, cwd: Path | None) -> Cost:
    with tempfile.NamedTemporaryFile("r") as report:
        launch = [sys.executable, "-S", "-c", _LAUNCHER, report.name, *words]
        done = subprocess.run(launch, cwd=cwd, capture_output=True, text=True, check=False)
        if done.returncode != status:
            raise RuntimeError(f"{words} exited with {done.returncode}:\n{done.stderr[-2000:]}")
        seconds, peak = map(float, report.read().split())
    unit = 1 << 20 if os.uname().sysname == "Darwin" else 1 << 10
    return Cost(seconds, peak / unit, done.stdout)
