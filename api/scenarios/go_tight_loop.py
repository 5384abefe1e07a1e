from typing import Literal

import safepoint as sp


@sp.scenario
def go_tight_loop(isolate: sp.Isolate, *, fix: Literal["none", "back-edge-poll"] = "none") -> None:
    """A loop with no poll keeps the collector waiting.

    Reported in https://github.com/golang/go/issues/10958.
    """
    done = isolate.variable("pause_is_over", False, atomic=True)

    @isolate.background
    async def looper(thread: sp.Thread) -> None:
        async with thread.unparked():
            while not await thread.read(done):
                if fix == "back-edge-poll":
                    await thread.poll()

    @isolate.main
    async def collector(thread: sp.Thread) -> None:
        await thread.collect()
        await thread.write(done, True)
