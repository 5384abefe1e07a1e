"""`functools.cache` is state that threads share, but a pure function's cache tells them nothing.

Each step is learned with the caches empty, so every call that it makes is seen to run. A hit in a
real run then gives the same result, provided that equal arguments always gave equal results, that
neither can change, and that the function changes nothing. `isolation` watches for the last.
"""

import gc
from collections.abc import Container, Hashable
from enum import Enum
from functools import cache
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from types import CodeType, FunctionType
from typing import Any

from .fingerprint import Key, Tokens, fingerprint
from .parts import ATOMS

_CACHE = type(cache(print))
_IMMUTABLE = ATOMS | {bool, float, complex, bytes, range, object, FunctionType}
_IMMUTABLE_BY_NAME = frozenset(
    {"Pattern", "Decimal", "Fraction", "date", "timedelta", "PurePath", "_lru_list_elem"}
)


def is_plain_cache(obj: Any) -> bool:
    """Whether this is a cache that can be emptied with no loss but time."""
    if type(obj) is not _CACHE or type(obj.__wrapped__) is not FunctionType:
        return False
    if obj.__wrapped__.__code__.co_flags & (CO_COROUTINE | CO_GENERATOR | CO_ASYNC_GENERATOR):
        return False
    held = [each for each in gc.get_referents(obj) if each is not vars(obj)]
    tables = [each for each in held if type(each) is dict]
    entries = [each for each in held if type(each) is not dict] + [[*t.items()] for t in tables]
    return all(_is_immutable(tuple(e) if type(e) is list else e, ()) for e in entries)


class CacheAudit:
    """Remembers what each cached function has returned."""

    def __init__(self) -> None:
        self._results: dict[tuple[CodeType, Hashable], Key] = {}

    def fault(self, fixed: Tokens, code: CodeType, arguments: Any, result: object) -> str | None:
        """What is wrong with caching this call, if anything."""
        if not _is_immutable(arguments, fixed) or not _is_immutable(result, fixed):
            return "takes or returns an object that can be changed"
        key = fingerprint([result], fixed)
        if self._results.setdefault((code, arguments), key) != key:
            return "returns different results for equal arguments, such as 1 and True"
        return None


def _is_immutable(obj: Any, fixed: Container[int]) -> bool:
    kind = type(obj)
    if kind in _IMMUTABLE or id(obj) in fixed or isinstance(obj, Enum | type):
        return True
    if not _IMMUTABLE_BY_NAME.isdisjoint(base.__name__ for base in kind.__mro__):
        return True
    config = getattr(kind, "__dataclass_params__", None) or getattr(kind, "__struct_config__", None)
    if isinstance(obj, tuple | frozenset):
        parts = [*obj, *getattr(obj, "__dict__", {}).values()]
    elif config is not None and config.frozen:
        names = getattr(kind, "__struct_fields__", None) or getattr(
            kind, "__dataclass_fields__", ()
        )
        parts = [getattr(obj, name) for name in names]
    else:
        return False
    return all(_is_immutable(part, fixed) for part in parts)
