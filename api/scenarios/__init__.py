"""The built-in scenarios."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..actors.scenario import Scenario

# Known bugs. Each fails until its parameter `fix` is set.
GALLERY = (
    "node-drain-tasks",
    "node-exit-hang",
    "parked-join",
    "logger-reentry",
    "cleanup-task-loop",
    "forked-pool",
    "slack-tracking-shrink",
    "boilerplate-elements",
    "parked-job-destruction",
    "lost-failed-job",
    "aliased-handles",
    "left-trimming",
    "deprecated-map",
    "compiler-locks",
    "global-safepoint",
    "julia-lock-wait",
    "jsc-atomic-wait",
    "go-tight-loop",
    "node-worker-drain",
    "unstarted-timer",
    "spinning-park",
    "lost-wakeup",
    "lost-last-resort",
    "late-waiter",
    "black-host-barrier",
    "unfenced-mark-bits",
    "half-built-object",
    "unmarked-map",
    "regexp-last-index",
    "early-bytecode",
    "assumed-fence",
)

# Each is the function of that name, with underscores, in the module of that name.
BUILTINS = (
    "maglev",
    "stress",
    "any-embedder",
    "lock-free-reads",
    "marking",
    *GALLERY,
)


def builtin(name: str) -> "Scenario":
    identifier = name.replace("-", "_")
    found: Scenario = getattr(import_module(f"{__name__}.{identifier}"), identifier)
    found.name = found.reference = name
    found.builtin = True
    return found
