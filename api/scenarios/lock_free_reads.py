"""What a compile job reads of the heap while main changes it, with V8's own memory orders.

Each function below declares one read's variables, and returns what main does and what the reader
does. The reads share nothing, so a run takes just one of them. A reader that cannot trust what it
has read *bails out*: it returns, and the optimisation is skipped.
"""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Literal

import safepoint as sp

Side = Callable[[sp.Thread], Awaitable[Any]]
Read = Literal[
    "any",
    "pending-allocation",
    "pending-unlocked",
    "map-field-map",
    "descriptors",
    "transitions",
    "property-cell",
    "initial-map",
    "poll",
]

GARBAGE = "uninitialised"
BAILED = "bailed out"


def word(isolate: sp.Isolate, name: str, value: object = GARBAGE) -> sp.Variable[Any]:
    return isolate.variable(name, value, atomic=True, on_heap=True)


def pending_allocation(isolate: sp.Isolate) -> tuple[Side, Side]:
    """Heap::IsPendingAllocation. An object in main's allocation area may not be visible yet."""
    top, limit = word(isolate, "original_top", 100), word(isolate, "original_limit", 110)
    maps = {address: word(isolate, f"map_at_{address}") for address in (100, 200)}
    slot, lock = word(isolate, "slot", None), isolate.mutex("linear_area_lock")

    async def main(thread: sp.Thread) -> None:
        await thread.write(maps[100], "map", order="relaxed")
        await thread.write(slot, 100, order="relaxed")
        async with thread.lock(lock):  # ResetLab
            await thread.write(limit, 210, order="relaxed")
            await thread.write(top, 200, order="release")
        await thread.write(maps[200], "map", order="relaxed")
        await thread.write(slot, 200, order="relaxed")
        async with thread.lock(lock):  # MoveOriginalTopForward
            await thread.write(top, 201, order="release")

    async def job(thread: sp.Thread) -> str:
        if (address := await thread.read(slot, order="relaxed")) is None:
            return BAILED
        async with thread.lock(lock):
            start = await thread.read(top, order="acquire")
            end = await thread.read(limit, order="relaxed")
        if start <= address < end:
            return BAILED
        found = await thread.read(maps[address], order="relaxed")
        await thread.check(found != GARBAGE, "the job inspects an uninitialised object")
        return f"the object at {address}"

    return main, job


def pending_unlocked(isolate: sp.Isolate, new_area: bool) -> tuple[Side, Side]:
    """The same test as a marker makes it, with no lock. Nothing tells it of a `new_area`."""
    top, limit = word(isolate, "new_space.top", 100), word(isolate, "new_space.limit", 110)
    maps = {address: word(isolate, f"young_map_at_{address}") for address in (100, 200)}
    slot = word(isolate, "young_slot", None)

    async def main(thread: sp.Thread) -> None:
        await thread.write(maps[100], "map", order="relaxed")
        await thread.write(slot, 100, order="relaxed")
        await thread.write(limit, 210, order="relaxed")
        await thread.write(top, 200, order="release")
        if new_area:
            await thread.write(maps[200], "map", order="relaxed")
            await thread.write(slot, 200, order="relaxed")

    async def marker(thread: sp.Thread) -> str:
        if (address := await thread.read(slot, order="relaxed")) is None:
            return BAILED
        start = await thread.read(top, order="acquire")
        if start <= address < await thread.read(limit, order="relaxed"):
            return "on hold"
        found = await thread.read(maps[address], order="acquire")
        await thread.check(found != GARBAGE, "a marker scans an uninitialised object")
        return "scanned"

    return main, marker


