"""Prototypes. Each has a map of its own, so code can depend on that map staying stable."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...protocol.objects import JS_OBJECT
from .cells import invalidate_protector
from .map_updater import MapUpdater, migrate_instance, migrate_to_map
from .model import JSObject, Map
from .transitions import notify_leaf_map_layout_change

if TYPE_CHECKING:
    from .heap import Heap


def new_prototype(constructor_name: str, prototype: JSObject | None) -> JSObject:
    map = Map(f"{constructor_name}.prototype", JS_OBJECT, prototype)
    map.is_prototype_map = True
    return JSObject(map, [])


async def optimize_as_prototype(heap: Heap, prototype: JSObject) -> None:
    if prototype.map.is_prototype_map:
        return
    if len(prototype.elements):
        await invalidate_protector(heap, heap.no_elements_protector)
    await migrate_instance(heap, prototype)
    map = prototype.map.detached_copy(list(prototype.map.descriptors))
    map.is_prototype_map = True
    await notify_leaf_map_layout_change(heap, prototype.map)
    await migrate_to_map(heap, prototype, map)


async def set_prototype(heap: Heap, holder: JSObject, prototype: JSObject | None) -> None:
    """The caller has ruled out a cycle."""
    if holder.map.prototype is prototype:
        return
    if prototype:
        await optimize_as_prototype(heap, prototype)
    map = await MapUpdater(heap, holder.map).apply_prototype_transition(prototype)
    await migrate_to_map(heap, holder, map)


async def object_create(heap: Heap, prototype: JSObject | None) -> JSObject:
    if prototype not in heap.object_create_maps:
        map = heap.object_create_maps[prototype] = heap.empty_object_map.copy([])
        map.prototype = prototype
        if prototype:
            await optimize_as_prototype(heap, prototype)
    return JSObject(heap.object_create_maps[prototype], [])
