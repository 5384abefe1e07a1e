"""Keeps what compilers can see of the heap in step with the main thread's private objects.

Threads share no Python objects. The main thread works on those of `model.py`, and a compiler reads
copies of their words (`protocol/words.py`) by message. The mirror sends the messages that write
those copies. Each is a point at which the schedule can branch, so it sends few:

- `ref` gives an object the name by which a job knows it. Before the job starts, `publish` copies
  the named objects and all that a compiler can reach from them.
- After each store that V8 makes to a map or a boilerplate, the algorithm calls `write`. That is a
  message only if the object is published and a job is outstanding. With no job, the object is just
  noted, and published again with the next.

So `map.is_stable = False` followed by `await mirror.write(map, "is_stable")` is one store of V8's,
and a compiler can run between it and the next, unless a lock keeps it out.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ...jit.js.cons_string import ConsString
from ...protocol.objects import CONSTANT, CONSTANT_TYPE, HOLE, ODDBALLS, ArrayLiteral, Oddball, Ref
from ...protocol.values import loggable, same
from ...protocol.words import (
    AttributedDescriptor,
    BoilerplateWords,
    Descriptor,
    MapWords,
    ObjectWords,
    PropertyCellWords,
    Publish,
    SiteWords,
    TransitionArrayWords,
    WriteDescriptor,
    WriteField,
    WriteWord,
)
from ..thread import Thread
from .attribution import for_caller
from .model import (
    AccessorPair,
    AllocationSite,
    Boilerplate,
    HeapThing,
    JSFunction,
    JSObject,
    Map,
    PropertyCell,
    TransitionArray,
)

# How many constant fields in a row a compiler can follow, as in `config.inner.bias`.
CONSTANT_DEPTH = 3


class Mirror:
    def __init__(self, thread: Thread | None) -> None:
        self.thread = thread
        self.readers = 0  # Jobs that have been prepared and not yet finalised.
        # Called for each store that a job could see, with all that the thing now leads to.
        self.on_store: Callable[[HeapThing, list[HeapThing]], None] | None = None
        self._refs: dict[HeapThing, Ref] = {}
        self._things: dict[str, HeapThing] = {}
        self._uses: Counter[str] = Counter()
        self._published: dict[HeapThing, Any] = {}
        self._due: dict[HeapThing, None] = {}  # An ordered set.

    def ref(self, value: Any) -> Any:
        """The form in which a value crosses threads. The next job will be able to read it."""
        if isinstance(value, HeapThing):
            self._due[value] = None
        return self.encode(value)

    def encode(self, value: Any) -> Any:
        if not isinstance(value, HeapThing):
            return str(value) if type(value) is ConsString else value
        if value not in self._refs:
            name = loggable(_name(value))
            self._uses[name] += 1
            while name in self._things:
                name += f"#{self._uses[name] or 1}"
            self._refs[value] = Ref(name)
            self._things[name] = value
        return self._refs[value]

    def deref(self, value: Any) -> Any:
        if isinstance(value, Ref):
            return self._things[value.name]
        return ODDBALLS[value.name] if isinstance(value, Oddball) else value

    async def publish(self) -> set[HeapThing]:
        """Bring up to date, and return, all that a new job can reach or that changed unseen."""
        due, self._due = self._due, {}
        things = _reachable(due, skip=())
        await self._publish([each for each in things if each in due or self._may_be_behind(each)])
        return set(things)

    def _may_be_behind(self, thing: HeapThing) -> bool:
        """The fast paths change objects and cells without a word to the mirror, but never maps."""
        return thing not in self._published or isinstance(thing, JSObject | PropertyCell)

    async def write(self, thing: HeapThing, word: str) -> None:
        """Show a store that the caller has just made to one word of `thing`."""
        if await self._is_watched(thing):
            value = getattr(self._words(thing), word)
            if not same(value, getattr(self._published[thing], word)):
                await self._send(WriteWord, thing, word, value)

    async def write_all(self, thing: HeapThing) -> None:
        if await self._is_watched(thing):
            await self._publish([thing])

    async def write_field(self, holder: JSObject, index: int) -> None:
        if isinstance(holder, Boilerplate) and await self._is_watched(holder):
            await self._send(WriteField, holder, index, self.encode(holder.fields[index]))

    async def write_descriptor(self, map: Map, index: int) -> None:
        if await self._is_watched(map):
            await self._send(WriteDescriptor, map, self._words(map).descriptors[index])

    async def _is_watched(self, thing: HeapThing) -> bool:
        if thing not in self._published:
            return False
        if not self.readers:
            self._due[thing] = None
            return False
        if self.on_store:
            self.on_store(thing, _reachable([thing], skip=()))
        # As with a release store, what the new word points to becomes visible first.
        await self._publish(_reachable([thing], skip=self._published)[1:])
        return True

    async def _publish(self, things: list[HeapThing]) -> None:
        for thing in things:
            words = self._words(thing)
            if not same(words, self._published.get(thing)):
                await self._send(Publish, thing, words)

    async def _send(self, kind: Any, thing: HeapThing, *values: Any) -> None:
        assert self.thread
        message = kind(self.encode(thing).name, *values, parked=self.thread.is_parked)
        self._published[thing], _ = message.apply(self._published.get(thing))
        await for_caller(self.thread, self.thread.send, message)

    def _words(self, thing: HeapThing) -> Any:
        encode = self.encode
        match thing:
            case Map():
                return self._map_words(thing)
            case TransitionArray():
                return TransitionArrayWords(thing.number_of_transitions, self._pairs(thing.entries))
            case AllocationSite():
                return SiteWords(type(thing.description) is ArrayLiteral, encode(thing.boilerplate))
            case PropertyCell():
                shown = thing.cell_type in (CONSTANT, CONSTANT_TYPE)
                value = _cell_map(thing) or thing.value if shown else None
                return PropertyCellWords(thing.cell_type, encode(value))
            case Boilerplate():
                fields = tuple(map(encode, thing.fields))
                elements = tuple(map(encode, thing.elements))
                return BoilerplateWords(encode(thing.map), fields, elements, encode(thing.site))
            case _:
                fields = tuple(map(encode, _constant_fields(thing)))
                initial_map = thing.initial_map if isinstance(thing, JSFunction) else None
                return ObjectWords(encode(thing.map), fields, encode(initial_map))

    def _pairs(self, transitions: dict[Any, Map]) -> tuple[tuple[Any, Ref], ...]:
        return tuple((self.encode(key), self.encode(map)) for key, map in transitions.items())

    def _map_words(self, map: Map) -> MapWords:
        encode = self.encode
        return MapWords(
            map.instance_type,
            map.instance_size,
            map.used_or_unused,
            map.construction_counter,
            map.elements_kind,
            encode(map.prototype),
            encode(map.root),
            map.is_stable,
            map.is_deprecated,
            map.is_dictionary_map,
            map.is_prototype_map,
            tuple(reversed(list(self._descriptors_backwards(map)))),
            encode(map.transition_array) or next(iter(self._pairs(map.transitions)), None),
        )

    def _descriptors_backwards(self, map: Map) -> Iterator[Descriptor]:
        owner = map
        for index, field in reversed(list(enumerate(map.descriptors))):
            owner = owner.field_owner(index)
            types = self.encode(field.field_type), self.encode(owner)
            words = field.name, index, field.representation, field.const, *types
            bits = field.attributes
            yield AttributedDescriptor(*words, bits) if bits else Descriptor(*words)


def _name(thing: HeapThing) -> str:
    match thing:
        case Map():
            return f"map:{thing!r}"
        case TransitionArray():
            return f"transitions:{thing.label}"
        case AllocationSite():
            return f"site:site({thing.name})"
        case PropertyCell():
            return f"global:{thing.name}"
        case JSFunction():
            return f"function:{thing.name}"
        case Boilerplate():
            return f"object:boilerplate({thing.site and thing.site.name})"
        case _ if thing.map.label.endswith(".prototype"):
            return f"object:{thing.map.label}"
        case _:
            return f"object:object({thing.map!r})"


def _cell_map(cell: PropertyCell) -> Map | None:
    """All that a compiler wants of an object in a cell of constant type is its map."""
    is_typed = cell.cell_type == CONSTANT_TYPE and isinstance(cell.value, JSObject)
    return cell.value.map if is_typed else None


def _constant_fields(holder: JSObject) -> list[Any]:
    """A compiler has no use for a mutable field, so stores to one need not be shown."""
    pairs = zip(holder.map.descriptors, holder.fields, strict=False)
    return [value if field.const else HOLE for field, value in pairs]


def _reachable(roots: Iterable[HeapThing], skip: Any) -> list[HeapThing]:
    depths = dict.fromkeys(roots, 0)
    queue = deque(depths)
    while queue:
        thing = queue.popleft()
        for neighbour, cost in _neighbours(thing):
            if not isinstance(neighbour, HeapThing) or neighbour in skip:
                continue
            depth = depths[thing] + cost
            if depth < depths.get(neighbour, CONSTANT_DEPTH + 1):
                depths[neighbour] = depth
                queue.append(neighbour)
    return list(depths)


def _neighbours(thing: HeapThing) -> list[tuple[Any, int]]:
    """What a compiler can go on to read, and how many constant fields it follows to get there."""
    near: list[Any]
    match thing:
        case Map():
            types = [field.field_type for field in thing.descriptors]
            near = [thing.prototype, thing.parent, thing.transition_array, *types]
            near += thing.transitions.values()
        case TransitionArray():
            near = list(thing.entries.values())
        case AllocationSite():
            near = [thing.boilerplate]
        case PropertyCell():
            near = [thing.value] if thing.cell_type == CONSTANT else [_cell_map(thing)]
        case Boilerplate():
            near = [thing.map, *thing.fields, *thing.elements]
        case _:
            initial_map = thing.initial_map if isinstance(thing, JSFunction) else None
            values = [(value, 1) for value in _constant_fields(thing) if _is_worth_reading(value)]
            return [(thing.map, 0), (initial_map, 0), *values]
    return [(each, 0) for each in near]


def _is_worth_reading(value: Any) -> bool:
    """A plain method or an accessor is only ever compared and called."""
    if isinstance(value, AccessorPair):
        return False
    return not isinstance(value, JSFunction) or bool(value.initial_map or value.fields)
