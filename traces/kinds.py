"""The keys of each kind of event, and whether a value is what an event has logged."""

from functools import lru_cache
from operator import attrgetter, itemgetter
from typing import Any

from msgspec import json, structs

from ..protocol.message import Message
from ..protocol.values import PLAIN, Value, from_json, loggable, to_json
from .abridging import abridged
from .events import Event
from .formatter import has_plain_fields

ACTED = ("event", "run", "seq", "t", "actor", "at")

_encode = json.Encoder().encode
_encode_sorted = json.Encoder(order="sorted").encode


class Kind:
    """A kind of step. `message` is None if its rule is the scenario's, which a reader lacks."""

    def __init__(
        self, name: str, fields: tuple[str, ...], v8: str, message: type[Message] | None
    ) -> None:
        self.name, self.fields, self.v8, self.message = name, fields, v8, message
        self.cost = message.cost if message else 1
        # The keys of the message, and those of its whole event, in the order that we write them.
        self.sent = ("v8", *fields) if v8 else fields
        self.keys = (*ACTED, *self.sent, "reply", "now")
        # Fields that can hold any value need decoding. The rest are JSON as they are.
        plain = (
            [f.name for f in structs.fields(message) if f.type in PLAIN] if message else ["cell"]
        )
        self.encoded = tuple(name for name in fields if name not in plain)
        self.plain_of_event, self.plain_of_message = itemgetter(*plain), attrgetter(*plain)
        by_position = message is not None and message.__match_args__ == fields
        self.positional = itemgetter(*fields) if by_position and fields[1:] else None

    def message_in(self, event: Event) -> Message:
        assert self.message is not None
        if self.positional is not None:
            return self.message(*self.positional(event))
        if len(self.fields) == 1:
            return self.message(event["cell"])
        return self.message(**{name: event[name] for name in self.fields})


kind_of = lru_cache(maxsize=1024)(Kind)


def own_keys(event: Event, keys: tuple[str, ...]) -> Event:
    """The event as we wrote it: a host's log may add keys, and sort them at any depth."""
    own = {key: event[key] for key in keys}
    for key, value in own.items():
        if type(value) not in PLAIN and key != "params":
            own[key] = as_logged(from_json(value))
    return own


def as_logged(value: Value) -> Any:
    return loggable(to_json(value))


def is_logged_as(value: Value, data: Any) -> bool:
    """Whether `data`, from an event, stands for exactly this value, in full or abridged."""
    kind: type = type(value)
    if kind in PLAIN:
        if kind is type(data) and value == data:
            return True
    elif (short := abridged(value)) is not value and is_logged_as(short, data):
        return True
    else:
        try:
            if _encode(value if has_plain_fields(kind) else to_json(value)) == _encode(data):
                return True
        except ValueError:
            pass
    return alike(as_logged(value), data)


def alike(a: Any, b: Any) -> bool:
    """Whether two pieces of JSON are the same, whatever the order of their keys."""
    return _encode_sorted(a) == _encode_sorted(b)
