"""What the collector does: start marking, mark beside the program, and finish in the pause.

Markers have no LocalHeap, so no safepoint stops them.
"""

from collections.abc import Iterable
from typing import Any

from ...protocol.marking import (
    ActivateBarrier,
    EndMarker,
    JoinMarkers,
    MergeOnHold,
    PushOnHold,
    RunMarker,
    ScannedObject,
    ScheduleMarkers,
    Segment,
    StartMajorMarking,
    StealSegment,
    StopMajorMarking,
    SweepObject,
    TryMarkObject,
    pushed,
)
from .. import collector, safepoint
from ..endpoint import Endpoint
from ..process import Variable
from .layout import UNINITIALISED, Layout, Node
from .mutator import publish, publish_barrier, read, write


class Visitor:
    """One thread's share of the work: the segment that it pushes to, and the one that it pops."""

    def __init__(self, thread: Endpoint, heap: Layout) -> None:
        self.thread = thread
        self.heap = heap
        self.pushing: Segment = ()
        self.popping: Segment = ()

    async def shade(self, slots: Iterable[Variable[Any]]) -> None:
        for slot in slots:
            if (value := await read(self.thread, slot)) == UNINITIALISED:
                await self.thread.fail("invariant", f"{slot.name} is scanned while uninitialised")
            node = self.heap.target(value)
            if node and await self.thread.exchange(TryMarkObject(node.mark.cell)):
                self.pushing, full = pushed(self.pushing, node.name, self.heap.segment)
                await publish(self.thread, self.heap, full)

    async def pop(self) -> Node | None:
        if not self.popping:
            self.popping, self.pushing = self.pushing, ()
        if not self.popping:
            self.popping = await self.thread.exchange(StealSegment(self.heap.worklist))
        if not self.popping:
            return None
        name, self.popping = self.popping[-1], self.popping[:-1]
        return self.heap.nodes[name]

    async def scan(self, node: Node) -> None:
        await self.shade(node.slots)
        await self.thread.exchange(ScannedObject(node.mark.cell))

    async def drain(self) -> None:
        while node := await self.pop():
            await self.scan(node)

    async def publish(self) -> None:
        for segment in (self.pushing, self.popping):
            await publish(self.thread, self.heap, segment)
        self.pushing = self.popping = ()


async def mark_concurrently(thread: Endpoint, heap: Layout) -> None:
    """One run of a marker: wait for work, and go on until there is none."""
    visitor = Visitor(thread, heap)
    await thread.exchange(RunMarker(heap.worklist))
    while node := await visitor.pop():
        may_be_pending = node.young and "on-hold" not in heap.without
        if may_be_pending and node.name in await read(thread, heap.pending):
            await thread.exchange(PushOnHold(heap.worklist, node.name))
        else:
            await visitor.scan(node)
    await thread.exchange(EndMarker(heap.worklist))


async def start(thread: Endpoint, heap: Layout) -> None:
    await safepoint.enter(thread)
    await write(thread, heap.pending, frozenset())
    await thread.exchange(StartMajorMarking(heap.is_marking.cell))
    await _activate_barriers(thread, heap, True)
    visitor = Visitor(thread, heap)
    await visitor.shade(heap.roots)
    await visitor.publish()
    await thread.exchange(ScheduleMarkers(heap.worklist))
    await safepoint.leave(thread)


async def step(thread: Endpoint, heap: Layout) -> None:
    """IncrementalMarking::Step. Main takes one only where all its objects are initialised."""
    if thread.is_parked or not thread.is_main:
        await thread.fail("state", "only a Running main thread takes a marking step")
    if not await read(thread, heap.is_marking):
        return
    await publish_barrier(thread, heap, thread.name)
    await _merge_on_hold(thread, heap)
    visitor = Visitor(thread, heap)
    if node := await visitor.pop():
        await visitor.scan(node)
    await visitor.publish()


async def finish(thread: Endpoint, heap: Layout) -> tuple[str, ...]:
    """The atomic pause. Returns the names of the objects that have died."""
    dead: list[str] = []

    async def mark_and_sweep() -> None:
        await _mark_the_rest(thread, heap)
        dead.extend(await _sweep(thread, heap))

    await thread.hand_over(collector.pause(thread, "finalize incremental marking", mark_and_sweep))
    return tuple(dead)


async def _mark_the_rest(thread: Endpoint, heap: Layout) -> None:
    await write(thread, heap.pending, frozenset())
    if "publish-at-pause" not in heap.without:
        for owner in heap.barriers:
            await publish_barrier(thread, heap, owner)
    visitor = Visitor(thread, heap)
    if "root-rescan" not in heap.without:
        await visitor.shade((*heap.roots, *heap.handles))
    await _merge_on_hold(thread, heap)
    await visitor.drain()
    if "join-markers" not in heap.without:
        await thread.exchange(JoinMarkers(heap.worklist))
    # A marker may have found an object pending just before the pause, and put it on hold since.
    await _merge_on_hold(thread, heap)
    await visitor.drain()
    await thread.exchange(StopMajorMarking(heap.is_marking.cell))
    await _activate_barriers(thread, heap, False)


async def _activate_barriers(thread: Endpoint, heap: Layout, active: bool) -> None:
    for barrier in heap.barriers.values():
        await thread.exchange(ActivateBarrier(barrier.cell, active))


async def _merge_on_hold(thread: Endpoint, heap: Layout) -> None:
    if "merge-on-hold" not in heap.without:
        await thread.exchange(MergeOnHold(heap.worklist))


async def _sweep(thread: Endpoint, heap: Layout) -> list[str]:
    dead = []
    for node in reversed(heap.nodes.values()):  # Hosts first, so that the first loss is the cause.
        if await thread.exchange(SweepObject(node.mark.cell)):
            dead.append(node.name)
            for slot in node.slots:
                await write(thread, slot, UNINITIALISED)
    return sorted(dead)
