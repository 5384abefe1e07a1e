from typing import Literal

import safepoint as sp


@sp.scenario
def slack_tracking_shrink(
    isolate: sp.Isolate, *, fix: Literal["none", "whole-tree-lock"] = "none"
) -> None:
    """Slack tracking shrinks related maps one lock at a time.

    Reported in https://issues.chromium.org/issues/40058061.
    """
    root = isolate.variable("root.instance_size", 14, on_heap=True)
    child = isolate.variable("child.instance_size", 14, on_heap=True)

    @isolate.background
    async def compiler(thread: sp.Thread) -> None:
        async with thread.unparked(), thread.map_updater_guard():
            root_size, child_size = await thread.read(root), await thread.read(child)
            await thread.check(child_size <= root_size, "a map is larger than its root")

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        # CompleteInobjectSlackTracking
        if fix == "whole-tree-lock":
            async with thread.lock(isolate.map_updater_access):
                for size in (root, child):
                    await thread.write(size, 6)
        else:
            for size in (root, child):
                async with thread.lock(isolate.map_updater_access):
                    await thread.write(size, 6)
