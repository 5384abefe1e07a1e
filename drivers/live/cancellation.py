"""Undoing a cancelled operation, so that it either happens or raises and changes nothing.

V8 never cancels a thread, but a task may be cancelled at any await. Three rules make that safe.

1. A cancellation is put off while a message is being answered. It is raised only where the thread
   would have to wait, or when the operation ends. So the thread always knows what has happened.
2. A thread keeps its debts: for each message that took something, the message that gives it back
   (the trait `undo`). Debts and the Parked bit make a Mark. Every operation and scope notes the
   Mark at which it began, so undoing any of them is one job: send what leads back to that Mark.
3. Undoing waits for nobody, or a timeout could not end a deadlock. What would need a wait is
   `owed`. The thread catches up before its next operation; if its task has moved on, a stand-in
   does.

Say that a Running thread is cancelled in `parked_lock(m)`, during a safepoint:

    message                phase        debts
    TryLock m: busy        STARTING     -           the Mark is: Running, no debts
    Park                   ACTIVE       -
    Lock m                 ACTIVE       Unlock m
    Unpark, WaitInUnpark   ACTIVE       Unlock m    it must wait, so the cancellation is raised
    Unlock m               UNDOING      -           others may need m, so that comes first
    Unpark, WaitInUnpark   UNDOING      -           it must wait: the Mark is owed, and it raises
    Unpark                 CATCHING_UP  -           at its next operation, which may wait
"""

from contextlib import suppress

from ...actors import local_heap
from ...protocol.handles import DetachPersistentHandles
from ...protocol.heap import RemoveGCEpilogueCallback
from ...protocol.message import Message, sibling
from ...protocol.mutex import Lock, Unlock
from ...protocol.safepoint import BARRIER, Disarm, LeaveSafepointScope, NotifyPark, RemoveLocalHeap
from ...protocol.thread_state import (
    COLLECTION_REQUESTED,
    PARKED,
    SAFEPOINT_REQUESTED,
    ClearSafepointRequested,
    Park,
    Poll,
    SetParked,
    WithdrawSafepointRequested,
    state_cell,
)
from ...protocol.versions import patched
from ...protocol.waits import AwaitSignal, NotifyOne
from .debts import surplus, without
from .messaging import LiveEndpoint, Refused
from .state import ANSWERED, HELD, LiveState, Mark

# The Mark of a thread that has given back everything.
GONE = Mark((), True)


async def restore(thread: LiveEndpoint, mark: Mark) -> None:
    """Bring a thread to a mark. All that others might need is given back before any wait."""
    thread.is_parked = bool(thread.run.process.cells[thread.state_cell] & PARKED)
    thread.owed, thread.no_safepoints = mark, 0
    try:
        with thread.ignore_local_gc_requests():
            await _restore(thread, mark)
        thread.owed = None
    finally:
        thread.is_parked, thread.no_safepoints = mark.parked, mark.no_safepoints


async def _restore(thread: LiveEndpoint, mark: Mark) -> None:
    may_wait = (RemoveGCEpilogueCallback, RemoveLocalHeap)
    for debt in sorted(surplus(thread.debts, mark.debts), key=lambda d: isinstance(d, may_wait)):
        try:
            await _repay(thread, debt)
        except Refused:
            thread.debts = without(thread.debts, debt)
    with suppress(Refused):
        if mark.parked:
            await _become(thread, parked=True)
        # A condition's wait has let go of its mutex.
        for debt in surplus(mark.debts, thread.debts):
            if type(debt) is Unlock and debt not in thread.debts:
                await thread.exchange(Lock(debt.cell, debt.owner, False))
        await _become(thread, parked=mark.parked)
        _keep_park_from_spinning(thread)


def _keep_park_from_spinning(thread: LiveEndpoint) -> None:
    """A cancellation may leave CollectionRequested with no request, on which Node 26's Park spins.

    That would be our fault and not V8's, so from now on the bit means a collection, as in Node 24.
    Putting the request back instead would send a waiter that has just been woken back to sleep.
    """
    if thread.run.process.cells[thread.state_cell] & COLLECTION_REQUESTED:
        thread.isolate.version = patched(thread.isolate.version, "collect-anyway")


async def _become(thread: LiveEndpoint, *, parked: bool) -> None:
    if thread.is_parked != parked:
        await (local_heap.park if parked else local_heap.unpark)(thread)


async def _repay(thread: LiveEndpoint, debt: Message) -> None:
    if isinstance(debt, RemoveLocalHeap):
        await _become(thread, parked=True)
        return await local_heap.remove(thread)
    if isinstance(debt, RemoveGCEpilogueCallback):
        await _become(thread, parked=False)
    reply = await thread.exchange(debt)
    if isinstance(debt, LeaveSafepointScope) and reply is not None:
        await _call_off(thread, sibling(debt.cell, BARRIER), reply)
    elif isinstance(debt, AwaitSignal) and reply:
        await thread.exchange(NotifyOne(debt.cell))  # The signal goes to another sleeper.
    elif isinstance(debt, DetachPersistentHandles):
        thread.has_persistent_handles = False


async def _call_off(thread: LiveEndpoint, barrier: str, names: tuple[str, ...]) -> None:
    """End a safepoint, whether or not every thread has stopped for it."""
    cells, post = thread.run.process.cells, thread.post
    for name in names:
        cell = state_cell(name)
        if not cells[cell] & SAFEPOINT_REQUESTED:
            continue
        # A thread that has seen its flag will report to the barrier, which must still be armed.
        while (other := thread.run.active.get(name)) is not None and _is_reporting(other):
            if other.status is HELD:
                post.serve_now(other)
            await thread.outlast(thread.turn())
        if cells[cell] & PARKED:
            await thread.exchange(ClearSafepointRequested(cell, name == sibling(cell, "main")))
        else:
            # Not through the mailbox, where a poll might be ahead of it.
            await thread.exchange(WithdrawSafepointRequested(cell), post.serve_now)
    if cells[barrier].armed:
        await thread.exchange(Disarm(barrier))


def _is_reporting(thread: LiveState) -> bool:
    message = thread.message
    if thread.status is ANSWERED and isinstance(message, Park | Poll):
        return bool(thread.reply & (PARKED | SAFEPOINT_REQUESTED) == SAFEPOINT_REQUESTED)
    return isinstance(message, SetParked | NotifyPark)
