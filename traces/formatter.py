"""Turning a driver's entries into numbered events."""

from collections.abc import Container, Iterable
from functools import lru_cache
from types import UnionType
from typing import Any, get_args, get_origin

from msgspec import UNSET, defstruct, json, structs, to_builtins

from ..protocol.errors import ScenarioError, Violation
from ..protocol.message import Message, own_messages
from ..protocol.values import PLAIN, Record, Value, is_own, loggable, to_json
from .events import (
    DECLARATION,
    DECLARATIONS,
    RESERVED,
    Entry,
    Event,
    Marker,
    Note,
    Site,
    short_name,
    source_line,
)

_NOT_REPLIES = frozenset({Marker, Violation})
_ENCODER, _DECODER = json.Encoder(), json.Decoder()


def kind_name(kind: type[Message]) -> str:
    """What the log calls a kind of message."""
    name = kind.__name__
    taken = not is_own(kind) and (name in own_messages() or name in DECLARATIONS)
    return f"scenario.{name}" if taken else name


class Formatter:
    def __init__(self, run: str, replaced: Container[type[Message]] = ()) -> None:
        self.run = run
        # The events of earlier batches.
        self._written = 0
        self.clock = 0
        self._replaced = replaced
        # For each kind of message: the class of its events, its cost, its V8 function, and whether
        # its fields can go to msgspec as they are.
        self._kinds: dict[type, tuple[Any, int, str, bool]] = {}
        # The types of value that can: for them, msgspec writes what `to_json` would give.
        self._direct = set(PLAIN)
        self._schemas: dict[str, tuple[str, ...]] = {}
        self._places: dict[Site, str] = {}
        self._events: list[Any] = []

    def format(self, entries: Iterable[Entry]) -> list[Event]:
        return decode_lines(self.lines(entries))

    def lines(self, entries: Iterable[Entry]) -> bytes:
        return encode_lines(self.events(entries))

    def events(self, entries: Iterable[Entry]) -> list[Any]:
        """Each event is a Struct or a dict, ready for `encode_lines`."""
        self._written += len(self._events)
        events = self._events = []
        run, written = self.run, self._written
        kinds, places, direct, astuple = self._kinds, self._places, self._direct, structs.astuple
        message: Any
        for message, actor, site, reply, now, time in entries:
            if type(reply) not in direct:
                if type(reply) in _NOT_REPLIES:
                    self._unusual(message, actor, site, reply, time)
                    continue
                reply = self._encodable(reply)
            if type(now) not in direct:
                now = self._encodable(now)
            event, cost, v8, plain = kinds.get(type(message)) or self._learn(type(message))
            at = places.get(site) or self._place(site)
            fields = astuple(message) if plain else to_json(astuple(message))
            self.clock = time = self.clock + cost if time is None else time
            events.append(
                event(run, written + len(events), time, actor, at, v8, *fields, reply, now)
            )
        return events

    def _encodable(self, value: Value) -> Any:
        kind: type = type(value)
        if has_plain_fields(kind):
            self._direct.add(kind)
        return to_json(value)

    def _unusual(self, message: Any, actor: str, site: Site, why: Any, time: int | None) -> None:
        if why is DECLARATION:
            return self._emit(message.kind, message.values)
        if time is not None:
            self.clock = time
        if isinstance(message, Note):
            self._declare(message.kind, tuple(message.values), step=False)
            kind, fields = message.kind, {k: to_json(v) for k, v in message.values.items()}
        else:
            kind, fields = self._unanswered(message, why)
        self._emit(kind, {"t": self.clock, "actor": actor, "at": self._place(site), **fields})

    def _unanswered(self, message: Message, why: Marker | Violation) -> tuple[str, Event]:
        if type(message) not in self._kinds:
            self._learn(type(message))
        name = kind_name(type(message))
        fields = {"v8": message.v8} if message.v8 else {}
        fields.update((k, to_json(v)) for k, v in structs.asdict(message).items())
        if isinstance(why, Violation):
            return name, {**fields, "violation": why.verdict, "rule": why.rule}
        return why.event, {"on": name, **fields}

    def _emit(self, kind: str, fields: Event) -> None:
        seq = self._written + len(self._events)
        self._events.append({"event": kind, "run": self.run, "seq": seq, **fields})

    def _place(self, site: Site) -> str:
        if site not in self._places:
            self._places[site] = f"{short_name(site[0])}:{site[1]}"
            self._emit("source", {"at": self._places[site], "text": source_line(site)})
        return self._places[site]

    def _learn(self, kind: type[Message]) -> tuple[Any, int, str, bool]:
        name, cost = kind_name(kind), kind.cost
        if not is_own(kind) or kind in self._replaced:
            self._declare(name, kind.__struct_fields__, step=True)
            cost = 1
        self._kinds[kind] = (
            _event_class(name, kind.__struct_fields__),
            cost,
            kind.v8,
            has_plain_fields(kind),
        )
        return self._kinds[kind]

    def _declare(self, kind: str, fields: tuple[str, ...], *, step: bool) -> None:
        """Name the keys of a kind that a reader cannot know, to tell them from a host's."""
        if self._schemas.get(kind) == fields:
            return
        if clash := RESERVED.intersection(fields):
            raise ScenarioError(f"{kind} has a field {min(clash)!r}, which is a key of the log")
        if not step and (kind in DECLARATIONS or kind in ("blocked", "pending", *own_messages())):
            raise ScenarioError(f"a note cannot be called {kind!r}, which is an event of the log")
        self._schemas[kind] = fields
        self._emit("schema", {"kind": kind, "fields": list(fields), "step": step})


def encode_lines(events: list[Any]) -> bytes:
    try:
        return _ENCODER.encode_lines(events)
    except ValueError:
        return _ENCODER.encode_lines(loggable(to_builtins(events)))


def decode_lines(lines: bytes) -> list[Event]:
    return _DECODER.decode_lines(lines)


@lru_cache(maxsize=1024)
def _event_class(name: str, fields: tuple[str, ...]) -> type:
    """A Struct is made and encoded several times as fast as a dict."""
    keys = ("run", "seq", "t", "actor", "at", "v8", *fields, "reply", "now")
    # Each key is left out if it has its default, and only `v8` ever does.
    defaults = [(key, Any, "" if key == "v8" else UNSET) for key in keys]
    return defstruct(name, defaults, tag_field="event", tag=name, omit_defaults=True, gc=False)


@lru_cache(maxsize=1024)
def has_plain_fields(kind: type) -> bool:
    if not (is_own(kind) and issubclass(kind, Record | Message)):
        return False
    return all(_is_plain(field.type) for field in structs.fields(kind))


def _is_plain(annotation: Any) -> bool:
    if get_origin(annotation) in (tuple, UnionType):
        return all(part is ... or _is_plain(part) for part in get_args(annotation))
    return annotation in PLAIN
