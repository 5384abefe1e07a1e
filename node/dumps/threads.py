"""Tells from one stack what its thread is and what it is doing."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import get_args

from .processes import Course, Process, Stack
from .rules import Blocks, Facts, Role, WaitKind, facts, mentions, table
from .saved import JsFrame
from .symbols import UNKNOWN

_POOL_NAME = re.compile(r"V8 ?(Default)?Worke|platform worker|pool", re.IGNORECASE)
_MAIN_NAME = re.compile(r"(?<![a-z])main", re.IGNORECASE)
_NAMESPACE = re.compile(r"^v8::internal::(?:maglev::|baseline::|compiler::)?")
_RUNTIME = re.compile(r"v8::|node::|Builtins_|i?jl_")
V8_NAMES = r"^v8|^node|^Builtins_\w+"
_GENERATED = "generated code"
# How far from a signal the two calls of one function may lie.
_NEAR_SIGNAL = 4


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
    is_foreign: bool  # It belongs to a runtime other than V8, and has no isolate.
    takes: str | None
    holds: frozenset[str]
    deadline: bool  # Its sleep ends by itself.
    doing: str | None  # What kind of work, if it is working.
    in_signal_handler: bool
    reenters: bool  # That handler wants a lock in the midst of which it was called.

    @property
    def course(self) -> Course | None:
        return self.stack.course

    @property
    def rank(self) -> tuple[bool, ...]:
        """Sorts first the thread that a user most wants to hear of."""
        return self.role != "main", not self.owns_isolate, self.is_idle

    @property
    def may_be_held(self) -> bool:
        return not self.course or self.course.held

    @property
    def waits_for(self) -> str | None:
        return self.takes or (self.kind.what if self.kind else None)

    @property
    def function(self) -> JsFrame | None:
        """The innermost of the user's functions, and one that has a name if any has."""
        frames = [frame for frame in self.stack.sample.javascript if frame.is_users]
        return min(frames, key=lambda frame: not frame.function, default=None)

    @property
    def is_blocked(self) -> bool:
        """It waits for something outside the process, for as long as that takes."""
        return self.wait in ("outside", "child", "debugger") and not self.deadline

    @property
    def is_in_atomics(self) -> bool:
        return self.wait in ("atomics", "atomics-mutex")

    @property
    def is_untimed(self) -> bool:
        """A deadline would show: in the system call, or as a frame that nobody has left out."""
        timed = self.stack.sample.timed
        return self.stack.gapless if timed is None else not timed

    @property
    def awaits_work(self) -> bool:
        """Atomics.wait is how the Workers of a pool idle."""
        return self.wait == "atomics" and self.role != "main"

    @property
    def runs_javascript(self) -> bool:
        has_frames = self.frame == _GENERATED or bool(self.stack.sample.javascript)
        is_ours = self.in_runtime or self.is_working or bool(self.course)
        return has_frames or (self.owns_isolate and is_ours)

    @property
    def may_start_javascript(self) -> bool:
        """A Worker that is starting, or the watchdog that ends a script with a timeout."""
        is_unexplained = self.role == "thread" and (not self.wait or self.frame == UNKNOWN)
        return is_unexplained or mentions("Watchdog::Run", self.stack.names)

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


def interpret_all(process: Process) -> list[DumpedThread]:
    stacks = process.stacks
    # Where sleeping calls have names, a nameless frame on top of a stack is not one of them.
    sleeps_are_named = any(facts(name).blocks for stack in stacks for name in stack.names[:4])
    threads = [
        _typical([_interpret(look, i, sleeps_are_named, process) for look in (*s.earlier, s)])
        for i, s in enumerate(stacks)
    ]
    counts: Counter[str] = Counter()
    for thread in threads:
        counts[thread.label] += 1
        if counts[thread.label] > 1:
            thread.label += f" #{counts[thread.label]}"
    return threads


def _typical(looks: list[DumpedThread]) -> DumpedThread:
    """Of several looks at a thread that runs, one in the state and the function that most show."""
    if len(looks) == 1:
        return looks[0]
    course = looks[-1].course
    fitting = [look for look in looks if course and course.busy == (not look.wait)] or looks
    doing, count = Counter(look.doing for look in fitting).most_common(1)[0]
    names = Counter(look.function.function for look in fitting if look.function)

    def typicality(look: DumpedThread) -> tuple[int, bool]:
        return names[look.function.function] if look.function else 0, look.doing == doing

    chosen = max(reversed(fitting), key=typicality)
    stack = replace(chosen.stack, course=course)
    return replace(chosen, stack=stack, doing=doing if count * 2 > len(fitting) else None)


