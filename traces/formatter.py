"""Turning a driver's entries into numbered events."""

from collections.abc import Container, Iterable
from typing import Any, get_args

from msgspec import structs

from ..protocol.errors import ScenarioError, Violation
from ..protocol.message import Message, own_messages
from ..protocol.values import PLAIN, is_own, to_json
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


def kind_name(kind: type[Message]) -> str:
    """What the log calls a kind of message."""
    name = kind.__name__
    taken = not is_own(kind) and (name in own_messages() or name in DECLARATIONS)
    return f"scenario.{name}" if taken else name


class Formatter:
    def __init__(self, run: str, replaced: Container[type[Message]] = ()) -> None:
        self.run = run
        self.seq = 0
        self.clock = 0
        self._replaced = replaced
        # For each kind of message: an event to copy, its cost, and the fields to encode.
        self._kinds: dict[type, tuple[Event, int, tuple[str, ...]]] = {}
        self._schemas: dict[str, tuple[str, ...]] = {}
        self._places: dict[Site, str] = {}
        self._events: list[Event] = []

    def format(self, entries: Iterable[Entry]) -> list[Event]:
        self._events = events = []
        kinds, places, asdict = self._kinds, self._places, structs.asdict
        message: Any
        for message, actor, site, reply, now, time in entries:
            if type(reply) in _NOT_REPLIES:
                self._unusual(message, actor, site, reply, time)
                continue
            template, cost, encoded = kinds.get(type(message)) or self._learn(type(message))
            event = template.copy()
            event["at"] = places.get(site) or self._place(site)
            event["seq"] = self.seq
            event["t"] = self.clock = self.clock + cost if time is None else time
            event["actor"] = actor
            event.update(asdict(message))
            for field in encoded:
                if type(event[field]) not in PLAIN:
                    event[field] = to_json(event[field])
            event["reply"] = reply if type(reply) in PLAIN else to_json(reply)
            event["now"] = now if type(now) in PLAIN else to_json(now)
            self.seq += 1
            events.append(event)
        return events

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
        template, _, _ = self._kinds.get(type(message)) or self._learn(type(message))
        fields = {"v8": message.v8} if message.v8 else {}
        fields.update((k, to_json(v)) for k, v in structs.asdict(message).items())
        if isinstance(why, Violation):
            return template["event"], {**fields, "violation": why.verdict, "rule": why.rule}
        return why.event, {"on": template["event"], **fields}

    def _emit(self, kind: str, fields: Event) -> None:
        self._events.append({"event": kind, "run": self.run, "seq": self.seq, **fields})
        self.seq += 1

    def _place(self, site: Site) -> str:
        if site not in self._places:
            self._places[site] = f"{short_name(site[0])}:{site[1]}"
            self._emit("source", {"at": self._places[site], "text": source_line(site)})
        return self._places[site]

    def _learn(self, kind: type[Message]) -> tuple[Event, int, tuple[str, ...]]:
        name, encoded = kind_name(kind), kind.__struct_fields__
        if is_own(kind) and kind not in self._replaced:
            cost = kind.cost
            encoded = tuple(f.name for f in structs.fields(kind) if not _is_plain(f.type))
        else:
            cost = 1
            self._declare(name, encoded, step=True)
        template = {"event": name, "run": self.run, "seq": 0, "t": 0, "actor": "", "at": ""}
        if kind.v8:
            template["v8"] = kind.v8
        self._kinds[kind] = template, cost, encoded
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


def _is_plain(annotation: Any) -> bool:
    return PLAIN.issuperset(get_args(annotation) or [annotation])
