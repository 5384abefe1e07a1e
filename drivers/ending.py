"""How a run ended, and where each thread then stood."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from ..actors.endpoint import Endpoint
from ..actors.faults import place
from ..actors.process import Process
from ..actors.waiters import is_blocked
from ..protocol import graphs
from ..protocol.errors import Verdict
from ..protocol.message import Message
from ..protocol.thread_state import ThreadState
from ..traces.describe import describe_wait
from ..traces.events import source_line


class Ending(Struct, frozen=True):
    verdict: Verdict
    explanation: str


class Standing(Struct, frozen=True):
    actor: str
    state: str
    status: Literal["ready", "blocked", "idle", "ended"]
    at: str = ""
    text: str = ""
    # For a blocked thread: the wait in words, and the threads that could end it.
    wait: str = ""
    waits_for: tuple[str, ...] = ()


def standing(process: Process, thread: Endpoint, message: Message | None) -> Standing:
    state = str(ThreadState(process.cells[thread.state_cell]))
    if message is None:
        return Standing(thread.name, state, "ended")
    at, text = place(thread.site), source_line(thread.site)
    if not is_blocked(process, thread.name, message):
        return Standing(thread.name, state, "ready", at, text)
    rests = message.idle or process.threads[thread.name].daemon
    status: Literal["idle", "blocked"] = "idle" if rests else "blocked"
    wait = describe_wait(message)
    return Standing(thread.name, state, status, at, text, wait, message.waits_for(process.cells))


def find_cycle(stuck: Sequence[Standing]) -> list[Standing]:
    """Some threads that each wait for the next, the last for the first; or none."""
    named = {thread.actor: thread for thread in stuck}
    cycle = graphs.find_cycle(named, lambda name: filter(named.__contains__, named[name].waits_for))
    return [named[name] for name in cycle]


def deadlock_text(stuck: Sequence[Standing]) -> str:
    if cycle := find_cycle(stuck):
        following = [*cycle[1:], cycle[0]]
        return "; ".join(
            f"{thread.actor}, {thread.wait}, needs {'itself' if other is thread else other.actor}"
            for thread, other in zip(cycle, following, strict=True)
        )
    waits = [f"{thread.actor} is {thread.wait}" for thread in stuck[:4]]
    if len(stuck) > 4:
        waits.append(f"{len(stuck) - 4} more are blocked")
    return f"{'; '.join(waits)}; and no thread is left that could end the wait"


def at_step_limit(limit: int, standings: Sequence[Standing] = ()) -> Ending:
    """Threads that wait for each other are deadlocked, however long a bystander could go on."""
    if cycle := find_cycle([thread for thread in standings if thread.status == "blocked"]):
        return Ending("deadlock", deadlock_text(cycle))
    return Ending("inconclusive", f"the run had not ended at the limit of {limit:,} steps")
