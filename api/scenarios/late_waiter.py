from typing import Literal

import safepoint as sp


@sp.scenario
def late_waiter(isolate: sp.Isolate, *, fix: Literal["none", "wake-on-refusal"] = "none") -> None:
    """A thread takes another's request for its own cancelled one, and waits for a Parked main.

    Main cancels because it parks during a global safepoint, so this needs a shared heap.
    """
    if fix != "none":
        isolate.patch(fix)

    async def job(thread: sp.Thread) -> None:
        async with thread.unparked():
            await thread.collect()

    jobs = [isolate.background(job, name=f"job-{n}") for n in (1, 2)]

    @isolate.add_client("Worker").main
    async def worker(thread: sp.Thread) -> None:
        async with thread.global_safepoint_scope():
            pass

    @isolate.main
    async def main(thread: sp.Thread) -> None:
        async with thread.parked():
            for each in jobs:
                await thread.join(each)
