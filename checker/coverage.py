"""What else a finished search knows: its configurations, its gaps, and the time to safepoint."""

from ..protocol.thread_state import PARKED, SAFEPOINT_REQUESTED, state_cell
from .automaton import Node
from .cycles import components
from .findings import Reached
from .model import Model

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
    return [name for name in (*model.builder.pause_points, *SLOW_PATHS) if name not in model.places]


def configurations(model: Model, reached: Reached) -> int:
    """Distinct values of every background ThreadState and of the barriers."""
    process = model.process
    cells = [state_cell(name) for name, spec in process.threads.items() if not spec.main]
    cells += [isolate.barrier for isolate in process.isolates]
    used = [model.cell_numbers[cell] for cell in cells if cell in model.cell_numbers]
    return reached.count([len(model.threads) + cell for cell in used])


def time_to_safepoint(model: Model, reached: Reached) -> tuple[int | None, str | None]:
    """The most steps that a thread takes between being flagged and stopping, and that thread.

    None steps means that it may never stop; no thread, that no safepoint waits for one.
    """
    worst: tuple[float, str | None] = 0, None
    for thread, automaton in enumerate(model.threads):
        steps = _steps_while_flagged(model, reached, thread)
        if steps > worst[0]:
            worst = steps, automaton.name
    return (None if worst[0] == float("inf") else int(worst[0])), worst[1]


def _steps_while_flagged(model: Model, reached: Reached, thread: int) -> float:
    cell = model.cell_numbers.get(state_cell(model.threads[thread].name))
    if cell is None:
        return 0
    flagged = {
        number
        for number, state in enumerate(model.cells[cell].values)
        if state & (PARKED | SAFEPOINT_REQUESTED) == SAFEPOINT_REQUESTED
    }
    if not flagged:
        return 0
    pairs = reached.pairs(thread, len(model.threads) + cell)
    nodes = model.threads[thread].nodes
    graph: dict[Node, list[Node]] = {nodes[n]: [] for n, state in sorted(pairs) if state in flagged}
    for node, value, _, after, new in model.edges(thread):
        still_flagged = node.cell != cell or (value in flagged and new in flagged)
        if node in graph and after in graph and still_flagged:
            graph[node].append(after)
    component = components(graph)
    longest: dict[Node, float] = {}
    for node in sorted(graph, key=component.__getitem__):
        if any(component[after] == component[node] for after in graph[node]):
            return float("inf")
        longest[node] = 1 + max((longest[after] for after in graph[node]), default=0)
    return max(longest.values(), default=0)
