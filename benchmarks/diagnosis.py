"""`diagnose`, on a real dump and on one with thousands of threads. It has no peer."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from measure import SAFEPOINT, Row, call, command

import safepoint as sp

DUMP = Path(__file__).parent.parent / "examples" / "node26-exit-hang.gdb.txt"


def rows(scratch: Path, quick: bool) -> Iterator[Row]:
    ours = command([SAFEPOINT, "diagnose", DUMP], 5, status=1)
    baseline = command([sys.executable, "-c", "import typer, msgspec"], 5)
    yield Row("diagnose a dump of Node", "command", ours, "import typer, msgspec", baseline)

    small, large = (_crowded(scratch, threads) for threads in (1000, 10_000))
    cost = call(lambda: sp.diagnose(small))
    growth = call(lambda: sp.diagnose(large)).seconds / cost.seconds
    yield Row("diagnose 1,000 threads", "API", cost, growth=growth)


def _crowded(scratch: Path, threads: int) -> Path:
    """The real dump, with copies of its first thread under new numbers."""
    text = DUMP.read_text("utf-8")
    first = re.search(r"^Thread \d+( .*?\n)\n", text, re.MULTILINE | re.DOTALL)
    assert first is not None
    path = scratch / f"{threads}.txt"
    copies = (f"Thread {100 + number}{first[1]}\n" for number in range(threads, 0, -1))
    path.write_text("".join(copies) + text[first.start() :], "utf-8")
    return path
