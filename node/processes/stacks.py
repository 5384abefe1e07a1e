"""A copy of one thread's registers and stack, on x86-64."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, takewhile
from typing import NamedTuple, Self

from .memory import PAGE, WORD, Memory, UnreadableError, words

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

    def skipping(self, spans: Iterable[tuple[int, int]]) -> Self:
        """A copy in which the first frame of each pair returns to where the second does."""
        data = bytearray(self.data)
        for first, last in spans:
            link = self.data[last - self.start :][: 2 * WORD]
            data[first - self.start : first - self.start + len(link)] = link
        return replace(self, data=bytes(data))

    def frames(self, memory: Memory, through: Callable[[int], bool] = bool) -> list[int]:
        """The addresses of a chain of frames, innermost first, of which one satisfies `through`.

        Frames of V8 and Node each save their caller's address. Other libraries use the register
        for other things, so the chain may have to be searched for. The buffers on a stack hold
        pieces of old chains too, but only a live one leads all the way out to another library.
        """
        own = self._chain(self.registers.rbp)
        sound = list(takewhile(lambda f: self._may_be_code(memory, self.at(f + WORD)), own))
        if any(memory.is_code_outside_v8(self.at(frame + WORD)) for frame in sound[1:]):
            return own if any(map(through, own)) else []
        best: dict[int, tuple[bool, int]] = {}
        addresses = range(self.end - 2 * WORD, self.start - 1, -WORD)
        for address, (back, saved) in zip(addresses, pairwise(reversed(self.words)), strict=True):
            if saved in best and self._may_be_code(memory, back):
                found, length = best[saved]
                best[address] = found or through(address), length + 1
            elif back > PAGE and memory.is_code_outside_v8(back):
                best[address] = through(address), 1
        innermost = max(best, key=best.__getitem__, default=0)
        return self._chain(innermost) if innermost and best[innermost][0] else []

    def _may_be_code(self, memory: Memory, address: int) -> bool:
        return not self.start <= address < self.end and bool(memory.mapping(address))

    def _chain(self, frame: int) -> list[int]:
        chain = [self.start - 1]
        while chain[-1] < frame < self.end - WORD and not frame % WORD:
            chain.append(frame)
            frame = self.at(frame)
        return chain[1:]
