from typing import Literal

import safepoint as sp


@sp.scenario
def compiler_locks(
    isolate: sp.Isolate,
    *,
    fix: Literal["none", "real-protocol"] = "none",
    mutant: Literal["lock-order", "running-wait", "no-depth-counter"] = "lock-order",
) -> None:
    """The two compiler mutexes need one order, parking waits and a depth counter. Constructed."""
    bug = mutant if fix == "none" else None
    boilerplate, map_updater = isolate.boilerplate_migration_access, isolate.map_updater_access

    @isolate.background
    async def compiler(thread: sp.Thread) -> None:
        async with thread.unparked():
            wait = thread.lock if bug == "running-wait" else thread.parked_lock
            async with wait(map_updater):
                await thread.access_heap()

            if bug == "no-depth-counter":
                async with thread.parked_lock(map_updater), thread.parked_lock(map_updater):
                    await thread.access_heap()
            else:
                async with thread.map_updater_guard(), thread.map_updater_guard():
                    await thread.access_heap()

            if bug == "lock-order":
                async with thread.map_updater_guard(), thread.boilerplate_guard():
                    await thread.access_heap()
            else:
                async with thread.boilerplate_guard(), thread.map_updater_guard():
                    await thread.access_heap()

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        # Migrating a boilerplate updates its map, which allocates.
        async with thread.lock(boilerplate), thread.lock(map_updater):
            await thread.allocate()
