"""What a thread has taken and must give back, and how to give it back after a cancellation.

An operation is cut short only where it has to wait. So undoing it is always the same job: send
the messages that bring the thread back to a Mark.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from ...actors import local_heap
from ...protocol.global_safepoint import EnterGlobalSafepointScope, LeaveGlobalSafepointScope
from ...protocol.handles import AttachPersistentHandles, DetachPersistentHandles
from ...protocol.heap import AddGCEpilogueCallback, RemoveGCEpilogueCallback
from ...protocol.jobs import EndCompileTask, ExecutedJob, NextJob, QueueFinishedJob
from ...protocol.message import Message, sibling
from ...protocol.mutex import Lock, TryLock, Unlock
from ...protocol.safepoint import (
    BARRIER,
    AddLocalHeap,
    Disarm,
    EnterSafepointScope,
    LeaveSafepointScope,
    NotifyPark,
    RemoveLocalHeap,
)
from ...protocol.thread_state import (
    PARKED,
    SAFEPOINT_REQUESTED,
    ClearSafepointRequested,
    Park,
    Poll,
    SetParked,
    WithdrawSafepointRequested,
    state_cell,
)
from ...protocol.values import Value
from ...protocol.waits import (
    AcquireSemaphore,
    AwaitSignal,
    BeginWait,
    NotifyOne,
    ReleaseSemaphore,
)
from ...protocol.worker_pool import AwaitDrain, BeginDrain, FinishWorkerTask, TakeWorkerTask
from .status import ANSWERED, HELD

if TYPE_CHECKING:
    from .thread import LiveThread

# The messages that would give back what a thread holds, oldest first.
Ledger = tuple[Message, ...]


class Mark(NamedTuple):
    held: Ledger
    parked: bool
    no_safepoints: int = 0


GONE = Mark((), True)


class Refused(Exception):
    """A rule has refused a step of a clean-up. The remaining steps are still worth taking."""


_UNDO: dict[type[Message], Callable[[Any, Value], Message | None]] = {
    Lock: lambda m, reply: Unlock(m.cell, m.owner),
    TryLock: lambda m, reply: Unlock(m.cell, m.owner) if reply else None,
    EnterSafepointScope: lambda m, reply: LeaveSafepointScope(m.cell),
    EnterGlobalSafepointScope: lambda m, reply: LeaveGlobalSafepointScope(m.cell),
    AddLocalHeap: lambda m, reply: RemoveLocalHeap(m.cell, m.owner, True),
    AddGCEpilogueCallback: lambda m, reply: RemoveGCEpilogueCallback(m.cell, m.task, False),
    AttachPersistentHandles: lambda m, reply: DetachPersistentHandles(m.cell, m.owner),
    AcquireSemaphore: lambda m, reply: ReleaseSemaphore(m.cell) if reply else None,
    BeginWait: lambda m, reply: AwaitSignal(m.cell, m.owner, 0.0),
    BeginDrain: lambda m, reply: None if reply else AwaitDrain(m.cell, m.owner, 0.0),
    TakeWorkerTask: lambda m, reply: FinishWorkerTask(m.cell, m.owner) if reply else None,
}
ACCOUNTED = frozenset(_UNDO) | {
    *(Unlock, LeaveSafepointScope, LeaveGlobalSafepointScope, RemoveLocalHeap),
    *(RemoveGCEpilogueCallback, DetachPersistentHandles, ReleaseSemaphore),
    *(AwaitSignal, AwaitDrain, FinishWorkerTask),
    *(NextJob, QueueFinishedJob, EndCompileTask),
}


def account(held: Ledger, message: Message, reply: Value) -> Ledger:
    """The ledger after a message of an ACCOUNTED kind has been answered."""
    if undo := _UNDO.get(type(message)):
        return held if (entry := undo(message, reply)) is None else (*held, entry)
    if isinstance(message, NextJob):
        ends = () if reply is None else (EndCompileTask(message.cell), _declined(message, reply))
        return (*held, *ends)
    if isinstance(message, QueueFinishedJob):
        message = _declined(message, message.job)
    elif isinstance(message, AwaitSignal | AwaitDrain):
        message = type(message)(message.cell, message.owner, 0.0)
    return _without(held, message)


def _declined(message: Message, job: Any) -> QueueFinishedJob:
    """A cancelled job still goes back to main, which has marked its function as being compiled."""
    return QueueFinishedJob(message.cell, ExecutedJob(job.number, None, reason="cancelled"))


def keep_permits(held: Ledger) -> Ledger:
    """A semaphore's permit is given back only if the operation that won it is cancelled."""
    return held[:-1] if held and type(held[-1]) is ReleaseSemaphore else held


