"""A cell's value, as the panel shows it."""

from typing import Any

from ...protocol.cells import Cell
from ...protocol.thread_state import ThreadState
from ..describe import show

_MOST_ITEMS = 12
_DEEPEST = 3


def value_text(cell: str, value: Any) -> str:
    match Cell.of(cell).kind, value:
        case "state", int() if 0 <= value < 8:
            return str(ThreadState(value)).replace("+", " + ")
        case "mutex", None:
            return "free"
        case "mutex", {"owner": owner, "depth": depth}:
            return f"{owner}" if depth == 1 else f"{owner}, depth {depth}"
        case "variable", _:
            return show(value)  # The scenario's own value, as its author wrote it.
        case _, {"type": "Barrier", "armed": armed, "stopped": stopped}:
            return f"armed, {stopped} stopped" if armed else "not armed"
        case _, {"type": "LocalHeaps", "threads": threads, "active_safepoint_scopes": scopes}:
            return f"{_length(threads)} linked" + (f", scope depth {scopes}" if scopes else "")
        case _, {"type": "JobQueues", "input": queued, "running": running, "output": done}:
            counts = {"queued": _length(queued), "running": running, "to finalize": _length(done)}
            return ", ".join(f"{n} {what}" for what, n in counts.items() if n) or "empty"
    return _words(value, _DEEPEST)


def _length(items: Any) -> object:
    """A long tuple is logged only by its length."""
    return len(items) if type(items) is list else items.get("length") if type(items) is dict else 0


def _words(value: Any, depth: int) -> str:
    """A value of the protocol's, without Python's quotes and brackets."""
    match value:
        case str():
            return value
        case None | bool():
            return {None: "none", True: "yes", False: "no"}[value]
        case list() | dict() if not depth:
            return "…"
        case list():
            words = [_words(item, depth - 1) for item in value[:_MOST_ITEMS]]
            words += [f"and {len(value) - _MOST_ITEMS:,} more"] * (len(value) > _MOST_ITEMS)
            is_nested = any(isinstance(item, list) for item in value[:_MOST_ITEMS])
            return ("; " if is_nested else ", ").join(words) or "empty"
        case {"type": "LongTuple" | "TupleEdit"}:
            return show(value)[1:-1]
        case {"type": "Ref" | "Oddball" | "Descriptor"}:
            return show(value)
        case {"type": _, **fields}:
            return _fields(fields, depth)
    return show(value)


def _fields(fields: dict[Any, Any], depth: int) -> str:
    """A flag that is set stands by its name, and what is unset or empty is left out."""
    # Flags and lists change most, and the end of a long value is out of sight.
    ordered = sorted(fields.items(), key=lambda field: not isinstance(field[1], bool | list))
    named = {name.replace("_", " "): value for name, value in ordered if value}
    words = [k if v is True else f"{k}: {_words(v, depth - 1)}" for k, v in named.items()]
    return ("\n" if depth == _DEEPEST else ", ").join(words) or "idle"
