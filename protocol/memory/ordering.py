"""The weak memory of one run, which costs next to nothing until some step names an order.

Until then every step has met the latest value, and the last few are merely noted down. The first
step that names an order has them played into a Memory, as if there had been one all along.
"""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from ..cells import thread_of
from ..message import Answer, Message
from ..values import Value
from .rules import MAX_BEHIND, Memory, Way
from .tidying import tidy
from .uses import Foresight
from .views import Stored

# What happened longer ago than this many steps counts as known to every thread.
_NOTED_STEPS = 2048
# So does everything, when this many writes and accesses are unknown to some thread.
_MOST_BLOCKS = 1024


class Miss(NamedTuple):
    """What a stale step passes over."""

    # How many writes come after the one that it meets.
    writes: int
    met: Stored
    following: Stored


class Ordering:
    def __init__(self) -> None:
        self.memory: Memory | None = None
        # As a log's entries: the message, actor, site, reply, new value and time. A thread that is
        # added in between is just its name.
        self.noted: deque[Any] = deque(maxlen=_NOTED_STEPS)
        self.first_values: dict[str, Value] = {}
        self.find_races = True
        self._first_threads: list[str] = []
        self._tidy_at = 0

    def admit(self, thread: str) -> None:
        if self.memory is not None:
            self.memory.admit(thread)
        elif self.noted:
            self.noted.append(thread)
        else:
            self._first_threads.append(thread)

    def begin(self, foresight: Foresight | None = None) -> Memory:
        """With `foresight`, memory is tidied at every step, just as the checker's is."""
        if self.memory is None:
            self.memory = self._empty(self._first_threads, foresight)
            self._catch_up()
        return self.memory

    def _catch_up(self) -> None:
        values = self.first_values if len(self.noted) < _NOTED_STEPS else {}
        for entry in self.noted:
            if isinstance(entry, str):
                self.admit(entry)
                continue
            message, actor, site, reply, new, _ = entry
            cell = message.cell
            self.take(thread_of(actor), site, message, values.get(cell, new), Way(0, new, reply))
            if cell not in values and (writes := self.begin().writes.get(cell)):
                del writes[:-1]  # What it overwrote is no longer known.
            values[cell] = new
        self.noted.clear()

    def ways(
        self, thread: str, message: Message, latest: Value, rule: Callable[[Message, Value], Answer]
    ) -> list[Way]:
        if thread not in (memory := self.begin()).threads:
            memory.admit(thread)
        return memory.ways(thread, message, latest, rule)

    def miss(self, cell: str, way: Way) -> Miss:
        writes = (memory := self.begin()).writes[cell]
        return Miss(memory.missed(cell, way), writes[-1 - way.behind], writes[-way.behind])

    def choice(self, cell: str, ways: list[Way], missed: int) -> int | None:
        """Which way misses this many writes. Two runs may have merged different ones."""
        writes = self.begin().writes.get(cell, ())
        for number, way in enumerate(ways):
            least = self.begin().missed(cell, way)
            if least <= missed < least + (writes[-1 - way.behind].weight if writes else 1):
                return number
        return None

    def take(self, thread: str, site: Any, message: Message, latest: Value, way: Way) -> Value:
        """Returns the cell's latest value."""
        if thread not in (memory := self.begin()).threads:
            memory.admit(thread)
        latest = memory.take(thread, message, latest, way, site)
        if memory.foresight or memory.blocks > self._tidy_at:
            for writes in memory.writes.values():
                del writes[: -2 * MAX_BEHIND]
            tidy(memory)
            if memory.blocks > _MOST_BLOCKS and not memory.foresight:
                self.memory = self._empty(list(memory.threads), None)
            self._tidy_at = self.begin().blocks * 3 // 2 + 32
        return latest

    @staticmethod
    def _empty(threads: list[str], foresight: Foresight | None) -> Memory:
        memory = Memory(foresight)
        memory.threads.update(threads)
        return memory
