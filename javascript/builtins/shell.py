"""What a shell adds to the language: printing and `gc`."""

import re

from ...jit.js.values import Value
from ..conversions import to_string
from ..errors import Unsupported
from ..formatting import inspect
from ..runtime import Runtime
from .registry import builtin


@builtin("print")
async def print_(rt: Runtime, this: Value, *values: Value) -> None:
    await rt.host.print(" ".join([await to_string(rt, value) for value in values]))


@builtin("console.log")
async def log(rt: Runtime, this: Value, *values: Value) -> None:
    if len(values) > 1 and type(values[0]) is str and re.search("%[sdifjoOc%]", values[0]):
        raise Unsupported("a format string in console.log")
    await rt.host.print(" ".join(each if type(each) is str else inspect(each) for each in values))


@builtin("gc")
async def gc(rt: Runtime, *_: Value) -> None:
    rt.allocated = 0
    await rt.host.collect(requested=True)
