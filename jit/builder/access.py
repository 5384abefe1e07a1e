"""Properties, elements, globals and literals, laid out as the broker describes them."""

from collections.abc import Iterable
from typing import Any

from ...protocol import objects
from ...protocol.objects import Ref
from ...protocol.refs import AccessInfo, AccessMode, FastLiteral
from .. import operators as ops
from .. import types
from ..graph import Node
from ..js.bytecode import Op
from ..types import ANY, DOUBLE, NUMBER, SMI, Type
from . import strings
from .arithmetic import to_float
from .assembler import Arm
from .frame import AbstractFrame, may_be, reference

_REPRESENTATIONS = {objects.SMI: SMI, objects.DOUBLE: DOUBLE, objects.HEAP_OBJECT: types.NOT_SMI}
_MODES: dict[Op, AccessMode] = {
    Op.GetNamedProperty: "load",
    Op.SetNamedProperty: "store",
    Op.DefineNamedOwnProperty: "define",
}


def _fitted(frame: AbstractFrame, value: Node, type: Type) -> Node:
    """The value as a slot of that type holds it."""
    if type == DOUBLE:
        return to_float(frame, frame.check_type(value, NUMBER, "not a Number"))
    return frame.check_type(value, type, "not a Smi" if type == SMI else "wrong representation")


async def global_variable(frame: AbstractFrame) -> Node | None:
    name = frame.instruction.operand
    cell = frame.function.globals.get(name)
    info = cell and await frame.broker.global_access(cell)
    if not info:
        return None
    type = types.OBJECT if info.map else _cell_type(info.cell_type, info.representation)
    location = ops.global_cell(name, type or ANY)
    if frame.instruction.op is Op.StaGlobal:
        if type is None:
            return None
        value = frame.check_maps(frame.inputs[0], (info.map,)) if info.map else frame.inputs[0]
        value = frame.check_type(value, type, "wrong cell type")
        return frame.emit(ops.StoreGlobal, frame.constant(cell), value, param=location)
    if info.cell_type == objects.CONSTANT:
        return frame.constant(info.value)
    value = frame.emit(ops.LoadGlobal, frame.constant(cell), param=location)
    if info.map:
        frame.asm.stable_maps[value] = info.map
    return value


def _cell_type(cell_type: str, representation: str) -> Type | None:
    """The values that can be stored without changing what the cell promises."""
    if cell_type == objects.CONSTANT_TYPE and representation in (objects.SMI, objects.DOUBLE):
        return _REPRESENTATIONS[representation]
    return ANY if cell_type == objects.MUTABLE else None


async def named_property(frame: AbstractFrame, accessor: bool = False) -> Node | None:
    """With `accessor`, the property must be one, and its AccessorPair is loaded."""
    if frame.feedback is None:
        return None
    receiver, mode = frame.inputs[0], _MODES[frame.instruction.op]
    if frame.feedback.string_prototype and mode == "load":
        return await _string_property(frame, frame.feedback.string_prototype)
    known = reference(receiver)
    stable = None
    if mode == "load":
        stable = (
            await frame.broker.stable_map(known) if known else frame.asm.stable_maps.get(receiver)
        )
    maps = (stable,) if stable else await frame.broker.feedback_maps(frame.feedback.maps)
    cases: dict[AccessInfo, tuple[Ref, ...]] = {}
    for map in maps:
        info = await frame.broker.property_access(map, frame.instruction.operand, mode)
        if info is None or (info.kind == "accessor") != accessor:
            return None
        cases[info] = (*cases.get(info, ()), map)
    if not cases:
        return None
    frame.asm.receiver_maps[receiver] = maps
    if stable:
        return await _load(frame, receiver, next(iter(cases)), known)
    return await _dispatch(frame, receiver, cases)


async def _string_property(frame: AbstractFrame, prototype: Ref) -> Node | None:
    if frame.instruction.operand == "length":
        return strings.length(frame)
    map = await frame.broker.stable_map(prototype)
    info = map and await frame.broker.property_access(map, frame.instruction.operand, "load")
    if not info or info.kind != "field":
        return None
    strings.check_string(frame, frame.inputs[0])
    return await _load(frame, frame.constant(prototype), info, prototype)


async def super_property(frame: AbstractFrame) -> Node | None:
    """Only a method that never changes is worth more than the generic load."""
    (method, _, key), seen, broker = frame.inputs, frame.feedback, frame.broker
    name = key.type.literal if key.type.within(types.STRING) else None
    if name is None or await broker.stable_map(seen.home_object) != seen.map:
        return None
    map = await broker.stable_map(seen.start)
    info = await broker.property_access(map, name, "load") if map else None
    if not info or info.kind != "field":
        return None
    if not (folded := await broker.constant_field(info.holder or seen.start, info)):
        return None
    frame.check(ops.CheckValue, method, frame.constant(seen.method))
    return frame.constant(folded.value)


