"""Work grows in proportion to the threads. It is counted in calls, which no load can change."""

import sys
from functools import partial
from random import Random

import anyio
import pytest

import safepoint as sp
from safepoint.drivers.policies import by_priority
from safepoint.drivers.stepped import CROWD, Machine
from safepoint.traces.journal import Journal


def mutex(isolate, n: int):
    lock, total = isolate.mutex("m"), isolate.variable("total", 0)

    async def add(thread):
        async with thread.lock(lock):
            await thread.write(total, await thread.read(total) + 1)

    for _ in range(n):
        isolate.background(add)


async def poll_once(thread):
    async with thread.unparked():
        await thread.poll()


def collection(isolate, n: int):
    for _ in range(n):
        isolate.background(poll_once)
    isolate.main(lambda thread: thread.collect())


def late(isolate, n: int):
    threads = [isolate.background(poll_once, started=False) for _ in range(n)]

    @isolate.main
    async def main(thread):
        for other in threads:
            await thread.start(other)
        async with thread.parked():
            for other in threads:
                await thread.join(other)


def stepped(scenario, n):
    return sp.run(scenario, params={"n": n})


def live(scenario, n):
    return anyio.run(partial(sp.run_live, scenario, params={"n": n}))


def calls(run):
    count = 0

    def profile(frame, event, arg):
        nonlocal count
        count += event == "call"

    sys.setprofile(profile)
    try:
        assert run().ok
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize("driver", [stepped, live])
@pytest.mark.parametrize("scenario", [mutex, collection, late])
def test_five_times_the_threads_take_about_five_times_the_work(scenario, driver):
    assert driver(scenario, 2).ok  # Imports are not counted.

    few, many = (calls(partial(driver, scenario, n)) for n in (60, 300))

    assert many < 6.5 * few


def machine_of(scenario, n):
    machine = Machine(sp.scenario(scenario).configure({"n": n}, None).build(), Journal(""))
    machine.start()
    return machine


def test_a_steered_step_wakes_the_whole_of_a_long_queue():
    machine = machine_of(mutex, 3 * CROWD)
    first, *others = machine.threads.values()
    for thread in (first, *others):
        machine.step(thread)
    assert machine.ready == [first]

    while machine.step(first):
        pass

    assert machine.ready == others
    machine.close()


@pytest.mark.parametrize("seed", range(10))
def test_pct_always_runs_the_ready_thread_of_highest_priority(seed):
    machine, random = machine_of(mutex, 8), Random(seed).random
    priority = dict(zip(machine.ready, draws := [random() for _ in machine.ready], strict=True))
    advance = machine.advance

    def checked(thread, count, choose):
        assert thread is max(machine.ready, key=priority.get)
        advance(thread, count, choose)

    machine.advance = checked
    by_priority(machine, iter([*draws, 0.0]).__next__, 1000, 1000)

    assert machine.conclude().verdict == "ok"


def test_a_trace_of_a_crowd_replays_with_the_threads_code(tmp_path):
    sp.run(mutex, params={"n": 150}, trace=tmp_path / "t.jsonl")

    assert sp.replay(tmp_path / "t.jsonl", mutex).ok


def cycle_and_bystander(isolate):
    a, b = isolate.mutex("a"), isolate.mutex("b")
    done = isolate.variable("done", False, atomic=True)

    async def both(thread, first, second):
        async with thread.lock(first), thread.lock(second):
            await thread.write(done, True)

    async def watcher(thread):
        while not await thread.read(done):
            pass

    isolate.background(both, a, b, name="one")
    isolate.background(both, b, a, name="two")
    isolate.background(watcher)


def test_at_the_step_limit_a_cycle_is_the_headline_though_a_bystander_spins():
    with sp.script(cycle_and_bystander, max_steps=200) as script:
        script.step("one")
        script.step("two")
        result = script.finish()

    assert result.verdict == "deadlock"
    assert result.explanation == "one, locking b, needs two; two, locking a, needs one"


def test_a_seeded_run_reports_that_cycle_too_and_its_trace_replays(tmp_path):
    runs = (
        sp.run(cycle_and_bystander, seed, max_steps=200, trace=tmp_path / f"{seed}.jsonl")
        for seed in range(50)
    )

    result = next(result for result in runs if not result.ok)

    assert (result.verdict, result.steps) == ("deadlock", 200)
    assert sp.replay(result.trace, cycle_and_bystander).verdict == "deadlock"
