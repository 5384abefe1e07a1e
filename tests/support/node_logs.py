"""Recorded logs of Node, and an analysis in the terms of their reference figures."""

import gzip
from pathlib import Path

import safepoint as sp

LOGS = Path(__file__).parent.parent / "data" / "node_logs"
KINDS = {"minor": "scavenge", "major": "mark_compact"}


def log_path(name):
    return next(LOGS.glob(f"{name}.*.gz"))


def log_bytes(name):
    return gzip.decompress(log_path(name).read_bytes())


def analyse(folder, data, **options):
    (folder / "app.log").write_bytes(data.encode() if type(data) is str else data)
    return sp.analyze(folder / "app.log", **options)


def stats(group):
    return {"count": group.count, "sum_ms": group.sum_us / 1000, "max_ms": group.max_us / 1000}


def by_function(deopts):
    return {deopt.function: {"count": deopt.count, "reasons": deopt.reasons} for deopt in deopts}
