"""`probe(label, object)`, which logs an object's map in the terms of V8's %DebugPrint."""

import json
from typing import Any

from ...actors.objects import JSObject
from ...jit.js.values import Value, from_code_units
from ...protocol.values import loggable
from ..conversions import to_string
from ..errors import type_error
from ..formatting import brief
from ..runtime import Runtime
from .registry import builtin

WORD_SIZE = 8


@builtin("probe")
async def probe(
    rt: Runtime, this: Value, label: Value = None, holder: Value = None, *_: Value
) -> None:
    if not isinstance(holder, JSObject):
        raise type_error(f"probe takes a label and an object, not {brief(holder)}")
    label = from_code_units(await to_string(rt, label))
    number = rt.realm.probed.setdefault(holder.map, len(rt.realm.probed) + 1)
    rt.heap.note("probe", json=json.dumps({"label": label, "map": number, **_layout(holder)}))


def _layout(holder: JSObject) -> dict[str, Any]:
    """The object is not migrated first, so a deprecated map shows as one."""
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
                "name": loggable(field.name),
                "index": index,
                "representation": field.representation,
                "const": field.const,
                "in_object": index < map.inobject_properties,
                "field_type": "Class" if field.field_type else "Any",
            }
            for index, field in enumerate(map.descriptors)
        ],
    }
