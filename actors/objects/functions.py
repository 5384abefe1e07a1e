"""Constructors: their prototypes, their initial maps, and in-object slack tracking."""

from typing import Any

from ...protocol.objects import JS_OBJECT
from .code import INITIAL_MAP_CHANGED_GROUP
from .model import JSFunction, JSObject, Map, new_prototype
from .prototypes import optimize_as_prototype
from .state import HeapState

SLACK_TRACKING_COUNTER_START = 7
MAX_INOBJECT_PROPERTIES = 252
GENEROUS_ALLOCATION = 8


def prototype_property(heap: HeapState, function: JSFunction) -> Any:
    if not hasattr(function, "prototype"):
        function.prototype = new_prototype(function.name, heap.object_prototype)
        heap.install(function.prototype, {"constructor": function})
    return function.prototype


async def set_prototype_property(heap: HeapState, function: JSFunction, value: Any) -> None:
    old_map = function.initial_map
    if old_map and old_map.construction_counter:
        await complete_slack_tracking(heap, old_map)
    if isinstance(value, JSObject):
        await optimize_as_prototype(heap, value)
    function.prototype = value
    if old_map:
        function.initial_map = None
        await heap.mirror.write(function, "initial_map")
        heap.deoptimize_group(old_map, INITIAL_MAP_CHANGED_GROUP)


async def construct(heap: HeapState, function: JSFunction) -> JSObject:
    """Allocate the receiver of `new function`."""
    map = function.initial_map or await _create_initial_map(heap, function)
    if map.construction_counter:
        map.construction_counter -= 1
        await heap.mirror.write(map, "construction_counter")
        if not map.construction_counter:
            await complete_slack_tracking(heap, map)
    return JSObject(map, [])


async def _create_initial_map(heap: HeapState, function: JSFunction) -> Map:
    prototype = prototype_property(heap, function)
    if not isinstance(prototype, JSObject):
        prototype = heap.object_prototype
    slots = min((function.expected_properties or 2) + GENEROUS_ALLOCATION, MAX_INOBJECT_PROPERTIES)
    map = function.initial_map = Map(function.name, JS_OBJECT, prototype, slots)
    map.construction_counter = SLACK_TRACKING_COUNTER_START
    await heap.mirror.write(function, "initial_map")
    return map


def min_object_slack(initial_map: Map) -> int:
    return min(map.unused_property_fields for map in initial_map.tree())


async def complete_slack_tracking(heap: HeapState, initial_map: Map) -> None:
    """Give back the in-object slots that no map of the tree uses."""
    heap.note("v8", function="MapUpdater::CompleteInobjectSlackTracking")
    while initial_map.parent:
        initial_map = initial_map.parent
    slack = min_object_slack(initial_map)
    tree = list(initial_map.tree())
    for maps in [[map] for map in tree] if "whole-tree-lock" in heap.without else [tree]:
        async with heap.hold("map_updater_access"):
            for map in maps:
                map.instance_size -= slack
                await heap.mirror.write(map, "instance_size")
                map.construction_counter = 0
                await heap.mirror.write(map, "construction_counter")


def try_construct(function: JSFunction) -> JSObject | None:
    """Allocate the receiver, unless slack tracking has yet to begin or to end."""
    map = function.initial_map
    return None if map is None or map.construction_counter else JSObject(map, [])
