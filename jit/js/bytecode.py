"""A register bytecode with an accumulator, in the style of Ignition.

Every instruction has one shape. Its inputs are its `registers`, followed by the accumulator if
the operation reads it. Whatever is fixed in the source text is its `operand`.
"""

from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct

THIS, CLOSURE, CONTEXT, FIRST_PARAMETER = range(4)


class Op(StrEnum):
    """Below, `r0` and `r1` are the instruction's registers and `acc` is the accumulator."""

    LdaConstant = "LdaConstant"  # acc = operand
    Ldar = "Ldar"  # acc = r0
    Star = "Star"  # register number `operand` = acc

    LdaGlobal = "LdaGlobal"  # acc = the global named `operand`
    StaGlobal = "StaGlobal"
    CreateContext = "CreateContext"  # acc = [r0, *operand]
    CloneContext = (
        "CloneContext"  # acc = a copy of r0, which has `operand` slots, for the next turn
    )
    LdaContextSlot = "LdaContextSlot"  # operand is a Slot
    StaContextSlot = "StaContextSlot"
    ThrowIfHole = "ThrowIfHole"  # acc is the variable named `operand`

    Add = "Add"  # acc = r0 + acc
    Sub = "Sub"
    Mul = "Mul"
    Div = "Div"
    Mod = "Mod"
    Exp = "Exp"
    BitwiseAnd = "BitwiseAnd"
    BitwiseOr = "BitwiseOr"
    BitwiseXor = "BitwiseXor"
    ShiftLeft = "ShiftLeft"
    ShiftRight = "ShiftRight"
    ShiftRightLogical = "ShiftRightLogical"
    TestEqual = "TestEqual"
    TestEqualStrict = "TestEqualStrict"
    TestLessThan = "TestLessThan"
    TestLessThanOrEqual = "TestLessThanOrEqual"
    TestGreaterThan = "TestGreaterThan"
    TestGreaterThanOrEqual = "TestGreaterThanOrEqual"

    Negate = "Negate"  # acc = -acc
    BitwiseNot = "BitwiseNot"
    Inc = "Inc"
    Dec = "Dec"
    ToNumber = "ToNumber"
    LogicalNot = "LogicalNot"
    TypeOf = "TypeOf"

    GetNamedProperty = "GetNamedProperty"  # acc = r0.operand
    SetNamedProperty = "SetNamedProperty"  # r0.operand = acc
    DefineNamedOwnProperty = "DefineNamedOwnProperty"  # the same, inside a literal
    GetKeyedProperty = "GetKeyedProperty"  # acc = r0[acc]
    SetKeyedProperty = "SetKeyedProperty"  # r0[r1] = acc
    StaInArrayLiteral = "StaInArrayLiteral"  # r0[operand] = acc

    CreateObjectLiteral = "CreateObjectLiteral"  # operand is an ObjectLiteral
    CreateArrayLiteral = "CreateArrayLiteral"  # operand is an ArrayLiteral
    CreateClosure = "CreateClosure"  # operand is a Bytecode, and r0 its context

    Call = "Call"  # registers are callee, receiver, arguments; operand is the callee's text
    Construct = "Construct"  # registers are callee, arguments
    CallRuntime = "CallRuntime"  # operand names the function; registers are its arguments

    Jump = "Jump"  # forwards, to the offset `operand`
    JumpIfTrue = "JumpIfTrue"  # forwards, on ToBoolean(acc)
    JumpIfFalse = "JumpIfFalse"
    JumpLoop = "JumpLoop"  # a loop's only back edge; checks for interrupts
    Throw = "Throw"
    Return = "Return"


def _span(first: Op, last: Op) -> frozenset[Op]:
    ops = list(Op)
    return frozenset(ops[ops.index(first) : ops.index(last) + 1])


ARITHMETIC = _span(Op.Add, Op.ShiftRightLogical)
COMPARISONS = _span(Op.TestEqual, Op.TestGreaterThanOrEqual)
UNARY = _span(Op.Negate, Op.ToNumber)
JUMPS = _span(Op.Jump, Op.JumpLoop)
STORES = frozenset(
    {
        Op.StaGlobal,
        Op.StaContextSlot,
        Op.SetNamedProperty,
        Op.DefineNamedOwnProperty,
        Op.SetKeyedProperty,
        Op.StaInArrayLiteral,
    }
)
KEEPS_ACCUMULATOR = STORES | JUMPS | {Op.Star, Op.ThrowIfHole, Op.Throw, Op.Return}
READS_ACCUMULATOR = (
    (KEEPS_ACCUMULATOR - {Op.Jump, Op.JumpLoop}) | _span(Op.Add, Op.TypeOf) | {Op.GetKeyedProperty}
)


class Slot(NamedTuple):
    """A variable in a context. Slot 0 holds the next context out."""

    depth: int
    number: int
    is_const: bool = False

    def __repr__(self) -> str:
        return f"({self.depth}, {self.number})"


class Instruction(Struct, frozen=True):
    op: Op
    registers: tuple[int, ...] = ()
    operand: Any = None
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        parts = [f"r{register}" for register in self.registers]
        if self.op is Op.Star:
            parts.append(f"r{self.operand}")
        elif self.op is Op.CreateClosure:
            parts.append(self.operand.name or "(anonymous)")
        elif self.operand is not None or self.op is Op.LdaConstant:
            parts.append("undefined" if self.operand is None else repr(self.operand))
        return f"{self.op} {', '.join(parts)}".rstrip()


class Handler(Struct, frozen=True):
    """An exception at an offset in [start, end) goes to `target`, in the accumulator."""

    start: int
    end: int
    target: int


class Bytecode(Struct, frozen=True, eq=False):
    """One function. An offset is an index into `instructions`.

    On entry the registers hold the receiver, the closure, the closure's context and the
    parameters, in that order. With `takes_all_arguments`, a tuple of those comes next. All
    others, and the accumulator, are undefined.
    """

    id: int  # Unique in its script, whose top level is 0.
    name: str
    parameter_count: int
    register_count: int
    instructions: tuple[Instruction, ...]
    handlers: tuple[Handler, ...] = ()  # Innermost first.
    expected_properties: int = 0  # The assignments to a property of `this` in its source.
    is_constructor: bool = True
    is_strict: bool = False
    is_class: bool = False
    is_derived: bool = False  # Its receiver is the hole, until `super()` has made one.
    takes_all_arguments: bool = False
    takes_new_target: bool = False
    length: int = 0  # The parameters before the first that has a default.
    line: int = 1
    text: str = ""

    def span(self, back_edge: int | None) -> range:
        """The offsets of one loop, or else of the whole function."""
        if back_edge is None:
            return range(len(self.instructions))
        return range(self.instructions[back_edge].operand, back_edge + 1)

    def __str__(self) -> str:
        return "\n".join(f"{offset:4} {each}" for offset, each in enumerate(self.instructions))
