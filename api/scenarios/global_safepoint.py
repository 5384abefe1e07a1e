from typing import Literal

import safepoint as sp
from safepoint.protocol.tasks import PostTask, RequestInterrupt


def dropped(message: sp.Message, value: object) -> tuple[object, None]:
    return value, None


@sp.scenario
def global_safepoint(
    isolate: sp.Isolate,
    *,
    fix: Literal["none", "real-protocol"] = "none",
    mutant: Literal["no-interrupt", "no-task", "running-initiator"] = "no-interrupt",
) -> None:
    """A global safepoint must stop a client that loops, sleeps or wants one too. Constructed."""
    client = isolate.add_client("client")
    paused = isolate.variable("pause_is_over", False, atomic=True)
    if fix == "none" and mutant != "running-initiator":
        isolate.replace_rule(RequestInterrupt if mutant == "no-interrupt" else PostTask, dropped)

    async def run_javascript(thread: sp.Thread) -> None:
        while not await thread.read(paused):
            await thread.handle_interrupts()

    async def sleep_in_event_loop(thread: sp.Thread) -> None:
        await thread.run_foreground_task(wait=True)

    async def initiate_too(thread: sp.Thread) -> None:
        wait = thread.lock if fix == "none" else thread.parked_lock
        async with wait(isolate.clients_mutex), thread.global_safepoint_scope():
            await thread.access_heap()

    if mutant == "no-interrupt":
        client.main(run_javascript)
    else:
        client.main(sleep_in_event_loop if mutant == "no-task" else initiate_too)

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        async with thread.global_safepoint_scope():
            await thread.access_heap()
        await thread.write(paused, True)
