"""Finding a closed wait at the moment when its last thread falls asleep.

A thread counts only while it really sleeps on a blocked message. One that is held, cancelled,
timed or busy with its own I/O may still move, so no cycle passes through it.
"""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from ...protocol.graphs import find_cycle
from ...protocol.safepoint import WaitUntilRunningThreadsInSafepoint
from ...protocol.thread_state import SAFEPOINT_REQUESTED
from ..ending import Standing
from .state import LiveState


def closed_wait(
    last: LiveState, active: Mapping[str, LiveState], running: Iterable[LiveState]
) -> list[Standing]:
    """The cycle that `last` closes, or none. `running` are those that sleep while Running."""
    cells = last.isolate.process.cells

    def needs(thread: LiveState) -> list[LiveState]:
        message = thread.message
        assert message is not None
        if isinstance(message, WaitUntilRunningThreadsInSafepoint):
            # Every thread that stops for a safepoint looks here, so do not list them all each time.
            others = [
                other
                for other in running
                if other.isolate.barrier == message.cell
                and cells[other.state_cell] & SAFEPOINT_REQUESTED
            ]
        else:
            others = [active[name] for name in message.waits_for(cells) if name in active]
        return [other for other in others if other.is_stuck]

    cycle = find_cycle([last], needs) if needs(last) else []
    return [
        replace(thread.standing(), waits_for=(other.name,))
        for thread, other in zip(cycle, cycle[1:] + cycle[:1], strict=True)
    ]
