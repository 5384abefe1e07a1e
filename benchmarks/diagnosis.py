"""`diagnose` on dumps and on a live Node beside gdb, and `watch` beside the bare command."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

from measure import SAFEPOINT, Cost, Row, call, command

import safepoint as sp

DUMP = Path(__file__).parent.parent / "examples" / "node26-exit-hang.gdb.txt"
SPINNING = "(function spin() { require('fs').writeSync(1, '\\n'); for (;;); })()"
HEALTHY = "setInterval(() => Array(1e4).join(), 5); setTimeout(process.exit, SECONDS * 1e3)"


def rows(scratch: Path, quick: bool) -> Iterator[Row]:
    ours = command([SAFEPOINT, "diagnose", DUMP], 5, status=1)
    baseline = command([sys.executable, "-c", "import typer, msgspec"], 5)
    yield Row("diagnose a dump of Node", "command", ours, "import typer, msgspec", baseline)

    small, large = (_crowded(scratch, threads) for threads in (1000, 10_000))
    cost = call(lambda: sp.diagnose(small))
    growth = call(lambda: sp.diagnose(large)).seconds / cost.seconds
    yield Row("diagnose 1,000 threads", "API", cost, growth=growth)

    if shutil.which("node") and shutil.which("gdb"):
        yield from _live(scratch)
        work = ["node", "-e", HEALTHY.replace("SECONDS", "3" if quick else "20")]
        watched, bare = command([SAFEPOINT, "watch", "--", *work], 1), command(work, 1)
        yield Row("watch a healthy command", "command", watched, "the command alone", bare, 0.98)


def _live(scratch: Path) -> Iterator[Row]:
    (scratch / "spin.js").write_text(SPINNING, "utf-8")
    with subprocess.Popen(["node", "spin.js"], cwd=scratch, stdout=subprocess.PIPE) as node:
        try:
            assert node.stdout and node.stdout.readline()
            ours, stopped = _attach(node.pid, [SAFEPOINT, "diagnose", "--pid"], 1)
            gdb = ["gdb", "-batch", "-ex", "thread apply all bt", "-p"]
            _, stopped_by_gdb = _attach(node.pid, gdb, 0)
        finally:
            node.kill()
    yield Row("diagnose --pid", "command", ours, "the limit", Cost(3), target=1)
    yield Row("time that --pid stops a thread", "command", stopped, "gdb", stopped_by_gdb, target=2)


def _attach(pid: int, words: list[str], status: int) -> tuple[Cost, Cost]:
    """The command's cost, and the time in which the thread neither ran nor was ready to."""

    def lost() -> float:
        ran, ready, _ = map(int, Path(f"/proc/{pid}/schedstat").read_text().split())
        return perf_counter() - (ran + ready) / 1e9

    before = lost()
    cost = command([*words, pid], 1, status=status)
    return cost, Cost(lost() - before)


def _crowded(scratch: Path, threads: int) -> Path:
    """The real dump, with copies of its first thread under new numbers."""
    text = DUMP.read_text("utf-8")
    first = re.search(r"^Thread \d+( .*?\n)\n", text, re.MULTILINE | re.DOTALL)
    assert first is not None
    path = scratch / f"{threads}.txt"
    copies = (f"Thread {100 + number}{first[1]}\n" for number in range(threads, 0, -1))
    path.write_text("".join(copies) + text[first.start() :], "utf-8")
    return path
