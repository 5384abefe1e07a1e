"""Showing that some objects have not changed.

A watch is consulted after every step that is learned, and nearly always nothing has changed. So it
first lists, in a few calls to C, every object that the watched ones hold, and compares the two
lists by identity. Only if they differ is each object read and compared by value.
"""

import gc
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from functools import partial
from itertools import chain, repeat
from operator import attrgetter, is_
from types import CellType, FunctionType, MethodType
from typing import Any

from msgspec import Struct

from .caches import is_plain_cache
from .fingerprint import Tokens, fingerprint
from .parts import is_ours, reader_for
from .reach import Bindings, Found
from .readers import Leaf, Opaque, is_native

# Stands between two objects' referents, so that one cannot pass for the other's.
_GAP = (Leaf(),)
_GAP_TABLE = {"": _GAP}
_NAME = attrgetter("__name__")


@dataclass(slots=True)
class Item:
    # What it is, for the message. A string is the name of some state of a library.
    about: Found | Bindings | str
    read: Callable[[], Any]
    parts: Any


class Watch:
    def __init__(self, fixed: Tokens) -> None:
        self._fixed = fixed
        self._items: list[Item] = []
        # What the quick look covers: objects by their referents, dictionaries, names, and the rest.
        self._holders: list[Any] = []
        self._dicts: list[dict[Any, Any]] = []
        self._tables: list[dict[str, Any]] = []
        self._names: list[str] = []
        self._classes: list[type] = []
        self._readers: list[Callable[[], Any]] = []
        self._keys: list[Any] = []
        self._held: list[Any] | None = None

    def add(self, found: Found) -> None:
        """Raises Opaque if the object cannot be read."""
        obj, kind = found.obj, type(found.obj)
        if is_frozen(obj) or is_plain_cache(obj):
            return
        read = partial(reader_for(kind), obj)
        self._items.append(Item(found, read, read()))
        if kind is dict:
            self._dicts.append(obj)
        elif kind is FunctionType:
            self._holders += obj, _GAP
            self._dicts += vars(obj), obj.__kwdefaults__ or {}
        elif isinstance(obj, Enum):
            self._dicts.append(vars(obj))
        elif isinstance(obj, type):
            self._holders += obj.__bases__, _GAP
            self._classes.append(obj)
            self._dicts += gc.get_referents(vars(obj))
        elif kind in (list, CellType, property, staticmethod, classmethod) or _is_simple(kind):
            self._holders += obj, _GAP
        else:
            self._readers.append(read)

    def add_outline(self, found: Found) -> None:
        """For an object that cannot be read. This shows most changes, but proves nothing."""
        read = partial(outline, found.obj)
        self._items.append(Item(found, read, read()))
        self._readers.append(read)

    def add_state(self, about: Bindings | str, read: Callable[[], list[Any]]) -> None:
        self._items.append(Item(about, read, read()))
        if isinstance(about, str) or about.whole:
            self._readers.append(read)
        else:
            table = about.namespace
            self._tables += [table if type(table) is dict else gc.get_referents(table)[0]] * len(
                about.names
            )
            self._names += about.names

    def begin(self) -> None:
        """Call after the last `add`. Call `changes` before adding any more."""
        self._keys += [self._key(item.parts) for item in self._items[len(self._keys) :]]
        self._parted = [part for each in self._dicts for part in (each, _GAP_TABLE)]
        self._held = self._look()

    def changes(self) -> list[Item]:
        """What has changed since the last call, each with the parts that it had before."""
        held, before = self._look(), self._held
        if before is not None and _same(held, before):
            return []
        self._held = held
        return list(self._compare())

    def _look(self) -> list[Any] | None:
        held = gc.get_referents(*self._holders)
        held += map(dict.get, self._tables, self._names, repeat(_GAP))
        held += map(_NAME, self._classes)
        held += chain.from_iterable(self._dicts)
        held += chain.from_iterable(map(dict.values, self._parted))
        try:
            for read in self._readers:
                held += read()
        except Exception:
            return None
        return held

    def _compare(self) -> Iterator[Item]:
        for index, item in enumerate(self._items):
            try:
                parts = item.read()
            except Exception:  # It could be read before.
                parts = [Leaf(("unreadable",))]
            if not _same(parts, item.parts) and (key := self._key(parts)) != self._keys[index]:
                yield item
                self._items[index], self._keys[index] = Item(item.about, item.read, parts), key

    def _key(self, parts: Any) -> Any:
        return parts if type(parts) is Leaf else fingerprint(parts, self._fixed)


def is_opaque(obj: object) -> bool:
    try:
        reader_for(type(obj))(obj)
    except Opaque:
        return True
    return False


def outline(obj: Any) -> list[Any]:
    """What an object shows of itself through Python's common protocols."""
    parts = gc.get_referents(obj)
    views: list[Callable[[], Any]] = [
        lambda: pickle.dumps(obj),
        lambda: memoryview(obj).tobytes(),
        lambda: obj.tell(),
        lambda: obj.digest(),
    ]
    for view in views:
        with suppress(Exception):
            return [*parts, view()]
    return parts


def _same(now: list[Any] | None, before: list[Any]) -> bool:
    return now is not None and len(now) == len(before) and all(map(is_, now, before))


def _is_simple(kind: type) -> bool:
    """Whether an instance's referents show all of it. An empty slot would not show."""
    bases = kind.__mro__[:-1]
    if any(map(is_native, bases)) or any(base.__module__ == "logging" for base in bases):
        return False
    return is_ours(kind) or not any(vars(base).get("__slots__") for base in bases)


def is_frozen(obj: object) -> bool:
    if isinstance(obj, Struct):
        return obj.__struct_config__.frozen and not obj.__struct_config__.dict
    return type(obj) in (tuple, frozenset, MethodType)
