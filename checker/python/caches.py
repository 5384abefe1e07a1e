"""Looking inside a `functools.cache`. `cache_audit` says why one need not count as sharing."""

import gc
from functools import cache
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from itertools import islice
from typing import Any

_CACHE = type(cache(print))


def is_plain_cache(obj: Any) -> bool:
    """Whether this is a cache whose entries can be read. Any other is watched like any object."""
    if type(obj) is not _CACHE or table_of(obj) is None:
        return False
    code = getattr(obj.__wrapped__, "__code__", None)
    return not (code and code.co_flags & (CO_COROUTINE | CO_GENERATOR | CO_ASYNC_GENERATOR))


def table_of(cached: Any) -> Any:
    """The dictionary in which a cache looks up its keys."""
    held, (_, _, limit, size) = gc.get_referents(cached), cached.cache_info()
    # The collector is shown its type, then each link's key, result and type, then the table.
    table, function, *_ = *held[1 + 3 * size * bool(limit) :], None, None
    is_laid_out_so = type(table) is dict and len(table) == size
    return table if is_laid_out_so and function is vars(cached).get("__wrapped__") else None


def entries_of(cached: Any, known: int = 0) -> list[tuple[Any, Any]]:
    """Each key and its result. A key is a lone int or str, or else a tuple.

    A cache with no limit keeps its entries in order, so the first `known` are left out.
    """
    _, _, limit, size = cached.cache_info()
    if not limit:
        return list(islice(table_of(cached).items(), known, None))
    links = gc.get_referents(cached)[1 : 1 + 3 * size]
    return list(zip(links[::3], links[1::3], strict=True))


def contents_of(cached: Any) -> list[Any]:
    """What a caller can get at. The keys are never handed out."""
    return [cached.__wrapped__, vars(cached), *(result for _, result in entries_of(cached))]


def dispatch_cache_of(function: Any) -> object:
    """Where a `singledispatch` function notes what it has looked up. Its registry decides that."""
    if function.__code__.co_qualname != "singledispatch.<locals>.wrapper":
        return None
    return getattr(vars(function).get("_clear_cache"), "__self__", None)


def _keyword_mark() -> object:
    probe = cache(lambda name: None)
    probe(name=0)
    return entries_of(probe)[0][0][0]


def call_afresh(cached: Any, key: Any) -> Any:
    """Make the call that a key stands for, without the cache."""
    if not isinstance(key, tuple):
        return cached.__wrapped__(key)
    mark = _keyword_mark()
    count = next((n for n, part in enumerate(key) if part is mark), None)
    # A key is the arguments, the mark, each keyword's name and value, and perhaps all their types.
    typed = cached.cache_parameters()["typed"]
    if count is None:
        return cached.__wrapped__(*key[: len(key) // (1 + typed)])
    keywords = (len(key) - 1 - count * (1 + typed)) // (2 + typed)
    named = key[count + 1 : count + 1 + 2 * keywords]
    return cached.__wrapped__(*key[:count], **dict(zip(named[::2], named[1::2], strict=True)))
