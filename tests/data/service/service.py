"""A small asyncio service that compiles functions in the background. `bug` plants one of three."""

import asyncio


class CompileService:
    def __init__(self, isolate, bug=None):
        self.isolate = isolate
        self.bug = bug
        self.lock = asyncio.Lock()
        self.code = {}
        self.compilations = 0
        self.installed = asyncio.Condition()
        self.source_arrived = asyncio.Event()

    async def compile(self, worker, function):
        """Compile a function, unless another worker has begun to."""
        async with self.isolate.attach(worker) as thread:
            async with self.lock:
                if function in self.code:
                    return
                if self.bug != "check-then-act":
                    self.code[function] = None
            async with thread.unparked():
                await thread.access_heap()
            async with self.lock:
                self.code[function] = f"code of {function}"
                self.compilations += 1
            async with self.installed:
                self.installed.notify_all()

    async def wait_for_code(self, waiter, function):
        async with self.isolate.attach(waiter) as thread:
            missing = not self.code.get(function)
            await thread.pause_point("about to wait")
            async with self.installed:
                if self.bug != "lost wake-up":
                    await self.installed.wait_for(lambda: self.code.get(function))
                elif missing:
                    await self.installed.wait()
            return self.code[function]

    async def stream(self, worker):
        """Parse a script whose source is still on its way."""
        async with self.isolate.attach(worker) as thread, thread.unparked():
            if self.bug == "running across I/O":
                await self.source_arrived.wait()
            else:
                async with thread.parked():
                    await self.source_arrived.wait()
            await thread.access_heap()

    async def deliver_source(self):
        """Main makes room for the source, and then hands it over."""
        async with self.isolate.attach(main=True) as main:
            await main.collect()
            self.source_arrived.set()
