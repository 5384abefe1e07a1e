"""What a shell adds to the language: printing, `gc` and `probe`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ...actors.objects import JSObject
from ...jit.js.values import Value, from_code_units
from ..conversions import to_string
from ..errors import Unsupported, type_error
from ..formatting import brief, inspect
from .registry import builtin

if TYPE_CHECKING:
    from ..interpreter import Interpreter


@builtin("print")
async def print_(rt: Interpreter, this: Value, *values: Value) -> None:
    await rt.host.print(" ".join([await to_string(rt, value) for value in values]))


@builtin("console.log")
async def log(rt: Interpreter, this: Value, *values: Value) -> None:
    if len(values) > 1 and type(values[0]) is str and re.search("%[sdifjoOc%]", values[0]):
        raise Unsupported("a format string in console.log")
    await rt.host.print(" ".join(each if type(each) is str else inspect(each) for each in values))


@builtin("gc")
async def gc(rt: Interpreter, *_: Value) -> None:
    rt.allocated = 0
    await rt.host.collect(requested=True)


@builtin("probe")
async def probe(
    rt: Interpreter, this: Value, label: Value = None, holder: Value = None, *_: Value
) -> None:
    if not isinstance(holder, JSObject):
        raise type_error(f"probe takes a label and an object, not {brief(holder)}")
    rt.heap.probe(from_code_units(await to_string(rt, label)), holder)
