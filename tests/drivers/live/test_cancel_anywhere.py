"""Cancel a thread at each of its awaits in turn. The isolate must end clean every time."""

import asyncio
from contextlib import suppress
from itertools import count
from random import Random

import anyio
import pytest
from live_checks import assert_ended_clean, assert_replays, turns
from msgspec.structs import replace

import safepoint as sp


@pytest.fixture(autouse=True)
def seeded_trio(monkeypatch):
    """Trio shuffles its tasks, so a run would have another number of awaits each time."""
    monkeypatch.setattr("trio._core._run._ALLOW_DETERMINISTIC_SCHEDULING", True)
    monkeypatch.setattr("trio._core._run._r", Random(0))


class TaskCancel:
    backend = "asyncio"

    async def around(self, body):
        self.task = asyncio.current_task()
        await body

    async def fire(self):
        self.task.cancel()


class TaskCancelAtEveryTurn(TaskCancel):
    """So also at each await of the clean-up."""

    async def fire(self):
        while self.task.cancel():
            await asyncio.sleep(0)


class Timeout(TaskCancel):
    async def around(self, body):
        self.task = asyncio.current_task()
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as self.timeout:
                try:
                    await body
                finally:
                    self.timeout = None

    async def fire(self):
        if self.timeout:
            self.timeout.reschedule(0)


class TimeoutThenCancel(Timeout):
    async def fire(self):
        await super().fire()
        await turns(3)
        self.task.cancel()


class TrioScope:
    backend = "trio"

    async def around(self, body):
        with anyio.CancelScope() as self.scope:
            await body

    async def fire(self):
        self.scope.cancel()


class AnyioScope(TrioScope):
    backend = "asyncio"


async def cancelled_at(position, scenario, victim, way):
    """The result of a run that is cancelled at one await, or None if there are not so many."""
    async with sp.live(seed=1) as isolate:
        add_thread = isolate.process.add_thread

        def add_cancellable(spec):
            def body(*args):
                return way.around(spec.body(*args))

            add_thread(replace(spec, body=body) if spec.name == victim else spec)

        isolate.process.add_thread = add_cancellable
        scenario(isolate)
        thread, last, awaits = isolate._run.threads[victim], None, -1
        while awaits < position and isolate._run.moving:
            await isolate._run.loop.turn()
            # The GC actor's awaits count as main's.
            now = thread.message, thread.sleep is not None
            if now[0] is not None and (last is None or now[0] is not last[0] or now[1] != last[1]):
                awaits, last = awaits + 1, now
        if awaits == position:
            await way.fire()
        result = await isolate.finish()
    assert_ended_clean(isolate)
    return result if awaits == position else None


async def cancel_everywhere(scenario, victim, way, replay_every):
    interrupted = 0
    for position in count():
        if (result := await cancelled_at(position, scenario, victim, way())) is None:
            return interrupted
        if not result.ok:
            # Without its one worker, main waits for a job that nobody takes. That is reported.
            assert result.explanation.startswith("main is waiting for compile tasks"), position
            assert not sp.Events(result).select("NextJob")
        interrupted += any(
            getattr(entry[0], "kind", "") == "interrupted"
            for entry in result.journal.entries_from(0)
        )
        if position % replay_every == 0:
            assert_replays(result)


@pytest.mark.parametrize("way", [TaskCancelAtEveryTurn, TimeoutThenCancel, TrioScope])
@pytest.mark.parametrize("victim", ["main", "maglev"])
def test_maglev_ends_clean_wherever_a_thread_is_cancelled(victim, way):
    maglev = sp.load("maglev")

    assert anyio.run(cancel_everywhere, maglev, victim, way, 40, backend=way.backend) > 40


@pytest.mark.parametrize("way", [TaskCancel, Timeout, AnyioScope, TrioScope])
@pytest.mark.parametrize("victim", ["main", "compiler-1"])
def test_stress_ends_clean_wherever_a_thread_is_cancelled(victim, way):
    stress = sp.load("stress")

    assert anyio.run(cancel_everywhere, stress, victim, way, 2, backend=way.backend) > 8


