"""Follows the threads of a live process, to see which of them get anywhere.

One stack cannot tell a server under load from an endless loop. What tells them apart is that a
healthy thread *advances*: it goes idle, or its event loop turns, or it begins another callback.
The first two can be read without stopping it, which is all that `look` does. `record` also takes
stacks, and stops one thread at a time for each.

The kernel counts how often a thread has gone to sleep. If that count stands, and the thread sleeps
where we stopped it, its stack is still as we copied it. That makes a cycle of waits a proof.
"""

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

import psutil

from ...protocol.errors import InputError
from ..dumps.saved import STILL, SavedDump, SavedThread
from . import event_loop, procfs
from .memory import Memory, UnreadableError
from .ptrace import while_stopped
from .requirements import find_debugger, require_linux
from .samples import EPOLL, FUTEX, Capture, Sampler
from .stacks import Registers, StackCopy

# `record` takes this long, or up to the longer time if a thread may be about to count as stuck.
WINDOW, _LONGEST_WINDOW = 1.0, 1.7
ENDED = (ProcessLookupError, FileNotFoundError)
_INTERVAL = 0.05
_SETTLING = 0.5
_MOST_EXECS = 5
_KEPT_SAMPLES = 5
# Enough of the native frames around a callback to hold its async id and its receiver.
_CALLER_BYTES = 2048
# A sleeping thread that we stop sleeps twice more: in the stop, and when it is let go.
_SLEEPS_PER_STOP = 2
_MAX_COMMAND = 120


@dataclass
class Track:
    """One thread. Times are those of the last look at which something was seen."""

    tid: int
    status: procfs.Status
    ran: float
    advanced: float
    runs_javascript: bool
    call: int | None = None  # The system call that it sleeps in.
    sleeps_for_ever: bool = False  # Unless another thread wakes it.
    loop: event_loop.EventLoop | None = None
    turns: int | None = None
    caller: bytes = b""
    expected_sleeps: int = -1
    place: tuple[int, int] | None = None  # Where it was last seen to sleep, or was stopped.
    states: list[bool] = field(default_factory=list)  # Since it advanced: was it running?
    captures: list[Capture] = field(default_factory=list)
    captured: float = -1

    def advance(self, now: float) -> None:
        self.advanced = now
        self.states.clear()
        del self.captures[:-1]


@contextmanager
def observing(pid: int) -> Iterator["Observer"]:
    """Once the process has ended, anything may raise one of ENDED."""
    with procfs.opened(pid) as memory:
        yield Observer(pid, memory)


def record(pid: int) -> SavedDump:
    require_linux("--pid")
    if not (status := procfs.status(pid, pid)):
        raise InputError(f"there is no process {pid}")
    if status.process == os.getpid():
        raise InputError("a process cannot look into itself")
    find_debugger()
    for _ in range(_MOST_EXECS):
        try:
            with observing(status.process) as observer:
                dump = observer.record(WINDOW)
            if dump.node or not _has_become_node(status.process):
                return dump
        except PermissionError:
            raise procfs.denied(status.process) from None
        except ENDED:
            time.sleep(_INTERVAL)  # It may be a launcher that has just become Node.
    raise InputError(f"process {pid} has ended")


def _has_become_node(pid: int) -> bool:
    """One that has only just started has yet to load its libraries."""
    with procfs.opened(pid) as memory:
        return bool(memory.node_version())


