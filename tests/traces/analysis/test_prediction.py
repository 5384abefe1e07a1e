"""A prediction must be true, so the checker is the judge of each case here."""

import asyncio
from contextlib import nullcontext

import programs
import pytest
from tracing import analyses, record

import safepoint as sp


class Publish(sp.Message, frozen=True):
    def rule(self, value):
        return True, None


class AwaitPublished(sp.Message, frozen=True):
    def rule(self, value):
        return (value, None) if value else None


def handing_over(isolate, how):
    """Two steps, of which the second waits for the first; or, for "nothing", does not."""
    flag, semaphore = isolate.variable("flag", False, atomic=True), isolate.semaphore("s")
    cell = isolate.cell("box", False)
    return {
        "nothing": (lambda t: t.poll(), lambda t: t.pause_point("p")),
        "flag": (lambda t: t.write(flag, True), lambda t: t.wait_until(flag, True)),
        "swap": (
            lambda t: t.compare_exchange(flag, False, True),
            lambda t: t.wait_until(flag, True),
        ),
        "semaphore": (lambda t: t.release(semaphore), lambda t: t.acquire(semaphore)),
        "own message": (lambda t: t.send(Publish(cell)), lambda t: t.send(AwaitPublished(cell))),
        "join": (lambda t: t.poll(), None),
    }[how]


def in_turn(how, first_part, second_part):
    def scenario(isolate):
        give, take = handing_over(isolate, how)
        shared = isolate.variable("x", 0), isolate.mutex("a"), isolate.mutex("b")

        @isolate.background
        async def first(thread):
            await first_part(thread, *shared)
            await give(thread)

        @isolate.background
        async def second(thread):
            await (take(thread) if take else thread.join(first))
            await second_part(thread, *shared)

    return scenario


async def write(thread, x, a, b):
    await thread.write(x, 1)


async def read(thread, x, a, b):
    await thread.read(x)


async def forwards(thread, x, a, b):
    async with thread.lock(a), thread.lock(b):
        await thread.write(x, await thread.read(x) + 1)


async def backwards(thread, x, a, b):
    async with thread.lock(b), thread.lock(a):
        await thread.write(x, await thread.read(x) + 1)


ORDERS = ["flag", "swap", "semaphore", "own message", "join"]


@pytest.mark.parametrize("how", ORDERS)
@pytest.mark.parametrize("parts", [(write, read), (forwards, backwards)], ids=["race", "cycle"])
def test_nothing_is_predicted_between_steps_that_a_wait_orders(tmp_path, how, parts):
    scenario = in_turn(how, *parts)

    assert sp.check(scenario).ok
    assert all(analysis.ok for analysis in analyses(tmp_path, scenario, 4))


def test_a_race_that_a_run_passed_by_is_shown_with_both_places(tmp_path):
    for analysis in analyses(tmp_path, in_turn("nothing", write, read)):
        [race] = analysis.races
        assert {(p.thread, p.action, p.text) for p in (race.first, race.second)} == {
            ("first", "writes x", "await thread.write(x, 1)"),
            ("second", "reads x", "await thread.read(x)"),
        }
        assert race.first.at in str(analysis)
        assert race.second.at in str(analysis)


@pytest.mark.parametrize("parts", [(read, read), (forwards, forwards)])
def test_reads_do_not_race_and_one_order_is_no_cycle(tmp_path, parts):
    assert all(analysis.ok for analysis in analyses(tmp_path, in_turn("nothing", *parts)))


def test_opposite_orders_are_a_cycle_with_both_places(tmp_path):
    for analysis in analyses(tmp_path, in_turn("nothing", forwards, backwards)):
        [cycle] = analysis.lock_cycles
        assert {(e.holds.thread, e.holds.action, e.wants.action) for e in cycle.edges} == {
            ("first", "holds a", "locks b"),
            ("second", "holds b", "locks a"),
        }
        assert analysis.races == []


@pytest.mark.parametrize(("gated", "cycles"), [(False, 1), (True, 0)])
def test_a_long_cycle_is_found_unless_one_lock_guards_it_all(tmp_path, gated, cycles):
    def philosophers(isolate):
        forks, gate = [isolate.mutex(f"fork{n}") for n in range(7)], isolate.mutex("gate")

        async def dine(thread, left, right):
            guard = thread.lock(gate) if gated else nullcontext()
            async with guard, thread.lock(left), thread.lock(right):
                pass

        for n in range(7):
            isolate.background(dine, forks[n - 1], forks[n])

    assert {len(a.lock_cycles) for a in analyses(tmp_path, philosophers, 3)} == {cycles}


def test_a_safepoint_counts_as_a_lock(tmp_path):
    for analysis in analyses(tmp_path, "stress", without=["parked-wait"]):
        assert sorted(analysis.lock_cycles[0].locks) == ["map_updater_access", "safepoint"]


@pytest.mark.parametrize("name", ["stress", "maglev"])
def test_the_real_protocol_predicts_nothing(tmp_path, name):
    assert all(analysis.ok for analysis in analyses(tmp_path, name))


@pytest.mark.parametrize(("guard", "verdict"), [("lock", "deadlock"), ("parked_lock", "ok")])
def test_waiting_for_a_collection_counts_as_a_lock(tmp_path, guard, verdict):
    def scenario(isolate):
        lock = isolate.mutex("m")

        @isolate.background
        async def compiler(thread):
            async with thread.unparked(), thread.parked_lock(lock):
                await thread.collect()

        @isolate.main
        async def main(thread):
            async with getattr(thread, guard)(lock):
                pass

    assert sp.check(scenario).verdict == verdict
    assert {analysis.ok for analysis in analyses(tmp_path, scenario)} == {verdict == "ok"}


@pytest.mark.parametrize(
    ("make", "verdict", "numbers"),
    [(programs.racy, "race", range(30)), (programs.locking, "deadlock", [*range(1, 30), 56, 116])],
    ids=["races", "cycles"],
)
def test_predictions_for_random_programs_are_what_the_checker_finds(
    tmp_path, make, verdict, numbers
):
    broken, predicted = set(), set()
    for number in numbers:
        scenario = make(number)
        if sp.check(scenario).verdict == verdict:
            broken.add(number)
        runs = (sp.analyze(record(tmp_path, scenario, seed)) for seed in range(6))
        if any(analysis.verdict == "ok" and not analysis.ok for analysis in runs):
            predicted.add(number)

    assert predicted <= broken
    assert len(predicted) >= 0.8 * len(broken) > 5


def test_a_race_between_live_tasks_is_predicted(tmp_path):
    async def host():
        async with sp.live(trace=tmp_path / "t.jsonl") as isolate:
            x = isolate.variable("x", 0)
            async with isolate.attach("a") as a, isolate.attach("b") as b:
                await a.write(x, 1)
                await b.read(x)

    asyncio.run(host())
    analysis = sp.analyze(tmp_path / "t.jsonl")

    assert (analysis.verdict, [race.variable for race in analysis.races]) == ("ok", ["x"])
