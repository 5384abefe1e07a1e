"""Keys for values. The log's encoding would do, but it is slow, and sorts a frozenset."""

from collections.abc import Hashable

from msgspec import structs

from ..protocol.values import Record, Value, canonical

_OWN_KEYS = frozenset({type(None), int, str})
_FALSE, _TRUE = object(), object()


def key_of(value: Value) -> Hashable:
    """Equal only for values that no thread could tell apart. Raises ScenarioError for others."""
    kind = type(value)
    if kind in _OWN_KEYS:
        return value  # type: ignore[no-any-return]
    if kind is bool:
        return _TRUE if value else _FALSE
    if kind is tuple:
        return value if _OWN_KEYS.issuperset(map(type, value)) else tuple(map(key_of, value))
    if kind is frozenset and set(map(type, value)) != {str}:
        # Two equal sets can differ in their order. That of strings is `hash_order`'s concern.
        return frozenset, *map(key_of, value)
    if kind is frozenset:
        return frozenset(map(key_of, value))
    if isinstance(value, Record):
        return kind, *map(key_of, structs.astuple(value))
    return id(kind), canonical(value)  # Two enums may have one name.
