"""Stopping code that never yields, or that fills the memory, at no cost to the steps of a run.

A driver regains control only when a thread awaits, so `while not done: pass` would hang it. One
daemon thread therefore looks at the stack of each watched Python thread, twenty times a second:

    record > in_bursts > advance > resume > live_out > main
                                   ^^^^^^ a new frame for every step

If it finds the very same frame there until ten seconds of CPU have passed, that is one step, and
it raises `Overrun` in it. Outside any thread, as in a declaring function or a rule, the user's own
outermost frame stands for the step. Nothing is ever raised between steps, so the journal and the
machine stay whole. One long call into C, such as `10**10**10`, cannot be interrupted.
"""

import atexit
import ctypes
import gc
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from inspect import CO_COROUTINE
from traceback import walk_stack, walk_tb
from types import FrameType, TracebackType
from typing import Any

from ..actors.faults import is_users, place, site_of
from ..actors.thread_actor import live_out
from ..protocol.errors import InputError

STEP_SECONDS = 10.0
MAX_MEMORY = 4096
_TICK = 0.05

# Frames with their lines, outermost first.
Stack = Sequence[tuple[FrameType, int]]


class Overrun(BaseException):
    """A limit was reached. The text says which, in what thread and at what line."""


class Watch:
    """Limits the Python thread that enters it, and raises `Overrun` there.

    `max_memory` is how many MB the process may gain. An event loop may run many steps from one
    frame, so there `pulse` gives something that changes with each.
    """

    def __init__(
        self, max_memory: int | None = None, pulse: Callable[[], object] = lambda: None
    ) -> None:
        if max_memory is not None and max_memory < 1:
            raise InputError(f"the memory limit must be at least 1 MB, not {max_memory}")
        self._max_memory = max_memory
        self._pulse = pulse

    def __enter__(self) -> "Watch":
        self._thread = threading.get_ident()
        self._base: FrameType | None = sys._getframe(1)
        self._step: object = None
        self._since = 0.0
        # A run could pass a tight limit before the first look.
        tight = self._max_memory is not None and self._max_memory < MAX_MEMORY
        self._floor = resident_megabytes() if tight else None
        self._reason: str | None = None
        self._text: str | None = None
        self._tracer = sys.gettrace()
        _sentry.add(self)
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            with _sentry.lock:  # An Overrun that is on its way arrives by here.
                _sentry.watches.discard(self)
        finally:
            _sentry.watches.discard(self)
            self._base = self._step = None
        if self._text is not None:
            sys.settrace(self._tracer)
            if error is None or isinstance(error, Exception):  # The user's code caught it.
                raise Overrun(self._text) from None
        elif isinstance(error, MemoryError):
            _sentry.reserve = b""
            stack = list(walk_tb(traceback))
            raise Overrun(f"memory ran out{_whereabouts(stack)}").with_traceback(
                traceback
            ) from None

    def stop(self, reason: str) -> str | None:
        """From another thread: end the step under way, or else the next one that is seen.

        Returns the reason with the thread and the line, if a step was under way.
        """
        with _sentry.lock:
            if self in _sentry.watches:
                self._reason = self._reason or reason
                self._inspect(None)
                return self._text
        return None

    def _inspect(self, resident: int | None) -> None:
        if resident is not None and self._max_memory is not None:
            self._floor = self._floor or resident
            if resident > self._floor + self._max_memory and self._reason is None:
                self._reason = f"the memory limit of {self._max_memory:,} MB was reached"
        now = _cpu_seconds(self._thread)
        frame, stack = self._current_step()
        if frame is None or (step := (frame, self._pulse())) != self._step:
            self._step, self._since = frame and step, now
        spent = (now - self._since) / STEP_SECONDS
        # Python would print the exception and carry on. Only a finalizer that loops gets it.
        if frame is None or (spent < 2 and any(_swallows(each) for each, _ in stack)):
            return
        insist = self._text is not None
        if not insist and self._reason is not None:
            self._text = self._reason + _whereabouts(stack)
        elif not insist and spent >= 1 and any(is_users(each) for each, _ in stack):
            self._text = (
                f"one step took more than {STEP_SECONDS:g} s of CPU{_whereabouts(stack)}; "
                "a loop with no `await` lets no other thread run"
            )
        if self._text is not None:
            _raise_in(self._thread, _overrun(self._text, stack if insist else ()))

    def _current_step(self) -> tuple[FrameType | None, Stack]:
        """The frame that lasts as long as the step under way, and the stack inside it."""
        stack: list[tuple[FrameType, int]] = []
        entered = False
        if (top := sys._current_frames().get(self._thread)) is None:
            return None, ()
        for frame, line in walk_stack(top):
            if entered := frame is self._base:
                break
            stack.append((frame, line))
        stack.reverse()
        for depth, (frame, _) in enumerate(stack):
            if frame.f_code is live_out.__code__:
                while frame.f_back and frame.f_code.co_flags & CO_COROUTINE:
                    frame = frame.f_back
                return frame, stack[depth:]
        # If the Watch's own task is suspended, this is some other task of its event loop.
        for depth, (frame, _) in enumerate(stack if entered else ()):
            if is_users(frame):
                return frame, stack[depth:]
        return None, ()


