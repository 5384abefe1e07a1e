"""JSHeapBroker: a compiler's only way to the heap.

Each answer comes with the dependencies that keep it true. None means "use the generic operation".
"""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar, cast

from ...protocol.objects import (
    CONSTANT,
    CONSTANT_TYPE,
    HOLE,
    INVALIDATED,
    MUTABLE,
    TAGGED,
    UNDEFINED_CELL,
    UNINITIALIZED,
    Ref,
    fits,
    representation_of,
)
from ...protocol.refs import (
    AccessInfo,
    AccessMode,
    Constant,
    Construction,
    ElementAccess,
    FastLiteral,
    GlobalInfo,
)
from ..thread import Thread
from .access_info import compute_property_access_info
from .allocation import BoilerplateReader, predict_construction
from .feedback import current_maps, process_feedback_maps_for_element_access
from .reader import HeapReader

T = TypeVar("T")

_POLL_SITES = {
    "BuildBody": "MaglevGraphBuilder::BuildBody",
    "PeelLoop": "MaglevGraphBuilder::PeelLoop",
    "Tick": "TickCounter::TickAndMaybeEnterSafepoint",
    "Assemble": "MaglevCodeGenerator::EmitCode",
}


class JSHeapBroker(HeapReader):
    def __init__(
        self, thread: Thread, tier: str, protector: Ref, repeats_steps: bool = True
    ) -> None:
        super().__init__(thread)
        self.tier = tier
        self._protector = protector
        self._repeats_steps = repeats_steps
        self._polled_after = -1  # So many reads.
        self._answers: dict[tuple[Any, ...], Any] = {}

    async def poll(self, site: str = "BuildBody") -> None:
        self.enter_once(_POLL_SITES["Tick" if self.tier == "turbofan" else site])
        removed = site != "Assemble" and "safepoint-poll" in self.thread.isolate.without
        is_wanted = self._repeats_steps or self._polled_after != self.reads
        if is_wanted and not removed and not self.thread.is_parked:
            self._polled_after = self.reads
            await self.thread.poll()

    async def feedback_maps(self, maps: Iterable[Ref]) -> tuple[Ref, ...]:
        """The maps, with each deprecated one updated or dropped."""
        return await current_maps(self, tuple(maps))

    async def property_access(self, map: Ref, name: str, mode: AccessMode) -> AccessInfo | None:
        """GetPropertyAccessInfo. Only the first request for a map, name and mode takes the lock."""
        self.enter("JSHeapBroker::GetPropertyAccessInfo")
        info = await self._once(compute_property_access_info, map, name, mode)
        if info:
            self._embed(map)
        return info

    async def element_access(self, maps: Iterable[Ref]) -> tuple[ElementAccess, ...] | None:
        return await self._once(process_feedback_maps_for_element_access, tuple(maps))

    async def construct(self, function: Ref) -> Construction | None:
        return await self._once(predict_construction, function)

    async def literal(self, site: Ref) -> FastLiteral | None:
        literal = await BoilerplateReader(self, self.tier).literal(site)
        if literal:
            self._embed(literal.map)
        return literal

    async def stable_map(self, holder: Ref) -> Ref | None:
        """The map of a constant object, if the object is bound to keep it."""
        map = await self.object_map(holder)
        return map if map and await self.depend_on_stable_map(map) else None

    async def constant_field(self, holder: Ref, info: AccessInfo) -> Constant | None:
        map = info.holder_map
        if (
            info.kind not in ("field", "accessor")
            or not info.const
            or await self.stable_map(holder) != map
        ):
            return None
        value = await self._once(HeapReader.field, holder, info.index)
        if value in (HOLE, UNINITIALIZED) or not fits(value, info.representation):
            return None
        self.depend("OwnConstantDataProperty", holder, (map, value), info.index)
        return Constant(value)

    async def global_access(self, cell: Ref) -> GlobalInfo | None:
        cell_type, value = await self._once(HeapReader.read, cell, "cell_type", "value")
        if cell_type in (UNDEFINED_CELL, INVALIDATED):
            return None
        self.depend("GlobalProperty", cell, cell_type)
        representation = TAGGED if cell_type == MUTABLE else representation_of(value)
        if cell_type == CONSTANT_TYPE and isinstance(value, Ref):
            # The objects had this map when they were stored. They still do only if it is stable.
            map = value if await self.depend_on_stable_map(value) else None
            return GlobalInfo(cell_type, None, representation, map)
        return GlobalInfo(cell_type, value if cell_type == CONSTANT else None, representation)

    async def no_elements_protector(self) -> bool:
        """Whether no prototype has elements, so that a hole reads as undefined."""
        if intact := bool(await self._once(HeapReader.word, self._protector, "value")):
            self.depend("Protector", self._protector)
        return intact

    async def fills_holes(self, map: Ref) -> bool:
        """Whether a store to a hole is bound to meet no setter or read-only element."""
        while prototype := (await self.map_data(map)).prototype:
            if not (stable := await self.stable_map(prototype)):
                return False
            map = stable
        return True

    async def prototype_property(self, function: Ref) -> Ref | None:
        """`function.prototype`, once the function has constructed something."""
        initial_map = await self._once(HeapReader.word, function, "initial_map")
        if initial_map is None:
            return None
        prototype = (await self.map_data(initial_map)).prototype
        self.depend("PrototypeProperty", function, prototype)
        return prototype

    def _embed(self, map: Ref) -> None:
        if self.tier == "turbofan":
            self.depend("EmbeddedMap", map)

    async def _once(self, ask: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        key = (ask.__name__, *arguments)
        if key not in self._answers:
            self._answers[key] = await ask(self, *arguments)
        return cast(T, self._answers[key])
