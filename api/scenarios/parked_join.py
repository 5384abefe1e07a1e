from typing import Literal

import safepoint as sp
from safepoint.protocol.thread_state import Park, SetCollectionRequested

State = sp.ThreadState


def park_regardless(message: Park, state: int) -> tuple[int, int]:
    """Main parks as if CollectionRequested were not set."""
    request = state & State.CollectionRequested.value
    if state == request:
        return state | State.Parked.value, State.Running.value
    return state, state


def always_running(message: SetCollectionRequested, state: int) -> tuple[int, int]:
    """The requester does not look whether main is Parked."""
    return state | State.CollectionRequested.value, State.Running.value


@sp.scenario
def parked_join(
    isolate: sp.Isolate,
    *,
    fix: Literal["none", "real-protocol"] = "none",
    mutant: Literal["park-ignores-request", "request-ignores-park"] = "park-ignores-request",
) -> None:
    """A background thread needs a GC while main is Parked in a join. Constructed."""
    if fix == "none" and mutant == "park-ignores-request":
        isolate.replace_rule(Park, park_regardless)
    if fix == "none" and mutant == "request-ignores-park":
        isolate.replace_rule(SetCollectionRequested, always_running)

    @isolate.background
    async def allocator(thread: sp.Thread) -> None:
        async with thread.unparked():
            await thread.allocate()

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        await thread.parked_join(allocator)
