"""What the fixture and the marker share: the marker's options, and where a test's trace goes."""

import os
import re
import shlex
from collections.abc import Collection
from hashlib import sha256
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import pytest

from ..drivers.live.orders import Replayed
from ..protocol.errors import InputError, unknown

# The options of an async test with `runs=`, and their defaults.
RUNS_OPTIONS: dict[str, Any] = {
    **dict.fromkeys(("runs", "strategy", "expect", "schedule", "without", "node", "trace")),
    **dict.fromkeys(("logger", "max_delay", "virtual_time")),
    "seed": 0,
    "timeout": 2,
    "max_steps": 20_000,
}


def marker_options(item: pytest.Item, known: Collection[str]) -> dict[str, Any]:
    """The options of every `safepoint` mark on a test, its class and its module; nearest last."""
    options: dict[str, Any] = {}
    for mark in reversed(list(item.iter_markers("safepoint"))):
        if len(mark.args) > 1:
            raise InputError("@pytest.mark.safepoint takes a scenario, and then only keywords")
        options |= dict(zip(["scenario"], mark.args, strict=False)) | dict(mark.kwargs)
    for name in options.keys() - known:
        raise unknown("option of @pytest.mark.safepoint on this kind of test", name, known)
    return options


def trace_name(item: pytest.Item) -> str:
    """A file name that no other test has, whichever worker runs it."""
    readable = re.sub(r"[^\w.-]+", "_", item.name, flags=re.ASCII).strip("_")[:80]
    return f"{readable}-{sha256(item.nodeid.encode()).hexdigest()[:8]}.jsonl"


def trace_path(item: pytest.Item) -> Path:
    config = item.config
    if folder := config.getoption("safepoint_traces"):
        return config.invocation_params.dir / str(folder) / trace_name(item)
    if cache := getattr(config, "cache", None):
        return Path(cache.mkdir("safepoint"), trace_name(item))
    return Path(mkdtemp(prefix="safepoint-"), trace_name(item))


def as_typed(path: Path, config: pytest.Config) -> str:
    """A path as the user would type it, from where pytest was started."""
    start = config.invocation_params.dir
    return os.fspath(path.relative_to(start) if path.is_relative_to(start) else path)


def replay_command(item: pytest.Item, trace: Path) -> str:
    test = f"{as_typed(item.path, item.config)}::{item.nodeid.partition('::')[2]}"
    words = ["pytest", test, f"--safepoint-replay={as_typed(trace, item.config)}"]
    return f"To run exactly this schedule: {shlex.join(words)}"


def live_trace(path: Path) -> Replayed:
    from ..traces.comparison import checked_events

    events = list(checked_events(path, None))
    if (driver := events[0]["driver"]) not in ("asyncio", "trio"):
        raise InputError(f"{path} is not the trace of an async test: its driver was {driver!r}")
    return Replayed(events)


def replayed_trace(item: pytest.Item) -> Replayed | None:
    trace = item.config.getoption("safepoint_replay")
    return live_trace(item.config.invocation_params.dir / trace) if trace else None
