"""Decoding blocks of one run's events, as fast as msgspec can."""

from typing import Any, Literal

from msgspec import Struct, ValidationError, defstruct, json

# Few values recur under these keys.
_RECURRING = ("event", "actor", "at", "cell")
_MOST_LESSONS = 24


class RunDecoder:
    """Refuses a block that has anything in it but the run's events.

    It learns the values that recur. msgspec hands over a `Literal` as one shared string whose hash
    is known, which saves making and hashing four strings for each event.
    """

    def __init__(self, shape: type[Struct], run: str) -> None:
        self._shape = defstruct("Own", [("run", _one_of({run}))], bases=(shape,))
        self._general = json.Decoder(self._shape)
        self._special = self._general
        self._seen: dict[str, set[str]] = {key: {""} for key in _RECURRING}
        self._lessons = 0

    def decode_lines(self, block: bytes) -> list[Any]:
        if 0 < self._lessons <= _MOST_LESSONS:
            try:
                return self._special.decode_lines(block)
            except ValidationError:
                pass
        events = self._general.decode_lines(block)
        self._lessons += 1
        if self._lessons <= _MOST_LESSONS:
            self._learn(events)
        return events

    def _learn(self, events: list[Any]) -> None:
        for key, seen in self._seen.items():
            seen.update(value for event in events if type(value := getattr(event, key)) is str)
        kind, *others = ((key, _one_of(seen)) for key, seen in self._seen.items())
        fields: list[Any] = [kind, *((*field, "") for field in others)]
        self._special = json.Decoder(defstruct("Known", fields, bases=(self._shape,)))


def _one_of(values: set[str]) -> Any:
    return Literal[tuple(values)]
