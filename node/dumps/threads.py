"""Tells from one stack what its thread is and what it is doing."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import get_args

from .reader import Stack
from .rules import Blocks, Facts, Role, WaitKind, facts, table
from .symbols import UNKNOWN

_POOL_NAME = re.compile(r"V8 ?(Default)?Worke|platform worker|pool", re.IGNORECASE)
_MAIN_NAME = re.compile(r"(?<![a-z])main", re.IGNORECASE)
_NAMESPACE = re.compile(r"^v8::internal::(?:maglev::|baseline::|compiler::)?")
_RUNTIME = re.compile(r"v8::|node::|Builtins_|i?jl_")


@dataclass(eq=False)
class DumpedThread:
    stack: Stack
    label: str
    role: Role
    job: str | None
    wait: str | None  # A key of the table of waits, or None for a thread that is working.
    frame: str  # The frame that shows the wait or the work.
    parked: bool
    serves: bool  # It leaves no request for a collection waiting.
    timed: bool  # Its wait ends without help.
    brief: bool  # Whoever holds its mutex is about to let go.
    in_runtime: bool
    takes: str | None
    holds: frozenset[str]

    @property
    def kind(self) -> WaitKind | None:
        return table().waits[self.wait] if self.wait else None

    @property
    def is_idle(self) -> bool:
        return bool(self.kind and self.kind.idle)

    @property
    def is_working(self) -> bool:
        return self.wait is None and self.frame != UNKNOWN

    @property
    def owns_isolate(self) -> bool:
        return self.role in ("main", "worker", "isolate")


def interpret_all(stacks: list[Stack]) -> list[DumpedThread]:
    # Where sleeping calls have names, a nameless frame on top of a stack is not one of them.
    sleeps_are_named = any(facts(name).blocks for stack in stacks for name in stack.names[:4])
    threads = [_interpret(stack, i, sleeps_are_named) for i, stack in enumerate(stacks)]
    counts: Counter[str] = Counter()
    for thread in threads:
        counts[thread.label] += 1
        if counts[thread.label] > 1:
            thread.label += f" #{counts[thread.label]}"
    return threads


def _interpret(stack: Stack, position: int, sleeps_are_named: bool) -> DumpedThread:
    frames = [facts(name) for name in stack.names]
    # Frames outside a callback belong to whatever called it, not to the present wait.
    near = frames[: next((i for i, f in enumerate(frames) if f.callback), len(frames))]
    site = _site(stack.names, near)
    blocks = next((b for b in get_args(Blocks) if any(f.blocks == b for f in near)), None)
    wait, shown = _wait(near, site, blocks)
    if wait == "condition" and _has_deadline(near):
        wait, shown = _wait(near, site, blocks := "outside")
    if wait and shown < stack.unsteady and not table().waits[wait].idle:
        wait = None  # The sampler saw it leave the wait.
    frame = _shown_name(stack.names, frames, shown, wait)
    in_javascript = not blocks and site == len(near) and (frame != UNKNOWN or sleeps_are_named)
    role = _role(stack, frames)
    takes = near[site].takes if wait == "mutex" and site < len(near) else None
    return DumpedThread(
        stack=stack,
        label=_label(stack, position),
        role=role,
        job=next((f.job for f in (frames[::-1] if role == "pool" else frames) if f.job), None),
        wait=wait,
        frame="generated code" if in_javascript and frame == UNKNOWN else frame,
        parked=any(f.parked for f in near),
        serves=in_javascript or _serves(near, shown, wait),
        timed=blocks == "outside",
        brief=any(f.brief for f in near[: site + 1]),
        in_runtime=any(map(_RUNTIME.match, stack.names)) or any(f.waits or f.job for f in frames),
        takes=takes,
        holds=frozenset(f.holds for f in frames if f.holds and not (takes and f.takes == takes)),
    )


def _has_deadline(near: list[Facts]) -> bool:
    """The outermost sleeping call is the one that the program made."""
    return next(f for f in reversed(near) if f.blocks).timed


def _site(names: list[str], near: list[Facts]) -> int:
    """The innermost frame that is the program's own, outside any call that sleeps."""
    start = max((i for i, f in enumerate(near) if f.blocks and not f.waits), default=-1) + 1
    for index in range(start, len(near)):
        if names[index] != UNKNOWN and (near[index].waits or not near[index].plumbing):
            return index
    return len(near)


def _wait(near: list[Facts], site: int, blocks: Blocks | None) -> tuple[str | None, int]:
    """The kind of wait, and the index of the frame that shows it."""
    if blocks == "mutex":
        return "mutex", site
    # With no sleeping call in sight, only a wait at the very top of the stack counts.
    for index in range(site, len(near) if blocks else min(site + 1, len(near))):
        wait = near[index].waits
        if wait == "safepoint" and any(f.waits == "global-safepoint" for f in near):
            return "global-safepoint", index
        # Everything runs under its thread's loop. Only the loop's own sleep is idleness.
        is_loop = wait and table().waits[wait].idle
        deeper = blocks not in (None, "outside") if wait == "event" else index > site
        if is_loop and (deeper or blocks == "join"):
            break
        if wait:
            return wait, index
    return "condition" if blocks == "kernel" else blocks, site


def _serves(near: list[Facts], shown: int, wait: str | None) -> bool:
    """An event loop serves requests only while it is the one that waits; teardown always does."""
    return any(f.serves and (not f.waits or (wait and i == shown)) for i, f in enumerate(near))


def _shown_name(names: list[str], frames: list[Facts], shown: int, wait: str | None) -> str:
    name = names[shown] if shown < len(names) else UNKNOWN
    if wait is None:
        # The innermost frame of a busy thread is an accident; its job says more.
        name = next((name for name, f in zip(names, frames, strict=True) if f.job), name)
    elif wait in get_args(Blocks) and 0 < shown < len(names) and names[shown - 1] == UNKNOWN:
        name = UNKNOWN  # The function that waits is one of the nameless ones.
    return _NAMESPACE.sub("", name)


def _role(stack: Stack, frames: list[Facts]) -> Role:
    roles = {frame.role for frame in frames}
    name = stack.heading.name
    if "pool" in roles and not roles & {"main", "worker"}:
        return "pool"
    for role in ("worker", "main", "helper"):
        # musl's entry point for every thread is also called `start`.
        if role in roles and not (role == "main" and "thread" in roles):
            return role
    if _MAIN_NAME.search(name) and "worker" not in name.lower():
        return "main"
    if "isolate" in roles:
        return "isolate"
    in_job = any(frame.job or frame.waits == "collection" for frame in frames)
    return "pool" if in_job or _POOL_NAME.search(name) else "thread"


def _label(stack: Stack, position: int) -> str:
    heading = stack.heading
    name = "".join(filter(str.isprintable, heading.name.split(": ")[-1]))[:40].strip()
    if identity := stack.key:
        return (
            f"thread {identity} ({name.removesuffix(' (serial)').strip()})"
            if name
            else f"thread {identity}"
        )
    return name if name and len(name.split()) <= 4 else f"stack {position + 1}"
