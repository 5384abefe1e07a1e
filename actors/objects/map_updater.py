"""MapUpdater: finds or builds the map that is general enough, under `map_updater_access`.

Maps form a tree, in which each edge adds one field: `{}` to `{x}` to `{x, y}`. A map promises
something about each field, such as "x is a constant Smi". A store that breaks the promise needs a
more general map, and there are two ways to get one.

- If objects can keep their layout (const to mutable, Smi to Tagged), the field is changed *in
  place*, in the map that added it and in all of that map's descendants.
- Otherwise, as for `p.x = 0.5`, which needs a box, the updater follows the fields from the root as
  far as existing maps fit. There, at the *split map* `{}`, it deprecates the old branch `{x}`,
  `{x, y}` and builds a new one. Other objects migrate to it when they are next used.

Either way many words change, one at a time. A compiler takes the same lock to read a map, and so
never sees half of the change.
"""

from collections import deque
from dataclasses import replace
from operator import is_not
from typing import Any

from ...protocol.objects import DOUBLE, ELEMENTS_KINDS, NULL, changes_in_place
from .code import FIELD_CONST_GROUP, FIELD_REPRESENTATION_GROUP, FIELD_TYPE_GROUP
from .model import ELEMENTS_TRANSITION, Boilerplate, Field, JSObject, Map
from .state import HeapState
from .transitions import (
    MAX_NUMBER_OF_TRANSITIONS,
    connect_transition,
    copy_with_field,
    deprecate_transition_tree,
    notify_leaf_map_layout_change,
)


class MapUpdater:
    def __init__(self, heap: HeapState, old_map: Map) -> None:
        self.heap = heap
        self.old_map = old_map
        self.fields = list(old_map.descriptors)
        self.elements_kind = old_map.elements_kind
        self.prototype = old_map.prototype

    async def reconfigure_to_data_field(self, index: int, wanted: Field) -> Map:
        self.heap.note("v8", function="MapUpdater::ReconfigureToDataField")
        async with self.heap.hold("map_updater_access", parking=True):
            old = self.fields[index]
            new = self.fields[index] = old.join(wanted)
            in_place = changes_in_place(old.representation, new.representation)
            if in_place and not self.old_map.is_deprecated:
                await generalize_field(self.heap, self.old_map, index, new)
                return self.old_map
            return await self._update()

    async def reconfigure_existing_property(self, index: int, field: Field) -> Map:
        """Other attributes are another transition, so the old branch stays as it is."""
        self.fields[index] = field
        return await self.update()

    async def reconfigure_elements_kind(self, elements_kind: str) -> Map:
        self.elements_kind = elements_kind
        return await self.update()

    async def apply_prototype_transition(self, prototype: JSObject | None) -> Map:
        self.prototype = prototype
        return await self.update()

    async def update(self) -> Map:
        self.heap.note("v8", function="MapUpdater::Update")
        # Unlike ReconfigureToDataField, this stays Running while it waits.
        async with self.heap.hold("map_updater_access"):
            return await self._update()

    async def _update(self) -> Map:
        if self.old_map.is_detached:
            target = self.old_map.detached_copy(self.fields)
            target.elements_kind, target.prototype = self.elements_kind, self.prototype
        else:
            target = await self._find_target_map(await self._find_root_map())
            if len(target.descriptors) < len(self.fields):
                return await self._construct_new_map(target)
        if target is not self.old_map:
            await notify_leaf_map_layout_change(self.heap, self.old_map)
        return target

    async def _find_root_map(self) -> Map:
        root = self.old_map.root
        if root.prototype is not self.prototype:
            while root.parent:
                root = root.parent
            root = await self._with_prototype(root)
        while root.elements_kind != self.elements_kind:
            if ELEMENTS_TRANSITION not in root.transitions:
                child = root.copy([])
                child.elements_kind = ELEMENTS_KINDS[ELEMENTS_KINDS.index(root.elements_kind) + 1]
                await connect_transition(self.heap, root, ELEMENTS_TRANSITION, child)
            root = root.transitions[ELEMENTS_TRANSITION]
        return root

    async def _with_prototype(self, root: Map) -> Map:
        if root.prototype is self.prototype:
            return root
        key = self.prototype or NULL
        if key in root.transitions:
            return root.transitions[key]
        child = root.copy([])
        child.prototype = self.prototype
        if len(root.transitions) < MAX_NUMBER_OF_TRANSITIONS:
            await connect_transition(self.heap, root, key, child)
        else:
            child.construction_counter = 0
        return child

    async def _find_target_map(self, target: Map) -> Map:
        """Replay the fields from the root as far as existing maps can be made to fit."""
        for index, field in enumerate(self.fields):
            following = target.transitions.get(field.key)
            if following is None:
                break
            old = following.descriptors[index]
            new = old.join(field)
            if not changes_in_place(old.representation, new.representation):
                break
            await generalize_field(self.heap, following, index, new)
            target = following
        return target

    async def _construct_new_map(self, split_map: Map) -> Map:
        await self.heap.allocate("merged descriptors")
        missing = self._merged_fields(split_map)
        if outdated := split_map.transitions.get(missing[0].key):
            await deprecate_transition_tree(self.heap, outdated)
        await notify_leaf_map_layout_change(self.heap, self.old_map)
        await self.heap.allocate("maps")  # A collection here finds no replacement yet.
        map = split_map
        for field in missing:
            map = await copy_with_field(self.heap, map, field)
        return map

    def _merged_fields(self, split_map: Map) -> list[Field]:
        """The fields past the split, as general as those of the branch that they replace."""
        merged = []
        map: Map | None = split_map
        for field in self.fields[len(split_map.descriptors) :]:
            map = map.transitions.get(field.key) if map else None
            merged.append(field.join(map.descriptors[-1]) if map else field)
        return merged


async def generalize_field(heap: HeapState, map: Map, index: int, new: Field) -> None:
    old = map.descriptors[index]
    if new == old:
        return
    owner = map.field_owner(index)
    details = replace(new, field_type=old.field_type)
    queue = deque([owner])
    while queue:
        current = queue.popleft()
        queue += current.transitions.values()
        for field in (details, new):  # The details word, then the field type.
            if current.descriptors[index] != field:
                current.descriptors[index] = field
                await heap.mirror.write_descriptor(current, index)
    if new.const != old.const:
        heap.deoptimize_group(owner, FIELD_CONST_GROUP)
    if new.field_type is not old.field_type:
        heap.deoptimize_group(owner, FIELD_TYPE_GROUP)
    if new.representation != old.representation:
        heap.deoptimize_group(owner, FIELD_REPRESENTATION_GROUP)


async def migrate_instance(heap: HeapState, holder: JSObject) -> None:
    if holder.map.is_deprecated:
        await migrate_to_map(heap, holder, await MapUpdater(heap, holder.map).update())


async def migrate_to_map(heap: HeapState, holder: JSObject, target: Map) -> None:
    """If a field needs a box, rewrite them all. The map is stored last."""
    values = list(map(boxed, target.descriptors, holder.fields))
    if any(map(is_not, values, holder.fields)):
        await heap.allocate("boxes of a boilerplate" if type(holder) is Boilerplate else "boxes")
        # No collection can happen after this.
        for index, value in enumerate(values):
            holder.fields[index] = value
            await heap.mirror.write_field(holder, index)
    holder.map = target
    await heap.mirror.write(holder, "fields")
    await heap.mirror.write(holder, "map")


def boxed(field: Field, value: Any) -> Any:
    return float(value) if field.representation == DOUBLE and type(value) is int else value
