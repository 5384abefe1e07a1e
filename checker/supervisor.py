"""Ending a search on time, even inside one long call or a thread's own endless loop."""

import gc
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from time import monotonic

from ..drivers.watchdog import Overrun, Watch, resident_megabytes

INTERRUPTED = "interrupted"

_TICK = 0.05
# A search that ends sooner need not pay for the import that measures memory.
_SHORT = 0.3
# How long a search gets to unwind. Inside a decision-diagram call it is left to end by itself.
_GRACE = 0.4
_YOUNG_OBJECTS = 100_000


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Nearly all that a search makes lives to its end, so looking for cycles is mostly in vain."""
    before = gc.get_threshold()
    if not 0 < before[0] < _YOUNG_OBJECTS:  # Another search, or the user, has seen to it.
        yield
        return
    gc.set_threshold(_YOUNG_OBJECTS, *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)


class Supervisor:
    """Does some work on another thread. The work calls `pulse` often, which raises to stop it."""

    def __init__(self, timeout: float | None, megabytes: int) -> None:
        self._timeout = timeout
        self._megabytes = megabytes
        self._reason: str | None = None
        self._watch = Watch()
        self._done = threading.Event()

    def pulse(self) -> None:
        if self._reason is not None:
            raise Overrun(self._reason)

    def run(
        self, work: Callable[[], None], tick: Callable[[], None], cancelled: threading.Event
    ) -> str | None:
        """Returns why the work was cut short, if it was."""
        failures: list[BaseException] = []

        def guarded() -> None:
            try:
                with self._watch, _collecting_seldom():
                    work()
            except BaseException as error:
                failures.append(error)
            finally:
                self._done.set()

        try:
            threading.Thread(target=copy_context().run, args=[guarded], daemon=True).start()
            reason = self._wait(tick, cancelled)
        except KeyboardInterrupt:
            reason = INTERRUPTED
        if reason is not None:
            return self._stop(reason)
        if failures and not isinstance(failures[0], Overrun):
            raise failures[0]
        return str(failures[0]) if failures else None

    def _wait(self, tick: Callable[[], None], cancelled: threading.Event) -> str | None:
        start, ceiling = monotonic(), None
        while not self._done.wait(_TICK):
            if cancelled.is_set():
                return "cancelled"
            if self._timeout is not None and monotonic() - start >= self._timeout:
                return f"the time limit of {self._timeout:g} s was reached"
            if monotonic() - start > _SHORT:
                ceiling = ceiling or resident_megabytes() + self._megabytes
                if resident_megabytes() > ceiling:
                    return f"the memory limit of {self._megabytes:,} MB was reached"
            tick()
        return None

    def _stop(self, reason: str) -> str:
        self._reason = reason
        if self._done.wait(_GRACE / 2):
            return reason
        # It has not come back to the search, so one of the user's own steps may be the cause.
        placed = self._watch.stop(reason)
        self._done.wait(_GRACE / 2)
        return reason if reason == INTERRUPTED else placed or reason
