"""The values of constants, and the boilerplate descriptions of object and array literals."""

import math
import re

from tree_sitter import Node

from ...protocol.objects import UNINITIALIZED, ArrayLiteral, ObjectLiteral
from .early_errors import part_of
from .operators import add, divide, multiply, negate, subtract
from .source import Source, field, parts, tokens, unwrap
from .values import HOLE, NULL, NUMBERS, Value, array_index, canonical, to_code_units, to_string

COMPUTED = UNINITIALIZED
MAX_BOILERPLATE_DEPTH = 8  # Deeper literals get boilerplates of their own.

_KEYWORDS = {"true": True, "false": False, "null": NULL, "undefined": None}
_NAMED_NUMBERS = {"NaN": math.nan, "Infinity": math.inf}
_FOLDED = {"+": add, "-": subtract, "*": multiply, "/": divide}
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]+)\}|(0\d|.))", re.S)
_SHORT_ESCAPES = dict(zip("bfnrtv0", "\b\f\n\r\t\v\0", strict=True)) | dict.fromkeys(
    "\n\u2028\u2029", ""
)


def constant(source: Source, node: Node) -> Value:
    """The primitive that the parser can see here, or COMPUTED."""
    node = unwrap(node)
    match node.type:
        case "number":
            return _number(source, node)
        case "string":
            if "\n" in _ESCAPE.sub("", source.text(node)):
                raise source.syntax_error(node, "a string cannot span lines")
            return unescape(source, node, source.text(node)[1:-1])
        case "identifier":
            return _NAMED_NUMBERS.get(source.text(node), COMPUTED)
        case "unary_expression" if field(node, "operator").type == "-":
            if type(value := constant(source, field(node, "argument"))) in NUMBERS:
                return canonical(negate(value))
        case "binary_expression" if fold := _FOLDED.get(field(node, "operator").type):
            if (
                type(right := constant(source, field(node, "right"))) in NUMBERS
                and type(left := constant(source, field(node, "left"))) in NUMBERS
            ):
                return canonical(fold(left, right))
    return _KEYWORDS.get(node.type, COMPUTED)


def _number(source: Source, node: Node) -> Value:
    text = source.text(node)
    if text.endswith("n"):
        raise source.unsupported(node, "a BigInt")
    if re.match(r"0[0-9_]", text):
        raise source.unsupported(node, "a number with a leading zero")
    return canonical(int(text, 0) if re.match("0[xXoObB]", text) else float(text))


def unescape(source: Source, node: Node, text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        if (short := escape[4]) is None:
            code = int(escape[1] or escape[2] or escape[3], 16)
            if code <= 0x10FFFF:
                return chr(code)
        elif short[-1] in "123456789" or short == "00":
            raise source.unsupported(node, "an octal escape")
        elif short not in "xu":
            return _SHORT_ESCAPES.get(short, short)
        raise source.syntax_error(node, "Invalid escape sequence")

    return to_code_units(_ESCAPE.sub(character, text))


def elements(array: Node) -> list[Node | None]:
    """An array literal's elements, with None for each elision."""
    found: list[Node | None] = []
    expecting = True
    for token in tokens(array)[1:-1]:
        if token.type != ",":
            found.append(token)
        elif expecting:
            found.append(None)
        expecting = token.type == ","
    return found


def key_and_value(member: Node) -> tuple[Node, Node]:
    if member.type == "pair":
        return field(member, "key"), field(member, "value")
    return field(member, "name") if member.type == "method_definition" else member, member


def property_name(source: Source, key: Node) -> str | None:
    """None for a computed key."""
    if key.type == "computed_property_name":
        return None
    if key.type in ("string", "number"):
        return to_string(constant(source, key))
    return to_code_units(source.text(key))


def describe_array(source: Source, node: Node, depth: int = 0) -> ArrayLiteral:
    return ArrayLiteral(
        tuple(_nested(source, each, depth) if each else HOLE for each in elements(node))
    )


def describe_object(source: Source, node: Node, depth: int = 0) -> ObjectLiteral:
    """The boilerplate ends before the first key that is not a new, plain name."""
    properties: dict[str, Value] = {}
    for member in parts(node):
        name, value = _data_name(source, member), key_and_value(member)[1]
        if name is None or name in properties or not is_plain_name(name):
            break
        properties[name] = _nested(source, value, depth)
    added_later = _slots(source, node) - len(properties)
    return ObjectLiteral(tuple(properties), tuple(properties.values()), added_later)


def _data_name(source: Source, member: Node) -> str | None:
    is_data = member.type != "spread_element" and part_of(member) == "value"
    return property_name(source, key_and_value(member)[0]) if is_data else None


def _slots(source: Source, node: Node) -> int:
    """A slot for each named or computed key. A literal that starts with the latter is like `{}`."""
    names = [_data_name(source, each) for each in parts(node)]
    return 0 if names[:1] == [None] else sum(name is None or is_plain_name(name) for name in names)


def is_plain_name(name: str) -> bool:
    return name != "__proto__" and array_index(name) is None


def _nested(source: Source, node: Node, depth: int) -> Value:
    """A nested literal is part of the outer boilerplate only if all of it is constant."""
    if node.type == "array" and depth < MAX_BOILERPLATE_DEPTH:
        array = describe_array(source, node, depth + 1)
        return COMPUTED if COMPUTED in array.values else array
    if node.type == "object" and depth < MAX_BOILERPLATE_DEPTH:
        inner = describe_object(source, node, depth + 1)
        constants = sum(value is not COMPUTED for value in inner.values)
        return inner if constants == len(parts(node)) else COMPUTED
    return constant(source, node)