def _interpret(
    stack: Stack, position: int, sleeps_are_named: bool, process: Process
) -> DumpedThread:
    frames = [facts(name) for name in stack.names]
    # Frames outside a callback belong to whatever called it, not to the present wait.
    near = frames[: next((i for i, f in enumerate(frames) if f.callback), len(frames))]
    site = _site(stack.names, near)
    blocks = next((b for b in get_args(Blocks) if any(f.blocks == b for f in near)), None)
    wait, shown = _wait(near, site, blocks)
    deadline = bool(stack.sample.timed) or (bool(blocks) and _has_deadline(near))
    if deadline and (wait == "condition" or stack.sample.timed):
        wait, shown = _wait(near, site, blocks := "outside")
    if wait and shown < stack.unsteady and not table().waits[wait].idle:
        wait = None  # The sampler saw it leave the wait.
    frame = _shown_name(stack.names, frames, shown, wait)
    in_javascript = not blocks and site == len(near) and (frame != UNKNOWN or sleeps_are_named)
    role = _role(stack, frames, process.pid)
    signal = len(near) if any(f.signal for f in frames[len(near) :][:1]) else None
    has_moved = bool(stack.course and not stack.course.still)
    polls = bool(wait and table().waits[wait].polls)
    takes = near[site].takes if wait == "mutex" and site < len(near) else None
    return DumpedThread(
        stack=stack,
        label=_label(stack, position),
        role=role,
        job=next((f.job for f in (frames[::-1] if role == "pool" else frames) if f.job), None),
        wait=wait,
        frame=_GENERATED if in_javascript and frame == UNKNOWN else frame,
        parked=any(f.parked for f in near),
        serves=in_javascript or _serves(near, shown, wait),
        timed=has_moved or (blocks == "outside" and not polls),
        brief=any(f.brief for f in near[: site + 1]),
        in_runtime=any(map(_RUNTIME.match, stack.names)) or any(f.waits or f.job for f in frames),
        is_foreign=any(f.runtime for f in frames) and not mentions(V8_NAMES, stack.names),
        takes=takes,
        holds=frozenset(f.holds for f in frames if f.holds and not (takes and f.takes == takes)),
        deadline=deadline,
        doing=None if wait else _doing(frames[: len(near) + 1], stack),
        in_signal_handler=signal is not None,
        reenters=wait == "mutex" and signal is not None and _reenters(stack.names, site, signal),
    )


def _doing(frames: list[Facts], stack: Stack) -> str | None:
    if {"nextTick", "processTicksAndRejections"} <= {f.function for f in stack.sample.javascript}:
        return "queueing one process.nextTick callback from another"
    return next((frame.doing for frame in frames if frame.doing), None)


def _reenters(names: list[str], site: int, signal: int) -> bool:
    """Whether the code that was interrupted is in the allocator too, or amid the same locking."""
    waiting, interrupted = names[:signal], names[signal + 1 :][:_NEAR_SIGNAL]
    if all(any(facts(name).brief for name in part) for part in (waiting, interrupted)):
        return True
    callers = set(waiting[site:][:_NEAR_SIGNAL]) - {UNKNOWN}
    return not callers.isdisjoint(interrupted)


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


def _role(stack: Stack, frames: list[Facts], pid: int | None) -> Role:
    if stack.heading.tid == str(pid):
        return "main"
    roles = {frame.role for frame in frames}
    name = stack.heading.name
    if "pool" in roles and not roles & {"main", "worker"}:
        return "pool"
    for role in ("worker", "main", "helper"):
        # musl's entry point for every thread is also called `start`.
        if role in roles and not (role == "main" and "thread" in roles):
            return role
    # A new thread has its parent's name until it sets its own.
    may_be_main = "thread" not in roles and not (pid and stack.heading.tid)
    if may_be_main and _MAIN_NAME.search(name) and "worker" not in name.lower():
        return "main"
    if name == "WorkerThread" and "isolate" in roles:
        return "worker"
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
