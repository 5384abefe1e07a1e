"""The shape of a trace: one flat JSON object per event."""

import linecache
from functools import lru_cache
from pathlib import PurePath
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from ..protocol.cells import thread_of as thread_of
from ..protocol.message import Message
from ..protocol.values import Value

FORMAT = 1
FIRST_BYTES = b'{"event":"start","run":"'
# A live driver's note: from here on a thread's messages may be clean-up, and not its own code's.
INTERRUPTED = "interrupted"
# A note before a step that does not meet its variable's latest value. It records that choice.
STALE = "stale_access"

Event: TypeAlias = dict[str, Any]
Status: TypeAlias = Literal["ready", "blocked", "idle", "ended"]
# A file and a line; and the line's text, where the file is not Python that is running.
Site: TypeAlias = tuple[str, int] | tuple[str, int, str]


class Note(Struct):
    kind: str
    values: dict[str, Value]


class Marker(Struct, frozen=True):
    """Stands in an Entry for the reply, where there is none."""

    event: str


BLOCKED = Marker("blocked")
PENDING = Marker("pending")
NOTE = Marker("note")
DECLARATION = Marker("declaration")

# What a driver writes down, cheaply, to be made into an event later or never: the message, the
# actor, its site, the reply (or a Marker, or a Violation), the cell's new value, and the time in
# microseconds (None on the virtual clock).
Entry: TypeAlias = tuple[Message | Note, str, Site, Any, Value, int | None]

# The events that no thread sends, with their keys after `event`, `run` and `seq`, and their types.
DECLARATIONS: dict[str, dict[str, Any]] = {
    "start": {
        "format": int,
        "safepoint": str,
        "scenario": str,
        "builtin": bool,
        "source_hash": str,
        "driver": str,
        "seed": int | None,
        "params": dict,
        "without": list[str],
        "max_steps": int | None,
        "node": str,
    },
    "cell": {"cell": str, "service": str, "now": Any},
    "thread": {"actor": str, "kind": str},
    "source": {"at": str, "text": str},
    "schema": {"kind": str, "fields": list[str], "step": bool},
    "daemon": {"actor": str},
    "breach": {"property": str, "at": str, "text": str},
    "loop": {},
    "goal": {"point": str},
    "standing": {
        "actor": str,
        "state": str,
        "status": Status,
        "at": str,
        "text": str,
        "wait": str,
        "waits_for": list[str],
    },
    "end": {"verdict": str, "explanation": str, "steps": int},
}

# Keys that a message or note cannot have: ours, those of structlog's processors, and those that
# the standard library's LogRecord refuses.
RESERVED = frozenset(
    """event run seq t actor at v8 on reply now violation rule digest
    timestamp level level_number logger exception exc_info stack stack_info thread thread_name
    process process_name pathname filename module func_name qual_name qual_module lineno
    name msg args message asctime""".split()  # noqa: SIM905
)


def declaration(kind: str, /, **fields: Any) -> Entry:
    """The entry for one of DECLARATIONS. Its fields are JSON already."""
    return Note(kind, fields), "", ("", 0), DECLARATION, None, None


@lru_cache(maxsize=1024)
def isolate_of(name: str) -> str:
    """The end of a thread's or cell's name: "@name" in a further isolate, and "" in the first."""
    return "".join(name.partition("@")[1:])


@lru_cache(maxsize=1024)
def short_name(file: str) -> str:
    """A file's name alone, so that a trace is the same bytes on any machine."""
    return PurePath(file).name


def source_line(site: Site) -> str:
    text = site[2] if len(site) == 3 else linecache.getline(site[0], site[1])
    return text.strip()[:200]
