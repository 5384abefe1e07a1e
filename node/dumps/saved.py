"""What was seen of a process. `--save` writes it as JSON, and every verdict is drawn from it."""

from typing import Literal

from msgspec import Struct, json

# A thread that has not run for this many seconds is asleep, and not just passing through a wait.
STILL = 0.3


class JsFrame(Struct, frozen=True):
    function: str  # Empty if it has no name.
    file: str  # Empty for a built-in.
    line: int | None = None
    exact: bool = True  # Otherwise `line` is only where the function begins.

    @property
    def is_users(self) -> bool:
        return bool(self.file) and not self.file.startswith(("node:", "wasm:"))

    def __str__(self) -> str:
        line = f":{self.line}" if self.exact else f", begins at line {self.line}"
        place = self.file + line * bool(self.line) if self.file else "built in"
        return f"{self.function or '<anonymous>'} ({place})"


class Sample(Struct, frozen=True, omit_defaults=True):
    """One thread's stack at one moment, innermost frame first."""

    native: tuple[str, ...] = ()
    javascript: tuple[JsFrame, ...] = ()
    call: str = ""  # The system call that it sleeps in, if that says on what.
    timed: bool | None = None  # Whether its sleep in a futex has a deadline.
    awaits: int | None = None  # The thread that it joins, or that owns the mutex.


class SavedThread(Struct, frozen=True, omit_defaults=True):
    tid: int
    samples: tuple[Sample, ...]
    name: str = ""
    # Seconds for which it has not run at all.
    asleep: float = 0
    # Seconds since it was last idle, or began another turn of its event loop or another callback.
    held: float = 0
    # The share of those seconds in which it was running, or ready to.
    busy: float = 0


class SavedDump(Struct, frozen=True, omit_defaults=True):
    safepoint_dump: Literal[1]
    pid: int
    threads: tuple[SavedThread, ...]
    node: str | None = None
    # A thread that is held for this many seconds is stuck. None if there was only one look.
    patience: float | None = None
    suspended: bool = False  # A signal has stopped the process.
    children: tuple[str, ...] = ()

    def encode(self) -> bytes:
        return json.format(json.encode(self), indent=1) + b"\n"
