"""Matches threads against the known bugs of rules.toml, and says how to reproduce one."""

from ...protocol.versions import DEFAULT, VERSIONS, Version
from .report import Bug
from .rules import Shape, mentions, table
from .threads import DumpedThread


def of_cycle(cycle: list[DumpedThread]) -> tuple[Shape | None, Shape | None]:
    """The bug that it is, or else one that it resembles."""
    # A thread that the safepoint has stopped only passes the wait on.
    waits = {thread.wait for thread in cycle} - {"resume"}
    fitting = [shape for shape in table().bugs if shape.waits == waits]
    known = next((shape for shape in fitting if shows(shape, cycle)), None)
    return known, fitting[0] if fitting and not known and len(waits) > 1 else None


def hint(threads: list[DumpedThread]) -> Shape | None:
    """A known bug of which these threads could be a part."""
    # Each bug that has a mutex in it is one of a thread that waits for it without parking.
    threads = [t for t in threads if not (t.wait == "mutex" and t.parked)]
    waits = {thread.wait for thread in threads}
    working = [thread for thread in threads if thread.is_working]
    for shape in table().bugs:
        if shape.inside:
            fitting = working
        elif working and not (len(shape.waits) > 1 and shape.waits <= waits):
            continue  # Work that is under way explains half of a cycle well enough.
        else:
            fitting = [t for t in threads if t.wait in shape.waits or t.wait == "pool-signal"]
        if shows(shape, fitting):
            return shape
    return None


def shows(shape: Shape, threads: list[DumpedThread]) -> bool:
    return any(
        mentions(shape.frame, t.stack.names)
        and mentions(shape.inside or shape.frame, t.stack.names)
        and not (shape.unless and mentions(shape.unless, t.stack.names))
        for t in threads
    )


def describe(shape: Shape, threads: list[DumpedThread], node: str | None) -> Bug:
    version = _modelled(node) or _by_frames(threads)
    title, options = shape.title, shape.options
    if version and (variant := shape.variants.get(_drain_hang(threads, version))):
        title, options = variant.title, variant.options
    if version and shape.versioned:
        options = f"--node {version.node} {options}"
    command = f"safepoint check {shape.scenario} {options}".strip()
    return Bug(shape.scenario, title, shape.report, _workaround(shape, threads), command)


def _modelled(node: str | None) -> Version | None:
    """The latest that the model has and that is no later; or else its first."""
    major = (node or "").partition(".")[0]
    if not (major.isdecimal() and len(major) < 5):
        return None
    known = sorted(int(name) for name in VERSIONS if name.isdecimal())
    return VERSIONS[str(max((n for n in known if n <= int(major)), default=known[0]))]


def _by_frames(threads: list[DumpedThread]) -> Version | None:
    """Node 24 brought V8's move to Abseil's condition variables, and the pool's priorities."""
    waiters = [t.stack for t in threads if t.wait == "collection"]
    if any(mentions("^absl", stack.names) for stack in waiters):
        return (
            DEFAULT
            if mentions("CollectGarbageAndRetryAllocation", waiters[0].names)
            else VERSIONS["24"]
        )
    if any(stack.gapless and mentions(r"^pthread_cond_wait\w*", stack.names) for stack in waiters):
        return VERSIONS["22"]
    return None


def _drain_hang(threads: list[DumpedThread], version: Version) -> str:
    """Why a drain waits for a job that awaits a collection."""
    if not version.has_priorities:
        return "every-task"
    has_free_worker = any(t.role == "pool" and t.is_idle for t in threads)
    return "user-blocking" if has_free_worker else "starvation"


def _workaround(shape: Shape, threads: list[DumpedThread]) -> str:
    jobs = {t.job for t in threads if t.wait == "collection" and t.job}
    if shape.cures and (left := sorted(jobs - shape.cures)):
        return f"None is known for a {left[0]} job, which the compilers' flags do not stop."
    return shape.workaround
