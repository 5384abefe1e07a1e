from typing import Literal

import safepoint as sp


@sp.scenario
def logger_reentry(
    isolate: sp.Isolate,
    *,
    fix: Literal["none", "recursive-mutex", "no-code-compaction"] = "none",
    full_gc: bool = False,
) -> None:
    """A GC that starts under the logger's mutex takes that mutex again.

    Reported in https://github.com/nodejs/node/issues/65140.
    """
    logger = isolate.mutex("logger", recursive=fix == "recursive-mutex")

    async def start_incremental_marking(thread: sp.Thread) -> None:
        async with thread.safepoint_scope():
            if fix != "no-code-compaction":  # --no-compact-code-space
                async with thread.lock(logger):
                    await thread.pause_point("Logger::allows_code_compaction")

    async def mark_compact(thread: sp.Thread) -> None:
        async with thread.safepoint_scope(), thread.lock(logger):
            await thread.pause_point("Logger::CodeMovingGCEvent")

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        # CpuProfiler::New tells its listener of each compiled function, and the listener allocates.
        async with thread.lock(logger):
            await thread.allocate(fails=False)
            if await thread.choose(2, "the marking limit is crossed"):
                await start_incremental_marking(thread)
            if full_gc and await thread.choose(2, "the allocation fails"):
                await mark_compact(thread)
