"""The part of the JavaScript heap that compilers can see: a cell for each object.

A message reads or writes single words of a cell, so an update of several words takes several
steps, and a reader without the right lock can get in between them.
"""

from typing import Any, ClassVar

from msgspec.structs import replace

from .message import SafepointMessage, check
from .objects import HOLE, Ref, unused_property_fields
from .values import Record


class Descriptor(Record, frozen=True):
    name: str
    index: int
    representation: str
    const: bool
    field_type: Ref | None  # None is Any.
    owner: Ref

    @property
    def attributes(self) -> int:
        return 0

    def __repr__(self) -> str:
        constness = "const " if self.const else ""
        field_type = f" of {self.field_type}" if self.field_type else ""
        return f"{self.name}: {constness}{self.representation}{field_type}"


class AttributedDescriptor(Descriptor, frozen=True):
    """Of a property that is not a plain field. It is a class apart, as older traces have none."""

    bits: int

    @property
    def attributes(self) -> int:
        return self.bits


class MapWords(Record, frozen=True):
    instance_type: str
    instance_size: int
    used_or_unused: int
    construction_counter: int
    elements_kind: str
    prototype: Ref | None
    root: Ref
    is_stable: bool
    is_deprecated: bool
    is_dictionary_map: bool
    is_prototype_map: bool
    descriptors: tuple[Descriptor, ...]
    transitions: Any  # None, one (key, target) pair, or the Ref of a TransitionArray.

    @property
    def unused_property_fields(self) -> int:
        return unused_property_fields(self.instance_size, self.used_or_unused)

    @property
    def number_of_fields(self) -> int:
        return len(self.descriptors)


class TransitionArrayWords(Record, frozen=True):
    number_of_transitions: int
    entries: tuple[tuple[Any, Ref], ...]


class ObjectWords(Record, frozen=True):
    map: Ref
    fields: tuple[Any, ...]
    initial_map: Ref | None = None


class BoilerplateWords(Record, frozen=True):
    map: Ref
    fields: tuple[Any, ...]
    elements: tuple[Any, ...]
    site: Ref | None


class SiteWords(Record, frozen=True):
    is_array: bool
    boilerplate: Ref | None


class PropertyCellWords(Record, frozen=True):
    cell_type: str
    value: Any


class HeapMessage(SafepointMessage, frozen=True, kw_only=True):
    parked: bool = False

    def rule(self, value: Any) -> tuple[Any, Any]:
        check(not self.parked, "a Parked thread must not touch the heap", "state")
        return self.apply(value)

    def apply(self, words: Any) -> tuple[Any, Any]:
        raise NotImplementedError


class Publish(HeapMessage, frozen=True):
    """Make an object visible, whole, before anything points to it."""

    words: Any

    def apply(self, words: Any) -> tuple[Any, None]:
        return self.words, None


class WriteWord(HeapMessage, frozen=True):
    word: str
    value: Any

    def apply(self, words: Any) -> tuple[Any, None]:
        return replace(words, **{self.word: self.value}), None


class WriteField(HeapMessage, frozen=True):
    index: int
    value: Any

    def apply(self, words: BoilerplateWords) -> tuple[BoilerplateWords, None]:
        fields = *words.fields[: self.index], self.value, *words.fields[self.index + 1 :]
        return replace(words, fields=fields), None


class WriteDescriptor(HeapMessage, frozen=True):
    descriptor: Descriptor

    def apply(self, words: MapWords) -> tuple[MapWords, None]:
        descriptors = list(words.descriptors)
        descriptors[self.descriptor.index] = self.descriptor
        return replace(words, descriptors=tuple(descriptors)), None


class ReadWords(HeapMessage, frozen=True):
    """Reply with the named words, or with None if the object was never published."""

    words: tuple[str, ...]
    read_only: ClassVar[bool] = True

    def apply(self, words: Any) -> tuple[Any, tuple[Any, ...] | None]:
        if words is None:
            return None, None
        return words, tuple(getattr(words, word) for word in self.words)


class ReadField(HeapMessage, frozen=True):
    """Reply with the field's value, or with HOLE if it is not one that compilers can see."""

    index: int
    read_only: ClassVar[bool] = True

    def apply(self, words: ObjectWords) -> tuple[ObjectWords, Any]:
        return words, words.fields[self.index] if self.index < len(words.fields) else HOLE


class ReadDescriptor(HeapMessage, frozen=True):
    key: str
    read_only: ClassVar[bool] = True

    def apply(self, words: MapWords) -> tuple[MapWords, Descriptor | None]:
        return words, next((each for each in words.descriptors if each.name == self.key), None)
