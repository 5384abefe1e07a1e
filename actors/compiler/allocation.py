"""What a compiler needs to allocate inline: a constructor's final size, a literal's contents."""

from typing import Any

from ...protocol.objects import (
    DICTIONARY,
    DOUBLE_KINDS,
    HEADER_SIZE,
    JS_ARRAY,
    SMI_KINDS,
    Ref,
    fits,
)
from ...protocol.refs import Construction, FastLiteral
from .reader import HeapReader

MAX_FAST_LITERAL_DEPTH = 3
MAX_FAST_LITERAL_PROPERTIES = 252
MAX_REGULAR_ELEMENTS = 16 * 1024


async def predict_construction(reader: HeapReader, function: Ref) -> Construction | None:
    initial_map = await reader.word(function, "initial_map")
    if initial_map is None:
        return None
    data = await reader.map_data(initial_map)
    size = data.instance_size
    if data.construction_counter:
        size = await _instance_size_with_min_slack(reader, initial_map)
    reader.depend("InitialMap", function, initial_map)
    reader.depend("InitialMapInstanceSizePrediction", function, size)
    return Construction(initial_map, size - HEADER_SIZE[data.instance_type])


async def _instance_size_with_min_slack(reader: HeapReader, initial_map: Ref) -> int:
    reader.enter("InstanceSizeWithMinSlack")
    # Two phases, because map_updater_access must not be taken under the transition lock.
    maps = await reader.transition_tree(initial_map)
    async with reader.map_updater_guard():
        words = "unused_property_fields", "instance_size", "is_deprecated"
        seen = {map: await reader.read(map, *words) for map in maps}
        size: int = await reader.word(initial_map, "instance_size")
        for map, (_, other_size, has_left_the_tree) in seen.items():
            await reader.thread.check(
                other_size == size or has_left_the_tree,
                f"a half-updated map tree is read: {map} had {other_size} words, "
                f"but {initial_map} has {size}",
            )
    slack: int = min(unused for unused, _, _ in seen.values())
    return size - slack


class _Bail(Exception):
    """The literal is left to the runtime. The compile goes on."""


class BoilerplateReader:
    """Reads one literal, with a budget that all its nested literals share."""

    def __init__(self, reader: HeapReader, tier: str) -> None:
        self.reader = reader
        self.is_maglev = tier == "maglev"
        self.budget = MAX_FAST_LITERAL_PROPERTIES
        self.kinds: list[tuple[Ref, str]] = []

    async def literal(self, site: Ref) -> FastLiteral | None:
        is_array, boilerplate = await self.reader.read(site, "is_array", "boilerplate")
        if self.is_maglev:
            kind = "Array" if is_array else "Object"
            self.reader.enter(f"MaglevGraphBuilder::VisitCreate{kind}Literal")
        if boilerplate is None:
            return None
        try:
            literal = await self._object(boilerplate, MAX_FAST_LITERAL_DEPTH)
        except _Bail:
            return None
        for array_site, kind in self.kinds:
            self.reader.depend("ElementsKind", array_site, kind)
        return literal

    async def _object(self, boilerplate: Ref, depth: int) -> FastLiteral:
        reader = self.reader
        reader.enter(
            "MaglevGraphBuilder::TryReadBoilerplateForFastLiteral"
            if self.is_maglev
            else "JSCreateLowering::TryAllocateFastLiteral"
        )
        _bail_if(depth == 0)
        async with reader.boilerplate_guard():
            map = await reader.object_map(boilerplate)
            assert map
            reader.depend("ObjectSlotValue", boilerplate, ("map", map))
            await self._expect_map(boilerplate, map)
            # Deprecation just after this is harmless: the code builds objects with an old map.
            deprecated, descriptors = await reader.read(map, "is_deprecated", "descriptors")
            data = await reader.map_data(map)
            _bail_if(deprecated or data.is_dictionary_map or data.elements_kind == DICTIONARY)
            _bail_if(data.number_of_fields > data.inobject_properties)
            if data.instance_type == JS_ARRAY:
                elements = await self._elements(boilerplate, data.elements_kind, depth)
                return FastLiteral(map, True, (), elements)
            fields = [await self._field(boilerplate, map, each, depth) for each in descriptors]
            return FastLiteral(map, False, tuple(fields), ())

    async def _expect_map(self, boilerplate: Ref, map: Ref) -> None:
        _bail_if(await self.reader.word(boilerplate, "map") != map)

    async def _field(self, boilerplate: Ref, map: Ref, descriptor: Any, depth: int) -> Any:
        self._spend()
        await self._expect_map(boilerplate, map)
        value = await self.reader.field(boilerplate, descriptor.index)
        await self._expect_map(boilerplate, map)
        # No dependency covers the value, and migration stores the map last: only the guard helps.
        await self.reader.thread.check(
            fits(value, descriptor.representation),
            f"a half-migrated literal is read: {boilerplate} holds {value!r}, "
            f"but its map says {descriptor!r}",
        )
        return await self._value(value, depth)

    async def _elements(self, boilerplate: Ref, kind: str, depth: int) -> tuple[Any, ...]:
        elements, site = await self.reader.read(boilerplate, "elements", "site")
        # An elements transition takes no lock, so this may not match the map. The commit will tell.
        self.reader.depend("ObjectSlotValue", boilerplate, ("elements", elements))
        if kind in SMI_KINDS:
            self.kinds.append((site, kind))
        if kind not in DOUBLE_KINDS and not any(isinstance(each, Ref) for each in elements):
            return tuple(elements)  # V8 shares these, copy-on-write.
        _bail_if(len(elements) > MAX_REGULAR_ELEMENTS)
        if kind in DOUBLE_KINDS:
            return tuple(elements)
        self._spend(len(elements))
        return tuple([await self._value(each, depth) for each in elements])

    async def _value(self, value: Any, depth: int) -> Any:
        return await self._object(value, depth - 1) if isinstance(value, Ref) else value

    def _spend(self, values: int = 1) -> None:
        self.budget -= values
        _bail_if(self.budget < 0)


def _bail_if(condition: bool) -> None:
    if condition:
        raise _Bail
