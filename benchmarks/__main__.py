"""python benchmarks [--quick] [SUBJECT...]: time every feature beside its peer, as a table."""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

from measure import Row

HERE = Path(__file__).parent
SUBJECTS = sorted(p.stem for p in HERE.glob("*.py") if p.stem not in ("__main__", "measure"))
HEADINGS = ("Feature", "Through", "Time", "Memory", "At 10x", "Peer", "Its time", "Ratio", "Target")


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.3g} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def cells(row: Row) -> list[str]:
    targets = [] if row.target is None else [f"{row.target:g}x"]
    targets += [f"under {row.memory_limit:g} MB"] if row.memory_limit else []
    return [
        row.feature,
        row.interface,
        duration(row.ours.seconds),
        f"{row.ours.megabytes:.0f} MB" if row.ours.megabytes else "",
        f"{row.growth:.1f}x" if row.growth else "",
        row.peer_name,
        duration(row.peer.seconds) if row.peer else "",
        f"{row.ratio:.3g}x" if row.ratio else "",
        ", ".join(targets) + (" **missed**" if row.missed else ""),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="*", help=f"any of {', '.join(SUBJECTS)}")
    parser.add_argument("--quick", action="store_true", help="leave out the largest sizes")
    options = parser.parse_args()
    if strangers := set(options.subjects) - set(SUBJECTS):
        parser.error(f"unknown subject {min(strangers)}")
    for subject in options.subjects or SUBJECTS:
        print(f"\n### {subject}\n\n| {' | '.join(HEADINGS)} |\n|{'---|' * len(HEADINGS)}")
        with tempfile.TemporaryDirectory() as scratch:
            for row in import_module(subject).rows(Path(scratch), options.quick):
                print(f"| {' | '.join(cells(row))} |", flush=True)


if __name__ == "__main__":
    main()
