"""Stops one thread for as long as it takes to look at it.

PTRACE_SEIZE sends no signal, and the kernel lets a seized thread go on as soon as its tracer ends,
however that ends. So each stop has a thread of ours to itself, and nothing can leave the process
stopped. That thread never calls `wait`, which could take a child's exit status from its parent.
"""

import ctypes
import errno
import os
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from .memory import words
from .stacks import REGISTERS_SIZE, Registers

T = TypeVar("T")

_GETREGS, _DETACH, _GETSIGINFO, _SEIZE, _INTERRUPT = 12, 17, 0x4202, 0x4206, 0x4207
_EVENT_STOP = 128
_SIGINFO_INTS = 32
# A thread stops only once it gets a processor, and never while it sleeps uninterruptibly.
_PATIENCE = 1.0
_POLL = 0.0001

_libc = ctypes.CDLL(None, use_errno=True)
_libc.ptrace.argtypes = (ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p)


def while_stopped(tid: int, look: Callable[[Registers], T]) -> T | None:
    """None if the thread has gone, or does not stop. PermissionError if it may not be traced."""
    # Ctrl-Z would suspend us with the thread stopped, so it has to wait.
    usual = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])
    try:
        with ThreadPoolExecutor(1) as tracer:
            return tracer.submit(_trace, tid, look).result()
    except ProcessLookupError:
        return None
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, usual)


def _trace(tid: int, look: Callable[[Registers], T]) -> T | None:
    _request(_SEIZE, tid)
    _request(_INTERRUPT, tid)
    buffer = ctypes.create_string_buffer(REGISTERS_SIZE)
    deadline = time.monotonic() + _PATIENCE
    while _libc.ptrace(_GETREGS, tid, None, buffer):
        if ctypes.get_errno() != errno.ESRCH or time.monotonic() > deadline:
            return None
        time.sleep(_POLL)
    try:
        return look(Registers(*words(buffer.raw)))
    finally:
        _request(_DETACH, tid, _intercepted_signal(tid))


def _intercepted_signal(tid: int) -> int:
    """A signal that came first stops the thread in our place, and is lost unless we hand it on."""
    info = (ctypes.c_int * _SIGINFO_INTS)()
    _request(_GETSIGINFO, tid, ctypes.addressof(info))
    number, _, code = info[:3]
    return 0 if code >> 8 == _EVENT_STOP else int(number)


def _request(request: int, tid: int, data: int = 0) -> None:
    if _libc.ptrace(request, tid, None, data):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
