"""What a shell adds to the language: printing, `gc` and `quit`."""

import re

from ...jit.js.values import STRINGS, Value
from ..conversions import to_string
from ..errors import Quit, Unsupported
from ..formatting import describe, inspect
from ..runtime import Runtime
from .registry import builtin

PRINT_COST = 64  # Loop turns.


@builtin("print", cost=PRINT_COST)
async def print_(rt: Runtime, this: Value, *values: Value) -> None:
    await rt.host.print(" ".join([await to_string(rt, value) for value in values]))


@builtin("console.log", cost=PRINT_COST)
async def log(rt: Runtime, this: Value, *values: Value) -> None:
    if len(values) > 1 and type(values[0]) in STRINGS and re.search("%[sdifjoOc%]", str(values[0])):
        raise Unsupported("a format string in console.log")
    shown = (str(each) if type(each) in STRINGS else inspect(each) for each in values)
    await rt.host.print(" ".join(shown))


@builtin("gc")
async def gc(rt: Runtime, *_: Value) -> None:
    rt.allocated = 0
    await rt.host.collect(requested=True)


@builtin("quit")
async def quit_(rt: Runtime, this: Value, status: Value = None, *_: Value) -> None:
    if status:
        await rt.host.fail(f"the script quit with status {describe(status)}")
    raise Quit
