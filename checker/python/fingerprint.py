"""A key that is equal only for objects that no thread could tell apart."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cache
from types import CodeType, FunctionType
from typing import Any

from msgspec import Struct

from .parts import ATOMS, Leaf, Opaque, reader_for

Key = tuple[Hashable, ...]

_CONSTANT = frozenset({bool, type, CodeType, FunctionType, type(Struct)})


def fingerprint(
    roots: Iterable[object],
    fixed: Mapping[int, Hashable],
    budget: float = float("inf"),
    *,
    lenient: bool = False,
    constants: dict[int, Hashable] | None = None,
) -> Key:
    """Walk everything that the roots reach, stopping at the objects whose ids are in `fixed`.

    Raises Opaque past `budget` parts, or at an object that cannot be read; `lenient` lets such an
    object stand for its type instead. `constants` caches the tokens of code and of libraries.
    """
    tokens: list[Hashable] = []
    emit = tokens.append
    constants = {} if constants is None else constants
    # Holding each object keeps its id from being reused by a later temporary.
    seen: dict[int, tuple[int, object]] = {}
    stack: list[Any] = list(roots)
    while stack:
        obj = stack.pop()
        kind = type(obj)
        if kind in ATOMS:
            emit(obj)
        elif token := constants.get(address := id(obj)) or fixed.get(address):
            emit(token)
        elif address in seen:
            emit(("again", seen[address][0]))
        else:
            try:
                parts = reader_for(kind)(obj)
            except Opaque:
                if not lenient:
                    raise
                parts = Leaf(("opaque", kind.__qualname__))
            if isinstance(parts, Leaf):
                if parts[-1] is obj and kind in _CONSTANT:
                    constants[address] = parts  # The token keeps the object, and so its id.
                emit(parts)
                continue
            # Whether two lists are one matters; whether two tuples are does not.
            if kind is not tuple:
                seen[address] = len(seen), obj
            emit((kind.__name__, len(parts)))
            budget -= len(parts)
            if budget < 0:
                raise Opaque(kind)
            stack += parts
    return tuple(tokens)


@cache
def frames_are_readable() -> bool:
    """Whether this Python shows where a suspended loop has got to. Without that, frames that
    look equal might not be."""

    def loops() -> Any:
        for items in ([0, 0], (0, 0), "aa"):
            for _ in items:
                yield
        for _ in range(2):
            _ = 0
            yield

    generator = loops()
    try:
        return len({fingerprint([generator], {}) for _ in generator}) == 8
    except Opaque:
        return False
