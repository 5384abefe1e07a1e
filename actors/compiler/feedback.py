"""Makes sense of the maps in a function's feedback."""

from ...protocol.objects import (
    DICTIONARY,
    ELEMENTS_KINDS,
    JS_ARRAY,
    PACKED_SMI,
    Ref,
    join_elements_kinds,
    join_representations,
    transition_key,
)
from ...protocol.refs import ElementAccess
from ...protocol.words import Descriptor
from ..objects.model import ELEMENTS_TRANSITION
from .reader import HeapReader


async def current_maps(reader: HeapReader, maps: tuple[Ref, ...]) -> tuple[Ref, ...]:
    reader.enter("JSHeapBroker::ReadFeedbackForPropertyAccess")
    current = []
    for map in maps:
        data = await reader.map_data(map)
        if not await reader.word(map, "is_deprecated"):
            current.append(map)
            continue
        reader.enter("MapUpdater::TryUpdateNoLock")
        if updated := await _replay(reader, map, data.root):
            current.append(updated)
    return tuple(dict.fromkeys(current))


async def _replay(reader: HeapReader, map: Ref, root: Ref) -> Ref | None:
    """TryReplayPropertyTransitions: the existing map under `root` that can stand for `map`."""
    target = root
    for old in await reader.word(map, "descriptors"):
        following = await reader.search_transition(target, transition_key(old.name, old.attributes))
        if following is None or not _covers(await reader.descriptor(following, old.name), old):
            return None
        target = following
    return None if target != root and await reader.word(target, "is_deprecated") else target


def _covers(new: Descriptor | None, old: Descriptor) -> bool:
    return (
        new is not None
        and join_representations(new.representation, old.representation) == new.representation
        and (old.const or not new.const)
        and new.field_type in (None, old.field_type)
    )


async def process_feedback_maps_for_element_access(
    reader: HeapReader, maps: tuple[Ref, ...]
) -> tuple[ElementAccess, ...] | None:
    """Group the maps by the most general one among them that each can transition to."""
    reader.enter("JSHeapBroker::ProcessFeedbackMapsForElementAccess")
    kinds = {}
    for map in maps:
        data = await reader.map_data(map)
        if data.instance_type != JS_ARRAY or data.elements_kind == DICTIONARY:
            return None
        if data.is_prototype_map or data.is_dictionary_map:
            return None
        kinds[map] = data.elements_kind
    candidates = {map: kind for map, kind in kinds.items() if kind != PACKED_SMI}
    targets: dict[Ref, Ref] = {}
    for map in maps:
        targets[map] = map
        if candidates and not (await reader.map_data(map)).is_stable:
            async with reader.map_updater_guard():
                targets[map] = await _find_elements_kind_transitioned_map(reader, map, candidates)
    groups: dict[Ref, list[tuple[Ref, str]]] = {target: [] for target in targets.values()}
    for map, target in targets.items():
        if map != target:
            groups[target].append((map, kinds[map]))
    return tuple(ElementAccess(map, kinds[map], tuple(groups[map])) for map in groups) or None


async def _find_elements_kind_transitioned_map(
    reader: HeapReader, map: Ref, candidates: dict[Ref, str]
) -> Ref:
    data = await reader.map_data(map)
    best, best_kind = map, data.elements_kind
    root: Ref | None = data.root
    last = max(ELEMENTS_KINDS.index(kind) for kind in candidates.values())
    for kind in ELEMENTS_KINDS[ELEMENTS_KINDS.index(best_kind) + 1 : last + 1]:
        root = root and await reader.search_transition(root, ELEMENTS_TRANSITION)
        if root and kind in candidates.values() and join_elements_kinds(best_kind, kind) == kind:
            target = await _replay(reader, map, root)
            if target in candidates and target and await _same_layout(reader, map, target):
                best, best_kind = target, kind
    return best


async def _same_layout(reader: HeapReader, a: Ref, b: Ref) -> bool:
    """Not InstancesNeedRewriting. The lock is held so that these two reads are comparable."""
    words = "instance_size", "unused_property_fields"
    return bool(await reader.read(a, *words) == await reader.read(b, *words))
