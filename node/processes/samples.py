"""From a stopped thread, in a process or in a core file, to a Sample."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

from msgspec import structs

from ...protocol.errors import InputError
from ..dumps.rules import facts
from ..dumps.saved import Sample
from ..dumps.symbols import UNKNOWN
from .heap import Heap
from .javascript import JavaScript, Script
from .memory import PAGE, Memory, UnreadableError
from .native import unwind
from .stacks import Registers, StackCopy

# System calls, by their numbers on x86-64.
FUTEX, RESTART = 202, 219
EPOLL = (232, 281, 441)
_OPEN, _OPENAT = 2, 257
_ON_DESCRIPTOR = {
    **dict.fromkeys((0, 17, 19, 45, 47), "reading"),
    **dict.fromkeys((1, 18, 20, 44, 46), "writing to"),
    **dict.fromkeys((72, 73), "locking"),
    **dict.fromkeys((74, 75), "syncing"),
    **dict.fromkeys((43, 288), "accepting on"),
    42: "connecting",
}
_FUTEX_PRIVATE = 128
_CONTENDED, _OWNER = 2, 8  # A value and a field of glibc's mutex.


class Capture(NamedTuple):
    stack: StackCopy
    sample: Sample  # Still without its native frames.
    entry: int | None  # The frame in which it entered JavaScript.


class Sampler:
    def __init__(self, memory: Memory, what: str, descriptor: Callable[[int], str]) -> None:
        self._memory = memory
        self._descriptor = descriptor
        self.node = memory.node_version()
        self._javascript: JavaScript | None = None
        if self.node:
            with suppress(UnreadableError):
                self._javascript = JavaScript(Heap(memory), int(self.node.partition(".")[0]))
        if not memory.modules:
            raise InputError(f"{what}: its program cannot be opened, so no frame can be named")

    def capture(self, registers: Registers, tids: Mapping[int, int], idle: int = -1) -> Capture:
        """`tids` goes from the ids by which the threads know each other to those that we see.

        A thread that polls the descriptor `idle` is in its event loop, and not in JavaScript.
        """
        stack = StackCopy.take(self._memory, registers)
        number = registers.orig_rax
        is_idle = number in EPOLL and registers.rdi == idle
        script = self._javascript.read(stack) if self._javascript and not is_idle else Script()
        sample = Sample(
            javascript=script.frames,
            call=self._call(registers),
            # The kernel restarts a call in this way only to keep its deadline.
            timed={FUTEX: bool(registers.r10), RESTART: True}.get(number),
            awaits=tids.get(self._awaited(registers)) if number == FUTEX else None,
        )
        # A debugger takes milliseconds over a frame, and learns nothing from JavaScript's.
        return Capture(
            stack.skipping((run[1], run[-1]) for run in script.runs if run[2:]),
            sample,
            script.entry,
        )

    def _call(self, registers: Registers) -> str:
        if verb := _ON_DESCRIPTOR.get(registers.orig_rax):
            number = registers.rdi & 0xFFFFFFFF
            target = self._descriptor(number)
            return f"{verb} descriptor {number}" + f" ({target})" * bool(target)
        with suppress(UnreadableError):
            if path := {_OPEN: registers.rdi, _OPENAT: registers.rsi}.get(registers.orig_rax):
                text = self._memory.read(path, PAGE - path % PAGE)
                text += b"" if 0 in text else self._memory.read(path + len(text), PAGE)
                return "opening " + text.partition(b"\0")[0].decode(errors="replace")
        return ""

    def _awaited(self, registers: Registers) -> int:
        """A join waits on a word that holds the thread's id, and a mutex records its owner."""
        value = registers.rdx & 0xFFFFFFFF
        if not registers.rsi & _FUTEX_PRIVATE:
            return value
        with suppress(UnreadableError):
            return self._memory.integer(registers.rdi + _OWNER) if value == _CONTENDED else 0
        return 0

    def finish(self, threads: list[list[Capture]]) -> list[tuple[Sample, ...]]:
        """Each thread's samples, with their native frames."""
        names = iter(unwind(self._memory, [c.stack for captures in threads for c in captures]))
        return [
            tuple(_with_native(c.sample, next(names)) for c in captures) for captures in threads
        ]


def _with_native(sample: Sample, names: tuple[str, ...]) -> Sample:
    """If the debugger met no JavaScript, what we found is left over from an earlier call."""
    if names and not any(name == UNKNOWN or facts(name).callback for name in names):
        return structs.replace(sample, native=names, javascript=())
    return structs.replace(sample, native=names)
