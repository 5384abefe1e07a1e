"""Commits a job's dependencies on the main thread.

A *dependency* is a fact that compiled code relies on and does not test, such as "x is a Smi in this
map". The locks gave the job a consistent view of the heap, but the script has run on since. So each
fact passes through three stages:

1. The job notes it, with the value that it saw (`HeapReader.depend`). The heap knows nothing yet.
2. `commit` looks again, on the main thread. If `p.x = "text"` ran meanwhile, the job is discarded.
3. Otherwise the code joins a *group* on the map or cell. If `p.x = "text"` runs later, the map
   updater deoptimises that group.

The script cannot run between the last two, so no change is missed. `KINDS` says, for each kind of
fact, how to look at it again and which group watches it.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ...protocol.refs import Dependency
from ...protocol.values import same
from ..objects import code as groups
from ..objects.code import Code
from ..objects.functions import min_object_slack
from ..objects.heap import Heap
from ..objects.model import Boilerplate, JSFunction, JSObject, Map


class Kind(NamedTuple):
    # What the heap now says, given the subject and the dependency. It must equal `expected`.
    observe: Callable[[Any, Dependency], Any]
    # Without a group, a dependency is checked at the commit only.
    group: str | None = None
    registered_on: Callable[[Any, Dependency], Any] = lambda subject, _: subject


def _holds(condition: Callable[[Any], bool]) -> Callable[[Any, Dependency], Any]:
    return lambda subject, _: None if condition(subject) else "broken"


def _field(attribute: str, group: str) -> Kind:
    def observe(map: Map, dependency: Dependency) -> Any:
        field = map.descriptors[dependency.index]
        return "deprecated" if map.is_deprecated else getattr(field, attribute)

    return Kind(observe, group, lambda map, dependency: map.field_owner(dependency.index))


def _predicted_size(function: JSFunction, _: Dependency) -> int | None:
    if (map := function.initial_map) is None:
        return None
    return map.instance_size - (min_object_slack(map) if map.construction_counter else 0)


def _tracked_layout(map: Map, _: Dependency) -> tuple[int, int] | None:
    layout = map.unused_property_fields, map.inobject_properties
    return layout if map.construction_counter else None


def _slot(boilerplate: Boilerplate, dependency: Dependency) -> tuple[str, Any]:
    slot = dependency.expected[0]
    return slot, boilerplate.map if slot == "map" else tuple(boilerplate.elements)


def _own_property(holder: JSObject, dependency: Dependency) -> tuple[Any, ...]:
    return holder.map, *holder.fields[dependency.index : dependency.index + 1]


KINDS = {
    "StableMap": Kind(_holds(lambda map: map.is_stable), groups.PROTOTYPE_CHECK_GROUP),
    "Transition": Kind(_holds(lambda map: not map.is_deprecated), groups.TRANSITION_GROUP),
    "EmbeddedMap": Kind(_holds(lambda map: not map.is_deprecated)),
    "FieldRepresentation": _field("representation", groups.FIELD_REPRESENTATION_GROUP),
    "FieldType": _field("field_type", groups.FIELD_TYPE_GROUP),
    "FieldConstness": _field("const", groups.FIELD_CONST_GROUP),
    "InitialMap": Kind(
        lambda function, _: function.initial_map,
        groups.INITIAL_MAP_CHANGED_GROUP,
        lambda function, _: function.initial_map,
    ),
    "PrototypeProperty": Kind(
        lambda function, _: function.initial_map and function.prototype,
        groups.INITIAL_MAP_CHANGED_GROUP,
        lambda function, _: function.initial_map,
    ),
    "ElementsKind": Kind(
        lambda site, _: site.boilerplate.map.elements_kind, groups.SITE_TRANSITION_CHANGED_GROUP
    ),
    "Protector": Kind(_holds(lambda cell: cell.value), groups.PROPERTY_CELL_CHANGED_GROUP),
    "GlobalProperty": Kind(lambda cell, _: cell.cell_type, groups.PROPERTY_CELL_CHANGED_GROUP),
    "InitialMapInstanceSizePrediction": Kind(_predicted_size),
    "NoSlackTrackingChange": Kind(_tracked_layout),
    "ObjectSlotValue": Kind(_slot),
    "OwnConstantDataProperty": Kind(_own_property),
}


def is_valid(heap: Heap, dependency: Dependency) -> bool:
    observed = KINDS[dependency.kind].observe(heap.deref(dependency.subject), dependency)
    return same(_encoded(heap, observed), dependency.expected)


def _encoded(heap: Heap, value: Any) -> Any:
    if type(value) is tuple:
        return tuple(_encoded(heap, each) for each in value)
    return heap.mirror.encode(value)


def first_invalid(heap: Heap, dependencies: Iterable[Dependency]) -> Dependency | None:
    return next((each for each in dependencies if not is_valid(heap, each)), None)


async def commit(heap: Heap, code: Code) -> Dependency | None:
    """Register the code with all that it depends on, or return the dependency that has broken."""
    heap.note("v8", function="CompilationDependencies::Commit")
    validate = "dependency-check" not in heap.without
    for dependency in code.dependencies:
        if validate and not is_valid(heap, dependency):
            return dependency
        await _prepare_install(heap, dependency)
    # Preparing one dependency can break another.
    if validate and (broken := first_invalid(heap, code.dependencies)):
        return broken
    for dependency in code.dependencies:
        kind = KINDS[dependency.kind]
        if kind.group:
            holder = kind.registered_on(heap.deref(dependency.subject), dependency)
            heap.dependent_code.setdefault((holder, kind.group), []).append(code)
    return None


async def _prepare_install(heap: Heap, dependency: Dependency) -> None:
    if dependency.kind == "InitialMapInstanceSizePrediction":
        map = heap.deref(dependency.subject).initial_map
        if map and map.construction_counter:
            await heap.complete_slack_tracking(map)
