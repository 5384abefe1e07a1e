"""Concurrent marking: an object's mark, the global worklist, and a LocalHeap's marking barrier.

V8 keeps one bit for each object, and a marked object is grey until a marker has scanned it. Here
the mark says which, so that the invariant can be stated. No rule of V8's depends on that.

Worklists hold objects' names, in *segments*. A thread fills a segment of its own, and only whole
segments pass through the global worklist.
"""

from typing import ClassVar

from msgspec.structs import replace

from .message import Answer, SafepointMessage, check
from .values import Record

# What `--without` can remove from the marker.
MARKING_PROTECTIONS = {
    "write-barrier": "the marking of each pointer that is stored",
    "barrier-on-any-host": "the barrier for a host that is not black yet",
    "barrier-on-join": "the barrier of a LocalHeap that is added during marking",
    "black-allocation": "the mark that an old object is born with during marking",
    "on-hold": "a marker's test for a pending object",
    "merge-on-hold": "the scan of the objects that markers have put on hold",
    "publish-on-leave": "publishing a barrier's worklist when its LocalHeap is removed",
    "publish-at-pause": "publishing every barrier's worklist in the atomic pause",
    "root-rescan": "the atomic pause's scan of roots and handles",
    "join-markers": "the atomic pause's wait for the markers",
}

WORKLIST = "marking_worklist"
# FREE is memory that holds no object: not allocated yet, or swept.
FREE, WHITE, GREY, BLACK = "free", "white", "grey", "black"

Segment = tuple[str, ...]


class StartMajorMarking(SafepointMessage, frozen=True):
    v8: ClassVar[str] = "IncrementalMarking::StartMarkingMajor"

    def rule(self, is_marking: bool) -> Answer:
        check(not is_marking, "marking has started already", "state")
        return True, None


class StopMajorMarking(SafepointMessage, frozen=True):
    v8: ClassVar[str] = "MarkCompactCollector::MarkLiveObjects"

    def rule(self, is_marking: bool) -> Answer:
        check(is_marking, "marking has not started", "state")
        return False, None


# An object's mark


class AllocateObject(SafepointMessage, frozen=True):
    mark: str
    v8: ClassVar[str] = "MainAllocator::AllocateRaw"

    def rule(self, mark: str) -> Answer:
        check(mark == FREE, "the object is allocated already", "state")
        return self.mark, None


class TryMarkObject(SafepointMessage, frozen=True):
    """Replies True to the one thread that must push the object."""

    v8: ClassVar[str] = "MarkingState::TryMark"

    def rule(self, mark: str) -> Answer:
        check(mark != FREE, "a pointer leads to an object that is not allocated, or was swept")
        return (GREY, True) if mark == WHITE else (mark, False)


class ScannedObject(SafepointMessage, frozen=True):
    def rule(self, mark: str) -> Answer:
        return (BLACK if mark == GREY else mark), None


class SweepObject(SafepointMessage, frozen=True):
    """Replies whether the object has died."""

    v8: ClassVar[str] = "Sweeper::RawSweep"

    def rule(self, mark: str) -> Answer:
        return (WHITE if mark in (GREY, BLACK) else FREE), mark == WHITE


# The global worklist, and the job whose workers are the markers


class MarkingWorklist(Record, frozen=True):
    segments: tuple[Segment, ...] = ()
    on_hold: Segment = ()
    posted: bool = False
    running: int = 0


class PublishSegment(SafepointMessage, frozen=True):
    segment: Segment
    v8: ClassVar[str] = "Worklist::Push"

    def rule(self, work: MarkingWorklist) -> Answer:
        return replace(work, segments=(*work.segments, self.segment)), None


class StealSegment(SafepointMessage, frozen=True):
    """Replies with the newest segment, or an empty one."""

    v8: ClassVar[str] = "Worklist::Pop"

    def rule(self, work: MarkingWorklist) -> Answer:
        if not work.segments:
            return work, ()
        return replace(work, segments=work.segments[:-1]), work.segments[-1]