async def attached_and_cancelled(victim, delay, way):
    """Returns whether the task was still there to be cancelled."""
    ended = []

    async def work(name):
        async with isolate.attach(name, main=name == "main") as thread:  # noqa: SIM117
            async with thread.unparked_if_on_background(), thread.map_updater_guard():
                await thread.poll()
                if thread.is_main:
                    await thread.collect()
        ended.append(name)

    async def cancellable(work):
        with suppress(asyncio.CancelledError):  # Or the task group would cancel the others.
            await way.around(work)

    async with sp.live() as isolate:
        async with anyio.create_task_group() as tasks:
            for name in ("main", "a", "b"):
                tasks.start_soon(cancellable if name == victim else _plainly, work(name))
            await turns(2 + delay)
            in_time = victim not in ended
            await way.fire()
        result = await isolate.finish()
    assert result.ok
    assert {"main", "a", "b"} - {victim} <= set(ended)
    assert not (in_time and victim in ended and way.backend == "asyncio"), "the cancel was lost"
    assert isolate.process.cells["local_heaps"].threads == ("main",)
    assert_ended_clean(isolate)
    assert_replays(result)
    return in_time


@pytest.mark.parametrize("way", [TaskCancelAtEveryTurn, TrioScope])
@pytest.mark.parametrize("victim", ["main", "b"])
def test_a_task_can_be_cancelled_at_any_turn_from_attaching_to_detaching(victim, way):
    async def sweep():
        for delay in count():
            if not await attached_and_cancelled(victim, delay, way()):
                return delay

    assert anyio.run(sweep, backend=way.backend) > 15


class Tangle:
    """Attached tasks that do sound things at random, and cancel them at random, but go on."""

    def __init__(self, isolate, seed):
        self.isolate, self.random = isolate, Random(seed)
        self.guarded = isolate.variable("guarded", 0)
        self.mutex = isolate.mutex("m")
        self.condition = isolate.condition_variable("c", self.mutex)
        self.permits = isolate.semaphore("permits", 0)
        self.container = isolate.persistent_handles("container")
        self.callback = isolate.task(self.epilogue)
        self.cancellations = []

    async def epilogue(self, thread):
        await turns(self.random.randrange(3))

    async def locked(self, thread):
        async with thread.parked_lock(self.mutex):
            await thread.write(self.guarded, await thread.read(self.guarded) + 1)
            await thread.notify_one(self.condition)
            await thread.poll()

    async def waiting(self, thread):
        async with thread.parked(), thread.lock(self.mutex):
            await thread.wait(self.condition, 1e-9)
            assert self.isolate.owner_of(self.mutex) == thread.name

    async def called_back(self, thread):
        async with thread.gc_epilogue_callback(self.callback), thread.handle_scope():
            await thread.allocate()

    async def stopping(self, thread):
        if thread.is_main:
            async with thread.safepoint_scope(), thread.attached(self.container):
                await thread.collect()
                await turns(2)

    async def napping(self, thread):
        async with thread.map_updater_guard(), thread.map_updater_guard(), thread.parked():
            await turns(2)

    async def maybe_cancelled(self, work):
        native = anyio.get_cancelled_exc_class() is asyncio.CancelledError
        way = self.random.choice([Timeout, AnyioScope])() if native else TrioScope()
        self.cancellations.append([self.random.randrange(40), way])
        await way.around(work)

    async def thread(self, name):
        actions = [self.locked, self.waiting, self.called_back, self.stopping, self.napping]
        attachment = self.isolate.attach(name, main=name == "main")
        async with attachment as thread, thread.unparked_if_on_background():
            for _ in range(4):
                await self.maybe_cancelled(self.random.choice(actions)(thread))
                await thread.access_heap()
                assert not self.isolate.state_of(thread).is_parked
                assert self.isolate.owner_of(self.mutex) != name

    async def lives(self, name):
        for _ in range(2):
            await (self.maybe_cancelled if self.random.random() < 0.3 else _plainly)(
                self.thread(name)
            )

    async def cancel_when_due(self):
        while True:
            await turns(1)
            for due in self.cancellations:
                due[0] -= 1
                if due[0] == -1:
                    await due[1].fire()


async def _plainly(work):
    await work


async def tangle(seed, shuffle):
    async with sp.live(seed=seed, shuffle=shuffle) as isolate:
        tangle = Tangle(isolate, seed)
        async with anyio.create_task_group() as outer:
            outer.start_soon(tangle.cancel_when_due)
            async with anyio.create_task_group() as tasks:
                for name in ("main", "a", "b", "c"):
                    tasks.start_soon(tangle.lives, name)
            outer.cancel_scope.cancel()
        result = await isolate.finish()
    assert result.verdict == "ok", str(result)
    assert_ended_clean(isolate)
    assert isolate.process.cells["local_heaps"].threads == ("main",)
    assert isolate.process.cells["heap"].epilogue_callbacks == ()
    assert isolate.process.cells["condition:c"] == ()
    assert_replays(result)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_a_thread_that_swallows_cancellations_stays_consistent(backend, shuffle):
    for seed in range(10):
        anyio.run(tangle, seed, shuffle, backend=backend)
