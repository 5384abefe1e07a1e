"""The heap as a whole: allocation, collection, and the raw pointers that a collection spoils."""

from typing import ClassVar

from msgspec.structs import replace

from .message import Answer, Messages, Order, SafepointMessage, check
from .values import Record, Value

HEAP = "heap"


class Heap(Record, frozen=True):
    collecting: bool = False
    # Sizes are counted only under a hard limit; otherwise no loop that allocates would repeat.
    limit: int | None = None
    retained: int = 0
    garbage: int = 0
    # The threads that have taken a raw pointer since objects last moved. A count of collections
    # would say the same, but would keep every loop that collects from repeating.
    pointers: tuple[str, ...] = ()
    epilogue_callbacks: tuple[str, ...] = ()
    thread_fields: ClassVar[tuple[str, ...]] = ("pointers",)


def _check_access(heap: Heap, parked: bool) -> None:
    check(not parked, "a Parked thread must not touch the heap", "state")
    check(not heap.collecting, "the heap is used while the collector moves it")


class AccessHeap(SafepointMessage, frozen=True):
    parked: bool
    orders: ClassVar[Order] = "none"
    read_only: ClassVar[bool] = True

    def rule(self, heap: Heap) -> Answer:
        _check_access(heap, self.parked)
        return heap, None


class Allocate(SafepointMessage, frozen=True):
    """Replies whether there was room below the hard limit."""

    size: int
    retain: bool
    parked: bool
    v8: ClassVar[str] = "HeapAllocator::AllocateRaw"
    orders: ClassVar[Order] = "none"

    def rule(self, heap: Heap) -> Answer:
        _check_access(heap, self.parked)
        if heap.limit is None:
            return heap, True
        if heap.retained + heap.garbage + self.size > heap.limit:
            return heap, False
        if self.retain:
            return replace(heap, retained=heap.retained + self.size), True
        return replace(heap, garbage=heap.garbage + self.size), True


class BeginCollection(SafepointMessage, frozen=True):
    reason: str
    v8: ClassVar[str] = "Heap::PerformGarbageCollection"

    def rule(self, heap: Heap) -> Answer:
        check(not heap.collecting, "a collection is under way already")
        return replace(heap, collecting=True), None


class EndCollection(SafepointMessage, frozen=True):
    """Every object has moved. Replies with the epilogue callbacks to run."""

    v8: ClassVar[str] = "Heap::PerformGarbageCollection"
    cost: ClassVar[int] = 100

    def rule(self, heap: Heap) -> Answer:
        check(heap.collecting, "no collection is under way")
        return replace(heap, collecting=False, garbage=0, pointers=()), heap.epilogue_callbacks


class AddGCEpilogueCallback(SafepointMessage, frozen=True):
    task: str
    parked: bool
    v8: ClassVar[str] = "LocalHeap::AddGCEpilogueCallback"

    def rule(self, heap: Heap) -> Answer:
        _check_access(heap, self.parked)
        return replace(heap, epilogue_callbacks=(*heap.epilogue_callbacks, self.task)), None

    def undo(self, reply: Value) -> Messages:
        return (RemoveGCEpilogueCallback(self.cell, self.task, False),)


class RemoveGCEpilogueCallback(SafepointMessage, frozen=True):
    task: str
    parked: bool
    v8: ClassVar[str] = "LocalHeap::RemoveGCEpilogueCallback"

    def rule(self, heap: Heap) -> Answer:
        _check_access(heap, self.parked)
        callbacks = list(heap.epilogue_callbacks)
        check(self.task in callbacks, "the callback is not registered")
        callbacks.remove(self.task)
        return replace(heap, epilogue_callbacks=tuple(callbacks)), None


class TakePointer(SafepointMessage, frozen=True):
    """Replies whether the thread's earlier raw pointers are still good."""

    owner: str
    target: str
    v8: ClassVar[str] = "Handle::operator*"
    orders: ClassVar[Order] = "none"
    thread_fields: ClassVar[tuple[str, ...]] = ("owner",)

    def rule(self, heap: Heap) -> Answer:
        if self.owner in heap.pointers:
            return heap, True
        return replace(heap, pointers=tuple(sorted((*heap.pointers, self.owner)))), False


class UsePointer(SafepointMessage, frozen=True):
    owner: str
    target: str
    # The thread has learned of a collection since it took this pointer.
    outdated: bool
    orders: ClassVar[Order] = "none"
    read_only: ClassVar[bool] = True
    thread_fields: ClassVar[tuple[str, ...]] = ("owner",)

    def rule(self, heap: Heap) -> Answer:
        check(
            self.owner in heap.pointers and not self.outdated,
            f"the raw pointer to {self.target} is stale: a collection has moved the object",
        )
        return heap, None
