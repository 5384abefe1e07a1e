"""Prototypes. Each has a map of its own, so code can depend on that map staying stable."""

from .cells import invalidate_protector
from .map_updater import MapUpdater, migrate_instance, migrate_to_map
from .model import JSObject
from .state import HeapState
from .transitions import notify_leaf_map_layout_change


async def optimize_as_prototype(heap: HeapState, prototype: JSObject) -> None:
    if prototype.map.is_prototype_map:
        return
    if len(prototype.elements):
        await invalidate_protector(heap, heap.no_elements_protector)
    await migrate_instance(heap, prototype)
    map = prototype.map.detached_copy(list(prototype.map.descriptors))
    map.is_prototype_map = True
    await notify_leaf_map_layout_change(heap, prototype.map)
    await migrate_to_map(heap, prototype, map)


async def set_prototype(heap: HeapState, holder: JSObject, prototype: JSObject | None) -> None:
    """The caller has ruled out a cycle."""
    if holder.map.prototype is prototype:
        return
    if prototype:
        await optimize_as_prototype(heap, prototype)
    map = await MapUpdater(heap, holder.map).apply_prototype_transition(prototype)
    await migrate_to_map(heap, holder, map)


async def object_create(heap: HeapState, prototype: JSObject | None) -> JSObject:
    if prototype not in heap.object_create_maps:
        map = heap.object_create_maps[prototype] = heap.empty_object_map.copy([])
        map.prototype = prototype
        if prototype:
            await optimize_as_prototype(heap, prototype)
    return JSObject(heap.object_create_maps[prototype], [])
