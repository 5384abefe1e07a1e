"""Edits of the transition tree, and the bits that a map loses for good."""

from typing import Any

from .code import PROTOTYPE_CHECK_GROUP, TRANSITION_GROUP
from .model import Field, Map, TransitionArray
from .state import HeapState

MAX_NUMBER_OF_TRANSITIONS = 1536


async def notify_leaf_map_layout_change(heap: HeapState, map: Map) -> None:
    """An object is about to leave `map`."""
    if map.is_stable:
        map.is_stable = False
        await heap.mirror.write(map, "is_stable")
        heap.deoptimize_group(map, PROTOTYPE_CHECK_GROUP)


async def deprecate_transition_tree(heap: HeapState, root: Map) -> None:
    for map in reversed(list(root.tree())):  # Children first.
        map.is_deprecated = True
        map.loads.clear()
        await heap.mirror.write(map, "is_deprecated")
        heap.deoptimize_group(map, TRANSITION_GROUP)
        await notify_leaf_map_layout_change(heap, map)


async def copy_with_field(heap: HeapState, parent: Map, field: Field) -> Map:
    child = parent.copy([*parent.descriptors, field])
    await connect_transition(heap, parent, field.key, child)
    return child


async def connect_transition(heap: HeapState, parent: Map, key: Any, child: Map) -> None:
    """Insert or overwrite a transition. Only an edit of a full array in place needs the lock."""
    await notify_leaf_map_layout_change(heap, parent)
    child.parent = parent
    array = parent.transition_array
    count = len(parent.transitions) + (key not in parent.transitions)
    if array and count <= array.capacity:
        async with heap.hold("full_transition_array_access"):
            array.number_of_transitions = count
            await heap.mirror.write(array, "number_of_transitions")
            parent.transitions[key] = array.entries[key] = child
            await heap.mirror.write(array, "entries")
        return
    parent.transitions[key] = child
    if count > 1:
        slack = 0 if array is None else max(1, count // 4)
        parent.transition_array = TransitionArray(parent, count + slack)
    await heap.mirror.write(parent, "transitions")