def map_field_map(isolate: sp.Isolate) -> tuple[Side, Side]:
    """JSObject::RawInobjectPropertyAt, while main migrates the object to a smaller map."""
    map = word(isolate, "object.map", "large")
    first, last = word(isolate, "object.first", "old"), word(isolate, "object.last", "old")

    async def main(thread: sp.Thread) -> None:
        await thread.write(first, "migrated", order="relaxed")
        await thread.write(last, "filler", order="relaxed")
        await thread.write(map, "small", order="release")
        # V8 has no fence here. This one stands for the sweeper's hand-over of the freed tail.
        await thread.fence("release")
        await thread.write(last, "raw double", order="relaxed")

    async def job(thread: sp.Thread) -> str:
        snapshot, field = (("large", last), ("small", first))[await thread.choose(2, "snapshot")]
        if await thread.read(map, order="acquire") != snapshot:
            return BAILED
        value = await thread.read(field, order="acquire")
        if await thread.read(map, order="acquire") != snapshot:
            return BAILED
        await thread.check(value != "raw double", "a raw double passes for a pointer")
        await thread.check((snapshot, value) != ("small", "old"), "the new map has an old field")
        return f"{value} under the {snapshot} map"

    return main, job


def descriptors(isolate: sp.Isolate) -> tuple[Side, Side]:
    """A map's descriptors, while main appends one and then moves them to a longer array."""
    short = word(isolate, "short[0]", "x"), word(isolate, "short[1]")
    long = word(isolate, "long[0]"), word(isolate, "long[1]")
    array, count = word(isolate, "instance_descriptors", short), word(isolate, "bit_field3", 1)

    async def main(thread: sp.Thread) -> None:
        await thread.write(short[1], "y", order="relaxed")
        await thread.write(count, 2, order="release")
        for entry, key in zip(long, "xy", strict=True):
            await thread.write(entry, key, order="relaxed")
        await thread.write(array, long, order="release")

    async def job(thread: sp.Thread) -> str:
        own = await thread.read(count, order="acquire")
        entries = await thread.read(array, order="acquire")
        key = await thread.read(entries[own - 1], order="relaxed")
        await thread.check(key != GARBAGE, "the job reads an uninitialised descriptor")
        return f"descriptor {key}"

    return main, job


def transitions(isolate: sp.Isolate) -> tuple[Side, Side]:
    """TransitionsAccessor, while a map gains one transition, then an array, then a third."""
    targets = [word(isolate, f"map_{key}") for key in "xyz"]
    array, raw = word(isolate, "transition_array"), word(isolate, "raw_transitions", None)

    async def main(thread: sp.Thread) -> None:
        await thread.write(targets[0], "x", order="relaxed")
        await thread.write(raw, targets[0], order="release")
        await thread.write(targets[1], "y", order="relaxed")
        await thread.write(array, tuple(targets[:2]), order="relaxed")
        await thread.write(raw, array, order="release")
        await thread.write(targets[2], "z", order="relaxed")
        async with thread.lock(isolate.full_transition_array_access):
            await thread.write(array, tuple(targets), order="relaxed")

    async def job(thread: sp.Thread) -> str:
        if (found := await thread.read(raw, order="acquire")) is None:
            return BAILED
        if found == array:
            async with thread.lock(isolate.full_transition_array_access):
                entries = await thread.read(array, order="relaxed")
            await thread.check(entries != GARBAGE, "the job searches a half-built array")
            found = entries[-1]
        key = await thread.read(found, order="relaxed")
        await thread.check(key != GARBAGE, "the job follows a transition to a half-built map")
        return f"transition {key}"

    return main, job


def property_cell(isolate: sp.Isolate) -> tuple[Side, Side]:
    """PropertyCellData::Cache, while a global goes from one constant to any value."""
    states = ("kConstant", 1), ("kConstantType", 2), ("kMutable", "text")
    details, value = word(isolate, "cell.details", "kConstant"), word(isolate, "cell.value", 1)

    async def main(thread: sp.Thread) -> None:
        for cell_type, new in states[1:]:  # PropertyCell::Transition
            await thread.write(details, "kInTransition", order="release")
            await thread.write(value, new, order="release")
            await thread.write(details, cell_type, order="release")

    async def job(thread: sp.Thread) -> str:
        cell_type = await thread.read(details, order="acquire")
        found = await thread.read(value, order="acquire")
        again = await thread.read(details, order="acquire")
        if again != cell_type or cell_type == "kInTransition":
            return BAILED
        await thread.check((cell_type, found) in states, "one state's type has another's value")
        return f"{cell_type} {found}"

    return main, job