async def _dispatch(
    frame: AbstractFrame, receiver: Node, cases: dict[AccessInfo, tuple[Ref, ...]]
) -> Node:
    """Branch on the map. The last case is a check, so any other map deoptimises."""
    map = frame.emit(ops.LoadMap, receiver, param=ops.MAP)
    arms: list[Arm] = []
    for info, maps in cases.items():
        if len(arms) + 1 < len(cases):
            otherwise = frame.asm.branch(frame.emit(ops.MapIsOneOf, map, param=maps))
            checked = frame.asm.guard(receiver, types.OBJECT)
        else:
            otherwise, checked = None, frame.check_maps(receiver, maps, map)
        if frame.instruction.op is Op.GetNamedProperty or info.kind == "accessor":
            value = await _load(frame, checked, info, None)
        else:
            value = frame.inputs[1]
            _store(frame, checked, info, value)
        arms.append((frame.asm.control, value))
        frame.asm.control = otherwise or frame.asm.control
    return frame.asm.join(arms)


def _field(frame: AbstractFrame, info: AccessInfo) -> ops.Location:
    type = _REPRESENTATIONS.get(info.representation, ANY)
    return ops.field(frame.instruction.operand, info.index, type)


async def _load(frame: AbstractFrame, receiver: Node, info: AccessInfo, known: Ref | None) -> Node:
    if info.kind == "missing":
        return frame.constant(None)
    if info.kind == "length":
        return frame.emit(ops.LoadLength, receiver, param=ops.LENGTH)
    holder = info.holder or known
    if holder and info.const and (folded := await frame.broker.constant_field(holder, info)):
        return frame.constant(folded.value)
    object = frame.constant(info.holder) if info.holder else receiver
    location = _field(frame, info)._replace(const_in=info.holder_map if info.const else None)
    return frame.emit(ops.LoadField, object, param=location)


def _store(frame: AbstractFrame, receiver: Node, info: AccessInfo, value: Node) -> None:
    location = _field(frame, info)
    if info.field_map:
        value = frame.check_maps(value, (info.field_map,))
    value = _fitted(frame, value, location.type)
    if info.kind == "transition":
        added = ops.MAP._replace(adds=location)
        frame.emit(ops.AddField, receiver, value, frame.constant(info.transition), param=added)
    else:
        frame.emit(ops.StoreField, receiver, value, param=location)


async def _elements_kinds(frame: AbstractFrame, maps: tuple[Ref, ...]) -> dict[Ref, str]:
    updated = await frame.broker.feedback_maps(maps)
    accesses = await frame.broker.element_access(updated) if updated else None
    return {
        map: kind
        for access in accesses or ()
        for map, kind in ((access.map, access.elements_kind), *access.sources)
    }


def _element_type(kind: str) -> Type:
    if kind in objects.SMI_KINDS:
        return SMI
    return DOUBLE if kind in objects.DOUBLE_KINDS else ANY


def _stored_type(kinds: dict[Ref, str], value: Node) -> Type | None:
    """What all these arrays hold. If they differ, some store changes a kind: the runtime's job."""
    held = {_element_type(kind) for kind in kinds.values()}
    if len(held) != 1:
        return None
    (type,) = held
    return type if may_be(value, NUMBER if type == DOUBLE else type) else None


async def load_element(frame: AbstractFrame) -> Node | None:
    if frame.feedback and frame.feedback.string_prototype:
        return strings.character(frame)
    kinds = await _elements_kinds(frame, frame.feedback.maps) if frame.feedback else {}
    if not kinds:
        return None
    type, holey = types.NONE, not objects.HOLEY_KINDS.isdisjoint(kinds.values())
    for kind in kinds.values():
        type = type.union(_element_type(kind))
    if constant := _constant_element(frame, kinds):
        return constant
    has_seen_gaps = frame.feedback.out_of_bounds
    gaps_are_undefined = (holey or has_seen_gaps) and await frame.broker.no_elements_protector()
    if holey and has_seen_gaps and not gaps_are_undefined:
        return None
    array, index, otherwise = _in_bounds(frame, kinds, *frame.inputs, may_miss=has_seen_gaps)
    location = ops.element(type.union(types.THE_HOLE) if holey else type)
    value = frame.emit(ops.LoadElement, array, index, param=location)
    if holey and gaps_are_undefined and type == DOUBLE and not has_seen_gaps:
        value = frame.check(ops.CheckFloat64Hole, value)
    elif holey and gaps_are_undefined:
        value = _hole_as_undefined(frame, value)
    elif holey:
        value = frame.check_type(value, types.NOT_HOLE, "hole")
    return _or_generic(frame, value, otherwise)


