"""Values as text, without running any JavaScript: for `console.log`, and for error messages."""

import re
from itertools import groupby

from ..actors.objects import (
    AccessorPair,
    JSArray,
    JSFunction,
    JSObject,
    has_own,
    load_property,
    own_keys,
    own_value,
)
from ..jit.js.bytecode import Bytecode
from ..jit.js.values import HOLE, PRIMITIVES, STRINGS, Value, is_minus_zero, to_string
from ..protocol.objects import DONT_ENUM
from .errors import Unsupported

_ESCAPES = {ord(c): f"\\{e}" for c, e in zip("\b\t\n\f\r\\", "btnfr\\", strict=True)}
_CONTROLS = {code: f"\\x{code:02X}" for code in (*range(0x20), *range(0x7F, 0xA0))} | _ESCAPES
_IDENTIFIER = re.compile(r"[a-zA-Z_][a-zA-Z_0-9]*")
_MAX_DEPTH = 2
_LINE = 80


def primitive_text(value: Value) -> str:
    return "-0" if type(value) is float and is_minus_zero(value) else to_string(value)


def is_error(value: Value) -> bool:
    return isinstance(value, JSObject) and value.map.attributes.get("stack") == DONT_ENUM


def class_name(holder: JSObject) -> str | None:
    prototype = holder.map.prototype
    constructor = prototype and load_property(prototype, "constructor")
    return constructor.name if type(constructor) is JSFunction else None


def brief(value: Value) -> str:
    """A few words, as in V8's own messages."""
    if type(value) in PRIMITIVES:
        return f'"{value}"' if type(value) in STRINGS else primitive_text(value)
    if type(value) is JSFunction:
        return f"function {value.name}"
    return "[object Array]" if type(value) is JSArray else f"#<{class_name(value) or 'Object'}>"


def describe(value: Value) -> str:
    """As much as fits in a message."""
    if is_error(value):
        name, message = (load_property(value, key) for key in ("name", "message"))
        return ": ".join(str(each) for each in (name, message) if each and type(each) in STRINGS)
    try:
        return brief(value) if type(value) in STRINGS else inspect(value)
    except Unsupported:
        return brief(value)


def inspect(value: Value, outer: tuple[JSObject, ...] = ()) -> str:
    """Node's `util.inspect`, for what it would put on one line. Anything else is refused."""
    if type(value) in PRIMITIVES:
        return _quoted(str(value)) if type(value) in STRINGS else primitive_text(value)
    if type(value) is AccessorPair:
        return f"[{'/'.join(['Getter'] * bool(value.getter) + ['Setter'] * bool(value.setter))}]"
    if value in outer or is_error(value) or _is_special(value):
        raise Unsupported(
            "console.log of an error, a cycle, a prototype, `arguments` or a long array"
        )
    name, keys = class_name(value), own_keys(value)
    is_array = type(value) is JSArray
    if len(outer) > _MAX_DEPTH and (keys or len(value.elements)):
        return f"[{'Function' if type(value) is JSFunction else name or 'Object: null prototype'}]"
    outer = (*outer, value)
    items = _elements(value, outer) if is_array else []
    for key in keys:
        if not (is_array and isinstance(key, int)):
            label = key if _IDENTIFIER.fullmatch(str(key)) else _quoted(str(key))
            items.append(f"{label}: {inspect(own_value(value, key), outer)}")
    return _on_one_line(value, items, indent=2 * len(outer) - 2)


def _is_special(value: JSObject) -> bool:
    if type(value) is JSArray:
        return class_name(value) != "Array" or len(value.elements) > 100
    if type(value) is JSFunction and type(value.shared) is Bytecode:
        return False
    is_ordinary = type(value) in (JSObject, JSFunction) and not has_own(value, "constructor")
    has_odd_chain = value.map.prototype is not None and not class_name(value)
    return (
        not is_ordinary
        or has_odd_chain
        or (value.map.is_prototype_map and DONT_ENUM in value.map.attributes.values())
    )


def _elements(array: JSObject, outer: tuple[JSObject, ...]) -> list[str]:
    items = []
    values = (
        own_value(array, i) if has_own(array, i) else HOLE for i in range(len(array.elements))
    )
    for is_hole, group in groupby(values, lambda each: each is HOLE):
        run = list(group)
        holes = f"<{len(run)} empty item{'s' * (len(run) > 1)}>"
        items += [holes] if is_hole else [inspect(each, outer) for each in run]
    return items


def _on_one_line(value: JSObject, items: list[str], indent: int) -> str:
    if type(value) is JSArray:
        opening, closing = "[", "]"
    else:
        name = class_name(value) or "[Object: null prototype]"
        if type(value) is JSFunction:
            name = f"[Function: {value.name}]" if value.name else "[Function (anonymous)]"
            if type(value.shared) is Bytecode and value.shared.is_class:
                parent = value.map.prototype
                heritage = f" extends {parent.name}" if type(parent) is JSFunction else ""
                name = f"[class {value.name or '(anonymous)'}{heritage}]"
            if not items:
                return name
        opening, closing = "{" if name == "Object" else f"{name} {{", "}"
    width = sum(map(len, items)) + 2 * len(items) + indent + len(opening) + 10
    if width > _LINE or (closing == "]" and len(items) > 6):
        raise Unsupported("console.log of a value that Node would spread over several lines")
    return f"{opening} {', '.join(items)} {closing}" if items else opening + closing


def _quoted(text: str) -> str:
    quote = next((each for each in "'\"`" if each not in text), "'")
    return quote + text.translate(_CONTROLS).replace(quote, f"\\{quote}") + quote
