"""The operators of the IR.

An operator's `code` is the Python that it runs, with `{0}`, `{1}`... for its value inputs. The
code generator prints that text and constant folding evaluates it, so the two cannot disagree.
"""

from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Literal, NamedTuple

from ..protocol.objects import Ref
from . import types
from .types import Type

Kind = Literal["values", "state", "memory", "io", "frame", "control"]
KINDS: tuple[Kind, ...] = ("values", "state", "memory", "io", "frame", "control")


class Sort(IntEnum):
    CONTROL = auto()
    PHI = auto()
    PROXY = auto()  # Marks something that leaves a loop.
    BUNDLE = auto()  # Memory states that hold at the same moment.
    LEAF = auto()
    STATE = auto()
    PURE = auto()  # Total, given the types of its inputs, so it may run early.
    CHECK = auto()  # Deoptimises if its code is true. Its value is its first input, renamed.
    LOAD = auto()
    STORE = auto()
    ALLOCATE = auto()
    CALL = auto()


@dataclass(frozen=True, eq=False, slots=True)
class Operator:
    name: str
    sort: Sort
    code: str = ""
    arity: int | None = None  # The number of value inputs, if it is fixed.
    carries: Kind = "values"  # What a phi or a proxy passes on.

    def __repr__(self) -> str:
        return self.name


def _family(sort: Sort, name: str, code: str) -> Operator:
    arity = max((index + 1 for index in range(3) if f"{{{index}}}" in code), default=0)
    return Operator(name, sort, code, arity)


def _pure(name: str, code: str) -> Operator:
    return _family(Sort.PURE, name, code)


class Location(NamedTuple):
    """The parameter of a load or a store."""

    alias_class: str  # Accesses in different classes never overlap.
    place: str  # Where in the object it is. Only an alias query tells places in a class apart.
    slot: int = 0
    type: Type = types.ANY
    adds: "Location | None" = None  # The field that a map transition adds.
    const_in: Ref | None = None  # Under this map, an object's value here never changes.

    def __str__(self) -> str:
        return str(self.adds or short_name(self.alias_class))


def short_name(alias_class: str) -> str:
    return alias_class.removeprefix("global ").removeprefix(".")


MAP = Location("map", "map")
LENGTH = Location("elements", "length", type=types.INDEX)


def field(name: str, slot: int, type: Type) -> Location:
    return Location(f".{name}", f"field {slot}", slot, type)


def element(type: Type) -> Location:
    return Location("elements", "element", type=type)


def global_cell(name: str, type: Type) -> Location:
    return Location(f"global {name}", f"global {name}", type=type)


def prototype_chain(prototype: Ref) -> Location:
    """Whether an object inherits from this one. Only a call can change that."""
    return Location("prototype chain", f"inherits {prototype}", type=types.BOOLEAN)


def context_slot(slot: int) -> Location:
    return Location(f"context {slot}", f"context {slot}", slot)


class Speculation(NamedTuple):
    """The parameter of `CheckType`."""

    type: Type
    reason: str

    def __str__(self) -> str:
        return str(self.type)


class Site(NamedTuple):
    """The parameter of a call or a stack check: the instruction that it stands for."""

    offset: int
    name: str
    catches: bool = False  # The instruction is inside a `try`.
    is_direct: bool = False  # It calls a function of the script, and has no feedback to gather.

    def __str__(self) -> str:
        return self.name


class Frame(NamedTuple):
    """The parameter of a frame state, whose values are closure, accumulator and `registers`."""

    offset: int
    registers: tuple[int, ...]
    register_count: int
    # What becomes the accumulator: a call's result, or a constructor's if that is an object.
    awaits: Literal["", "call", "construct"] = ""

    def __str__(self) -> str:
        return f"@{self.offset}"


Start = Operator("Start", Sort.CONTROL)
End = Operator("End", Sort.CONTROL)
Branch = Operator("Branch", Sort.CONTROL, arity=1)
IfTrue = Operator("IfTrue", Sort.CONTROL)
IfFalse = Operator("IfFalse", Sort.CONTROL)
Merge = Operator("Merge", Sort.CONTROL)
Loop = Operator("Loop", Sort.CONTROL)  # Its inputs are the entry and the only back edge.
LoopExit = Operator("LoopExit", Sort.CONTROL)  # Its second input is the loop.
Terminate = Operator("Terminate", Sort.CONTROL)  # Keeps an endless loop attached to End.
Return = Operator("Return", Sort.CONTROL, arity=1)
Begin = Operator("Begin", Sort.CONTROL)
Goto = Operator("Goto", Sort.CONTROL)

