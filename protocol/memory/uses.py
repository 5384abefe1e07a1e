"""What a message is to weak memory, and what each thread of a scenario may ever do to it.

A run does not know what its threads will do next, so it keeps whatever any of them might need. The
checker does know, and with that `Foresight` far more states turn out to be equal.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Literal, NamedTuple, TypeAlias

from ..message import Message
from ..orders import ACQUIRING
from ..values import Value, same
from ..variables import VARIABLE, Access, Fence, Free, ReadModifyWrite, Write

# The first three are atomic. An update reads, and may write.
Role: TypeAlias = Literal["load", "store", "update", "read", "write", "free", "fence", "other"]
# A thread, a cell or channel, and a Role, or "acquire" or "seq_cst". A fence has no cell.
Use: TypeAlias = tuple[str, str, str]
# The use, by no thread, of a variable that has too many writes to keep. Only the last few are.
OVERRUN = "overrun"
OVERRUN_BEHIND = 3


def role_of(message: Message) -> Role:
    if not isinstance(message, Access):
        if message.cell.startswith(VARIABLE):
            return "update"
        return "fence" if type(message) is Fence else "other"
    if type(message) is Free:
        return "free"
    if not message.atomic:
        return "read" if message.read_only else "write"
    return "load" if message.read_only else "store" if isinstance(message, Write) else "update"


def always_stores(message: Message) -> bool:
    return isinstance(message, Write | ReadModifyWrite)


def stores(message: Message, old: Value, new: Value, reply: Value) -> bool:
    """Whether an atomic access wrote. A scenario's own did only if it changed the value."""
    if isinstance(message, Access):
        return always_stores(message) or (message.tries and reply is True)
    return not same(old, new)


def order_of(message: Message) -> str:
    return message.order if message.is_weak else "seq_cst"  # type: ignore[attr-defined]


def uses_of(thread: str, message: Message) -> Iterator[Use]:
    role, cell = role_of(message), message.cell
    if role == "other":
        yield from ((thread, channel, "acquire") for channel in message.channels()[0])
        return
    yield thread, cell, role
    if role == "update" and not always_stores(message):
        yield thread, cell, "load"
    if role in ("load", "store", "update", "fence"):
        if (order := order_of(message)) == "seq_cst":
            yield thread, cell, order
        if order in ACQUIRING and role != "store":
            yield thread, cell, "acquire"


class Users(NamedTuple):
    """The threads that use one cell, by how."""

    loaders: frozenset[str]
    storers: frozenset[str]
    # Those that read it atomically, if only to update it.
    atomic: frozenset[str]
    acquirers: frozenset[str]
    plain_writers: frozenset[str]
    everyone: frozenset[str]


class Foresight:
    """All the uses that there will ever be."""

    def __init__(self, uses: Iterable[Use], last_channels: Iterable[str] = ()) -> None:
        # Whoever acquires from one of these has only plain accesses left to make.
        self.last_channels = frozenset(last_channels)
        self.uses = frozenset(uses)
        self._threads: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self.users = cache(self._users)
        for thread, cell, use in self.uses:
            self._threads[cell, use].add(thread)
        self.storers = {thread for thread, _, use in self.uses if use in ("store", "update")}
        self.has_fences = ("", "seq_cst") in self._threads
        self.overrun = sorted(cell for cell, use in self._threads if use == OVERRUN)
        self.sequential = sorted(cell for cell, use in self._threads if cell and use == "seq_cst")

    def _using(self, cell: str, *uses: str) -> frozenset[str]:
        """Those that use the cell in any of these ways."""
        return frozenset().union(*[self._threads.get((cell, use), ()) for use in uses])

    def _users(self, cell: str) -> Users:
        return Users(
            loaders=self._using(cell, "load"),
            storers=self._using(cell, "store", "update"),
            atomic=self._using(cell, "load", "update"),
            acquirers=self._using(cell, "acquire"),
            plain_writers=self._using(cell, "write", "free"),
            everyone=self._using(cell, "load", "store", "update", "read", "write", "free"),
        )
