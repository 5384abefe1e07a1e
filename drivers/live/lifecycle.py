"""How a live thread comes and goes: as a task of the isolate, or as a user's task that attaches."""

from collections.abc import Awaitable
from contextlib import suppress
from functools import partial
from inspect import isawaitable
from types import TracebackType
from typing import TYPE_CHECKING, Any

from anyio import CancelScope
from msgspec.structs import replace

from ...actors import local_heap
from ...actors.faults import located
from ...actors.process import ThreadSpec
from ...actors.thread import Thread
from ...actors.thread_actor import definition, live_out
from ...protocol.errors import InputError, ScenarioError
from ...protocol.lifecycle import Exit, life_cell
from ...protocol.safepoint import RemoveLocalHeap
from ...traces.events import Site
from .ledger import GONE, Mark, Refused, restore
from .thread import LiveThread

if TYPE_CHECKING:
    from .isolate import LiveIsolate
    from .run import LiveRun


def launch(run: "LiveRun", spec: ThreadSpec, *, late: bool) -> None:
    """Give a declared thread a task. One that is `late` finds the isolate under way."""
    thread = LiveThread(spec, run)
    thread.site, thread.cancel_scope = definition(spec), CancelScope()
    if late and spec.started and spec.registered:
        _leave_outside(thread)
    run.admit(thread)
    run.spawn(partial(_live, thread), spec.name, partial(stand_in_for, thread))


def _leave_outside(thread: LiveThread) -> None:
    thread.is_parked, thread.has_local_heap = True, thread.is_main


async def _join_isolate(thread: LiveThread) -> None:
    await thread.perform((local_heap.unpark if thread.is_main else local_heap.add)(thread))


async def _live(thread: LiveThread) -> None:
    run, spec = thread.run, thread.spec
    run.begin()
    assert thread.cancel_scope is not None
    with thread.cancel_scope:
        try:
            outside = thread.is_parked if spec.main else not thread.has_local_heap
            if outside and spec.started and spec.registered:
                await _join_isolate(thread)
            run.returns[spec.name] = await live_out(thread, replace(spec, body=_Tidy(spec)))
            return run.dismiss(thread)
        except BaseException as raised:
            error = raised
    thread.drop_cancelled()
    if isinstance(error, GeneratorExit):
        raise error
    if run.process.cells[life_cell(spec.name)].ended:
        return run.dismiss(thread)  # It was interrupted after its last step.
    if run.ending is None and not _is_cancellation(run, error):
        run.stop_for(_attributed(error, spec.name), f"thread {spec.name!r}")
    with suppress(BaseException):  # A second cancellation: the task is ending anyway.
        await _retire(thread, error)


class _Tidy:
    """A thread's function. If that survives a cancellation, what it dropped is given back."""

    def __init__(self, spec: ThreadSpec) -> None:
        self.body = spec.body
        self.func = getattr(spec.body, "func", spec.body)  # As of a `partial`, for its line.

    def __call__(self, thread: Thread, *args: object) -> Awaitable[object]:
        running = self.body(thread, *args)
        return self._after(thread._endpoint, running) if isawaitable(running) else running

    async def _after(self, thread: Any, running: Awaitable[object]) -> object:
        result = await running
        if thread.was_interrupted:
            await _drop_all_but_local_heap(thread)
        return result


async def _drop_all_but_local_heap(thread: LiveThread) -> None:
    own = tuple(entry for entry in thread.held if type(entry) is RemoveLocalHeap)
    await thread.recover(Mark(own, thread.is_parked), None)


def _is_cancellation(run: "LiveRun", error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return all(_is_cancellation(run, each) for each in error.exceptions)
    return run.loop.is_cancellation(error)


def _attributed(error: BaseException, name: str) -> BaseException:
    if isinstance(error, InputError):
        return located(error)
    error.add_note(f"raised in thread {name!r}")
    return error


async def _retire(thread: LiveThread, error: BaseException | None) -> None:
    """Give back all that a thread holds, and end it. This waits for no other thread."""
    if thread.is_abandoned(error):
        return
    thread.announce(error)
    try:
        await thread.recover(GONE, error)
    finally:
        if thread.owed is None:
            _exit(thread)
        stand_in_for(thread)


def _exit(thread: LiveThread) -> None:
    """The last step is taken at once, so that no cancellation can come between."""
    run, cell = thread.run, life_cell(thread.name)
    if not thread.gone and not run.process.cells[cell].ended:
        thread.message, thread.restoring = Exit(cell, None, True), True
        run.services.serve_now(thread)
        thread.message, thread.restoring = None, False
    run.dismiss(thread)


def stand_in_for(thread: LiveThread) -> None:
    """If a thread has not ended, let a task of the isolate wait for whatever is in its way."""
    if thread.gone:
        return
    run = thread.run
    run.begin()
    thread.announce(None)
    stand_in = LiveThread(thread.spec, run)
    stand_in.stand_in, stand_in.cancel_scope = True, CancelScope()
    stand_in.site, stand_in.held = thread.site, thread.held
    stand_in.has_local_heap = thread.has_local_heap
    run.dismiss(thread, successor=stand_in)
    run.spawn(partial(_finish, stand_in), thread.name, partial(run.dismiss, stand_in))


async def _finish(stand_in: LiveThread) -> None:
    assert stand_in.cancel_scope is not None
    with stand_in.cancel_scope, suppress(Refused):
        await restore(stand_in, GONE)
        _exit(stand_in)


class Attachment:
    """The `async with` block in which a user's task is a thread."""

    def __init__(self, isolate: "LiveIsolate", name: str, main: bool, site: Site) -> None:
        self._isolate = isolate
        self._name = name
        self._main = main
        self._site = site

    async def __aenter__(self) -> Thread:
        run, name = self._isolate.run, self._name
        # An earlier thread of this name may still be waiting to remove its LocalHeap.
        await run.watchers.until(lambda: name not in run.active or not run.active[name].stand_in)
        self._thread = thread = LiveThread(self._isolate.enrol(name, self._main), run)
        thread.site, thread.host = self._site, run.loop.current_task()
        _leave_outside(thread)
        run.admit(thread)
        try:
            await _join_isolate(thread)
        except BaseException as error:
            await _retire(thread, error)
            raise
        return thread.thread

    async def __aexit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        thread = self._thread
        thread.drop_cancelled()
        if thread.is_abandoned(error):
            return
        if error is not None and (report := thread.unwinding(error)) is not None:
            await report
        if error is not None or not thread.can_leave_as_usual(None):
            return await _retire(thread, error)
        try:
            await self._detach(thread)
        except BaseException as raised:
            await _retire(thread, raised)
            raise
        _exit(thread)

    async def _detach(self, thread: LiveThread) -> None:
        thread.check_awaited()
        thread.site, thread.source, thread.untouched = self._site, None, False
        if not thread.is_main and not thread.is_parked:
            await thread.fail("state", "a background thread must end Parked")
        await _drop_all_but_local_heap(thread)
        if not thread.is_parked:
            await local_heap.park(thread)
        if thread.held:
            await local_heap.remove(thread)
        if thread.interrupt is not None:
            raise thread.interrupt

    def __enter__(self) -> None:
        raise ScenarioError("`attach` needs `async with`, not `with`")

    def __exit__(self, *exc_info: object) -> None: ...