Phi = Operator("Phi", Sort.PHI)
MemoryPhi = Operator("MemoryPhi", Sort.PHI, arity=0, carries="memory")
IoPhi = Operator("IoPhi", Sort.PHI, arity=0, carries="io")
LoopExitValue = Operator("LoopExitValue", Sort.PROXY, arity=1)
LoopExitMemory = Operator("LoopExitMemory", Sort.PROXY, arity=0, carries="memory")
LoopExitIo = Operator("LoopExitIo", Sort.PROXY, arity=0, carries="io")
MergeMem = Operator("MergeMem", Sort.BUNDLE, arity=0)  # A base, then the slices that it names.
Sync = Operator("Sync", Sort.BUNDLE, arity=0)

Constant = Operator("Constant", Sort.LEAF, arity=0)
Parameter = Operator("Parameter", Sort.LEAF, arity=0)
FrameState = Operator("FrameState", Sort.STATE)  # Its state input is the frame that inlined it.

# Integers are Python's, so they are exact. A check or `ToInt32` brings them back into range.
IntAdd = _pure("IntAdd", "{0} + {1}")
IntSub = _pure("IntSub", "{0} - {1}")
IntMul = _pure("IntMul", "{0} * {1}")
IntDiv = _pure("IntDiv", "{0} // {1}")  # Checked to be exact.
IntMod = _pure("IntMod", "{0} % {1}")  # Of positive numbers: elsewhere Python's sign differs.
BitAnd = _pure("BitAnd", "{0} & {1}")
BitOr = _pure("BitOr", "{0} | {1}")
BitXor = _pure("BitXor", "{0} ^ {1}")
ShiftLeft = _pure("ShiftLeft", "{0} << {1}")
ShiftRight = _pure("ShiftRight", "{0} >> {1}")
WrapInt32 = _pure("WrapInt32", "({0} + 2147483648 & 4294967295) - 2147483648")
ToInt32 = _pure("ToInt32", "{0} if type({0}) is int else to_int32({0})")
BoxUint32 = _pure("BoxUint32", "{0} if {0} <= 2147483647 else {0} * 1.0")
ToNumber = _pure("ToNumber", "{0} if type({0}) in NUMBERS else to_number({0})")
DropZeroSign = _pure("DropZeroSign", "0 if type({0}) is float and not {0} else {0}")
# The product {0} of {1} and {2}, as JavaScript has it.
SignZero = _pure("SignZero", "{0} or (-0.0 if {1} < 0 or {2} < 0 else 0)")
ReplaceHole = _pure("ReplaceHole", "{1} if {0} is HOLE else {0}")
ToFloat = _pure("ToFloat", "{0} * 1.0")
# One operand of each of these three is a float.
FloatAdd = _pure("FloatAdd", "{0} + {1}")
FloatSub = _pure("FloatSub", "{0} - {1}")
FloatMul = _pure("FloatMul", "{0} * {1}")
FloatDiv = _pure("FloatDiv", "{0} / {1} if {1} else divide({0}, {1})")
NumberModulus = _pure("NumberModulus", "{0} % {1} if {0} > 0 < {1} else modulo({0}, {1})")
NumberPow = _pure("NumberPow", "exponentiate({0}, {1})")
MathFunction = Operator("MathFunction", Sort.PURE)
LessThan = _pure("LessThan", "{0} < {1}")
LessThanOrEqual = _pure("LessThanOrEqual", "{0} <= {1}")
Equal = _pure("Equal", "{0} == {1}")  # Of two numbers, or two strings.
ReferenceEqual = _pure("ReferenceEqual", "{0} is {1}")
StrictEqual = _pure("StrictEqual", "strict_equals({0}, {1})")
SameValue = _pure("SameValue", "same_value({0}, {1})")
IsNullish = _pure("IsNullish", "{0} is None or {0} is NULL")
IsObject = _pure("IsObject", "isinstance({0}, JSObject)")
IsIndex = _pure("IsIndex", "0 <= {0} < {1}")
MapIsOneOf = Operator("MapIsOneOf", Sort.PURE, arity=1)
ToBoolean = _pure("ToBoolean", "{0} is True or {0} is not False and to_boolean({0})")
Not = _pure("Not", "not {0}")
StringConcat = _pure("StringConcat", 'f"{{{0}}}{{{1}}}"')  # Of strings and Smis.
StringLength = _pure("StringLength", "len({0})")
StringCharAt = _pure("StringCharAt", "{0}[{1}] if 0 <= {1} < len({0}) else ''")
StringCharCodeAt = _pure("StringCharCodeAt", "ord({0}[{1}]) if 0 <= {1} < len({0}) else NAN")
TypeOf = _pure("TypeOf", "type_of({0})")
OuterContext = _pure("OuterContext", "{0}[0]")
ClosureContext = _pure("ClosureContext", "{0}.context")

