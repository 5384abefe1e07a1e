"""What the interpreter has seen at each instruction, frozen for a compile job."""

from enum import IntEnum

from msgspec import Struct

from .bytecode import Bytecode


class Hint(IntEnum):
    """The operands of an operator. Hints join with `|`."""

    SIGNED_SMALL = 1  # The result was a Smi too, unless this is a comparison.
    NUMBER = 3
    STRING = 4
    ANY = 15


class PropertyFeedback(Struct, frozen=True):
    """The receivers' maps, by id. None at all means megamorphic, or a primitive receiver."""

    maps: tuple[int, ...]
    out_of_bounds: bool = False  # A keyed access met a hole, or an index past the end.


class CallFeedback(Struct, frozen=True):
    """The only callee seen, by its object id, or None if there were several."""

    target: int | None
    builtin: str | None = None  # Its name if it is built in, such as "Math.sqrt".


class LiteralFeedback(Struct, frozen=True):
    """The allocation site, by id, or None while the literal has no boilerplate."""

    site: int | None


Feedback = Hint | PropertyFeedback | CallFeedback | LiteralFeedback | None


class FunctionSnapshot(Struct, frozen=True, eq=False):
    """A function as a job sees it. `feedback[offset]` is None if that instruction never ran."""

    function: int  # The closure's object id.
    bytecode: Bytecode
    feedback: tuple[Feedback, ...]
    # Small monomorphic call targets, by object id, for inlining. Their own `callees` are empty.
    callees: dict[int, "FunctionSnapshot"] = {}
