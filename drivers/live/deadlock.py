"""Finding a closed wait at the moment when its last thread falls asleep.

A thread counts only while it really sleeps on a blocked message. One that is held, cancelled,
timed or busy with its own I/O may still move, so no cycle passes through it.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ...protocol.safepoint import WaitUntilRunningThreadsInSafepoint
from ...protocol.thread_state import SAFEPOINT_REQUESTED
from ...protocol.worker_pool import AwaitDrain
from ..ending import Standing
from .status import BLOCKED

if TYPE_CHECKING:
    from .thread import LiveThread


def closed_wait(last: "LiveThread") -> list[Standing]:
    """The cycle that `last` closes by sleeping, with each thread waiting for the next; or none."""
    active = last.run.active
    needed_by: dict[LiveThread, LiveThread] = {}
    unvisited = [last]
    while unvisited:
        thread = unvisited.pop()
        for name in _needs(thread):
            other = active.get(name)
            if other is last:
                return _cycle(thread, last, needed_by)
            if other is not None and other not in needed_by and _is_stuck(other):
                needed_by[other] = thread
                unvisited.append(other)
    return []


def _is_stuck(thread: "LiveThread") -> bool:
    return thread.status is BLOCKED and thread.sleeper.asleep and thread.interrupt is None


def _needs(thread: "LiveThread") -> Iterable[str]:
    message, cells = thread.message, thread.run.process.cells
    assert message is not None
    if isinstance(message, WaitUntilRunningThreadsInSafepoint):
        # Every thread that stops for a safepoint looks here, so do not list them all each time.
        suffix = message.cell.partition("@")[2]
        return [
            other.name
            for other in thread.run.stalled_running
            if cells[other.state_cell] & SAFEPOINT_REQUESTED
            and other.name.partition("@")[2] == suffix
        ]
    names = message.waits_for(cells)
    if isinstance(message, AwaitDrain) and not cells[message.cell].busy and len(names) > 1:
        return ()  # Any one of the workers would do.
    return names


def _cycle(
    thread: "LiveThread", last: "LiveThread", needed_by: dict["LiveThread", "LiveThread"]
) -> list[Standing]:
    path = [thread]
    while path[-1] is not last:
        path.append(needed_by[path[-1]])
    path.reverse()
    following = [*path[1:], last]
    return [
        replace(each.standing(), waits_for=(other.name,))
        for each, other in zip(path, following, strict=True)
    ]
