from typing import Literal

import safepoint as sp


@sp.scenario
def cleanup_task_loop(isolate: sp.Isolate, *, fix: Literal["none", "one-pass"] = "none") -> None:
    """A FinalizationRegistry clean-up task posts itself for ever during shutdown.

    Reported in https://github.com/nodejs/node/issues/47748.
    """
    dirty = isolate.variable("registry_is_dirty", False)
    javascript_allowed = isolate.variable("javascript_allowed", True)

    @isolate.task
    async def cleanup(thread: sp.Thread) -> None:
        if await thread.read(javascript_allowed):
            await thread.write(dirty, False)  # The callback runs.
        if await thread.read(dirty):
            await thread.post_task(cleanup)

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        if await thread.choose(2, "a late GC frees a registered object"):
            await thread.collect()
            await thread.write(dirty, True)
            await thread.post_task(cleanup)

        # FreeEnvironment
        await thread.write(javascript_allowed, False)
        if fix == "one-pass":
            await thread.run_foreground_task()
        else:
            await thread.run_foreground_tasks()
