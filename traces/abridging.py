"""Keeping a log in proportion to its run, however long a cell's value gets.

Each step logs its cell's new value, so n tasks in a queue would log n² of them. But the rules give
that value back, so a long tuple is logged only by its length, and a variable that is written a
little at a time, only by what changed:

    write(v, (*seen, 7))    "value": {"type": "TupleEdit", "head": 500, "insert": [7], "tail": 0},
                            "now": {"type": "LongTuple", "length": 501}
"""

from collections.abc import Container, Iterable
from functools import cache
from itertools import compress, count, filterfalse
from operator import is_not
from typing import Any

from msgspec import structs

from ..protocol.cells import Cell
from ..protocol.message import Message
from ..protocol.queues import LONG, LongQueue
from ..protocol.values import PLAIN, LongTuple, Record, TupleEdit, Value, is_own
from ..protocol.variables import Write
from .events import Entry

_TUPLES = (tuple, LongQueue)


def abridged(value: Value) -> Value:
    """With a long tuple, or each long tuple of a Record, replaced; or else the value itself."""
    kind: type = type(value)
    if kind in _TUPLES:
        return LongTuple(len(value)) if len(value) > LONG else value
    for name in _growing_fields(kind):
        if (short := abridged(field := getattr(value, name))) is not field:
            value = structs.replace(value, **{name: short})
    return value


@cache
def _growing_fields(kind: Any) -> tuple[str, ...]:
    if not issubclass(kind, Record):
        return ()
    if not is_own(kind):
        return kind.__struct_fields__  # type: ignore[no-any-return]
    return tuple(field.name for field in structs.fields(kind) if field.type not in PLAIN)


class Abridger:
    """Takes a run's entries in order."""

    def __init__(self, replaced: Container[type[Message]]) -> None:
        # Types whose values cannot grow.
        self.fixed = set(PLAIN)
        self._replaced = replaced
        # Each variable that now holds a long tuple.
        self._tuples: dict[str, tuple[Value, ...]] = {}

    def abridge(self, entries: list[Entry], suspects: list[Value]) -> None:
        """`suspects` are the entries' new values, but for those of a `fixed` type."""
        kinds = set(map(type, suspects)).difference(_TUPLES)
        self.fixed.update(filterfalse(_growing_fields, kinds))
        if self._tuples or any(abridged(value) is not value for value in suspects):
            entries[:] = map(self._entry, entries)

    def _entry(self, entry: Entry) -> Entry:
        message: Any
        message, actor, site, reply, now, time = entry
        if (short := abridged(now)) is now:
            self._tuples.pop(getattr(message, "cell", ""), None)
            return entry
        before = self._tuples.pop(message.cell, None)
        cell, kind = Cell.of(message.cell), type(message)
        if kind in self._replaced or not (is_own(kind) or cell.kind == "cell"):
            return entry  # A reader lacks this rule, and our own rules will need the value.
        if cell.kind == "variable" and type(now) is tuple:
            self._tuples[message.cell] = now
            if kind is Write and before is not None:
                message = structs.replace(message, value=_edit(before, now))
        return message, actor, site, short if reply is now else reply, short, time


def _edit(old: tuple[Value, ...], new: tuple[Value, ...]) -> TupleEdit:
    def shared(a: Iterable[Value], b: Iterable[Value], most: int) -> int:
        # By identity, since 1 == 1.0 == True.
        return min(most, next(compress(count(), map(is_not, a, b)), most))

    most = min(len(old), len(new))
    head = shared(old, new, most)
    tail = shared(reversed(old), reversed(new), most - head)
    return TupleEdit(head, new[head : len(new) - tail], tail)
