"""Which accesses must, and which may, touch the same memory."""

from collections.abc import Iterator
from typing import NamedTuple

from .. import operators as ops
from ..graph import Graph, Node
from ..operators import Location, Sort

MAX_TRACKED_SLOTS = 16
EVERYTHING = ("", "")  # What a call writes, in a summary of a loop.
_INDEXED = frozenset({ops.LoadElement, ops.StoreElement})
_ELEMENT = ops.element(ops.MAP.type)


class Address(NamedTuple):
    """Equal addresses are the same memory."""

    place: str
    object: Node
    element: Node | None = None


def address_of(access: Node) -> Address:
    index = access.values[1].original if access.op in _INDEXED else None
    return Address(access.param.place, access.values[0].original, index)


def may_alias(a: Address, b: Address) -> bool:
    if a.place != b.place or _are_distinct(a.object, b.object):
        return False
    return not (a.element and b.element and _are_distinct(a.element, b.element))


def _are_distinct(a: Node, b: Node) -> bool:
    if a is b:
        return False
    if a.op is b.op is ops.Constant:
        return True
    sorts = (a.op.sort, b.op.sort)
    return Sort.ALLOCATE in sorts and all(each in (Sort.ALLOCATE, Sort.LEAF) for each in sorts)


def written(node: Node) -> Iterator[tuple[str, str]]:
    """What a node may overwrite in any object, as an alias class and a place."""
    if node.op.sort is Sort.STORE:
        yield node.param.alias_class, node.param.place
    elif node.op is ops.Call:
        yield EVERYTHING


def created(graph: Graph, node: Node) -> Iterator[tuple[Address, Node]]:
    """The slots that a node brings into being, with their first values."""

    def at(location: Location, index: Node | None = None) -> Address:
        return Address(location.place, node, index)

    if node.op is ops.AddField:
        yield Address(node.param.adds.place, node.values[0].original), node.values[1]
    elif node.op is ops.AllocateContext:
        for slot, value in enumerate(node.values[:MAX_TRACKED_SLOTS]):
            yield at(ops.context_slot(slot)), value
    elif node.op.sort is Sort.ALLOCATE:
        map, *contents = node.values
        yield at(ops.MAP), map
        if node.op is ops.AllocateArray:
            yield at(ops.LENGTH), graph.constant(len(contents))
        for slot, value in enumerate(contents[:MAX_TRACKED_SLOTS]):
            if node.op is ops.AllocateArray:
                yield at(_ELEMENT, graph.constant(slot)), value
            else:
                yield at(ops.field("", slot, value.type)), value