class PushOnHold(SafepointMessage, frozen=True):
    target: str
    v8: ClassVar[str] = "MarkingWorklists::Local::PushOnHold"

    def rule(self, work: MarkingWorklist) -> Answer:
        return replace(work, on_hold=(*work.on_hold, self.target)), None


class MergeOnHold(SafepointMessage, frozen=True):
    v8: ClassVar[str] = "MarkingWorklists::Local::MergeOnHold"

    def rule(self, work: MarkingWorklist) -> Answer:
        if not work.on_hold:
            return work, None
        return replace(work, segments=(*work.segments, work.on_hold), on_hold=()), None


class ScheduleMarkers(SafepointMessage, frozen=True):
    v8: ClassVar[str] = "ConcurrentMarking::TryScheduleJob"

    def rule(self, work: MarkingWorklist) -> Answer:
        return replace(work, posted=True), None


class RunMarker(SafepointMessage, frozen=True):
    """The platform runs a worker of the job whenever there is work for one."""

    v8: ClassVar[str] = "ConcurrentMarking::RunMajor"
    idle: ClassVar[bool] = True

    def rule(self, work: MarkingWorklist) -> Answer:
        if not (work.posted and work.segments):
            return None
        return replace(work, running=work.running + 1), None


class EndMarker(SafepointMessage, frozen=True):
    v8: ClassVar[str] = "ConcurrentMarking::RunMajor"

    def rule(self, work: MarkingWorklist) -> Answer:
        return replace(work, running=work.running - 1), None


class JoinMarkers(SafepointMessage, frozen=True):
    v8: ClassVar[str] = "ConcurrentMarking::Join"

    def rule(self, work: MarkingWorklist) -> Answer:
        return None if work.running else (replace(work, posted=False), None)


# One LocalHeap's barrier


class MarkingBarrier(Record, frozen=True):
    linked: bool
    active: bool = False
    segment: Segment = ()
    # Not V8's: the object whose store is inside the barrier, which the invariant excuses.
    storing: str | None = None


class LinkBarrier(SafepointMessage, frozen=True):
    linked: bool
    active: bool
    v8: ClassVar[str] = "LocalHeap::SetUpMarkingBarrier"

    def rule(self, barrier: MarkingBarrier) -> Answer:
        return MarkingBarrier(self.linked, self.active), None


class ActivateBarrier(SafepointMessage, frozen=True):
    active: bool
    v8: ClassVar[str] = "MarkingBarrier::ActivateAll"

    def rule(self, barrier: MarkingBarrier) -> Answer:
        return MarkingBarrier(barrier.linked, barrier.linked and self.active), None


class EnterWriteBarrier(SafepointMessage, frozen=True):
    """Replies whether the barrier is active.

    V8 tests that after the store. It changes only in a safepoint, so the answer is the same.
    """

    target: str
    v8: ClassVar[str] = "WriteBarrier::Marking"

    def rule(self, barrier: MarkingBarrier) -> Answer:
        check(barrier.linked, "the thread needs `graph.local_heap(thread)` for a barrier", "state")
        return (replace(barrier, storing=self.target), True) if barrier.active else (barrier, False)


class LeaveWriteBarrier(SafepointMessage, frozen=True):
    """Replies with the segment to publish, if the push has found it full."""

    push: bool
    capacity: int
    v8: ClassVar[str] = "MarkingBarrier::MarkValueLocal"

    def rule(self, barrier: MarkingBarrier) -> Answer:
        if not self.push or barrier.storing is None:
            return replace(barrier, storing=None), ()
        segment, full = pushed(barrier.segment, barrier.storing, self.capacity)
        return replace(barrier, segment=segment, storing=None), full


class TakeBarrierSegment(SafepointMessage, frozen=True):
    v8: ClassVar[str] = "MarkingBarrier::PublishIfNeeded"

    def rule(self, barrier: MarkingBarrier) -> Answer:
        return replace(barrier, segment=()), barrier.segment


def pushed(segment: Segment, name: str, capacity: int) -> tuple[Segment, Segment]:
    """Worklist::Local::Push. Returns the new push segment, and the full one that it replaces."""
    return ((name,), segment) if len(segment) == capacity else ((*segment, name), ())