CheckType = Operator("CheckType", Sort.CHECK, arity=1)
CheckMaps = Operator("CheckMaps", Sort.CHECK, arity=2)  # An object, and its map.
CheckValue = _family(Sort.CHECK, "CheckValue", "{0} is not {1}")
CheckTrue = _family(Sort.CHECK, "CheckTrue", "not {0}")  # Its parameter is the reason.
CheckBounds = _family(Sort.CHECK, "CheckBounds", "not 0 <= {0} < {1}")
CheckMinusZero = _family(Sort.CHECK, "CheckMinusZero", "not {0} and ({1} < 0 or {2} < 0)")
# Of a double array, while a hole is known to mean undefined.
CheckFloat64Hole = _family(Sort.CHECK, "CheckFloat64Hole", "{0} is HOLE")
CheckDivision = _family(Sort.CHECK, "CheckDivision", "not {1} or {0} % {1} or not {0} and {1} < 0")
CheckConcatenation = _family(
    Sort.CHECK, "CheckConcatenation", "len({0}) >= LONG_STRING or type({1}) is type({2}) is int"
)
# Runs nothing. It keeps its users below the place where its type became known.
TypeGuard = Operator("TypeGuard", Sort.CHECK, arity=1)
StackCheck = Operator("StackCheck", Sort.CHECK, arity=1)  # Serves interrupts at a back edge.

REASONS = {
    CheckMaps: "wrong map",
    CheckValue: "wrong call target",
    CheckBounds: "out of bounds",
    CheckMinusZero: "minus zero",
    CheckFloat64Hole: "hole",
    CheckConcatenation: "not a short String",
    CheckDivision: "lost precision",
}

# An access names its object first, then any index. A store's last input is the value.
LoadField = _family(Sort.LOAD, "LoadField", "{0}.fields[{slot}]")
LoadElement = _family(Sort.LOAD, "LoadElement", "{0}.elements[{1}]")
LoadGlobal = _family(Sort.LOAD, "LoadGlobal", "{0}.value")
LoadContext = _family(Sort.LOAD, "LoadContext", "{0}[{slot}]")
LoadLength = _family(Sort.LOAD, "LoadLength", "len({0}.elements)")
LoadMap = _family(Sort.LOAD, "LoadMap", "getattr({0}, 'map', None)")
HasInPrototypeChain = _family(Sort.LOAD, "HasInPrototypeChain", "inherits({0}, {1})")
StoreField = _family(Sort.STORE, "StoreField", "{0}.fields[{slot}] = {1}")
StoreElement = _family(Sort.STORE, "StoreElement", "{0}.elements[{1}] = {2}")
StoreGlobal = _family(Sort.STORE, "StoreGlobal", "{0}.value = {1}")
StoreContext = _family(Sort.STORE, "StoreContext", "{0}[{slot}] = {1}")
# These two write the map and the length. Nothing can reach the slot that they add without a
# check of that map or length, so they need no order against other fields or elements.
AddField = _family(Sort.STORE, "AddField", "{0}.fields.append({1}); {0}.map = {2}")
AddElement = _family(Sort.STORE, "AddElement", "{0}.elements.append({1})  # Length {2}")

AllocateObject = Operator("AllocateObject", Sort.ALLOCATE)  # A map, then the fields.
AllocateArray = Operator("AllocateArray", Sort.ALLOCATE)  # A map, then the elements.
AllocateContext = Operator("AllocateContext", Sort.ALLOCATE)

Call = Operator("Call", Sort.CALL)  # Any instruction, run by the interpreter's own handler.

BLOCK_HEADS = frozenset({Start, Merge, Loop, IfTrue, IfFalse})
PHI_OF: dict[Kind, Operator] = {op.carries: op for op in (Phi, MemoryPhi, IoPhi)}
PROXY_OF: dict[Kind, Operator] = {
    op.carries: op for op in (LoopExitValue, LoopExitMemory, LoopExitIo)
}
