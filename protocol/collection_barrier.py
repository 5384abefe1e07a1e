"""CollectionBarrier: how a background thread asks main for a collection, and waits for it."""

from typing import ClassVar

from msgspec.structs import replace

from .message import Answer, Cells, Order, SafepointMessage, sibling
from .values import Record

COLLECTION_BARRIER = "collection_barrier"


class CollectionBarrier(Record, frozen=True):
    collection_requested: bool = False
    block_for_collection: bool = False
    collection_performed: bool = False
    shutdown_requested: bool = False
    # Only the later barrier, of requested_gc.py, sets this.
    last_resort_requested: bool = False


class TryRequestGC(SafepointMessage, frozen=True):
    v8: ClassVar[str] = "CollectionBarrier::TryRequestGC"
    commutative: ClassVar[bool] = True

    def rule(self, barrier: CollectionBarrier) -> Answer:
        if barrier.shutdown_requested:
            return barrier, False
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
        return CollectionBarrier(False, False, True, barrier.shutdown_requested), None


class CancelCollectionAndResumeThreads(SafepointMessage, frozen=True):
    v8: ClassVar[str] = "CollectionBarrier::CancelCollectionAndResumeThreads"

    def rule(self, barrier: CollectionBarrier) -> Answer:
        return CollectionBarrier(False, False, False, barrier.shutdown_requested), None


class NotifyShutdownRequested(SafepointMessage, frozen=True):
    v8: ClassVar[str] = "CollectionBarrier::NotifyShutdownRequested"

    def rule(self, barrier: CollectionBarrier) -> Answer:
        return replace(barrier, shutdown_requested=True), None
