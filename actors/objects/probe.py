"""Describes an object's map in the terms of V8's %DebugPrint."""

from typing import Any

from ...protocol.values import without_surrogates
from .model import JSObject

WORD_SIZE = 8


def describe(holder: JSObject) -> dict[str, Any]:
    map = holder.map
    outside = len(map.descriptors) - map.inobject_properties
    return {
        "is_array": map.is_array,
        "instance_size": map.instance_size * WORD_SIZE,
        "inobject_properties": map.inobject_properties,
        "unused_property_fields": map.unused_property_fields,
        "construction_counter": map.construction_counter,
        "elements_kind": map.elements_kind,
        "deprecated": map.is_deprecated,
        "stable": map.is_stable,
        "property_array_length": outside + map.unused_property_fields if outside > 0 else 0,
        "fields": [
            {
                "name": without_surrogates(field.name),
                "index": index,
                "representation": field.representation,
                "const": field.const,
                "in_object": index < map.inobject_properties,
                "field_type": "Class" if field.field_type else "Any",
            }
            for index, field in enumerate(map.descriptors)
        ],
    }
