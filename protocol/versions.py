"""The versions of Node whose protocol can be run, and all that differs between them."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from .collection_barrier import CollectionBarrier, TimedCollectionBarrier
from .errors import InputError, unknown


class Version(Struct, frozen=True, kw_only=True):
    """What one Node does, with the V8 that it ships. `isolate.version` is the one in force."""

    # What `--node` takes, and what results and traces call it.
    node: str
    # How people know it.
    title: str

    # The CollectionBarrier's first state, which decides what its timers do.
    barrier: CollectionBarrier
    # A request is for a major or a last-resort collection, as in requested_gc.py. An allocation's
    # third try asks for the latter.
    has_request_kinds: bool
    # Main collects on seeing CollectionRequested, even if the barrier holds no request.
    collects_unasked: bool
    # No V8 does these two; see PATCHES.
    keeps_request_bit: bool = False
    wakes_on_refusal: bool = False

    # The compilers that run on the worker pool by default.
    compilers: tuple[str, ...]
    # The state in which a worker destroys a Maglev job that has failed. Main is never told.
    failed_maglev_job: Literal["Parked", "Running"] | None
    # Node's pool takes urgent tasks first, and a drain waits only for user-blocking ones.
    has_priorities: bool


# Changes to V8 that `Isolate.patch` can try. The first is V8's own, and the others are candidates.
PATCHES: dict[str, dict[str, Any]] = {
    "start-every-timer": {"barrier": TimedCollectionBarrier(always_starts_timer=True)},
    "collect-anyway": {"collects_unasked": True},
    # A collection that leaves a request pending sets CollectionRequested again.
    "keep-request-bit": {"keeps_request_bit": True},
    # A thread that finds main Parked cancels the request, which wakes whoever waits for it. That
    # leaves CollectionRequested set, so main must collect anyway.
    "wake-on-refusal": {"wakes_on_refusal": True, "collects_unasked": True},
}

_NODE_20 = Version(
    node="20",
    title="Node 20 (V8 11.3)",
    barrier=TimedCollectionBarrier(),
    has_request_kinds=False,
    collects_unasked=True,
    compilers=("turbofan",),
    failed_maglev_job=None,
    has_priorities=False,
)
_NODE_22 = replace(_NODE_20, node="22", title="Node 22 (V8 12.4)")
_NODE_24 = replace(
    _NODE_22,
    node="24",
    title="Node 24 (V8 13.6)",
    compilers=("turbofan", "maglev", "sparkplug"),
    failed_maglev_job="Parked",
    has_priorities=True,
)
_NODE_26 = replace(
    _NODE_24,
    node="26",
    title="Node 26 (V8 14.6)",
    has_request_kinds=True,
    collects_unasked=False,
    failed_maglev_job="Running",
)
# Only the barrier has been read in V8 after 14.6. The rest is taken to be as in Node 26.
_NEXT = replace(_NODE_26, node="next", title="V8 after Node 26", **PATCHES["start-every-timer"])

VERSIONS = {version.node: version for version in (_NODE_20, _NODE_22, _NODE_24, _NODE_26, _NEXT)}
DEFAULT = _NODE_26

# The rules of safepoint 0.1, whose traces name no version. Only a replay of those runs them.
FIRST_RELEASE = replace(
    _NODE_24, node="0.1", title="those of safepoint 0.1", barrier=CollectionBarrier()
)
FIRST_RELEASE_LATER = replace(FIRST_RELEASE, has_request_kinds=True)

NodeLike = Version | int | str


def version_named(node: NodeLike) -> Version:
    if isinstance(node, Version):
        return node
    if str(node) not in VERSIONS:
        raise InputError(f"unknown version of Node {node!r}. Known: {', '.join(VERSIONS)}.")
    return VERSIONS[str(node)]


def patched(version: Version, patch: str) -> Version:
    if patch not in PATCHES:
        raise unknown("patch", str(patch), PATCHES)
    return replace(version, **PATCHES[patch])


def version_in(start: Mapping[str, Any]) -> Version:
    """The version whose rules wrote a trace, given its header."""
    return version_named(start.get("node", FIRST_RELEASE))


def title_of(node: str) -> str:
    return VERSIONS.get(node, FIRST_RELEASE).title
