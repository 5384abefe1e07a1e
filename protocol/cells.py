"""A cell is one piece of shared state. Its name says what it is, and whose."""

from functools import lru_cache
from typing import NamedTuple

_OF_A_THREAD = ("state", "life")


class Cell(NamedTuple):
    """A cell's name. Messages and traces carry `str(cell)`, such as "mutex:m@client"."""

    kind: str
    # Empty where an isolate has only one cell of the kind, such as its barrier.
    name: str = ""
    # Empty for the first isolate, and "@name" for any other.
    suffix: str = ""

    @staticmethod
    @lru_cache(1 << 16)
    def of(text: str) -> "Cell":
        """The cell that a message or an event names."""
        local, at, isolate = text.partition("@")
        kind, _, name = local.partition(":")
        return Cell(kind, name, at + isolate)

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}{self.suffix}" if self.name else self.kind + self.suffix

    @property
    def label(self) -> str:
        """What users call it."""
        return (self.name or self.kind) + self.suffix

    @property
    def thread(self) -> str | None:
        """The thread whose ThreadState or life this is."""
        return self.label if self.kind in _OF_A_THREAD else None


@lru_cache(maxsize=16384)
def thread_of(actor: str) -> str:
    """The thread whose identity an actor has: the GC actor acts as main."""
    return f"main{actor[2:]}" if actor.partition("@")[0] == "gc" else actor
