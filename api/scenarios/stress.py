import safepoint as sp


@sp.scenario
def stress(
    isolate: sp.Isolate, *, compilers: int = 2, polls: int = 2, collections: int = 2
) -> None:
    """Compilers poll and take the map updater's lock, while main collects with that lock held."""
    if compilers < 1 or polls < 0 or collections < 1:
        raise sp.InputError("stress needs a compiler, a collection, and no negative count of polls")

    async def compiler(thread: sp.Thread) -> None:
        async with thread.unparked():
            for _ in range(polls):
                await thread.poll()
                await thread.access_heap()
            async with thread.map_updater_guard():
                await thread.access_heap()

    for index in range(compilers):
        isolate.background(compiler, name=f"compiler-{index + 1}")

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        async with thread.lock(isolate.map_updater_access):
            await thread.collect()
        for _ in range(collections - 1):
            await thread.collect()
