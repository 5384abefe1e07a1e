"""What else a finished search knows: its configurations, its gaps, and the time to safepoint."""

from ..actors.faults import place
from ..actors.thread_actor import definition
from ..protocol.errors import InputError
from ..protocol.graphs import components
from ..protocol.memory.uses import order_of
from ..protocol.message import SafepointMessage
from ..protocol.orders import weakening
from ..protocol.thread_state import PARKED, SAFEPOINT_REQUESTED, state_cell
from ..protocol.variables import operation_of
from .findings import Reached
from .model import Model, Position

SLOW_PATHS = (
    "LocalHeap::ParkSlowPath",
    "LocalHeap::UnparkSlowPath",
    "LocalHeap::SleepInUnpark",
    "LocalHeap::SafepointSlowPath",
    "LocalHeap::SleepInSafepoint",
    "ParkedMutexGuard::LockWhileParked",
    "HeapAllocator::AllocateRawWithLightRetrySlowPath",
    "Heap::CollectGarbageForBackground",
    "CollectionBarrier::AwaitCollectionBackground",
    "CollectionBarrier::CancelCollectionAndResumeThreads",
)


def unreached(model: Model) -> list[str]:
    return [
        name for name in (*model.isolation.pause_points, *SLOW_PATHS) if name not in model.places
    ]


def uses_protocol(model: Model) -> bool:
    """Whether any thread takes one of V8's steps, besides the Park with which main ends."""
    return any(
        isinstance(position.message, SafepointMessage) and position.node.site != definition(spec)
        for positions, spec in zip(model.positions, model.process.threads.values(), strict=True)
        for position in positions
    )


def configuration_cells(model: Model) -> list[str]:
    """Every background ThreadState, and the barriers."""
    process = model.process
    cells = [state_cell(name) for name, spec in process.threads.items() if not spec.main]
    return cells + [isolate.barrier for isolate in process.isolates]


def configurations(model: Model, reached: Reached) -> int:
    """How many distinct values those cells take together."""
    used = [model.cell_numbers[c] for c in configuration_cells(model) if c in model.cell_numbers]
    return reached.count([len(model.names) + cell for cell in used])


def time_to_safepoint(model: Model, reached: Reached) -> tuple[int | None, str | None]:
    """The most steps that a thread takes between being flagged and stopping, and that thread.

    None steps means that it may never stop; no thread, that no safepoint waits for one.
    """
    worst: tuple[float, str | None] = 0, None
    for thread, name in enumerate(model.names):
        steps = _steps_while_flagged(model, reached, thread)
        if steps > worst[0]:
            worst = steps, name
    return (None if worst[0] == float("inf") else int(worst[0])), worst[1]


def _steps_while_flagged(model: Model, reached: Reached, thread: int) -> float:
    cell = model.cell_numbers.get(state_cell(model.names[thread]))
    if cell is None:
        return 0
    flagged = {
        number
        for number, state in enumerate(model.cells[cell].values)
        if state & (PARKED | SAFEPOINT_REQUESTED) == SAFEPOINT_REQUESTED
    }
    if not flagged:
        return 0
    pairs = reached.pairs(thread, len(model.names) + cell)
    at = model.positions[thread]
    graph: dict[Position, list[Position]] = {at[n]: [] for n, v in sorted(pairs) if v in flagged}
    for position, value, _, (after, new, _) in model.steps(thread):
        still_flagged = position.cell != cell or (value in flagged and new in flagged)
        if position in graph and after in graph and still_flagged:
            graph[position].append(after)
    component = components(graph, graph.__getitem__)
    longest: dict[Position, float] = {}
    for position in sorted(graph, key=component.__getitem__):
        if any(component[after] == component[position] for after in graph[position]):
            return float("inf")
        longest[position] = 1 + max((longest[after] for after in graph[position]), default=0)
    return max(longest.values(), default=0)


def orders(model: Model) -> list[str]:
    """Each line's atomic accesses and fences that are more than relaxed, in the source's order."""
    found = set()
    for node in (node for automaton in model.automata for node in automaton.nodes):
        if node.message and (operation := operation_of(node.message)):
            found.add((node.site[:2], operation, order_of(node.message)))
    lines = {weakening(place(at), operation, "") for at, operation, _ in found}
    for name in model.process.weakened:
        if not name.startswith(tuple(lines)):
            raise InputError(f"no atomic access or fence is at {name}, so none was weakened")
    return [weakening(place(at), *what) for at, *what in sorted(found) if what[1] != "relaxed"]
