"""Ending a search on time, even inside one long call or a thread's own endless loop."""

import threading
from collections.abc import Callable
from contextvars import copy_context
from time import monotonic

INTERRUPTED = "interrupted"

_TICK = 0.05
# How long a search gets to unwind. Inside a decision-diagram call it is left to end by itself.
_GRACE = 0.4
_REPEAT = 2.0


class _Stopped(BaseException):
    pass


def supervise(
    work: Callable[[], None],
    *,
    timeout: float | None,
    megabytes: int,
    tick: Callable[[], None],
    cancelled: threading.Event,
) -> str | None:
    """Do the work on another thread. Returns why it was cut short, if it was."""
    failures: list[BaseException] = []
    done = threading.Event()

    def guarded() -> None:
        try:
            work()
        except _Stopped:
            pass
        except BaseException as error:
            failures.append(error)
        finally:
            done.set()

    worker = threading.Thread(target=copy_context().run, args=[guarded], daemon=True)
    try:
        worker.start()
        reason = _watch(done, timeout, megabytes, tick, cancelled)
    except KeyboardInterrupt:
        reason = INTERRUPTED
    finally:
        _stop(worker, done)
    if failures and reason is None:
        if isinstance(failures[0], MemoryError):
            return "memory ran out"
        raise failures[0]
    return reason


def _watch(
    done: threading.Event,
    timeout: float | None,
    megabytes: int,
    tick: Callable[[], None],
    cancelled: threading.Event,
) -> str | None:
    start, ceiling = monotonic(), None
    while not done.wait(_TICK):
        if cancelled.is_set():
            return "cancelled"
        if timeout is not None and monotonic() - start >= timeout:
            return f"the time limit of {timeout:g} s was reached"
        if monotonic() - start > 0.3:  # A shorter search need not pay for the import.
            from psutil import Process

            resident = Process().memory_info().rss >> 20
            ceiling = ceiling or resident + megabytes
            if resident > ceiling:
                return f"the memory limit of {megabytes:,} MB was reached"
        tick()
    return None


def _stop(worker: threading.Thread, done: threading.Event) -> None:
    if done.is_set() or worker.ident is None:
        return
    import ctypes

    def insist() -> None:
        # Python drops an exception that is raised inside a finalizer, so once may not be enough.
        while not done.is_set():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(worker.ident or 0), ctypes.py_object(_Stopped)
            )
            done.wait(_REPEAT)

    threading.Thread(target=insist, daemon=True).start()
    done.wait(_GRACE)
