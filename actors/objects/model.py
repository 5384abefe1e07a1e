"""The objects of the JavaScript heap. They are the main thread's private state."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from dataclasses import field as attribute
from typing import Any, Final

from ...protocol.objects import (
    ACCESSOR,
    FIELDS_ADDED,
    HEADER_PROPERTY,
    HEADER_SIZE,
    HEAP_OBJECT,
    HOLEY,
    INTERCEPTS,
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
    transition_key,
    unused_property_fields,
)

# Keys of transitions are those of fields, prototypes (NULL for none), and this.
ELEMENTS_TRANSITION: Final = Oddball("elements_transition_symbol")


@dataclass(frozen=True, slots=True)
class Field:
    """What a descriptor promises about the values of one property."""

    name: str
    representation: str
    const: bool = True
    field_type: Map | None = None  # The one map that all values have; None is Any.
    attributes: int = 0

    @property
    def key(self) -> Any:
        """That of the transition which adds it."""
        return transition_key(self.name, self.attributes)

    def join(self, other: Field) -> Field:
        representation = join_representations(self.representation, other.representation)
        types = [each.field_type for each in (self, other) if each.representation != NONE]
        agreed = representation == HEAP_OBJECT and types[0] is types[-1]
        const = self.const and other.const
        field_type = types[0] if agreed else None
        return Field(self.name, representation, const, field_type, self.attributes)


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
        self.is_stable = self.is_extensible = True
        self.is_deprecated = self.is_dictionary_map = self.is_prototype_map = False
        self.descriptors: list[Field] = []
        self.attributes: dict[str | int, int] = {}  # Of each property that has any.
        # Data fields by name. Deprecation empties it, which sends every access to the runtime.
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

    def intercepts(self, name: str) -> bool:
        """Whether a store meets a setter or a read-only property, here or in a prototype."""
        map = self
        while not (name in map.attributes and map.attributes[name] & INTERCEPTS):
            if map.prototype is None:
                return False
            map = map.prototype.map
        return True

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
        map.loads = {
            each.name: i for i, each in enumerate(fields) if not each.attributes & ACCESSOR
        }
        map.attributes = {field.name: field.attributes for field in fields if field.attributes}
        outside = len(fields) - self.inobject_properties
        if outside > 0:
            map.used_or_unused = -outside % FIELDS_ADDED
        else:
            map.used_or_unused += len(fields)
        return map

    def detached_copy(self, fields: list[Field]) -> Map:
        map = self.copy(fields)
        map.construction_counter = 0
        if self.is_dictionary_map:
            map.attributes, map.is_extensible = self.attributes.copy(), self.is_extensible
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
    # Set only under a dictionary map. An element that has attributes is here, and leaves a hole.
    dictionary: dict[str | int, Any] = attribute(init=False)


@dataclass(eq=False, repr=False, slots=True)
class JSArray(JSObject):
    site: AllocationSite | None = None  # The allocation memento.


@dataclass(eq=False, repr=False, slots=True)
class AccessorPair(JSObject):
    """The value of a property that is an ACCESSOR. It never changes, and no script ever sees it."""

    getter: Any = None
    setter: Any = None


class JSArgumentsObject(JSObject):
    __slots__ = ()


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
    home_object: JSObject | None = None  # A method looks for `super.x` in this one's prototype.
    initializer: Any = None  # The function that gives a class's instances their fields.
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


def field_for(map: Map, name: str, value: Any, const: bool = True, attributes: int = 0) -> Field:
    """The most specific field that can hold `value`."""
    # An array's elements transitions copy its fields, so they must never generalise.
    if map.is_array or attributes & ACCESSOR:
        return Field(name, TAGGED, const, None, attributes)
    stable = isinstance(value, JSObject) and value.map.is_stable
    return Field(name, representation_of(value), const, value.map if stable else None, attributes)
