"""Node 26's Park spins after a cancelled request. A task's cancellation must cope with that."""

import anyio
import pytest

import safepoint as sp


async def ask(thread):
    async with thread.unparked():
        await thread.collect()


async def wait_for_the_request(isolate, thread, job):
    await thread.start(job)
    while not isolate.state_of("main") & sp.ThreadState.CollectionRequested:
        await thread.pause_point("busy")


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_cancelling_main_does_not_make_a_later_park_spin(backend):
    async def test():
        async with sp.live() as isolate:
            job = isolate.background(ask, started=False)
            with anyio.CancelScope() as scope:
                async with isolate.attach("main", main=True) as thread:
                    await wait_for_the_request(isolate, thread, job)
                    scope.cancel()
                    await anyio.sleep_forever()
            with anyio.fail_after(60):
                async with isolate.attach("main", main=True) as thread:
                    await thread.parked_join(job)
            assert (await isolate.finish()).ok

    anyio.run(test, backend=backend)


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_a_park_that_spins_can_be_cancelled(backend):
    async def test():
        async with sp.live() as isolate, isolate.attach("main", main=True) as thread:
            await wait_for_the_request(isolate, thread, isolate.background(ask, started=False))
            with thread.ignore_local_gc_requests():
                await thread.park()
                await thread.unpark()
            with anyio.move_on_after(0.05) as scope:
                await thread.park()
            assert (scope.cancelled_caught, thread.is_parked) == (True, False)
            await thread.collect()

    anyio.run(test, backend=backend)


@pytest.mark.parametrize("seed", range(22))
def test_cancelling_main_leaves_no_waiter_asleep(seed):
    async def test():
        async with sp.live(seed=seed, shuffle=True) as isolate:
            job = isolate.background(ask, started=False)
            with anyio.CancelScope() as scope:
                async with isolate.attach("main", main=True) as thread:
                    await wait_for_the_request(isolate, thread, job)
                    scope.cancel()
                    await anyio.sleep_forever()
            assert (await isolate.finish()).ok

    anyio.run(test)
