"""Real Node processes for a test, which end with it."""

import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from installed import program, real_node

import safepoint as sp

STUCK = Path(__file__).parents[1] / "data" / "stuck"
EXPECTED = json.loads((STUCK / "expected.json").read_text("utf-8"))
PATIENCE = 90


@contextmanager
def group(words, **options):
    """A process with a group of its own, so that its children end too."""
    process = subprocess.Popen([str(word) for word in words], start_new_session=True, **options)
    with process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def node(version, *words, folder):
    """Under `timeout`, it would have another pid. A limit on CPU time ends one that is orphaned."""
    program("eu-stack")
    limited = ["sh", "-c", 'ulimit -t 120; exec nice "$@"', "sh", real_node(version), *words]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return group(limited, cwd=folder, env=os.environ | {"TMPDIR": str(folder)}, **pipes)


@contextmanager
def script(version, source, *flags, folder):
    """Runs a script until it calls `ready()`."""
    path = folder / "script.js"
    path.write_text(
        f"{source}\nfunction ready(x) {{ require('fs').writeSync(1, x + '\\n'); }}", "utf-8"
    )
    with node(version, *flags, path, folder=folder) as process:
        process.said = process.stdout.readline().strip()
        assert process.said
        yield process


def settled(pid, is_settled, **options):
    """The diagnosis, once the process has got as far as the test needs."""
    deadline = time.monotonic() + PATIENCE
    while not is_settled(found := sp.diagnose(pid=pid, **options)):
        if time.monotonic() > deadline:
            pytest.fail(f"the process never got there:\n{found}")
    return found


def states(pid):
    """Each thread's state and tracer."""
    found = set()
    for path in Path(f"/proc/{pid}/task").glob("*/status"):
        fields = dict(
            line.split(":\t", 1) for line in path.read_text().splitlines() if ":\t" in line
        )
        found.add((fields["State"][0], int(fields["TracerPid"])))
    return found


def is_unharmed(process):
    return process.poll() is None and states(process.pid) <= {("R", 0), ("S", 0), ("D", 0)}
