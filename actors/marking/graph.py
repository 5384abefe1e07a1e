"""What a scenario builds its objects with, and what its threads call to change and collect them."""

from collections.abc import Awaitable, Iterable
from typing import Any

from ...protocol.errors import ScenarioError, unknown
from ...protocol.marking import FREE, MARKING_PROTECTIONS, WHITE, MarkingBarrier
from ...protocol.values import Value, checked
from ..endpoint import endpoint_of
from ..isolate import Isolate
from ..process import ThreadHandle, Variable
from ..scope import Scope
from ..thread import Thread
from ..variables import Object
from ..waits import expect
from . import marker, mutator
from .layout import UNINITIALISED, Layout, Node


class ObjectGraph:
    """Objects that V8's concurrent marker collects. It adds the markers, and their invariants.

    A worklist's segment holds `segment` objects. `without` removes protections, as `--without`
    does. With `tricolour` off, a run fails only once an object has really been lost.
    """

    def __init__(
        self,
        isolate: Isolate,
        *,
        markers: int = 1,
        segment: int = 1,
        tricolour: bool = True,
        without: Iterable[str] = (),
    ) -> None:
        if type(markers) is not int or markers < 0:
            raise ScenarioError(f"a graph needs a count of markers, 0 or more, not {markers!r}")
        if type(segment) is not int or segment < 1:
            raise ScenarioError(f"a segment holds one object or more, not {segment!r}")
        removed = frozenset([without] if isinstance(without, str) else without)
        for name in sorted(removed.difference(MARKING_PROTECTIONS)):
            raise unknown("protection", name, MARKING_PROTECTIONS)
        self._isolate = isolate
        self._heap = heap = Layout(isolate, isolate.without | removed, segment)
        if tricolour:
            isolate.always(heap.no_black_points_to_white)
        isolate.always(heap.no_live_object_is_freed)

        async def mark(thread: Thread) -> None:
            endpoint = endpoint_of(thread)
            while True:
                await endpoint.perform(marker.mark_concurrently(endpoint, heap))

        for number in range(markers):
            isolate.background(mark, name=f"marker-{number + 1}", registered=False)

    # Declarations

    def object(self, name: str, /, **slots: Value) -> Object:
        """Add an old object. Each slot is an attribute, and holds an object or any other value."""
        for value in slots.values():
            self._heap.target(value)
        return self._add(name, slots, WHITE, young=False)

    def unallocated(self, name: str, /, *slots: str, young: bool = False) -> Object:
        """Add an object with these slots, for a thread to `allocate`."""
        return self._add(name, dict.fromkeys(slots, UNINITIALISED), FREE, young)

    def _add(self, name: str, slots: dict[str, Value], mark: str, young: bool) -> Object:
        if "mark" in slots:
            raise ScenarioError(f"{name}.mark is the object's mark; give the slot another name")
        made = self._isolate.object(name, atomic=[*slots, "mark"], on_heap=True, mark=mark, **slots)
        node = Node(made._name, made.mark, tuple(getattr(made, slot) for slot in slots), young)
        self._heap.nodes[node.name] = node
        self._heap.hosts |= {slot.cell: node for slot in node.slots}
        return made

    def link(self, slot: Variable[Any], target: Object) -> None:
        """Make a slot point to an object from the start, as a cycle needs."""
        self._heap.host(slot)
        self._heap.node(target)
        self._isolate.process.redeclare(slot.cell, target)

    def root(self, name: str, target: Object | None = None) -> Variable[Any]:
        """Add a variable that is scanned when marking starts, and again in the atomic pause."""
        self._heap.roots.append(root := self._pointer(name, target))
        return root

    def handle(self, name: str, target: Object | None = None) -> Variable[Any]:
        """Add a handle or a slot of the stack: a variable that only the atomic pause scans."""
        self._heap.handles.append(handle := self._pointer(name, target))
        return handle

    def _pointer(self, name: str, target: Object | None) -> Variable[Any]:
        self._heap.target(target)
        return self._isolate.variable(name, target, atomic=True, on_heap=True)

    def mutators(self, *threads: ThreadHandle) -> None:
        """Give a marking barrier to each of these threads: all those that store or allocate."""
        for thread in threads:
            spec = self._isolate.process.threads[expect(thread, ThreadHandle, "background").name]
            if spec.isolate is not self._isolate:
                raise ScenarioError(f"thread {spec.name!r} belongs to another isolate")
            if spec.registered and not spec.started:
                raise ScenarioError(
                    f"thread {spec.name!r} starts late, so add it with `registered=False`, and "
                    "give it a LocalHeap with `graph.local_heap(thread)`"
                )
            name = f"{spec.name.removesuffix(self._isolate.suffix)}.barrier"
            barrier = self._isolate.variable(name, MarkingBarrier(spec.registered), atomic=True)
            self._heap.barriers[spec.name] = barrier

    # Any mutator. None of these polls.

    def load(self, thread: Thread, slot: Variable[Any]) -> Awaitable[Any]:
        """A slot's value. Unlike `Thread.read`, it fails if the slot holds none."""
        self._heap.host(slot)
        return thread._begin(mutator.load(endpoint_of(thread), slot))

    def store(
        self, thread: Thread, slot: Variable[Any], value: Value, *, barrier: bool = True
    ) -> Awaitable[None]:
        """Store a value in a slot, with the write barrier or SKIP_WRITE_BARRIER."""
        steps = mutator.store(endpoint_of(thread), self._heap, slot, checked(value), barrier)
        return thread._begin(steps)

    def allocate(self, thread: Thread, target: Object, /, **slots: Value) -> Awaitable[None]:
        """Allocate an object, and initialise these slots. A young one is then pending."""
        node = self._heap.node(target)
        values = tuple((getattr(target, slot), checked(value)) for slot, value in slots.items())
        return thread._begin(mutator.allocate(endpoint_of(thread), self._heap, node, values))

    def local_heap(self, thread: Thread) -> Scope:
        """As `Thread.local_heap`, with a barrier that is active if marking is under way."""
        return thread._scope(mutator.add_local_heap, mutator.remove_local_heap, self._heap)

    # Main

    def publish_allocations(self, thread: Thread) -> Awaitable[None]:
        """Let markers scan the young objects that have been allocated so far."""
        return thread._begin(mutator.publish_allocations(endpoint_of(thread), self._heap))

    def start_marking(self, thread: Thread) -> Awaitable[None]:
        """In a safepoint: activate the barriers, shade the roots, and post the markers' job."""
        return thread._begin(marker.start(endpoint_of(thread), self._heap))

    def step(self, thread: Thread) -> Awaitable[None]:
        """If marking is under way: take back what is on hold, scan one object, share the rest."""
        return thread._begin(marker.step(endpoint_of(thread), self._heap))

    def finish_marking(self, thread: Thread) -> Awaitable[tuple[str, ...]]:
        """The atomic pause, and the sweep. Returns the names of the objects that have died."""
        return thread._begin(marker.finish(endpoint_of(thread), self._heap))
