"""The tables of built-in and runtime functions."""

from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

from ...actors.objects import JSFunction, JSObject
from ...jit.js.operators import type_of
from ...jit.js.values import NULL, Value
from ..errors import Unsupported, type_error
from ..formatting import brief
from ..realm import BUILTIN_COST, Builtin, Native

N = TypeVar("N", bound=Native)


# By the path of the holder, such as "Array.prototype", and then by name. Globals are under "".
BUILTINS: dict[str, dict[str, Builtin]] = defaultdict(dict)
# What `CallRuntime` calls, with the interpreter and the arguments. Intrinsics start with "%".
RUNTIME: dict[str, Native] = {}


def builtin(
    *paths: str,
    with_new: bool = False,
    constructor: bool = False,
    direct: Callable[..., Value] | None = None,
    cost: int = BUILTIN_COST,
) -> Callable[[N], N]:
    """`with_new` makes a constructor whose `new` does the same as a call."""

    def register(function: N) -> N:
        construct = function if with_new else None
        for path in paths:
            holder, _, name = path.rpartition(".")
            BUILTINS[holder][name] = Builtin(
                path, function, constructor or with_new, construct, direct, cost
            )
        return function

    return register


def runtime(name: str) -> Callable[[N], N]:
    def register(function: N) -> N:
        RUNTIME[name] = function
        return function

    return register


def require_function(value: Value) -> JSFunction:
    if type(value) is not JSFunction:
        raise type_error(f"{brief(value)} is not a function")
    return value


def require_coercible(value: Value) -> Value:
    if value is None or value is NULL:
        raise type_error("Cannot convert undefined or null to object")
    return value


def require_object(value: Value) -> JSObject:
    if not isinstance(require_coercible(value), JSObject):
        raise Unsupported("a wrapper object for a primitive")
    return value  # type: ignore[no-any-return]


def require_primitive(this: Value, kind: str) -> Value:
    if type_of(this) != kind.lower():
        raise type_error(f"{kind}.prototype.valueOf requires that 'this' be a {kind}")
    return this