def _constant_element(frame: AbstractFrame, kinds: dict[Ref, str]) -> Node | None:
    """V8 checks that the array still shares its literal's elements. We check what that implies."""
    (array, key), shared = frame.inputs, frame.feedback.copy_on_write
    if not (shared and frame.asm.policy.is_top_tier and reference(array) == shared.array):
        return None
    if key.type != types.constant(shared.position):
        return None
    array, index, _ = _in_bounds(frame, kinds, array, key, may_miss=False)
    length = frame.emit(ops.LoadLength, array, param=ops.LENGTH)
    element = frame.emit(ops.LoadElement, array, index, param=ops.element(ANY))
    for found, expected in ((length, shared.length), (element, shared.value)):
        is_same = frame.emit(ops.SameValue, found, frame.constant(expected))
        frame.check_true(is_same, "copy-on-write array's elements changed")
    return frame.constant(shared.value)


def _hole_as_undefined(frame: AbstractFrame, value: Node) -> Node:
    present = frame.asm.branch(frame.emit(ops.ReferenceEqual, value, frame.constant(objects.HOLE)))
    absent = (frame.asm.control, frame.constant(None))
    frame.asm.control = present
    value = frame.asm.guard(value, types.NOT_HOLE)
    return frame.asm.join([absent, (frame.asm.control, value)])


async def store_element(frame: AbstractFrame) -> Node | None:
    kinds = await _elements_kinds(frame, frame.feedback.maps) if frame.feedback else {}
    receiver, *key, value = frame.inputs
    type = _stored_type(kinds, value)
    holey = [map for map, kind in kinds.items() if key and kind in objects.HOLEY_KINDS]
    if type is None or not await _fill_holes(frame, holey):
        return None
    index = key[0] if key else frame.constant(frame.instruction.operand)
    array, index, otherwise = _in_bounds(
        frame, kinds, receiver, index, may_miss=frame.feedback.out_of_bounds
    )
    frame.emit(ops.StoreElement, array, index, _fitted(frame, value, type), param=ops.element(type))
    return _or_generic(frame, value, otherwise)


async def _fill_holes(frame: AbstractFrame, maps: Iterable[Ref]) -> bool:
    return all([await frame.broker.fills_holes(map) for map in maps])


def _in_bounds(
    frame: AbstractFrame, kinds: dict[Ref, str], receiver: Node, key: Node, *, may_miss: bool
) -> tuple[Node, Node, Node | None]:
    """The array and the index, both safe to use, and the arm for any other index if it has one."""
    array = frame.check_maps(receiver, tuple(kinds))
    if frame.asm.policy.is_top_tier and key.op is not ops.Phi and may_be(key, DOUBLE):
        key = frame.asm.indices.setdefault(key, frame.emit(ops.DropZeroSign, key))
    index = frame.check_type(key, SMI, "not a Smi")
    length = frame.emit(ops.LoadLength, array, param=ops.LENGTH)
    if not may_miss:
        return array, frame.check(ops.CheckBounds, index, length), None
    otherwise = frame.asm.branch(frame.emit(ops.IsIndex, index, length))
    return array, frame.asm.guard(index, types.INDEX), otherwise


def _or_generic(frame: AbstractFrame, value: Node, otherwise: Node | None) -> Node:
    if otherwise is None:
        return value
    fast = (frame.asm.control, value)
    frame.asm.control = otherwise
    slow = frame.generic()
    return frame.asm.join([fast, (slow, slow)])


async def push(frame: AbstractFrame, receiver: Node, value: Node) -> Node | None:
    """`Array.prototype.push`, on the maps that the load of the method saw."""
    kinds = await _elements_kinds(frame, frame.asm.receiver_maps.get(receiver, ()))
    type = _stored_type(kinds, value)
    if type is None or not await frame.broker.no_elements_protector():
        return None
    array = frame.check_maps(receiver, tuple(kinds))
    value = _fitted(frame, value, type)
    length = frame.emit(ops.LoadLength, array, param=ops.LENGTH)
    longer = frame.check_type(frame.emit(ops.IntAdd, length, frame.constant(1)), SMI, "overflow")
    frame.emit(ops.AddElement, array, value, longer, param=ops.LENGTH)
    return longer


async def literal(frame: AbstractFrame) -> Node | None:
    site = frame.feedback and frame.feedback.site
    boilerplate = site and await frame.broker.literal(site)
    return _copy(frame, boilerplate) if boilerplate else None


def _copy(frame: AbstractFrame, value: Any) -> Node:
    if not isinstance(value, FastLiteral):
        return frame.constant(value)
    op = ops.AllocateArray if value.is_array else ops.AllocateObject
    contents = [_copy(frame, each) for each in (value.elements if value.is_array else value.fields)]
    return frame.emit(op, frame.constant(value.map), *contents)