def _whereabouts(stack: Stack) -> str:
    sites = [site_of(frame, line) for frame, line in stack if is_users(frame)]
    for frame, _ in stack:
        if frame.f_code is live_out.__code__:
            thread = frame.f_locals["thread"]
            site = thread.source or (sites[-1] if sites else thread.site)
            return f" in thread {thread.name!r} at {place(site)}"
    return f" at {place(sites[-1])}" if sites else ""


def _swallows(frame: FrameType) -> bool:
    code = frame.f_code
    return (
        code.co_name == "__del__"
        or frame.f_globals.get("__name__") in ("weakref", "_weakrefset", "bdb")
        or any(code is getattr(callback, "__code__", None) for callback in gc.callbacks)
    )


def _overrun(text: str, catchers: Stack) -> type[Overrun]:
    """A class, since that is all that one thread can raise in another.

    A bare `except` inside a loop would catch it for ever. It is made in the thread that it stops,
    so there it can have the first line of a handler in `catchers` raise it again.
    """

    def again(frame: FrameType, event: str, argument: object) -> Any:
        if event == "line":
            raise Overrun(text)
        return again

    def initialise(self: Overrun) -> None:
        self.args = (text,)
        for frame, _ in catchers:
            if is_users(frame):
                frame.f_trace = again
                sys.settrace(lambda *event: None)

    return type("Overrun", (Overrun,), {"__init__": initialise})


def _raise_in(thread: int, kind: type[Overrun]) -> None:
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(kind))


def _cpu_seconds(thread: int) -> float:
    if sys.platform == "linux":
        return time.clock_gettime(time.pthread_getcpuclockid(thread))
    return time.process_time()


class _Sentry:
    """The daemon thread. It runs only while there is something to watch."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.RLock()
        self.watches: set[Watch] = set()
        # Untouched address space, given back when there is no other left to write the report in.
        self.reserve = b""
        self._thread: threading.Thread | None = None
        self._retiring = threading.Event()

    def add(self, watch: Watch) -> None:
        with self.lock:
            self.reserve = self.reserve or bytes(32 << 20)
            if self._thread is None:
                thread = threading.Thread(target=self._patrol, name="watchdog", daemon=True)
                thread.start()
                self._thread = thread
            self.watches.add(watch)

    def retire(self) -> None:
        """Killing a daemon thread at exit loads a library, which aborts if memory is short."""
        self._retiring.set()
        if thread := self._thread:
            thread.join(1)

    def _patrol(self) -> None:
        while not self._retiring.wait(_TICK):
            with suppress(MemoryError, ImportError, OSError):  # Each can mean no memory is left.
                limited = any(watch._max_memory for watch in list(self.watches))
                resident = resident_megabytes() if limited else None
                with self.lock:
                    if not self.watches:
                        self._thread = None
                        return
                    for watch in list(self.watches):
                        watch._inspect(resident)


def resident_megabytes() -> int:
    from psutil import Process  # A short run need not pay for the import.

    return Process().memory_info().rss >> 20


_sentry = _Sentry()
atexit.register(_sentry.retire)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_sentry.reset)
