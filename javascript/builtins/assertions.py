"""The assertions of V8's mjsunit. A failure ends the run at once, so no `catch` can hide it."""

from collections.abc import Awaitable, Callable

from ...actors.objects import JSArray, JSFunction, JSObject, chain, own_keys
from ...actors.objects.elements import element_indices
from ...jit.js.operators import same_value, type_of
from ...jit.js.values import NULL, PRIMITIVES, Key, Value
from .. import properties
from ..conversions import to_number, to_string
from ..errors import Thrown, Unsupported
from ..formatting import describe, is_error
from ..realm import Native
from ..runtime import Runtime
from .array_likes import values_of
from .registry import builtin, require_function
from .runtime_functions import instance_of


async def expect(rt: Runtime, holds: bool, complaint: str, label: tuple[Value, ...]) -> None:
    if not holds:
        named = f" ({await to_string(rt, label[0])})" if label and label[0] is not None else ""
        await rt.host.fail(f"{rt.site.operand} failed{named}: {complaint}")


async def deep_equals(rt: Runtime, expected: Value, found: Value) -> bool:
    pending, seen = [(expected, found)], set()
    while pending:
        a, b = pending.pop()
        if same_value(a, b) or (
            isinstance(a, JSObject) and isinstance(b, JSObject) and (a, b) in seen
        ):
            continue
        if type(a) in PRIMITIVES or type(a) is not type(b) or type(a) is JSFunction:
            return False
        seen.add((a, b))
        if type(a) is JSArray and len(a.elements) != len(b.elements):
            return False
        keys = _indices(a, b) if type(a) is JSArray else own_keys(a)
        if type(a) is not JSArray and (set(keys) != set(own_keys(b)) or is_error(a) != is_error(b)):
            return False
        pending += [(await rt.load(a, key, a), await rt.load(b, key, b)) for key in keys]
    return True


def _indices(a: JSObject, b: JSObject) -> list[Key]:
    """Of arrays, mjsunit compares only what each index reads as, so a hole equals undefined."""
    found = {index for each in (*chain(a), *chain(b)) for index in element_indices(each)}
    return [*sorted(index for index in found if index < len(a.elements))]


async def _is_same(rt: Runtime, expected: Value, found: Value) -> bool:
    return same_value(expected, found)


def _comparison(test: Callable[[Runtime, Value, Value], Awaitable[bool]], wanted: bool) -> Native:
    async def compare(
        rt: Runtime, this: Value, expected: Value = None, found: Value = None, *label: Value
    ) -> None:
        if await test(rt, expected, found) is not wanted:
            complaint = f"expected {'' if wanted else 'anything but '}{describe(expected)}"
            await expect(rt, False, f"{complaint}, found {describe(found)}", label)

    return compare


def _against(expected: Value, wanted: bool = True) -> Native:
    compare = _comparison(_is_same, wanted)

    async def against(rt: Runtime, this: Value, found: Value = None, *label: Value) -> None:
        await compare(rt, this, expected, found, *label)

    return against


_assert_equals = builtin("assertEquals")(_comparison(deep_equals, True))
builtin("assertNotEquals")(_comparison(deep_equals, False))
_assert_same = builtin("assertSame")(_comparison(_is_same, True))
builtin("assertNotSame")(_comparison(_is_same, False))
builtin("assertTrue")(_against(True))
builtin("assertFalse")(_against(False))
builtin("assertNull")(_against(NULL))
builtin("assertNotNull")(_against(NULL, wanted=False))


@builtin("assertArrayEquals")
async def assert_array_equals(rt: Runtime, this: Value, *arguments: Value) -> None:
    arrays = [rt.heap.new_array(await values_of(rt, a)) for a in (*arguments, None, None)[:2]]
    await _assert_equals(rt, this, *arrays, *arguments[2:])


@builtin("assertEqualsDelta")
async def assert_equals_delta(rt: Runtime, this: Value, *arguments: Value) -> None:
    expected, found, delta = [await to_number(rt, a) for a in (*arguments, None, None, None)[:3]]
    complaint = f"expected {describe(expected)} within {describe(delta)}, found {describe(found)}"
    await expect(rt, abs(expected - found) <= delta, complaint, arguments[3:])


@builtin("assertUnreachable")
async def assert_unreachable(rt: Runtime, this: Value, *label: Value) -> None:
    await expect(rt, False, "this line was reached", label)


@builtin("assertInstanceof")
async def assert_instanceof(
    rt: Runtime, this: Value, value: Value = None, kind: Value = None, *_: Value
) -> None:
    if not await instance_of(rt, value, kind):
        await expect(rt, False, f"{describe(value)} is not an instance of {kind.name}", ())


async def _outcome(rt: Runtime, code: Value) -> tuple[bool, Value]:
    """Whether calling it throws, and what."""
    if type_of(code) == "string":
        raise Unsupported("a string of code in an assertion")
    function, site = require_function(code), rt.site
    try:
        return False, await rt.call(function, None, ())
    except Thrown as thrown:
        return True, await rt.catch(thrown)
    finally:
        rt.site, rt.endpoint.source = site, site.source


async def _thrown_by(rt: Runtime, code: Value) -> Value:
    threw, exception = await _outcome(rt, code)
    await expect(rt, threw, "nothing was thrown", ())
    return exception


@builtin("assertThrows")
async def assert_throws(rt: Runtime, this: Value, code: Value = None, *more: Value) -> None:
    kind, message = (*more, None, None)[:2]
    exception = await _thrown_by(rt, code)
    if kind is not None:
        await assert_instanceof(rt, this, exception, kind)
    if message is not None:
        await _assert_same(rt, this, message, await properties.get(rt, exception, "message"))


@builtin("assertThrowsEquals")
async def assert_throws_equals(
    rt: Runtime, this: Value, code: Value = None, expected: Value = None, *_: Value
) -> None:
    await _assert_same(rt, this, expected, await _thrown_by(rt, code))


@builtin("assertDoesNotThrow")
async def assert_no_throw(rt: Runtime, this: Value, code: Value = None, *label: Value) -> None:
    threw, exception = await _outcome(rt, code)
    await expect(rt, not threw, f"it threw {describe(exception)}", label)
