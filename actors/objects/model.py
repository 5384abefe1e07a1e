"""The objects of the JavaScript heap. They are the main thread's private state."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from dataclasses import field as attribute
from typing import Any, Final

from ...protocol.objects import (
    FIELDS_ADDED,
    HEADER_PROPERTY,
    HEADER_SIZE,
    HEAP_OBJECT,
    HOLEY,
    JS_ARRAY,
    JS_OBJECT,
    NONE,
    TAGGED,
    UNDEFINED_CELL,
    ArrayLiteral,
    ObjectLiteral,
    Oddball,
    join_representations,
    representation_of,
    unused_property_fields,
)

# Keys of transitions are property names, prototypes (NULL for none), and this.
ELEMENTS_TRANSITION: Final = Oddball("elements_transition_symbol")


@dataclass(frozen=True, slots=True)
class Field:
    """What a descriptor promises about the values of one property."""

    name: str
    representation: str
    const: bool = True
    field_type: Map | None = None  # The one map that all values have; None is Any.

    def join(self, other: Field) -> Field:
        representation = join_representations(self.representation, other.representation)
        types = [each.field_type for each in (self, other) if each.representation != NONE]
        agreed = representation == HEAP_OBJECT and types[0] is types[-1]
        const = self.const and other.const
        return Field(self.name, representation, const, types[0] if agreed else None)


class Map:
    """A hidden class."""

    def __init__(
        self,
        label: str,
        instance_type: str,
        prototype: JSObject | None,
        inobject_properties: int = 0,
        elements_kind: str = HOLEY,
    ) -> None:
        self.label = label
        self.instance_type = instance_type
        self.is_array = instance_type == JS_ARRAY
        self.header_property = HEADER_PROPERTY.get(instance_type)
        self.prototype = prototype
        self.elements_kind = elements_kind
        self.used_or_unused = HEADER_SIZE[instance_type]
        self.instance_size = self.used_or_unused + inobject_properties
        self.construction_counter = 0
        self.is_stable = True
        self.is_deprecated = self.is_dictionary_map = self.is_prototype_map = False
        self.descriptors: list[Field] = []
        self.hidden: frozenset[str] = frozenset()  # Properties that are not enumerable.
        # Field indices by name. Deprecation empties it, which sends every access to the runtime.
        self.loads: dict[str, int] = {}
        self.parent: Map | None = None
        self.transitions: dict[Any, Map] = {}
        self.transition_array: TransitionArray | None = None

    @property
    def inobject_properties(self) -> int:
        return self.instance_size - HEADER_SIZE[self.instance_type]

    @property
    def unused_property_fields(self) -> int:
        return unused_property_fields(self.instance_size, self.used_or_unused)

    @property
    def is_detached(self) -> bool:
        """Whether the map belongs to one object, and to no transition tree."""
        return self.is_prototype_map or self.is_dictionary_map

    @property
    def root(self) -> Map:
        """The nearest ancestor without fields."""
        map = self
        while map.descriptors and map.parent:
            map = map.parent
        return map

    def field_owner(self, index: int) -> Map:
        map = self
        while map.parent and len(map.parent.descriptors) > index:
            map = map.parent
        return map

    def tree(self) -> Iterator[Map]:
        """This map and its descendants, in depth-first pre-order."""
        stack = [self]
        while stack:
            map = stack.pop()
            yield map
            stack += reversed(map.transitions.values())

    def copy(self, fields: list[Field]) -> Map:
        """A map like this one, with other fields, that is not yet linked to any."""
        map = Map(
            self.label,
            self.instance_type,
            self.prototype,
            self.inobject_properties,
            self.elements_kind,
        )
        map.construction_counter = self.construction_counter
        map.descriptors = fields
        map.loads = {field.name: index for index, field in enumerate(fields)}
        outside = len(fields) - self.inobject_properties
        if outside > 0:
            map.used_or_unused = -outside % FIELDS_ADDED
        else:
            map.used_or_unused += len(fields)
        return map

    def detached_copy(self, fields: list[Field]) -> Map:
        map = self.copy(fields)
        map.construction_counter = 0
        map.hidden = self.hidden
        map.is_dictionary_map = self.is_dictionary_map
        map.is_prototype_map = self.is_prototype_map
        map.is_stable = not self.is_dictionary_map
        return map

    def __repr__(self) -> str:
        names = [field.name for field in self.descriptors]
        shown = names if len(names) <= 4 else [names[0], "...", names[-1]]
        kind = self.elements_kind.removesuffix("_ELEMENTS")
        elements = f"[{kind}]" if self.is_array or self.elements_kind != HOLEY else ""
        return f"{self.label}{elements}{{{','.join(shown)}}}"


class TransitionArray:
    """The storage of a map that has more than one transition."""

    __slots__ = ("capacity", "entries", "label", "number_of_transitions")

    def __init__(self, map: Map, capacity: int) -> None:
        self.label = repr(map)
        self.capacity = capacity
        self.entries = dict(map.transitions)
        self.number_of_transitions = len(self.entries)


@dataclass(eq=False, repr=False, slots=True)
class JSObject:
    map: Map
    fields: list[Any]  # The values of the properties that the map describes.
    elements: Any = ()  # A list or a NumberDictionary, once it has any.
    dictionary: dict[str, Any] = attribute(init=False)  # Set only under a dictionary map.


@dataclass(eq=False, repr=False, slots=True)
class JSArray(JSObject):
    site: AllocationSite | None = None  # The allocation memento.


class Boilerplate(JSArray):
    """The template of an object or array literal. Scripts only ever get copies."""

    __slots__ = ("nested",)

    nested: bool  # Whether it holds other boilerplates.


@dataclass(eq=False, repr=False, slots=True)
class JSFunction(JSObject):
    name: str = ""
    shared: Any = None  # What all its closures share: the bytecode, or a built-in's code.
    context: Any = None
    expected_properties: int = 0
    feedback: Any = None
    initial_map: Map | None = None  # Of the objects that it constructs.
    code: Any = None
    tiering_in_progress: bool = False
    prototype: Any = attribute(init=False)  # The property, which is set when first needed.


@dataclass(eq=False, slots=True)
class PropertyCell:
    """A global variable, or a protector: one fact about the whole heap that code can rely on."""

    name: str
    value: Any = None
    cell_type: str = UNDEFINED_CELL


@dataclass(eq=False, slots=True)
class AllocationSite:
    """The feedback of one literal."""

    description: ObjectLiteral | ArrayLiteral
    name: str = "literal"
    executed: bool = False
    boilerplate: Boilerplate | None = None


HeapThing = Map | TransitionArray | JSObject | PropertyCell | AllocationSite


def new_prototype(constructor_name: str, prototype: JSObject | None) -> JSObject:
    map = Map(f"{constructor_name}.prototype", JS_OBJECT, prototype)
    map.is_prototype_map = True
    return JSObject(map, [])


def field_for(map: Map, name: str, value: Any, const: bool = True) -> Field:
    """The most specific field that can hold `value`."""
    if map.is_array:  # Its elements transitions copy fields, so they must never generalise.
        return Field(name, TAGGED, const)
    stable = isinstance(value, JSObject) and value.map.is_stable
    return Field(name, representation_of(value), const, value.map if stable else None)
