"""A compiler for a function given as a bare list of bytecodes. It reads the heap as Maglev and
TurboFan do, and its "code" is the list of the answers that it got.
"""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from ...protocol.refs import Declined
from ...protocol.values import Blob, Value, canonical
from ..objects.heap import Heap
from .broker import JSHeapBroker

# An operation, then its operands. A list is the feedback of an access, or the body of a loop.
Bytecode = tuple[Any, ...]


def freeze(heap: Heap, bytecodes: Iterable[Bytecode]) -> Blob:
    """The unit to hand to `Compilers.compile`."""

    def frozen(value: Any) -> Value:
        return tuple(map(frozen, value)) if isinstance(value, tuple | list) else heap.ref(value)

    return _blob(frozen(list(bytecodes)))


def _blob(value: Value) -> Blob:
    return Blob(sha256(canonical(value)).hexdigest()[:16], value)


class OutlineCompiler:
    keyed_by_history = True

    def __init__(self, broker: JSHeapBroker, tier: str, bytecodes: tuple[Bytecode, ...]) -> None:
        self.broker = broker
        self.tier = tier
        self.bytecodes = bytecodes
        self.answers: list[Value] = []

    async def run_phase(self, name: str) -> None:
        if name in ("MaglevGraphBuilding", "TFGraphBuilder"):
            await self._build(self.bytecodes, "BuildBody")
        elif name.endswith("CodeAssembly"):
            await self.broker.poll("Assemble")

    def code(self) -> Blob:
        return _blob(tuple(self.answers))

    async def _build(self, bytecodes: tuple[Bytecode, ...], site: str) -> None:
        for bytecode in bytecodes:
            await self.broker.poll(site)
            if bytecode[0] == "JumpLoop":
                await self._build(bytecode[1], "PeelLoop")
            else:
                self.answers.append(await self._visit(bytecode))

    async def _visit(self, bytecode: Bytecode) -> Value:
        broker = self.broker
        if self.tier == "maglev" and not bytecode[0].endswith("Literal"):  # The broker names those.
            broker.enter(f"MaglevGraphBuilder::Visit{bytecode[0]}")
        match bytecode:
            case "GetNamedProperty", name, maps:
                maps = await broker.feedback_maps(maps)
                return tuple([await self._load(map, name) for map in maps])
            case "SetNamedProperty", name, maps:
                maps = await broker.feedback_maps(maps)
                return tuple([await broker.property_access(map, name, "store") for map in maps])
            case "GetKeyedProperty", maps:
                groups = await broker.element_access(await broker.feedback_maps(maps))
                return groups, await broker.no_elements_protector()
            case "Construct", function:
                return await broker.construct(function)
            case (("CreateObjectLiteral" | "CreateArrayLiteral"), site):
                return await broker.literal(site)
            case "LdaGlobal", cell:
                return await broker.global_access(cell)
        raise Declined(f"unsupported bytecode {bytecode[0]}")

    async def _load(self, map: Any, name: str) -> Value:
        info = await self.broker.property_access(map, name, "load")
        constant = info and info.holder and await self.broker.constant_field(info.holder, info)
        return constant or info
