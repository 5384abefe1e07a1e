"""JavaScript values, and the lattices along which fields and elements generalise.

A Smi is an `int`, a heap number is a `float` and `undefined` is `None`.
"""

from typing import Any, Final

from .values import Record


class Oddball(Record, frozen=True):
    name: str

    def __repr__(self) -> str:
        return self.name


NULL: Final = Oddball("null")
HOLE: Final = Oddball("the_hole")
UNINITIALIZED: Final = Oddball("uninitialized")
ODDBALLS: Final = {oddball.name: oddball for oddball in (NULL, HOLE, UNINITIALIZED)}


class Ref(Record, frozen=True):
    """A heap object as other threads know it: by the name of the cell that mirrors it."""

    name: str

    def __repr__(self) -> str:
        return self.name


class ObjectLiteral(Record, frozen=True):
    """A value is a primitive, a nested literal, or UNINITIALIZED where it is computed."""

    names: tuple[str, ...]
    values: tuple[Any, ...]
    added_later: int = 0  # Properties that are not in the boilerplate, but get a slot.


class ArrayLiteral(Record, frozen=True):
    """As for ObjectLiteral, with HOLE for an elision."""

    values: tuple[Any, ...]


NONE: Final = "None"
SMI: Final = "Smi"
DOUBLE: Final = "Double"
HEAP_OBJECT: Final = "HeapObject"
TAGGED: Final = "Tagged"


def representation_of(value: object) -> str:
    if type(value) is int:
        return SMI
    if type(value) is float:
        return DOUBLE
    return NONE if value is UNINITIALIZED else HEAP_OBJECT


def fits(value: object, representation: str) -> bool:
    """Whether a field of this representation can hold the value just as it is."""
    if representation == HEAP_OBJECT:
        return type(value) is not int  # A heap number is a heap object too.
    return representation == TAGGED or representation_of(value) in (representation, NONE)


def join_representations(a: str, b: str) -> str:
    if b in (a, NONE):
        return a
    if a == NONE:
        return b
    return DOUBLE if {a, b} == {SMI, DOUBLE} else TAGGED


def changes_in_place(old: str, new: str) -> bool:
    """Only a field that becomes Double needs new storage: a box."""
    return new != DOUBLE or old == DOUBLE


# A property's attributes, as bits. The last is V8's PropertyKind: its value is an AccessorPair.
READ_ONLY: Final = 1
DONT_ENUM: Final = 2
DONT_DELETE: Final = 4
ACCESSOR: Final = 8
# A store meets a property with either of these even if it is only inherited.
INTERCEPTS: Final = READ_ONLY | ACCESSOR


def transition_key(name: str, attributes: int) -> str | tuple[str, int]:
    return (name, attributes) if attributes else name


PACKED_SMI: Final = "PACKED_SMI_ELEMENTS"
HOLEY_SMI: Final = "HOLEY_SMI_ELEMENTS"
PACKED_DOUBLE: Final = "PACKED_DOUBLE_ELEMENTS"
HOLEY_DOUBLE: Final = "HOLEY_DOUBLE_ELEMENTS"
PACKED: Final = "PACKED_ELEMENTS"
HOLEY: Final = "HOLEY_ELEMENTS"
DICTIONARY: Final = "DICTIONARY_ELEMENTS"

# The order of the chain of elements transitions at the root of a tree.
ELEMENTS_KINDS: Final = (
    PACKED_SMI,
    HOLEY_SMI,
    PACKED_DOUBLE,
    HOLEY_DOUBLE,
    PACKED,
    HOLEY,
    DICTIONARY,
)
SMI_KINDS: Final = frozenset({PACKED_SMI, HOLEY_SMI})
DOUBLE_KINDS: Final = frozenset({PACKED_DOUBLE, HOLEY_DOUBLE})
HOLEY_KINDS: Final = frozenset({HOLEY_SMI, HOLEY_DOUBLE, HOLEY, DICTIONARY})


def elements_kind_of(value: object) -> str:
    if type(value) is int:
        return PACKED_SMI
    if type(value) is float:
        return PACKED_DOUBLE
    return HOLEY_SMI if value is HOLE else PACKED


def join_elements_kinds(a: str, b: str) -> str:
    if DICTIONARY in (a, b):
        return DICTIONARY
    # In the chain, the low bit of a position says "holey" and the rest gives the type.
    i, j = ELEMENTS_KINDS.index(a), ELEMENTS_KINDS.index(b)
    return ELEMENTS_KINDS[max(i, j) | (i | j) & 1]


# PropertyCellType
UNDEFINED_CELL: Final = "Undefined"
CONSTANT: Final = "Constant"
CONSTANT_TYPE: Final = "ConstantType"
MUTABLE: Final = "Mutable"
INVALIDATED: Final = "Invalidated"  # Its global was deleted or reconfigured.

JS_OBJECT: Final = "JS_OBJECT_TYPE"
JS_ARRAY: Final = "JS_ARRAY_TYPE"
JS_FUNCTION: Final = "JS_FUNCTION_TYPE"
JS_CONSTRUCTOR: Final = "JS_CONSTRUCTOR_TYPE"

# Sizes are in words.
HEADER_SIZE: Final = {JS_OBJECT: 3, JS_ARRAY: 4, JS_FUNCTION: 7, JS_CONSTRUCTOR: 8}
FIELDS_ADDED: Final = 3

# A property that lives in the header, so has no descriptor.
HEADER_PROPERTY: Final = {JS_ARRAY: "length", JS_CONSTRUCTOR: "prototype"}


def unused_property_fields(instance_size: int, used_or_unused: int) -> int:
    """Decode the byte that holds either the words in use or the backing store's spare room."""
    return instance_size - used_or_unused if used_or_unused >= FIELDS_ADDED else used_or_unused
