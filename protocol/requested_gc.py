"""The CollectionBarrier from Node 26 on: one bit for each kind of collection wanted.

It shares the earlier barrier's cell, where `collection_requested` is the bit for kMajor, and its
rules for cancellation and shutdown.
"""

from typing import ClassVar

from msgspec.structs import replace

from .collection_barrier import AwaitCollection, CollectionBarrier, RequestedGCKind
from .message import Answer, Order, SafepointMessage


class TryRequestGCKind(SafepointMessage, frozen=True):
    """Replies whether no request of this kind or higher was pending, or None after shutdown."""

    wanted: RequestedGCKind
    v8: ClassVar[str] = "CollectionBarrier::TryRequestGC"

    def rule(self, barrier: CollectionBarrier) -> Answer:
        if barrier.shutdown_requested:
            return barrier, None
        first = not barrier.last_resort_requested and not barrier.has(self.wanted)
        barrier = barrier.start_timer(self.wanted, first)
        if self.wanted == "major":
            return replace(barrier, collection_requested=True), first
        return replace(barrier, last_resort_requested=True), first


class IsStillRequested(SafepointMessage, frozen=True):
    wanted: RequestedGCKind
    v8: ClassVar[str] = "CollectionBarrier::AwaitCollectionBackground"
    read_only: ClassVar[bool] = True

    def rule(self, barrier: CollectionBarrier) -> Answer:
        if barrier.shutdown_requested or not barrier.has(self.wanted):
            return barrier, False
        barrier.check_timer(self.wanted, "AwaitCollectionBackground")
        return barrier, True


class AwaitCollectionOfKind(AwaitCollection, frozen=True):
    wanted: RequestedGCKind

    def rule(self, barrier: CollectionBarrier) -> Answer:
        if not barrier.has(self.wanted):
            return barrier, barrier.collection_performed
        return (barrier, False) if barrier.shutdown_requested else None


class RequestedGC(SafepointMessage, frozen=True):
    """Replies with the highest kind that is pending, or with None."""

    v8: ClassVar[str] = "CollectionBarrier::RequestedGC"
    synchronises: ClassVar[Order | None] = "none"  # A relaxed load, outside the mutex.
    read_only: ClassVar[bool] = True

    def rule(self, barrier: CollectionBarrier) -> Answer:
        if barrier.last_resort_requested:
            return barrier, "last resort"
        return barrier, "major" if barrier.collection_requested else None


class ResumeThreadsAwaitingKind(SafepointMessage, frozen=True):
    """Clears this kind and any lower one."""

    wanted: RequestedGCKind
    v8: ClassVar[str] = "CollectionBarrier::ResumeThreadsAwaitingCollection"

    def rule(self, barrier: CollectionBarrier) -> Answer:
        return replace(
            barrier.collected(self.wanted),
            collection_requested=False,
            last_resort_requested=barrier.last_resort_requested and self.wanted == "major",
            collection_performed=barrier.collection_performed or barrier.has(self.wanted),
        ), None