class Observer:
    def __init__(self, pid: int, memory: Memory) -> None:
        self.pid = pid
        self.tracks: dict[int, Track] = {}
        self.now = time.monotonic()
        self._memory = memory
        if not any(mapping.path for mapping in memory.mappings):
            raise ProcessLookupError  # It has ended, or is between two programs.
        self.sampler = Sampler(memory, f"process {pid}", partial(procfs.descriptor, pid))

    def look(self) -> None:
        self.now = now = time.monotonic()
        if not (statuses := procfs.threads(self.pid)):
            raise ProcessLookupError
        try:
            self._memory.word(self._memory.modules[0].start)
        except UnreadableError:
            raise ProcessLookupError from None  # It has become another program.
        if statuses.keys() - self.tracks.keys():
            self._memory.mappings = procfs.mappings(self.pid)
        self.tracks = {
            tid: self.tracks.get(tid) or Track(tid, status, now, now, tid == self.pid)
            for tid, status in statuses.items()
        }
        for track in self.tracks.values():
            self._follow(track, statuses[track.tid])

    def _follow(self, track: Track, status: procfs.Status) -> None:
        running = status.state == "R"
        registers = None if running else procfs.sleeping_registers(self.pid, track.tid)
        before, track.place = track.place, _place(registers)
        if running or status.sleeps > track.expected_sleeps or track.place != before:
            track.ran = self.now
            if registers and not track.loop:
                self._find_loop(track, StackCopy.take(self._memory, registers))
        track.status, track.expected_sleeps = status, status.sleeps
        track.call = registers.orig_rax if registers else None
        track.sleeps_for_ever = bool(registers and track.call == FUTEX and not registers.r10)
        if self._has_turned(track) or self._is_idle(track, registers):
            track.advance(self.now)
        track.states.append(running)

    def _find_loop(self, track: Track, stack: StackCopy) -> None:
        find = event_loop.of_main if track.tid == self.pid else event_loop.of_worker
        track.loop = find(self._memory, stack)
        track.runs_javascript |= bool(track.loop)

    def _has_turned(self, track: Track) -> bool:
        before = track.turns
        with suppress(UnreadableError):
            track.turns = self._memory.word(track.loop.counter) if track.loop else None
        return before not in (None, track.turns)

    def _is_idle(self, track: Track, registers: Registers | None) -> bool:
        if not track.runs_javascript:
            return track.ran == self.now and registers is not None  # It rests between tasks.
        polled = registers.rdi if registers and track.call in EPOLL else None
        return bool(track.loop and polled == track.loop.descriptor)

    def record(self, patience: float) -> SavedDump:
        """What the threads do from now on. One that is held for `patience` seconds is stuck."""
        self.look()
        start = self.now
        for track in self.tracks.values():
            track.captures.clear()
        while True:
            elapsed = self.now - start
            last = elapsed >= _LONGEST_WINDOW or (elapsed >= WINDOW and not self._is_unclear())
            self._memory.mappings = procfs.mappings(self.pid)
            for track in self.tracks.values():
                if self._needs_capture(track, last):
                    self._capture(track)
            if last:
                return self._dump(patience)
            time.sleep(_INTERVAL)
            if not elapsed:
                self._let_settle()
            self.look()

    def _let_settle(self) -> None:
        """A sleeper that we stopped needs a processor to sleep again, and that is not running."""
        deadline = time.monotonic() + _SETTLING
        for track in self.tracks.values():
            while track.call is not None and time.monotonic() < deadline:
                if not (status := procfs.status(self.pid, track.tid)) or status.state != "R":
                    break
                time.sleep(_INTERVAL / 10)

    def _needs_capture(self, track: Track, last: bool) -> bool:
        is_held = track.runs_javascript and track.advanced < self.now
        return not track.captures or (track.ran > track.captured and (last or is_held))

    def _is_unclear(self) -> bool:
        for track in self.tracks.values():
            held = self.now - track.advanced
            if track.runs_javascript and held >= STILL:
                just_slept = track.status.state != "R" and self.now - track.ran < STILL
                nameless = track.ran == self.now and not any(map(_function, track.captures))
                if held < WINDOW or just_slept or nameless:
                    return True
        return False

    def _capture(self, track: Track) -> None:
        tids = {other.status.own_tid: other.tid for other in self.tracks.values()}
        idle = track.loop.descriptor if track.loop else -1
        take = partial(self.sampler.capture, tids=tids, idle=idle)
        capture = None
        if track.status.state != "D":
            try:
                capture = while_stopped(track.tid, take)
            except PermissionError:
                if track.tid in procfs.threads(self.pid):  # A thread that has ended refuses too.
                    raise
            track.expected_sleeps += _SLEEPS_PER_STOP
        if not capture and (registers := procfs.sleeping_registers(self.pid, track.tid)):
            # The kernel does not show the frame pointer, which a debugger needs.
            frames = StackCopy.take(self._memory, registers).frames(self._memory)
            capture = take(registers._replace(rbp=frames[0] if frames else 0))
        if capture:
            track.captures.append(capture)
            track.captured, track.place = self.now, _place(capture.stack.registers)
            self._note_caller(track, capture)

    def _note_caller(self, track: Track, capture: Capture) -> None:
        """The frames that made a callback stay as they are until it returns."""
        if not track.loop:
            self._find_loop(track, capture.stack)
        if capture.entry:
            track.runs_javascript = True
            size = _CALLER_BYTES
            if track.loop and track.loop.address > capture.entry:
                size = min(size, track.loop.address - capture.entry)  # Others write to the loop.
            before, track.caller = (
                track.caller,
                capture.stack.data[capture.entry - capture.stack.start :][:size],
            )
            if before and before != track.caller:
                track.advance(self.now)

    def _dump(self, patience: float) -> SavedDump:
        tracks = list(self.tracks.values())
        samples = self.sampler.finish([_select(track.captures) for track in tracks])
        threads = (
            SavedThread(
                tid=track.tid,
                samples=taken,
                name=track.status.name,
                asleep=round(self.now - track.ran, 2),
                held=round(self.now - track.advanced, 2),
                busy=round(sum(track.states) / max(len(track.states), 1), 2),
            )
            for track, taken in zip(tracks, samples, strict=True)
        )
        suspended = all(track.status.state == "T" for track in tracks)
        return SavedDump(
            1,
            self.pid,
            tuple(threads),
            self.sampler.node,
            patience,
            suspended,
            tuple(_children(self.pid)),
        )


def _place(registers: Registers | None) -> tuple[int, int] | None:
    return (registers.rip, registers.rsp) if registers else None


def _function(capture: Capture) -> tuple[str, str] | None:
    return next(((f.function, f.file) for f in capture.sample.javascript if f.is_users), None)


def _select(captures: list[Capture]) -> list[Capture]:
    """A few, evenly spread and ending with the last, and one in the function seen most often."""
    kept = set(range(len(captures) - 1, -1, -(len(captures) // _KEPT_SAMPLES + 1)))
    functions = list(map(_function, captures))
    for commonest, _ in Counter(filter(None, functions)).most_common(1):
        kept.add(max(i for i, function in enumerate(functions) if function == commonest))
    return [captures[index] for index in sorted(kept)]


def _children(pid: int) -> Iterator[str]:
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children():
            command = os.fsencode(" ".join(child.cmdline())).decode(errors="replace")
            yield f"{child.pid}: {command[:_MAX_COMMAND]}"
