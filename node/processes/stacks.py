"""A copy of one thread's registers and stack, on x86-64."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from .memory import WORD, Memory, UnreadableError, words

_MAX_STACK = 8 << 20


class Registers(NamedTuple):
    """Linux's `user_regs_struct`."""

    r15: int = 0
    r14: int = 0
    r13: int = 0
    r12: int = 0
    rbp: int = 0
    rbx: int = 0
    r11: int = 0
    r10: int = 0
    r9: int = 0
    r8: int = 0
    rax: int = 0
    rcx: int = 0
    rdx: int = 0
    rsi: int = 0
    rdi: int = 0
    orig_rax: int = 0  # The number of the system call that it is in.
    rip: int = 0
    cs: int = 0x33  # Debuggers take any other value for 32-bit code.
    eflags: int = 0
    rsp: int = 0
    ss: int = 0
    fs_base: int = 0
    gs_base: int = 0
    ds: int = 0
    es: int = 0
    fs: int = 0
    gs: int = 0


REGISTERS_SIZE = len(Registers._fields) * WORD


@dataclass
class StackCopy:
    registers: Registers
    start: int
    data: bytes

    @classmethod
    def take(cls, memory: Memory, registers: Registers) -> Self:
        start = registers.rsp // WORD * WORD
        mapping = memory.mapping(start)
        try:
            data = memory.read(start, min(mapping.end - start, _MAX_STACK)) if mapping else b""
        except UnreadableError:
            data = b""
        return cls(registers, start, data)

    @property
    def end(self) -> int:
        return self.start + len(self.data)

    @cached_property
    def words(self) -> tuple[int, ...]:
        return words(self.data)

    def at(self, address: int) -> int:
        """The word at an address, or 0 outside the copy."""
        index = (address - self.start) // WORD
        return self.words[index] if 0 <= index < len(self.words) else 0

    def chain(self, frame: int) -> Iterator[int]:
        """A frame's address and those of its callers, for as long as each saves the next."""
        last = self.start - 1
        while last < frame < self.end - WORD and not frame % WORD:
            yield frame
            last, frame = frame, self.at(frame)

    @cached_property
    def frames(self) -> list[int]:
        """The address of each frame that keeps a frame pointer, as V8's and Node's all do.

        The C library uses that register for other things, having saved it on the stack. So if it
        leads nowhere, the longest chain on the stack is taken. Its first links may be left over
        from calls that have returned.
        """
        lengths: dict[int, int] = {}
        start, end = self.start, self.end
        for address, saved in zip(range(end - WORD, 0, -WORD), reversed(self.words), strict=False):
            # A return address follows the saved pointer, and that is never on the stack.
            if address < saved < end and not start <= self.at(address + WORD) < end:
                lengths[address] = lengths.get(saved, 0) + 1
        longest = list(self.chain(max(lengths, key=lengths.__getitem__, default=0)))
        own = list(self.chain(self.registers.rbp))
        return own if own[-1:] == longest[-1:] or len(own) > len(longest) // 2 else longest
