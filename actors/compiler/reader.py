"""How a job reads the heap: its guards, its snapshots, and the dependencies that it notes."""

from collections.abc import Awaitable
from contextlib import nullcontext
from typing import Any, NamedTuple

from ...protocol.objects import HEADER_SIZE, Ref
from ...protocol.refs import Dependency
from ...protocol.words import Descriptor, ReadDescriptor, ReadField, ReadWords
from ..objects.attribution import for_caller
from ..scope import Scope
from ..thread import Thread


class MapData(NamedTuple):
    """A map as it was when the job first met it. The job never looks at these words again."""

    instance_type: str
    elements_kind: str
    prototype: Ref | None
    root: Ref
    number_of_fields: int
    is_dictionary_map: bool
    is_prototype_map: bool
    instance_size: int  # The words before this one never change once a map is published.
    unused_property_fields: int
    construction_counter: int
    is_stable: bool

    @property
    def inobject_properties(self) -> int:
        return self.instance_size - HEADER_SIZE[self.instance_type]


class HeapReader:
    def __init__(self, thread: Thread) -> None:
        self.thread = thread
        self.dependencies: dict[Dependency, None] = {}  # An ordered set.
        self.reads = 0
        self._entered: tuple[str, ...] = ()
        self._maps: dict[Ref, MapData] = {}
        self._object_maps: dict[Ref, Ref | None] = {}

    def enter(self, function: str) -> None:
        for_caller(self.thread, self.thread.note, "v8", function=function)

    def enter_once(self, *functions: str) -> None:
        """For functions so common that naming every call would drown the log."""
        for function in functions:
            if function not in self._entered:
                self._entered += (function,)
                self.enter(function)

    def depend(self, kind: str, subject: Ref, expected: Any = None, index: int = 0) -> None:
        """The heap learns of a dependency only when the job is committed."""
        self.dependencies[Dependency(kind, subject, expected, index)] = None

    def map_updater_guard(self) -> Scope | nullcontext[None]:
        if "map-updater-guard" in self.thread.isolate.without:
            return nullcontext()
        self.enter_once("RecursiveMutexGuardIfNeeded", "MapUpdaterGuardIfNeeded")
        return for_caller(self.thread, self.thread.map_updater_guard)

    def boilerplate_guard(self) -> Scope | nullcontext[None]:
        if "boilerplate-guard" in self.thread.isolate.without:
            return nullcontext()
        self.enter_once("RecursiveMutexGuardIfNeeded", "BoilerplateMigrationGuardIfNeeded")
        return for_caller(self.thread, self.thread.boilerplate_guard)

    async def read(self, thing: Ref, *words: str) -> Any:
        return await self._send(ReadWords, thing, words)

    async def word(self, thing: Ref, word: str) -> Any:
        """One word as it is now, or None if the object is out of a compiler's reach."""
        words = await self.read(thing, word)
        return words and words[0]

    async def field(self, holder: Ref, index: int) -> Any:
        return await self._send(ReadField, holder, index)

    async def descriptor(self, map: Ref, name: str) -> Descriptor | None:
        found: Descriptor | None = await self._send(ReadDescriptor, map, name)
        return found

    def _send(self, kind: Any, thing: Ref, operand: Any) -> Awaitable[Any]:
        self.reads += 1
        message = kind(thing.name, operand, parked=self.thread.is_parked)
        return for_caller(self.thread, self.thread.send, message)

    async def map_data(self, map: Ref) -> MapData:
        if map not in self._maps:
            self.enter("MapData::MapData")
            async with self.map_updater_guard():
                # Two reads, so that without the guard slack tracking can end between them.
                split = MapData._fields.index("unused_property_fields")
                first = await self.read(map, *MapData._fields[:split])
                rest = await self.read(map, *MapData._fields[split:])
                data = self._maps[map] = MapData(*first, *rest)
                spare = data.inobject_properties - data.number_of_fields
                await self.thread.check(
                    spare < 0 or spare == data.unused_property_fields,
                    f"a half-updated map is read: {map} has {data.inobject_properties} slots and "
                    f"{data.number_of_fields} fields, yet {data.unused_property_fields} unused",
                )
        return self._maps[map]

    async def depend_on_stable_map(self, map: Ref) -> bool:
        if stable := (await self.map_data(map)).is_stable:
            self.depend("StableMap", map)
        return stable

    async def object_map(self, holder: Ref) -> Ref | None:
        """The map that an object had when the job first met it."""
        if holder not in self._object_maps:
            if map := await self.word(holder, "map"):
                await self.map_data(map)
            self._object_maps[holder] = map
        return self._object_maps[holder]

    async def search_transition(self, map: Ref, key: Any) -> Ref | None:
        transitions = await self.word(map, "transitions")
        if not isinstance(transitions, Ref):
            return transitions[1] if transitions and transitions[0] == key else None
        async with self.thread.lock(self.thread.isolate.full_transition_array_access):
            return dict(await self._entries(transitions)).get(key)

    async def transition_tree(self, root: Ref) -> list[Ref]:
        """TraverseTransitionTree. Nothing in here may park, so it takes no snapshot."""
        maps, stack = [], [root]
        async with self.thread.lock(self.thread.isolate.full_transition_array_access):
            while stack:
                maps.append(stack.pop())
                transitions = await self.word(maps[-1], "transitions")
                if isinstance(transitions, Ref):
                    stack += [target for _, target in reversed(await self._entries(transitions))]
                elif transitions:
                    stack.append(transitions[1])
        return maps

    async def _entries(self, array: Ref) -> tuple[tuple[Any, Ref], ...]:
        count, entries = await self.read(array, "number_of_transitions", "entries")
        await self.thread.check(count == len(entries), f"a half-inserted entry is read: {array}")
        return tuple(entries)
