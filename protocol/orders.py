"""C++'s memory orders: their names, which an operation may have, and which are weaker."""

import re
from collections.abc import Iterable
from typing import Literal, TypeAlias, get_args

from .errors import ScenarioError, suggestion

MemoryOrder: TypeAlias = Literal["relaxed", "acquire", "release", "acq_rel", "seq_cst"]

ORDERS: tuple[MemoryOrder, ...] = get_args(MemoryOrder)
ACQUIRING = frozenset({"acquire", "acq_rel", "seq_cst"})
RELEASING = frozenset({"release", "acq_rel", "seq_cst"})

_WEAKENING = re.compile(r"(.+:\d+:(\w+):(\w+))=(\w+)")
_LOADS: tuple[MemoryOrder, ...] = "relaxed", "acquire", "seq_cst"
_ALLOWED: dict[str, tuple[MemoryOrder, ...]] = {
    "read": _LOADS,
    "wait_until": _LOADS,
    "write": ("relaxed", "release", "seq_cst"),
}


def valid_order(operation: str, order: object) -> MemoryOrder:
    """The order, if the method of Thread that is named `operation` may have it."""
    allowed = _ALLOWED.get(operation, ORDERS)
    if order in allowed:
        return order
    choices = f"Use {', '.join(map(repr, allowed[:-1]))} or {allowed[-1]!r}."
    if order not in ORDERS:
        hint = suggestion(str(order), allowed) or f" {choices}"
        raise ScenarioError(f"unknown memory order {order!r}.{hint}")
    half = "acquire" if operation == "write" else "release"
    raise ScenarioError(f"a {operation} cannot {half}, so it cannot be {order!r}. {choices}")


def weaker(operation: str, order: MemoryOrder) -> list[MemoryOrder]:
    """The operation's orders that promise less than this one, the weakest first."""
    return [
        other
        for other in _ALLOWED.get(operation, ORDERS)[:-1]
        if other != order
        and (other not in ACQUIRING or order in ACQUIRING)
        and (other not in RELEASING or order in RELEASING)
    ]


def weakening(at: str, operation: str, order: str) -> str:
    """Names the operations of one kind and order on a line. `--without NAME=ORDER` weakens them."""
    return f"{at}:{operation}:{order}"


def weakenings(without: Iterable[str]) -> dict[str, MemoryOrder]:
    """Those of the protections left out that are orders: each name, and the order in its place."""
    found = {}
    for match in filter(None, map(_WEAKENING.fullmatch, without)):
        name, operation, _, order = match.groups()
        found[name] = valid_order(operation, order)
    return found
