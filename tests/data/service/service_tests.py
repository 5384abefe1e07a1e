"""The service's own tests. The environment variable BUG says which bug is planted."""

import asyncio
import os

import pytest
from service import CompileService

pytestmark = [pytest.mark.asyncio, pytest.mark.safepoint(runs=300, timeout=0.3)]
BUG = os.environ.get("BUG")


async def test_a_function_is_compiled_once(isolate):
    service = CompileService(isolate, BUG)

    async def later():
        async with isolate.attach("parser") as thread:
            for _ in range(6):
                await thread.pause_point("parsing")
        await service.compile("second", "f")

    await asyncio.gather(service.compile("first", "f"), later())

    assert service.compilations == 1


async def test_a_waiter_gets_the_code(isolate):
    service = CompileService(isolate, BUG)

    code, _ = await asyncio.gather(service.wait_for_code("waiter", "f"), service.compile("a", "f"))

    assert code == "code of f"


async def test_a_script_is_streamed(isolate):
    service = CompileService(isolate, BUG)

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(service.deliver_source())
        tasks.create_task(service.stream("streamer"))
