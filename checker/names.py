"""Two ways in which the tables leave out threads' names, unless those turn out to matter.

Threads with the same code and arguments are *twins*, and share one automaton. It is learned under a
name that no thread can have, which is replaced with each twin's own in the messages that it sends.

A mutex's cell says only that it is held, and its holder's position says by whom. With the name in
the cell, a decision diagram would have a copy of all that lies below it for each thread.
"""

from typing import Any, Literal

from msgspec import Struct, structs

from ..protocol.message import Message
from ..protocol.mutex import Hold, Lock, TryLock, Unlock
from ..protocol.values import Value

ANY_TWIN = "\0twin\0"
ANY_OWNER = "\0owner\0"
MUTEX_STEPS = (Lock, TryLock, Unlock)


class NamesMatter(Exception):
    """The scenario must be learned again, with this option of the model turned off."""

    def __init__(self, option: Literal["twins", "anonymous"]) -> None:
        self.option = option


def held_by(hold: Hold | None, name: str) -> Hold | None:
    return hold and structs.replace(hold, owner=name)


def is_own_mutex_step(message: Message, name: str) -> bool:
    return type(message) in MUTEX_STEPS and getattr(message, "owner", None) == name


def renamed(value: Any, name: str) -> Any:
    """A twin's own message, from that of the automaton which it shares."""
    if type(value) is str:
        return value.replace(ANY_TWIN, name)
    if type(value) in (tuple, frozenset):
        parts = [renamed(part, name) for part in value]
        return value if parts == list(value) else type(value)(parts)
    if not isinstance(value, Struct):
        return value
    fields = ((field, old, renamed(old, name)) for field, old in structs.asdict(value).items())
    changed = {field: new for field, old, new in fields if new is not old}
    return structs.replace(value, **changed) if changed else value


def mentions(value: Value, names: set[str]) -> bool:
    if isinstance(value, Struct):
        value = structs.astuple(value)
    if type(value) in (tuple, frozenset):
        return any(mentions(part, names) for part in value)
    return type(value) is str and value in names
