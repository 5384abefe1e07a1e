"""Finds a thread's libuv loop, whose count of turns tells a busy thread from a stuck one.

The offsets are those of `uv_loop_t`, which libuv 1.x keeps fixed. A loop holds a handle that
points back at it, and Node turns on metrics for the loops that run JavaScript, and for no other.
"""

from contextlib import suppress
from typing import NamedTuple

from .memory import WORD, Memory, UnreadableError
from .stacks import StackCopy

_INTERNAL_FIELDS, _BACKEND_FD, _OWN_ADDRESS = 40, 64, 184
_METRICS_IDLE_TIME = 1
_LOOP_COUNT = 8  # In the internal fields, since libuv 1.45.
_OUTERMOST_WORDS = 1 << 14


class EventLoop(NamedTuple):
    address: int
    descriptor: int  # Of its epoll.
    counter: int  # The address of its count of turns.


def of_worker(memory: Memory, stack: StackCopy) -> EventLoop | None:
    """A Worker's loop lies on its stack."""
    addresses = range(stack.start - _OWN_ADDRESS, stack.end, WORD)
    own = [
        value for address, value in zip(addresses, stack.words, strict=False) if value == address
    ]
    return _first_loop(memory, own)


def of_main(memory: Memory, stack: StackCopy) -> EventLoop | None:
    """The default loop is a static of libuv's, to which the outermost frames point."""
    values = dict.fromkeys(reversed(stack.words[-_OUTERMOST_WORDS:]))
    return _first_loop(memory, [value for value in values if memory.is_static(value)])


def _first_loop(memory: Memory, addresses: list[int]) -> EventLoop | None:
    for address in addresses:
        with suppress(UnreadableError):
            if memory.word(address + _OWN_ADDRESS) == address:
                fields = memory.word(address + _INTERNAL_FIELDS)
                if memory.integer(fields) == _METRICS_IDLE_TIME:
                    descriptor = memory.integer(address + _BACKEND_FD)
                    return EventLoop(address, descriptor, fields + _LOOP_COUNT)
    return None