def _without(held: Ledger, entry: Message) -> Ledger:
    for index in range(len(held) - 1, -1, -1):
        if held[index] == entry:
            return held[:index] + held[index + 1 :]
    return held


def surplus(held: Ledger, kept: Ledger) -> list[Message]:
    """What is in `held` and not in `kept`, newest first."""
    extra = list(held)
    for entry in kept:
        if entry in extra:
            extra.remove(entry)
    return extra[::-1]


async def restore(thread: "LiveThread", mark: Mark) -> None:
    """Bring a thread to a mark. All that others might need is given back before any wait."""
    thread.is_parked = bool(thread.run.process.cells[thread.state_cell] & PARKED)
    thread.restoring, thread.no_safepoints = True, 0
    try:
        with thread.ignore_local_gc_requests():
            await _restore(thread, mark)
        thread.owed = None
    finally:
        thread.restoring = False
        thread.is_parked, thread.no_safepoints = mark.parked, mark.no_safepoints


async def _restore(thread: "LiveThread", mark: Mark) -> None:
    may_wait = (RemoveGCEpilogueCallback, RemoveLocalHeap)
    for entry in sorted(surplus(thread.held, mark.held), key=lambda e: isinstance(e, may_wait)):
        try:
            await _give_back(thread, entry)
        except Refused:
            thread.held = _without(thread.held, entry)
    with suppress(Refused):
        if mark.parked:
            await _become(thread, parked=True)
        # A condition's wait has let go of its mutex.
        for entry in surplus(mark.held, thread.held):
            if type(entry) is Unlock and entry not in thread.held:
                await thread.exchange(Lock(entry.cell, entry.owner, False))
        await _become(thread, parked=mark.parked)


async def _become(thread: "LiveThread", *, parked: bool) -> None:
    if thread.is_parked != parked:
        await (local_heap.park if parked else local_heap.unpark)(thread)


async def _give_back(thread: "LiveThread", entry: Message) -> None:
    if isinstance(entry, RemoveLocalHeap):
        await _become(thread, parked=True)
        return await local_heap.remove(thread)
    if isinstance(entry, RemoveGCEpilogueCallback):
        await _become(thread, parked=False)
    reply = await thread.exchange(entry)
    if isinstance(entry, LeaveSafepointScope) and reply is not None:
        await _call_off(thread, sibling(entry.cell, BARRIER), reply)
    elif isinstance(entry, AwaitSignal) and reply:
        await thread.exchange(NotifyOne(entry.cell))  # The signal goes to another sleeper.
    elif isinstance(entry, DetachPersistentHandles):
        thread.has_persistent_handles = False


async def _call_off(thread: "LiveThread", barrier: str, names: tuple[str, ...]) -> None:
    """End a safepoint, whether or not every thread has stopped for it."""
    run = thread.run
    for name in names:
        cell = state_cell(name)
        if not run.process.cells[cell] & SAFEPOINT_REQUESTED:
            continue
        # A thread that has seen its flag will report to the barrier, which must still be armed.
        while (other := run.active.get(name)) is not None and _is_reporting(other):
            if other.status is HELD:
                run.services.serve_now(other)
            await thread.pass_turn()
        if run.process.cells[cell] & PARKED:
            await thread.exchange(ClearSafepointRequested(cell, name == sibling(cell, "main")))
        else:
            # Not through the mailbox, where a poll might be ahead of it.
            await thread.exchange(WithdrawSafepointRequested(cell), run.services.serve_now)
    if run.process.cells[barrier].armed:
        await thread.exchange(Disarm(barrier))


def _is_reporting(thread: "LiveThread") -> bool:
    message = thread.message
    if thread.status is ANSWERED and isinstance(message, Park | Poll):
        return bool(thread.reply & (PARKED | SAFEPOINT_REQUESTED) == SAFEPOINT_REQUESTED)
    return isinstance(message, SetParked | NotifyPark)
