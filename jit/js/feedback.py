"""What the interpreter has seen at each instruction, frozen for a compile job."""

from enum import IntEnum
from typing import Any

from msgspec import Struct

from ...protocol.objects import Ref
from .bytecode import Bytecode


class Hint(IntEnum):
    """The operands of an operator. Hints join with `|`."""

    SIGNED_SMALL = 1  # The result was a Smi too, unless this is a comparison.
    NUMBER = 3
    STRING = 4  # For Add: a string and a string or Smi, which made less than LONG_STRING.
    RECEIVER = 16  # This and the next are only for equality.
    RECEIVER_OR_NULLISH = 48
    ANY = 63


class CopyOnWrite(Struct, frozen=True):
    """An element that was loaded from an array which is still just as its literal made it."""

    array: Ref
    length: int
    position: int
    value: Any


class PropertyFeedback(Struct, frozen=True):
    """The receivers' maps. None at all means megamorphic, or a primitive receiver."""

    maps: tuple[Ref, ...]
    out_of_bounds: bool = False  # A keyed access met a hole, or an index past the end.
    # String.prototype, if every receiver was a string and every key an index within it.
    string_prototype: Ref | None = None
    accessor: tuple[Ref, Ref] | None = None  # The only AccessorPair seen, and the function called.
    copy_on_write: CopyOnWrite | None = None


class CallFeedback(Struct, frozen=True):
    """The only callee seen, or None if there were several."""

    target: Ref | None
    builtin: str | None = None  # Its name if it is built in, such as "Math.sqrt".
    site: Ref | None = None  # The allocation site of `new Array`.


class LiteralFeedback(Struct, frozen=True):
    """The allocation site, or None while the literal has no boilerplate."""

    site: Ref | None


class SuperFeedback(Struct, frozen=True):
    """`super.x` in `method` looks in `start` for as long as its home object keeps its map."""

    method: Ref
    home_object: Ref
    map: Ref
    start: Ref


Feedback = Hint | PropertyFeedback | CallFeedback | SuperFeedback | LiteralFeedback | None


class FunctionSnapshot(Struct, frozen=True, eq=False):
    """A function as a job sees it. `feedback[offset]` is None if that instruction never ran."""

    function: Ref
    bytecode: Bytecode
    feedback: tuple[Feedback, ...]
    callees: dict[Ref, "FunctionSnapshot"] = {}  # Small monomorphic targets, for inlining.
    globals: dict[str, Ref] = {}  # The cells of the globals that the bytecode names.
    misspeculated: tuple[int, ...] = ()  # Offsets whose checks fail although feedback stays put.
    constants: dict[int, Any] = {}  # The values of outer `const`s, by the offset of their load.
    osr_offset: int | None = None  # The back edge of the one loop that is to be compiled.

    @property
    def parameter_count(self) -> int:
        """How many arguments its code takes. A loop's takes every register of the frame."""
        is_osr = self.osr_offset is not None
        return self.bytecode.register_count if is_osr else self.bytecode.parameter_count