def initial_map(isolate: sp.Isolate) -> tuple[Side, Side]:
    """JSFunctionData::Cache, while a function is first used as a constructor."""
    slot = word(isolate, "prototype_or_initial_map", "prototype")
    prototype = word(isolate, "initial_map.prototype", None)
    counter = word(isolate, "initial_map.construction_counter", 0)

    async def main(thread: sp.Thread) -> None:
        await thread.write(prototype, "prototype", order="relaxed")
        await thread.write(slot, "initial map", order="release")
        await thread.write(counter, 7, order="relaxed")

    async def job(thread: sp.Thread) -> str:
        if await thread.read(slot, order="acquire") == "prototype":
            return "no initial map"
        found = await thread.read(prototype, order="relaxed")
        await thread.check(found == "prototype", "the initial map has a stale prototype")
        # Either answer will do: main checks the job's view again at commit.
        tracking = await thread.read(counter, order="relaxed")
        return "slack tracking" if tracking else "no slack tracking yet"

    return main, job


def poll(isolate: sp.Isolate) -> tuple[Side, Side]:
    """LocalHeap::Safepoint is a relaxed load. A job that misses a request stops later."""
    running, parked, requested = 0, 1, 2
    state = isolate.variable("thread_state", parked, atomic=True)
    stopped, resumed = isolate.semaphore("stopped"), isolate.semaphore("resumed")
    heap = isolate.variable("objects", "in place")
    # Not V8's. It orders nothing, and lets the job tell that a poll has missed the request.
    witness = isolate.variable("witness", False, atomic=True)

    async def main(thread: sp.Thread) -> None:
        old = await thread.fetch_or(state, requested)
        await thread.write(witness, True, order="relaxed")
        if not old & parked:
            await thread.acquire(stopped)
        await thread.write(heap, "moved")
        await thread.fetch_and(state, ~requested)
        await thread.release(resumed)

    async def unpark(thread: sp.Thread) -> None:
        while not await thread.compare_exchange(state, parked, running):
            await thread.acquire(resumed)

    async def park(thread: sp.Thread) -> None:
        if await thread.fetch_or(state, parked) & requested:
            await thread.release(stopped)

    async def job(thread: sp.Thread) -> str:
        await unpark(thread)
        before = await thread.read(heap)
        is_due = await thread.read(witness, order="relaxed") and before == "in place"
        if await thread.read(state, order="relaxed") & requested:
            await park(thread)
            await unpark(thread)
        elif is_due:
            await thread.pause_point("stale poll")
        after = await thread.read(heap)
        await park(thread)
        return f"objects {before}, then {after}"

    return main, job


@sp.scenario
def lock_free_reads(isolate: sp.Isolate, *, read: Read = "any", new_area: bool = False) -> None:
    """A compile job reads what main is changing, by acquire and release."""
    reads: dict[str, Callable[[sp.Isolate], tuple[Side, Side]]] = {
        "pending-allocation": pending_allocation,
        "pending-unlocked": partial(pending_unlocked, new_area=new_area),
        "map-field-map": map_field_map,
        "descriptors": descriptors,
        "transitions": transitions,
        "property-cell": property_cell,
        "initial-map": initial_map,
        "poll": poll,
    }
    sides = [declare(isolate) for name, declare in reads.items() if read in ("any", name)]

    @isolate.background(started=False)
    async def job(thread: sp.Thread, chosen: int) -> Any:
        async with thread.unparked():
            return await sides[chosen][1](thread)

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        chosen = await thread.choose(len(sides), "read")
        await thread.start(job, chosen)
        await sides[chosen][0](thread)
