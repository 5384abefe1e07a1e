"""The closed set of values that cells, messages and results hold, and its one encoding.

Python's equality will not do: `1`, `1.0` and `True` are equal, as are `0.0` and `-0.0`, yet Smi
against Double is what deprecates a map. So values are compared by the JSON that logs them.
"""

from enum import Enum
from functools import partial
from math import isfinite
from typing import Any, TypeAlias

from msgspec import Struct, json, structs

from .errors import ScenarioError
from .queues import LongQueue

# Precisely: None, bool, int, float, str, bytes, Blob, members of enums, References; and tuples,
# frozensets and Records of these.
Value: TypeAlias = Any

# Types whose every instance JSON keeps as it is.
PLAIN: frozenset[type] = frozenset({type(None), bool, int, str})

_HUGE = 10**4299
_OWN_RECORDS: dict[str, type["Record"]] = {}


def is_own(kind: type) -> bool:
    """Whether a class is part of the protocol, so that a reader of a trace has it too."""
    return kind.__module__.startswith(f"{__package__}.")


class Record(Struct, frozen=True, tag=True):
    """Base class for a value with named fields."""

    def __init_subclass__(cls) -> None:
        if is_own(cls):
            _OWN_RECORDS[cls.__name__] = cls


class Reference(Struct, frozen=True):
    """Base class for the address of something that a scenario has declared."""

    def _target(self) -> str:
        raise NotImplementedError


class Symbol(Struct, frozen=True):
    """A Reference, or a member of an enum, that has been read from a trace."""

    kind: str
    name: str


class Blob:
    """An immutable payload, such as bytecode, that is compared and logged by its digest."""

    __slots__ = ("key", "payload")

    def __init__(self, key: str, payload: Any) -> None:
        self.key = key
        self.payload = payload

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Blob) and other.key == self.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return f"Blob({self.key!r})"


class LongTuple(Record, frozen=True):
    """Stands in a log for a tuple that the rules can give back."""

    length: int


class TupleEdit(Record, frozen=True):
    """Stands in a log for a cell's tuple, with all but its head and tail replaced."""

    head: int
    insert: tuple[Value, ...]
    tail: int

    def applied_to(self, old: tuple[Value, ...]) -> tuple[Value, ...]:
        return old[: self.head] + self.insert + old[len(old) - self.tail :]


class ForeignRecord(Struct, frozen=True):
    """A Record read from a trace, whose class belongs to the scenario."""

    fields: tuple[tuple[str, Value], ...]


def to_json(value: Value) -> Any:
    """The value as JSON types. Raises ScenarioError for anything outside the closed set."""
    kind = type(value)
    if kind in PLAIN:
        return value
    if kind is tuple or kind is LongQueue:
        if PLAIN.issuperset(map(type, value)):
            return list(value)
        return [to_json(item) for item in value]
    if kind is float:
        return value if isfinite(value) else {"float": repr(value)}
    if isinstance(value, Record):
        return _record_to_json(value)
    if kind is Blob:
        return {"blob": value.key}
    if kind is bytes:
        return {"bytes": value.hex()}
    if kind is frozenset:
        return {"set": [to_json(item) for item in sorted(value, key=canonical)]}
    if kind is ForeignRecord:
        return {name: to_json(field) for name, field in value.fields}
    if kind is Symbol:
        return {value.kind: value.name}
    if isinstance(value, Reference):
        return {"ref": value._target()}
    if isinstance(value, Enum):
        return {"enum": _member_name(value)}
    raise ScenarioError(
        f"a value of type {kind.__name__} cannot pass between threads. Use None, bool, int, "
        "float, str, bytes, an enum, a variable, an object or a thread's handle; or a tuple, "
        "frozenset or safepoint.Record of those."
    )


def _member_name(member: Enum) -> str:
    kind = type(member)
    if "<locals>" in kind.__qualname__:
        # Each run would make a new class, whose members equal none of another run's.
        raise ScenarioError(f"the enum {kind.__name__} must be defined at module level")
    named = member.name is not None
    return f"{kind.__qualname__}.{member.name}" if named else f"{kind.__qualname__}({member.value})"


def _record_to_json(record: Record) -> dict[str, Any]:
    kind = type(record)
    fields = {"type": kind.__name__, **structs.asdict(record)}
    if not PLAIN.issuperset(map(type, fields.values())):
        fields = {name: to_json(field) for name, field in fields.items()}
    if _OWN_RECORDS.get(kind.__name__) is kind:
        return fields
    if kind.__name__ in _OWN_RECORDS:
        fields["type"] = f"scenario.{kind.__name__}"
    # A reader lacks this class, and a host's log may have reordered the keys.
    return dict(sorted(fields.items()))


def from_json(data: Any) -> Value:
    """The inverse of `to_json`. A Blob comes back without its payload."""
    if type(data) is list:
        return tuple(map(from_json, data))
    if type(data) is not dict:
        return data
    if "type" in data:
        fields = {name: from_json(field) for name, field in data.items()}
        if own := _OWN_RECORDS.get(data["type"]):
            del fields["type"]
            return own(**fields)
        return ForeignRecord(tuple(sorted(fields.items())))
    match data:
        case {"float": str(text)}:
            return float(text)
        case {"int": str(digits)}:
            return int(digits, 16)
        case {"blob": str(key)}:
            return Blob(key, None)
        case {"bytes": str(digits)}:
            return bytes.fromhex(digits)
        case {"ref": str(name)}:
            return Symbol("ref", name)
        case {"enum": str(name)}:
            return Symbol("enum", name)
        case {"set": list(items)}:
            return frozenset(map(from_json, items))
    raise ValueError(f"{data!r} encodes no value")


def canonical(value: Value) -> bytes:
    """Bytes that are equal exactly when the values are the same."""
    try:
        return json.encode(to_json(value))
    except ValueError:
        return b"escaped " + json.encode(loggable(to_json(value), unambiguous=True))


def loggable(data: Any, *, unambiguous: bool = False) -> Any:
    """JSON data that can be written and read back, where that raised ValueError.

    A JavaScript string may hold half of a UTF-16 pair, and Python refuses an integer of more than
    4,300 digits.
    """
    if type(data) is str:
        return ascii(data) if unambiguous else data.encode(errors="backslashreplace").decode()
    if type(data) is int and abs(data) >= _HUGE:
        return {"int": hex(data)}
    each = partial(loggable, unambiguous=unambiguous)
    if type(data) is dict:
        return dict(zip(data, map(each, data.values()), strict=True))
    return list(map(each, data)) if type(data) in (list, tuple) else data


def same(a: Value, b: Value) -> bool:
    if type(a) in PLAIN:
        return type(a) is type(b) and bool(a == b)
    return canonical(a) == canonical(b)


def checked(value: Value) -> Value:
    """The value itself, once it is known to be in the closed set."""
    if type(value) not in PLAIN:
        to_json(value)
    return value


def frozen(result: object) -> Value:
    """A thread's result as a value. Nobody else holds its lists, so they may become tuples."""
    if type(result) in (list, tuple):
        return tuple(map(frozen, result))  # type: ignore[call-overload]
    return checked(frozenset(result) if type(result) is set else result)
