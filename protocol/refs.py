"""What the heap broker tells a compiler, and the dependencies that keep it true."""

from typing import Any, Literal

from .objects import TAGGED, Ref
from .values import Record

AccessMode = Literal["load", "store", "define"]


class Declined(Exception):
    """The compiler gives up on a function. The text says why."""


class AccessInfo(Record, frozen=True):
    """How to reach a property of an object whose map has been checked."""

    kind: Literal["field", "transition", "missing", "length", "accessor"]
    index: int = 0
    representation: str = TAGGED
    const: bool = False
    holder: Ref | None = None  # The prototype that has the field; None for the receiver.
    transition: Ref | None = None
    field_map: Ref | None = None  # The one map that the field's values have.
    holder_map: Ref | None = None


class Constant(Record, frozen=True):
    value: Any


class GlobalInfo(Record, frozen=True):
    cell_type: str
    value: Any  # Meaningful only in a constant cell.
    representation: str
    map: Ref | None = None  # That of every value, in a cell of constant type.


class ElementAccess(Record, frozen=True):
    map: Ref
    elements_kind: str
    sources: tuple[tuple[Ref, str], ...] = ()  # Maps, with their kinds, that transition to `map`.


class Construction(Record, frozen=True):
    initial_map: Ref
    inobject_properties: int


class FastLiteral(Record, frozen=True):
    """A boilerplate's contents. A value is a primitive or another FastLiteral."""

    map: Ref
    is_array: bool
    fields: tuple[Any, ...]
    elements: tuple[Any, ...]


class Dependency(Record, frozen=True):
    """An assumption about `subject`, under the name of V8's CompilationDependency."""

    kind: str
    subject: Ref
    expected: Any = None
    index: int = 0

    def __str__(self) -> str:
        return f"{self.kind}({self.subject.name})"
