"""Recording traces for the tests of analysis, the timeline and export."""

import gzip
import json
from pathlib import Path

import safepoint as sp

NODE_TRACES = Path(__file__).parent.parent / "data" / "node_traces"
NODE_NAMES = sorted(path.name.removesuffix(".json.gz") for path in NODE_TRACES.glob("*.json.gz"))
SAMPLES = Path(__file__).parent.parent.parent / "traces" / "samples"


def node_trace(name):
    return NODE_TRACES / f"{name}.json.gz"


def node_bytes(name):
    return gzip.decompress(node_trace(name).read_bytes())


def record(folder, scenario, seed=0, **options):
    path = folder / "trace.jsonl"
    sp.run(scenario, seed, trace=path, **options)
    return path


def analyses(folder, scenario, seeds=12, **options):
    """The analysis of each of the first seeds' runs that passes. Some must."""
    every = [sp.analyze(record(folder, scenario, seed, **options)) for seed in range(seeds)]
    passed = [analysis for analysis in every if analysis.verdict == "ok"]
    assert passed
    return passed


def events_of(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def figures(analysis):
    """Everything but the file's name."""
    return analysis.to_json() | {"trace": None}


def compared(data):
    """The figures that every kind of trace has, from `analyze --json` or a reference file."""
    groups = [
        *(data["gc_pauses"][kind] for kind in ("minor", "major")),
        *(data["jobs"][tier] for tier in ("maglev", "turbofan")),
        *(data["background_waits"][kind] for kind in ("safepoint", "unpark", "total")),
        data["time_to_safepoint"],
        data["background_collection_requests"],
    ]
    return [(group["count"], group["sum_us"], group["max_us"]) for group in groups]
