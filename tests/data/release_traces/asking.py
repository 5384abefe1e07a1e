import safepoint as sp


@sp.scenario
def asking(isolate):
    async def job(thread, reason):
        async with thread.unparked():
            await thread.collect(reason)

    isolate.background(job, "last resort")
    isolate.background(job, "allocation failure")

    @isolate.main
    async def main(thread):
        await thread.run_foreground_task(wait=True)
        with thread.ignore_local_gc_requests():
            await thread.park()
            await thread.unpark()
