"""A crowd of waiters: each is woken when it can go on, and is seldom looked at otherwise."""

import anyio
import pytest
from live_checks import assert_replays

import safepoint as sp
from safepoint.protocol.waits import AcquireSemaphore, AwaitSignal
from safepoint.protocol.worker_pool import TakeWorkerTask

CROWD = 60


def sleepers(isolate, *, everyone: bool = False):
    mutex, asleep = isolate.mutex("m"), isolate.variable("asleep", 0, atomic=True)
    condition = isolate.condition_variable("c", mutex, spurious=False)

    async def sleeper(thread):
        async with thread.lock(mutex):
            await thread.write(asleep, await thread.read(asleep) + 1)
            await thread.wait(condition)

    for _ in range(CROWD):
        isolate.background(sleeper)

    @isolate.main
    async def main(thread):
        await thread.wait_until(asleep, CROWD)
        async with thread.lock(mutex):
            for _ in range(1 if everyone else CROWD):
                await (thread.notify_all if everyone else thread.notify_one)(condition)


def one_permit(isolate):
    semaphore = isolate.semaphore("s", 1)

    async def taker(thread):
        await thread.acquire(semaphore)
        await thread.release(semaphore)

    for _ in range(CROWD):
        isolate.background(taker)


def idle_workers(isolate):
    pool = isolate.worker_pool(CROWD)

    @isolate.task
    async def task(thread):
        pass

    @isolate.main
    async def main(thread):
        for _ in range(CROWD):
            await thread.post_worker_task(pool, task)
        await thread.drain(pool)


def count_looks(monkeypatch, kind):
    looks, rule = [], kind.rule
    monkeypatch.setattr(kind, "rule", lambda *args: looks.append(None) or rule(*args))
    return looks


@pytest.mark.parametrize(
    ("crowd", "params", "kind"),
    [
        (sleepers, {}, AwaitSignal),
        (sleepers, {"everyone": True}, AwaitSignal),
        (one_permit, {}, AcquireSemaphore),
        (idle_workers, {}, TakeWorkerTask),
    ],
)
def test_a_live_crowd_costs_a_few_looks_for_each_waiter(crowd, params, kind, monkeypatch):
    looks = count_looks(monkeypatch, kind)

    result = anyio.run(lambda: sp.run_live(sp.scenario(crowd), params=params))

    assert result.ok
    assert CROWD <= len(looks) <= 15 * CROWD
    assert_replays(result)


def test_stepped_sleepers_are_not_looked_at_until_there_is_a_signal(monkeypatch):
    looks = count_looks(monkeypatch, AwaitSignal)

    assert sp.run(sp.scenario(sleepers), params={"everyone": True}).ok
    assert CROWD <= len(looks) <= 3 * CROWD


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_signal_is_not_taken_by_a_thread_that_began_to_wait_after_it():
    async def sleeper(thread):
        async with thread.lock(mutex):
            await thread.wait(condition)

    async with sp.live() as isolate, isolate.attach(main=True) as main:
        mutex = isolate.mutex("m")
        condition = isolate.condition_variable("c", mutex, spurious=False)
        early = isolate.background(sleeper, name="early")
        await isolate.advance(early, before="AwaitSignal")
        await main.notify_one(condition)
        late = isolate.background(sleeper, name="late")
        await isolate.run_until_blocked(late)

        isolate.resume(early)
        await isolate.join(early, timeout=5)

        assert isolate.standing_of(late).status == "blocked"
        await main.notify_one(condition)
