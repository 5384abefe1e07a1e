"""A LocalHeap's atomic byte, and every operation on it.

Only the owner changes Parked. Only a safepoint's initiator sets and clears SafepointRequested. Any
thread may set CollectionRequested on main, and only the end of a collection clears it.
"""

from enum import IntFlag
from typing import ClassVar

from .message import Answer, Order, SafepointMessage, check

# Cells hold plain integers: arithmetic on an IntFlag is many times slower.
RUNNING = 0
PARKED = 1
SAFEPOINT_REQUESTED = 2
COLLECTION_REQUESTED = 4


class ThreadState(IntFlag):
    """The byte, for people to read and compare."""

    Running = RUNNING
    Parked = PARKED
    SafepointRequested = SAFEPOINT_REQUESTED
    CollectionRequested = COLLECTION_REQUESTED

    @property
    def is_parked(self) -> bool:
        return bool(self & PARKED)

    def __str__(self) -> str:
        names = [str(flag.name) for flag in self]
        return "+".join(names if self.is_parked else ["Running", *names])


def state_cell(thread: str) -> str:
    return f"state:{thread}"


class Park(SafepointMessage, frozen=True):
    """Compare and swap `flags` to Parked + `flags`. Replies with the byte that it saw."""

    flags: int = RUNNING
    v8: ClassVar[str] = "LocalHeap::Park"

    def rule(self, state: int) -> Answer:
        check(not state & PARKED, "Park needs a Running thread; parking is not counted", "state")
        return (state | PARKED if state == self.flags else state), state


class Unpark(SafepointMessage, frozen=True):
    """Compare and swap Parked + `flags` to `flags`. Replies with the byte that it saw."""

    flags: int = RUNNING
    v8: ClassVar[str] = "LocalHeap::Unpark"

    def rule(self, state: int) -> Answer:
        check(state & PARKED, "Unpark needs a Parked thread; unparking is not counted", "state")
        return (self.flags if state == self.flags | PARKED else state), state


class Poll(SafepointMessage, frozen=True):
    """Load the byte. V8 loads it twice, but no flag of a Running thread clears in between."""

    v8: ClassVar[str] = "LocalHeap::Safepoint"
    orders: ClassVar[Order] = "acquire"
    synchronises: ClassVar[Order | None] = "none"  # The load is relaxed.
    read_only: ClassVar[bool] = True

    def rule(self, state: int) -> Answer:
        return state, state


class SetParked(SafepointMessage, frozen=True):
    """Stop for a safepoint that has counted this thread."""

    main: bool
    v8: ClassVar[str] = "AtomicThreadState::SetParked"

    def rule(self, state: int) -> Answer:
        check(not state & PARKED, "a thread that stops for a safepoint must be Running")
        check(state & SAFEPOINT_REQUESTED, "a thread stops only for a safepoint that asked it to")
        _check_collection_request(state, self.main)
        return state | PARKED, state


class SetSafepointRequested(SafepointMessage, frozen=True):
    main: bool
    v8: ClassVar[str] = "IsolateSafepoint::SetSafepointRequestedFlags"

    def rule(self, state: int) -> Answer:
        check(not state & SAFEPOINT_REQUESTED, "SafepointRequested is set already")
        _check_collection_request(state, self.main)
        return state | SAFEPOINT_REQUESTED, state


class ClearSafepointRequested(SafepointMessage, frozen=True):
    main: bool
    v8: ClassVar[str] = "IsolateSafepoint::ClearSafepointRequestedFlags"

    def rule(self, state: int) -> Answer:
        check(state & PARKED, "every thread must stay Parked until its safepoint ends")
        check(state & SAFEPOINT_REQUESTED, "SafepointRequested is not set")
        _check_collection_request(state, self.main)
        return state & ~SAFEPOINT_REQUESTED, None


class WithdrawSafepointRequested(SafepointMessage, frozen=True):
    """Not V8's, where nothing cancels a thread: a live initiator gives up on a Running one."""

    def rule(self, state: int) -> Answer:
        check(state & SAFEPOINT_REQUESTED, "SafepointRequested is not set")
        return state & ~SAFEPOINT_REQUESTED, None


class SetCollectionRequested(SafepointMessage, frozen=True):
    v8: ClassVar[str] = "Heap::CollectGarbageFromAnyThread"

    def rule(self, state: int) -> Answer:
        return state | COLLECTION_REQUESTED, state


class ClearCollectionRequested(SafepointMessage, frozen=True):
    v8: ClassVar[str] = "Heap::GarbageCollectionEpilogueInSafepoint"

    def rule(self, state: int) -> Answer:
        check(not state & PARKED, "the main thread must be Running during a collection")
        return state & ~COLLECTION_REQUESTED, None


def _check_collection_request(state: int, main: bool) -> None:
    check(main or not state & COLLECTION_REQUESTED, "only a main thread has CollectionRequested")
