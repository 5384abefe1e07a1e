"""Finished code: an immutable value that the main thread binds to real objects."""

import warnings
from collections.abc import Callable, Coroutine
from functools import lru_cache
from hashlib import blake2b
from types import CodeType
from typing import Any, NamedTuple

from ..protocol.objects import Ref
from ..protocol.values import Blob
from .operators import Frame
from .semantics import HELPERS

Entry = Callable[[Any, Any, Any, tuple[Any, ...]], Coroutine[Any, Any, Any]]

LEAVES_LOOP = "OSR early exit"  # The reason of an exit that does not discredit the code.

_HELPER_MODULES = frozenset(each.__module__ for each in HELPERS.values() if callable(each))


class DeoptExit(NamedTuple):
    reason: str | None  # None if it is lazy: no check failed, but a dependency or a call did.
    frames: tuple[Frame, ...]  # Innermost first.
    thrown: bool = False  # The accumulator holds an exception for the interpreter to unwind.


class CompiledCode(NamedTuple):
    name: str
    source: str
    constants: tuple[Any, ...]  # The values of `k0`, `k1`... in the source.
    exits: tuple[DeoptExit, ...]

    def as_blob(self) -> Blob:
        return Blob(blake2b(ascii(self).encode(), digest_size=12).hexdigest(), self)


def link(
    compiled: CompiledCode,
    code: object,
    dereference: Callable[[Ref], Any],
    object_class: type,
    array_class: type,
) -> Entry:
    """The function `(rt, closure, this, args)`. It deoptimises lazily once `code.marked`."""

    async def deoptimize(rt: Any, index: int, *values: Any) -> Any:
        reason, frames, thrown = compiled.exits[index]
        result = None
        for depth, frame in enumerate(frames):
            closure, accumulator, *live = values[: 2 + len(frame.registers)]
            values = values[2 + len(live) :]
            registers = [None] * frame.register_count
            for register, value in zip(frame.registers, live, strict=True):
                registers[register] = value
            if thrown:
                return await rt.unwind(closure, frame.offset - 1, registers, accumulator, code)
            replaces_receiver = frame.awaits == "construct" and isinstance(result, object_class)
            if depth and (frame.awaits == "call" or replaces_receiver):
                accumulator = result
            why, is_inlined = None if depth else reason, depth + 1 < len(frames)
            state = [*registers, accumulator]
            result = await rt.deoptimize(closure, frame.offset, state, why, code, is_inlined)
        return result

    def crash(error: Exception) -> Exception:
        """Code that outlives its assumptions reads the wrong slot. In V8 that would be a crash."""
        below = error.__traceback__ and error.__traceback__.tb_next
        if below and below.tb_frame.f_globals["__name__"] not in _HELPER_MODULES:
            return error
        return AssertionError(f"the optimised code of {compiled.name} crashed: {error}")

    namespace = {
        "__name__": __name__,
        "CRASHES": (AttributeError, LookupError, TypeError),
        "crash": crash,
        **HELPERS,
        "JSObject": object_class,
        "JSArray": array_class,
        "code": code,
        "deoptimize": deoptimize,
    }
    for index, value in enumerate(compiled.constants):
        namespace[f"k{index}"] = dereference(value) if isinstance(value, Ref) else value
    exec(_assemble(compiled.source, compiled.name), namespace)
    entry: Entry = namespace["run"]
    return entry


@lru_cache(maxsize=128)
def _assemble(source: str, name: str) -> CodeType:
    # Behind a check that always fails there can be text such as `(1)[0]`, which never runs.
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        return compile(source, f"<optimised {name!a}>", "exec")
