"""IsolateSafepoint: its barrier, and its list of LocalHeaps."""

from typing import ClassVar

from .message import Answer, Cells, Messages, Order, SafepointMessage, check, sibling
from .mutex import owners
from .thread_state import PARKED, SAFEPOINT_REQUESTED, state_cell
from .values import Record, Value

BARRIER = "barrier"
LOCAL_HEAPS = "local_heaps"
LOCAL_HEAPS_MUTEX = "mutex:local_heaps_mutex"


class Barrier(Record, frozen=True):
    armed: bool = False
    stopped: int = 0


class LocalHeaps(Record, frozen=True):
    """Guarded by local_heaps_mutex. The newest thread is first, so main is last."""

    threads: tuple[str, ...]
    active_safepoint_scopes: int = 0
    thread_fields: ClassVar[tuple[str, ...]] = ("threads",)


class Arm(SafepointMessage, frozen=True):
    v8: ClassVar[str] = "IsolateSafepoint::Barrier::Arm"

    def rule(self, barrier: Barrier) -> Answer:
        check(not barrier.armed, "the barrier is armed already")
        return Barrier(True), None


class Disarm(SafepointMessage, frozen=True):
    v8: ClassVar[str] = "IsolateSafepoint::Barrier::Disarm"

    def rule(self, barrier: Barrier) -> Answer:
        check(barrier.armed, "the barrier is not armed")
        return Barrier(), None


class WaitUntilRunningThreadsInSafepoint(SafepointMessage, frozen=True):
    running: int
    v8: ClassVar[str] = "IsolateSafepoint::Barrier::WaitUntilRunningThreadsInSafepoint"
    read_only: ClassVar[bool] = True

    def rule(self, barrier: Barrier) -> Answer:
        check(barrier.armed, "the barrier is not armed")
        if barrier.stopped < self.running:
            return None
        check(barrier.stopped == self.running, "more threads stopped than were Running")
        return barrier, None

    def waits_for(self, cells: Cells) -> tuple[str, ...]:
        return tuple(
            thread
            for thread in cells[sibling(self.cell, LOCAL_HEAPS)].threads
            if cells[state_cell(thread)] & (PARKED | SAFEPOINT_REQUESTED) == SAFEPOINT_REQUESTED
        )


class NotifyPark(SafepointMessage, frozen=True):
    v8: ClassVar[str] = "IsolateSafepoint::Barrier::NotifyPark"
    commutative: ClassVar[bool] = True

    def rule(self, barrier: Barrier) -> Answer:
        check(barrier.armed, "a thread reported to a barrier that is not armed")
        return Barrier(True, barrier.stopped + 1), None


class NotifyStopped(NotifyPark, frozen=True):
    """The first half of V8's WaitInSafepoint. Its condition wait releases the mutex."""

    v8: ClassVar[str] = "IsolateSafepoint::Barrier::WaitInSafepoint"


class WaitInUnpark(SafepointMessage, frozen=True):
    v8: ClassVar[str] = "IsolateSafepoint::Barrier::WaitInUnpark"
    orders: ClassVar[Order] = "acquire"
    read_only: ClassVar[bool] = True

    def rule(self, barrier: Barrier) -> Answer:
        return None if barrier.armed else (barrier, None)

    def waits_for(self, cells: Cells) -> tuple[str, ...]:
        return owners(cells[sibling(self.cell, LOCAL_HEAPS_MUTEX)])


class WaitInSafepoint(WaitInUnpark, frozen=True):
    v8: ClassVar[str] = "IsolateSafepoint::Barrier::WaitInSafepoint"


class EnterSafepointScope(SafepointMessage, frozen=True):
    """Replies with the threads to stop, or with None in a nested scope."""

    v8: ClassVar[str] = "IsolateSafepoint::EnterLocalSafepointScope"

    def rule(self, heaps: LocalHeaps) -> Answer:
        scopes = heaps.active_safepoint_scopes + 1
        return LocalHeaps(heaps.threads, scopes), (heaps.threads if scopes == 1 else None)

    def undo(self, reply: Value) -> Messages:
        return (LeaveSafepointScope(self.cell),)


class LeaveSafepointScope(SafepointMessage, frozen=True):
    """Replies with the threads to release, or with None in a nested scope."""

    v8: ClassVar[str] = "IsolateSafepoint::LeaveLocalSafepointScope"

    def rule(self, heaps: LocalHeaps) -> Answer:
        scopes = heaps.active_safepoint_scopes - 1
        check(scopes >= 0, "no safepoint scope is open")
        return LocalHeaps(heaps.threads, scopes), (None if scopes else heaps.threads)


class AddLocalHeap(SafepointMessage, frozen=True):
    owner: str
    v8: ClassVar[str] = "IsolateSafepoint::AddLocalHeap"
    thread_fields: ClassVar[tuple[str, ...]] = ("owner",)

    def rule(self, heaps: LocalHeaps) -> Answer:
        check(not heaps.active_safepoint_scopes, "the LocalHeaps cannot change in a safepoint")
        check(self.owner not in heaps.threads, "a thread has at most one LocalHeap", "state")
        return LocalHeaps((self.owner, *heaps.threads)), None

    def undo(self, reply: Value) -> Messages:
        return (RemoveLocalHeap(self.cell, self.owner, True),)


class RemoveLocalHeap(SafepointMessage, frozen=True):
    owner: str
    parked: bool
    v8: ClassVar[str] = "IsolateSafepoint::RemoveLocalHeap"
    thread_fields: ClassVar[tuple[str, ...]] = ("owner",)

    def rule(self, heaps: LocalHeaps) -> Answer:
        check(self.parked, "a LocalHeap must be Parked when it is removed", "state")
        check(not heaps.active_safepoint_scopes, "the LocalHeaps cannot change in a safepoint")
        check(self.owner in heaps.threads, "the thread has no LocalHeap", "state")
        index = heaps.threads.index(self.owner)
        return LocalHeaps(heaps.threads[:index] + heaps.threads[index + 1 :]), None
