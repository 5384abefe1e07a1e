"""The Python text of a node's operation, and the helpers that this text may call."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from ..protocol.objects import HOLE, NULL
from . import operators as ops
from . import types
from .graph import Node
from .js import maths, operators, values
from .js.cons_string import LONG_STRING, ConsString
from .types import Type


def inherits(value: Any, prototype: Any) -> bool:
    while value := type(value) not in values.PRIMITIVES and value.map.prototype:
        if value is prototype:
            return True
    return False


HELPERS: dict[str, Any] = {
    "ConsString": ConsString,
    "HOLE": HOLE,
    "LONG_STRING": LONG_STRING,
    "NAN": math.nan,
    "NULL": NULL,
    "ODDBALLS": values.PRIMITIVES - values.NUMBERS - values.STRINGS,
    "NUMBERS": values.NUMBERS,
    "divide": operators.divide,
    "exponentiate": operators.exponentiate,
    "modulo": operators.modulo,
    "same_value": operators.same_value,
    "strict_equals": operators.strict_equals,
    "to_boolean": operators.to_boolean,
    "to_number": values.to_number,
    "inherits": inherits,
    "to_int32": values.to_int32,
    "type_of": operators.type_of,
    **{name.replace(".", "_"): function for name, function in maths.MATH.items()},
}

_NOT_OF_TYPE = {
    types.SMI: "type({0}) is not int",
    types.DOUBLE: "type({0}) is not float",
    types.NUMBER: "type({0}) not in NUMBERS",
    types.NOT_SMI: "type({0}) is int",
    types.STRING: "type({0}) is not str and type({0}) is not ConsString",
    # Only what is about to be copied into a short string is checked for this.
    types.STRING_OR_SMI: "type({0}) is not str and type({0}) is not int",
    types.OBJECT: "not isinstance({0}, JSObject)",
    types.OBJECT_OR_NULLISH: "not (isinstance({0}, JSObject) or {0} is None or {0} is NULL)",
    types.NUMBER_OR_ODDBALL: "type({0}) not in NUMBERS and type({0}) not in ODDBALLS",
    types.NOT_HOLE: "{0} is HOLE",
}


def code_of(node: Node) -> str:
    """A template over the node's value inputs, as cheap as their types allow."""
    op = node.op
    if op is ops.MathFunction:
        return f"{node.param.replace('.', '_')}({_holes(0, node)})"
    if op is ops.AllocateObject:
        return f"JSObject({{0}}, [{_holes(1, node)}])"
    if op is ops.AllocateArray:
        return f"JSArray({{0}}, [], [{_holes(1, node)}])"
    if op is ops.AllocateContext:
        return f"[{_holes(0, node)}]"
    first = node.values[0].type
    if op is ops.CheckType:
        return _fails(first, node.param.type)
    if op is ops.ToBoolean and first.bits == types.INT:
        return "{0} != 0"
    if op is ops.CheckBounds and first.low >= 0:
        return "{0} >= {1}"
    if op is ops.CheckConcatenation and any(
        each.type.bits == types.STR for each in node.values[1:]
    ):
        return "len({0}) >= LONG_STRING"
    if op is ops.LoadMap and first.bits == types.HEAP:
        return "{0}.map"
    if op is ops.FloatDiv and node.values[1].type.is_constant and node.values[1].type.value:
        return "{0} / {1}"
    return op.code.replace("{slot}", str(node.param.slot)) if "{slot}" in op.code else op.code


def _holes(first: int, node: Node) -> str:
    return ", ".join(f"{{{index}}}" for index in range(first, len(node.values)))


def _fails(known: Type, wanted: Type) -> str:
    if wanted != types.SMI or known.bits & ~types.INT:
        return _NOT_OF_TYPE[wanted]
    # CPython compares integers of up to 30 bits much faster, so most values stop at the first test.
    above = f"{{0}} > {2**30 - 1} and {{0}} > {wanted.high}"
    below = f"{{0}} < {1 - 2**30} and {{0}} < {wanted.low}"
    if known.low >= wanted.low:
        return above
    return below if known.high <= wanted.high else f"{above} or {below}"


def evaluate(node: Node, arguments: list[Any]) -> Any:
    """Run a pure node on constants."""
    if node.op is ops.MapIsOneOf:
        return arguments[0] in node.param
    if node.op is ops.IsObject:
        return False
    return _function(code_of(node), len(arguments))(*arguments)


@lru_cache(maxsize=256)
def _function(code: str, arity: int) -> Callable[..., Any]:
    names = [f"x{index}" for index in range(arity)]
    text = f"lambda {', '.join(names)}: {code.format(*names)}"
    function: Callable[..., Any] = eval(text, dict(HELPERS))
    return function
