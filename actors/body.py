"""A thread's whole life: what happens before and after the function that the scenario gave it."""

from collections.abc import Awaitable
from inspect import isawaitable

from ..protocol.errors import ScenarioError
from ..protocol.lifecycle import Exit, WaitForStart, life_cell
from ..protocol.values import Value, frozen
from ..traces.events import Site
from . import local_heap
from .faults import place
from .process import ThreadSpec
from .thread import Thread


async def live_out(thread: Thread, spec: ThreadSpec) -> Value:
    thread.site = definition(spec)
    late: tuple[Value, ...] = ()
    if not spec.started:
        late = await thread.perform(thread.exchange(WaitForStart(life_cell(spec.name))))
        if spec.registered:
            await thread.perform(local_heap.add(thread))
    try:
        result = await _call(spec, thread, late)
    except AssertionError as error:
        if (report := thread.unwinding(error)) is not None:
            await report
        raise
    thread.check_awaited()
    thread.source = None
    thread.site = definition(spec)
    result = _as_value(result, thread)
    if thread.is_main and not thread.is_parked:
        await thread.perform(local_heap.park(thread))
    elif not spec.started and spec.registered:
        await thread.perform(local_heap.remove(thread))
    await thread.perform(thread.exchange(Exit(life_cell(spec.name), result, thread.is_parked)))
    return result


def definition(spec: ThreadSpec) -> Site:
    """The first line of the thread's function, which stands for its start and its end."""
    code = getattr(getattr(spec.body, "func", spec.body), "__code__", None)
    return (code.co_filename, code.co_firstlineno) if code else ("", 0)


def _call(spec: ThreadSpec, thread: Thread, late: tuple[Value, ...]) -> Awaitable[object]:
    try:
        running = spec.body(thread, *spec.args, *late)
    except TypeError as error:
        fault = f"is given a Thread and its arguments, but {error}"
    else:
        if isawaitable(running):
            return running
        fault = "must be an `async def` function"
    raise ScenarioError(f"{place(thread.site)}: thread {thread.name!r} {fault}")


def _as_value(result: object, thread: Thread) -> Value:
    try:
        return frozen(result)
    except ScenarioError as error:
        raise ScenarioError(
            f"{place(thread.site)}: in what thread {thread.name!r} returns, {error}"
        ) from None
