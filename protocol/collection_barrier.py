"""CollectionBarrier: how a background thread asks main for a collection, and waits for it.

The messages here are those of Node 24 and before; requested_gc.py has what Node 26 changes.

V8 times how long a request waits, and CHECKs the timer, so a statistic can abort the process. A
collection stops the timer as it begins. Here that is part of the step that resumes the waiters,
since every thread that could touch the barrier in between is stopped.
"""

from typing import ClassVar, Literal, Self

from msgspec.structs import replace

from .errors import Violation
from .message import Answer, Cells, Order, SafepointMessage, check, sibling
from .values import Record

COLLECTION_BARRIER = "collection_barrier"

RequestedGCKind = Literal["major", "last resort"]


class CollectionBarrier(Record, frozen=True):
    """The barrier without its timers, as the traces of safepoint 0.1 hold it."""

    collection_requested: bool = False
    block_for_collection: bool = False
    collection_performed: bool = False
    shutdown_requested: bool = False
    # Only requested_gc.py sets this.
    last_resort_requested: bool = False

    def has(self, kind: RequestedGCKind) -> bool:
        return self.collection_requested if kind == "major" else self.last_resort_requested

    def start_timer(self, kind: RequestedGCKind, first: bool) -> Self:
        """`first` says that no request of this kind or a higher one was pending."""
        return self

    def check_timer(self, kind: RequestedGCKind, function: str) -> None:
        pass

    def stop_timers(self, *kinds: RequestedGCKind) -> Self:
        return self

    def collected(self, kind: RequestedGCKind) -> Self:
        if self.has(kind):
            self.check_timer(kind, "StopTimeToCollectionTimer")
        return self.stop_timers(kind)


class TimedCollectionBarrier(CollectionBarrier, frozen=True):
    # The kinds of request whose timer runs.
    timers: tuple[str, ...] = ()
    # V8's fix: a request starts its timer even if it is not the first.
    always_starts_timer: bool = False

    def start_timer(self, kind: RequestedGCKind, first: bool) -> Self:
        if self.always_starts_timer:
            first = kind not in self.timers
        if not first:
            return self
        check(kind not in self.timers, f"TryRequestGC finds the {kind} timer running already")
        return replace(self, timers=tuple(sorted((*self.timers, kind))))

    def check_timer(self, kind: RequestedGCKind, function: str) -> None:
        if kind not in self.timers:
            cause = "shutdown has stopped it" if self.shutdown_requested else "nobody started it"
            rule = f"{function} CHECKs that the timer of the {kind} request runs, but {cause}"
            raise Violation("invariant", rule)

    def stop_timers(self, *kinds: RequestedGCKind) -> Self:
        if not self.timers:
            return self
        return replace(self, timers=tuple(kind for kind in self.timers if kind not in kinds))


class TryRequestGC(SafepointMessage, frozen=True):
    v8: ClassVar[str] = "CollectionBarrier::TryRequestGC"
    commutative: ClassVar[bool] = True

    def rule(self, barrier: CollectionBarrier) -> Answer:
        if barrier.shutdown_requested:
            return barrier, False
        barrier = barrier.start_timer("major", not barrier.collection_requested)
        return replace(barrier, collection_requested=True), True


class WasGCRequested(SafepointMessage, frozen=True):
    v8: ClassVar[str] = "CollectionBarrier::WasGCRequested"
    orders: ClassVar[Order] = "acquire"
    read_only: ClassVar[bool] = True

    def rule(self, barrier: CollectionBarrier) -> Answer:
        return barrier, barrier.collection_requested


class BlockForCollection(SafepointMessage, frozen=True):
    """Replies whether this is the first waiter, or with None if the request has lapsed."""

    v8: ClassVar[str] = "CollectionBarrier::AwaitCollectionBackground"

    def rule(self, barrier: CollectionBarrier) -> Answer:
        if barrier.shutdown_requested or not barrier.collection_requested:
            return barrier, None
        barrier.check_timer("major", "AwaitCollectionBackground")
        return replace(barrier, block_for_collection=True), not barrier.block_for_collection


class AwaitCollection(SafepointMessage, frozen=True):
    """Replies whether a collection ran."""

    v8: ClassVar[str] = "CollectionBarrier::AwaitCollectionBackground"
    read_only: ClassVar[bool] = True

    def rule(self, barrier: CollectionBarrier) -> Answer:
        if not barrier.block_for_collection:
            return barrier, barrier.collection_performed
        return (barrier, False) if barrier.shutdown_requested else None

    def waits_for(self, cells: Cells) -> tuple[str, ...]:
        return (sibling(self.cell, "main"),)


class ResumeThreadsAwaitingCollection(SafepointMessage, frozen=True):
    v8: ClassVar[str] = "CollectionBarrier::ResumeThreadsAwaitingCollection"

    def rule(self, barrier: CollectionBarrier) -> Answer:
        return _without_requests(barrier.collected("major"), True), None


class CancelCollectionAndResumeThreads(SafepointMessage, frozen=True):
    v8: ClassVar[str] = "CollectionBarrier::CancelCollectionAndResumeThreads"

    def rule(self, barrier: CollectionBarrier) -> Answer:
        return _without_requests(barrier.stop_timers("major", "last resort"), False), None


class NotifyShutdownRequested(SafepointMessage, frozen=True):
    v8: ClassVar[str] = "CollectionBarrier::NotifyShutdownRequested"

    def rule(self, barrier: CollectionBarrier) -> Answer:
        return replace(barrier.stop_timers("major", "last resort"), shutdown_requested=True), None


def _without_requests(barrier: CollectionBarrier, performed: bool) -> CollectionBarrier:
    return replace(
        barrier,
        collection_requested=False,
        last_resort_requested=False,
        block_for_collection=False,
        collection_performed=performed,
    )
