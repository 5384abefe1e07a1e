"""What a Python object is made of, as far as a thread could ever tell.

`reader_for(type)` gives a function from an object to its parts, or to a `Leaf` if a token can
stand for all of it. A class that is written in Python is its attributes. One that is written in C
may keep state where no attribute shows it, so it is read only if `readers` lists it, once someone
has checked that its parts are the whole of it. Any other raises `Opaque`: it is never guessed at.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from ...actors.faults import is_library
from .libraries import is_known, package_of
from .readers import (
    BY_NAME,
    FAMILIES,
    READERS,
    Leaf,
    Reader,
    by_repr,
    flat,
    is_native,
    opaque,
    read_bound_logger,
    read_exception,
    read_generic,
    read_outlet,
    read_referents,
    read_slot,
    slots_of,
)

# A logger's way out. `lookout` refuses a thread that would follow it.
LOGGER_PLUMBING = frozenset({"_cache", "handlers", "manager"})


_OUTLETS = frozenset(
    {("rich", "Console"), *(("structlog", f"{way}Logger") for way in ("Print", "Write", "Bytes"))}
)


def _reader_for(kind: type) -> Reader:
    if kind in READERS:
        return READERS[kind]
    if getattr(kind, "keyed_by_history", False):
        return opaque
    for bases, reader in FAMILIES:
        if issubclass(kind, bases):
            return reader
    if is_known(kind.__module__):
        package = package_of(kind.__module__)
        if package == "structlog" and kind.__name__.startswith(("BoundLogger", "AsyncBound")):
            return read_bound_logger
        if (package, kind.__name__) in _OUTLETS:
            return read_outlet
        if package == "pathlib":  # Immutable, apart from caches.
            return by_repr
        if package == "typing":
            return read_generic
    return _native(kind) if is_native(kind) else _instance(kind)


reader_for: Callable[[type], Reader] = lru_cache(maxsize=1024)(_reader_for)


def _native(kind: type) -> Reader:
    if not is_known(kind.__module__):
        return opaque
    if issubclass(kind, BaseException):
        return read_exception
    if issubclass(kind, tuple) and hasattr(kind, "n_fields"):  # Such as `sys.version_info`.
        return read_referents
    return READERS.get(kind) or BY_NAME.get((package_of(kind.__module__), kind.__name__), opaque)


def _instance(kind: type) -> Reader:
    slots = [slot for slot in slots_of(kind) if not is_native(slot.__objclass__)]
    base = next(base for base in kind.__mro__ if is_native(base))
    inherited = None if base is object else _native(base)
    if (package_of(base.__module__), base.__name__) in BY_NAME and _overrides(kind, base):
        return opaque  # Its reader calls the object's methods, which might now say anything.
    bases = {(each.__module__, each.__name__) for each in kind.__mro__}
    hidden = LOGGER_PLUMBING if ("logging", "Logger") in bases else None

    def read(obj: Any) -> list[Any]:
        parts = [type(obj), *(read_slot(slot, obj) for slot in slots)]
        if kind.__dictoffset__:
            own = object.__getattribute__(obj, "__dict__")
            parts += flat(p for p in own.items() if p[0] not in hidden) if hidden else [own]
        if inherited is not None:
            more = inherited(obj)
            parts += [more] if isinstance(more, Leaf) else more
        return parts

    return read


def _overrides(kind: type, base: type) -> bool:
    own = {name for each in kind.__mro__ if not is_known(each.__module__) for name in vars(each)}
    return any(callable(getattr(base, name, None)) for name in own - {"__init__", "__new__"})


def is_ours(kind: type) -> bool:
    return is_library(str(kind.__module__))
