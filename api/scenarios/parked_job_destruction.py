from typing import Literal

import safepoint as sp


@sp.scenario(node=24)
def parked_job_destruction(isolate: sp.Isolate, *, fix: Literal["none", "unpark"] = "none") -> None:
    """A failed Maglev job is destroyed while its thread is Parked.

    Reported in https://issues.chromium.org/issues/441427753. Node 26 has the fix.
    """
    strong_roots: sp.Variable[tuple[str, ...]] = isolate.variable(
        "strong_roots", ("job",), on_heap=True
    )
    destroyed = "Running" if fix == "unpark" else isolate.version.failed_maglev_job

    @isolate.background
    async def compiler(thread: sp.Thread) -> None:
        async with thread.unparked():
            await thread.pause_point("the compile fails")

        # The job's destructor unlinks its roots.
        if destroyed == "Running":
            async with thread.unparked():
                await thread.write(strong_roots, ())
        elif destroyed == "Parked":
            await thread.write(strong_roots, ())

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        async with thread.safepoint_scope():
            await thread.read(strong_roots)
