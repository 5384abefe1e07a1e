"""How a live thread comes and goes: as a task of the isolate, or as a user's task that attaches."""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack, nullcontext, suppress
from functools import partial
from inspect import isawaitable
from types import TracebackType

from anyio import CancelScope, get_current_task
from msgspec.structs import replace

from ...actors import local_heap
from ...actors.faults import catching_forgotten_awaits, located
from ...actors.process import ThreadSpec
from ...actors.thread import Thread
from ...actors.thread_actor import definition, live_out
from ...protocol.errors import InputError, ScenarioError
from ...protocol.lifecycle import Exit, life_cell
from ...protocol.safepoint import RemoveLocalHeap
from ...traces.events import Site
from ..ending import Ending
from ..watchdog import Overrun
from .cancellation import GONE, restore
from .loops import is_cancellation
from .post import Post
from .state import ENDED, LEAVING, LiveState, Mark
from .thread import LiveThread


def launch(post: Post, spec: ThreadSpec) -> None:
    """Give a declared thread a task. One that comes late joins the isolate by the protocol."""
    thread = LiveThread(spec, post)
    thread.site, thread.cancel_scope = definition(spec), CancelScope()
    if late := post.run.process.begun and spec.started and spec.registered:
        thread.is_parked, thread.has_local_heap = True, thread.is_main
    if not post.run.host.is_open:
        raise ScenarioError("the isolate's event loop is ending")
    post.run.admit(thread)
    post.run.host.spawn(partial(_live, thread, thread.cancel_scope, late), spec.name)


def _join_isolate(thread: LiveThread) -> Awaitable[None]:
    return thread.perform((local_heap.unpark if thread.is_main else local_heap.add)(thread))


async def _live(thread: LiveThread, scope: CancelScope, late: bool) -> None:
    run, spec, error = thread.run, thread.spec, None
    run.begin()
    thread.task = get_current_task()
    with scope, suppress(ScenarioError), catching_forgotten_awaits() as forgotten:
        try:
            if late:
                await _join_isolate(thread)
            run.returns[spec.name] = await live_out(thread, replace(spec, body=_tidy(thread)))
        except GeneratorExit:
            raise
        except BaseException as raised:
            error = raised
    thread.drop_cancelled()
    # It may have been interrupted after its last step.
    if error is None or run.process.cells[life_cell(spec.name)].ended:
        run.dismiss(thread)
    elif isinstance(error, Overrun):
        run.stop(Ending("inconclusive", str(error)))
    elif run.ending is None and not is_cancellation(error):
        if not isinstance(error, InputError):
            error.add_note(f"raised in thread {spec.name!r}")
        fault = located(error) if isinstance(error, InputError) else error
        run.stop_for(fault, f"thread {spec.name!r}")
    if forgotten:
        run.stop_for(ScenarioError(forgotten[0]), f"thread {spec.name!r}")
    with suppress(BaseException):  # A second cancellation: the task is ending anyway.
        await _retire(thread, error)


def _tidy(thread: LiveThread) -> Callable[..., Awaitable[object]]:
    """A thread's function. If that survives a cancellation, what it dropped is given back."""

    async def then_tidy(running: Awaitable[object]) -> object:
        result = await running
        if thread.was_interrupted:
            await _drop_all_but_local_heap(thread)
        return result

    def call(*args: object) -> Awaitable[object]:
        running = body(*args)
        return then_tidy(running) if isawaitable(running) else running

    body = thread.spec.body
    call.func = getattr(body, "func", body)  # type: ignore[attr-defined]  # For its line.
    return call


async def _drop_all_but_local_heap(thread: LiveThread) -> None:
    own = tuple(debt for debt in thread.debts if type(debt) is RemoveLocalHeap)
    await thread.recover(Mark(own, thread.is_parked), None)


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
        stand_in_for(thread.post, thread)


def _exit(thread: LiveThread) -> None:
    """The last step is taken at once, so that no cancellation can come between."""
    cell = life_cell(thread.name)
    if thread.phase is not ENDED and not thread.run.process.cells[cell].ended:
        thread.message = Exit(cell, None, True)
        thread.post.serve_now(thread)
        thread.message = None
    thread.run.dismiss(thread)


def stand_in_for(post: Post, thread: LiveState) -> None:
    """If a thread has not ended, let a task of the isolate wait for whatever is in its way."""
    if thread.phase is ENDED or not post.run.host.is_open:
        return post.run.dismiss(thread)
    thread.announce(None)
    stand_in = LiveThread(thread.spec, post, LEAVING)
    stand_in.site, stand_in.debts, stand_in.cause = thread.site, thread.debts, thread.cause
    stand_in.has_local_heap, stand_in.cancel_scope = thread.has_local_heap, CancelScope()
    post.run.dismiss(thread, successor=stand_in)
    post.run.host.spawn(partial(_leave, stand_in, stand_in.cancel_scope), thread.name)


async def _leave(stand_in: LiveThread, scope: CancelScope) -> None:
    with scope, suppress(BaseException):  # It is cancelled or ended only if it can never finish.
        await restore(stand_in, GONE)
        _exit(stand_in)
    stand_in.run.dismiss(stand_in)


class Attachment:
    """The `async with` block in which a user's task is a thread."""

    def __init__(self, post: Post, name: str, enrol: Callable[[], ThreadSpec], site: Site) -> None:
        self._post = post
        self._name = name
        self._enrol = enrol
        self._site = site
        self._catching = ExitStack()

    async def __aenter__(self) -> Thread:
        run, name = self._post.run, self._name
        # An earlier thread of this name may still be waiting to remove its LocalHeap.
        await run.watchers.until(
            lambda: name not in run.active or run.active[name].phase is not LEAVING
        )
        self._thread = thread = LiveThread(self._enrol(), self._post)
        thread.site, thread.attached_to = self._site, run.loop.current_task()
        thread.task = get_current_task()
        thread.is_parked, thread.has_local_heap = True, thread.is_main
        run.admit(thread)
        try:
            await _join_isolate(thread)
        except BaseException as error:
            await _retire(thread, error)
            raise
        self._catching.enter_context(catching_forgotten_awaits(attached=True))
        return thread.thread

    async def __aexit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        thread = self._thread
        try:
            with nullcontext() if error is None else suppress(ScenarioError):
                self._catching.close()
            if await thread.begin_leaving(error) and error is None:  # noqa: SIM102
                if thread.can_leave_as_usual(None):
                    await self._detach(thread)
                    return _exit(thread)
        except BaseException as raised:
            await _retire(thread, raised)
            raise
        await _retire(thread, error)

    async def _detach(self, thread: LiveThread) -> None:
        thread.check_awaited()
        thread.site, thread.source = self._site, None
        if not thread.is_main and not thread.is_parked:
            await thread.fail("state", "a background thread must end Parked")
        await _drop_all_but_local_heap(thread)
        if not thread.is_parked:
            await local_heap.park(thread)
        if thread.debts:
            await local_heap.remove(thread)
        if thread.interrupt is not None:
            raise thread.interrupt

    def __enter__(self) -> None:
        raise ScenarioError("`attach` needs `async with`, not `with`")

    def __exit__(self, *exc_info: object) -> None: ...
