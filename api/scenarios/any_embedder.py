"""The most general client: each thread does whatever V8 allows it, in any order.

A thread picks operations from a menu until it chooses to stop. Some open a scope, in which it goes
on picking. The menus leave out what V8 forbids, and what hangs by the caller's own fault, so that a
failure is a fault of the protocol:

- A thread parks to wait for a lock. Main parks to join, unless it has started teardown.
- Main holds no lock when it joins, and does not poll or collect after teardown.
- Inside a safepoint main only polls and collects, and no global safepoint starts in a local one.
- A client joins its threads and leaves before the shared-space isolate ends.
"""

import safepoint as sp
from safepoint.protocol.errors import unknown
from safepoint.protocol.tasks import PostTask, Queue
from safepoint.protocol.versions import PATCHES

Menu = tuple[str, ...]
Handles = tuple[sp.ThreadHandle, ...]

# An allocation's third try asks for the last resort. Here it stands alone, to need no full heap.
ANY_THREAD: Menu = ("poll", "allocate", "collect", "last-resort", "lock")
ONLY_MAIN: Menu = ("park", "interrupts", "task", "safepoint")
OPERATIONS: Menu = (*ANY_THREAD, *ONLY_MAIN, "collect-shared", "global-safepoint")
NO_BOUND = -1


@sp.scenario
def any_embedder(
    isolate: sp.Isolate,
    *,
    threads: int = 2,
    operations: int = 1,
    clients: int = 0,
    client_threads: int = 0,
    only: str = "",
    patches: str = "",
) -> None:
    """Main and the background threads choose freely among all that V8 allows them.

    Each does up to `operations`, or any number if that is 0. Attaching, unparking, joining and
    teardown are not counted. `clients` are isolates that share the heap. `only` narrows the menus,
    as in "collect+safepoint", so that a search can afford more threads. `patches` names fixes
    to try in the same way, or is "all".
    """
    if min(threads, operations, clients, client_threads) < 0:
        raise sp.InputError("any-embedder needs counts that are not negative")
    wanted = only.split("+") if only else OPERATIONS
    for name in wanted:
        if name not in OPERATIONS:
            raise unknown("operation", name, OPERATIONS)
    for name in PATCHES if patches == "all" else filter(None, patches.split("+")):
        isolate.patch(name)
    bound = operations or NO_BOUND
    if not operations:
        isolate.replace_rule(PostTask, post_once)

    def populate(owner: sp.Isolate, count: int, others: Handles = ()) -> sp.ThreadHandle:
        is_client = owner is not isolate
        offered = ANY_THREAD + ("collect-shared",) * is_client
        menu = tuple(name for name in offered if name in wanted)
        own = [owner.background(background, menu, bound, registered=False) for _ in range(count)]
        offered = ONLY_MAIN + ("global-safepoint",) * bool(clients)
        menu += tuple(name for name in offered if name in wanted)
        return owner.main(main, menu, bound, (*own, *others), is_client)

    isolates = [isolate.add_client(f"client-{n + 1}") for n in range(clients)]
    populate(isolate, threads, tuple(populate(each, client_threads) for each in isolates))


def post_once(message: PostTask, queue: Queue) -> tuple[Queue, None]:
    """Keeps the queue finite. A second copy of a task does only what main may do anyway."""
    return tuple(sorted({*queue, (message.task, message.arguments)})), None


async def background(thread: sp.Thread, menu: Menu, left: int) -> None:
    while left and await thread.choose(2, "attach"):
        async with thread.local_heap():
            while left and await thread.choose(2, "unpark"):
                async with thread.unparked():
                    left = await operate(thread, menu, left)


async def main(thread: sp.Thread, menu: Menu, left: int, others: Handles, client: bool) -> None:
    await operate(thread, menu, left)
    # With a shared heap a Running join could hold up another isolate's safepoint.
    if thread.isolate.shared_space_isolate or await thread.choose(2, "join before teardown"):
        async with thread.parked():
            for other in others:
                await thread.join(other)
    if client:
        await thread.detach_client()
    await thread.start_teardown()
    for other in others:
        await thread.join(other)


async def operate(thread: sp.Thread, menu: Menu, left: int) -> int:
    """Returns how many operations the thread has left."""
    while left and menu and (choice := await thread.choose(len(menu) + 1, "operation")):
        if left != NO_BOUND:
            left -= 1
        thread.note("chooses", operation=menu[choice - 1])
        match menu[choice - 1]:
            case "poll":
                await thread.poll()
            case "allocate":
                await thread.allocate()
            case "collect":
                await thread.collect()
            case "last-resort":
                await thread.collect("last resort")
            case "collect-shared":
                await thread.collect_shared()
            case "interrupts":
                await thread.handle_interrupts()
            case "task":
                await thread.run_foreground_task()
            case "park":
                await thread.park()
                await thread.unpark()
            case "lock":
                async with thread.map_updater_guard():
                    left = await operate(thread, tuple(o for o in menu if o != "lock"), left)
            case "safepoint":
                # The shared-space isolate's collections are global safepoints.
                is_shared = thread.isolate.shared_space_isolate is thread.isolate
                async with thread.safepoint_scope():
                    left = await operate(thread, () if is_shared else when_stopped(menu), left)
            case "global-safepoint":
                async with thread.global_safepoint_scope():
                    left = await operate(thread, when_stopped(menu), left)
    return left


def when_stopped(menu: Menu) -> Menu:
    return tuple(name for name in menu if name in ("poll", "collect"))
