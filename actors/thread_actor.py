"""A thread's actor, and its life before and after the function that the scenario gave it."""

from collections.abc import Awaitable, Callable
from inspect import isawaitable
from typing import ClassVar

from ..protocol.errors import ScenarioError
from ..protocol.lifecycle import Exit, WaitForStart, life_cell
from ..protocol.values import Value, frozen
from ..traces.events import Entry, Site
from . import collector, local_heap
from .endpoint import Endpoint
from .faults import assertions, place
from .process import ThreadSpec
from .scope import Scope
from .thread import Thread


class ThreadActor(Endpoint):
    """The main thread, a compiler or any other, as a driver holds it."""

    __slots__ = ()

    scope_type: ClassVar[type[Scope]] = Scope
    thread: Thread

    def __init__(self, spec: ThreadSpec, journal: Callable[[Entry], None]) -> None:
        super().__init__(spec, journal)
        self.thread = Thread(self, self.scope_type)

    def collect_for_background(self) -> Awaitable[None]:
        return collector.collect_for_background(self)


async def live_out(thread: Endpoint, spec: ThreadSpec) -> Value:
    thread.site = definition(spec)
    late: tuple[Value, ...] = ()
    if not spec.started:
        late = await thread.perform(thread.exchange(WaitForStart(life_cell(spec.name))))
        if spec.registered:
            await thread.perform(local_heap.add(thread))
    try:
        result = await _call(spec, thread, late)
    except assertions() as error:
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


def _call(spec: ThreadSpec, thread: Endpoint, late: tuple[Value, ...]) -> Awaitable[object]:
    try:
        running = spec.body(thread.thread, *spec.args, *late)
    except TypeError as error:
        fault = f"is given a Thread and its arguments, but {error}"
    else:
        if isawaitable(running):
            return running
        fault = "must be an `async def` function"
    raise ScenarioError(f"{place(thread.site)}: thread {thread.name!r} {fault}")


def _as_value(result: object, thread: Endpoint) -> Value:
    try:
        return frozen(result)
    except ScenarioError as error:
        raise ScenarioError(
            f"{place(thread.site)}: in what thread {thread.name!r} returns, {error}"
        ) from None
