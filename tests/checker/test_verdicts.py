import subprocess
import sys
from contextlib import asynccontextmanager
from itertools import count, groupby

import anyio
import pytest
from schedules import LITERATURE, alone

import safepoint as sp
from safepoint.checker import automaton
from safepoint.checker.coverage import SLOW_PATHS
from safepoint.checker.python.fingerprint import frames_are_readable

SEARCHES = pytest.mark.parametrize("strategy", ["explicit", "symbolic"])
EVERY_STRATEGY = pytest.mark.parametrize("strategy", ["explicit", "symbolic", "random", "pct"])


@sp.scenario
def exit_hang(isolate, *, teardown_first=False):
    @isolate.background
    async def compiler(thread):
        async with thread.unparked():
            await thread.collect()

    @isolate.main
    async def main(thread):
        if teardown_first:
            await thread.start_teardown()
        await thread.join(compiler)


def spinning(isolate, *, sets=True):
    flag = isolate.variable("flag", False, atomic=True)

    @isolate.background
    async def spinner(thread):
        while not await thread.read(flag):
            pass

    @isolate.background
    async def setter(thread):
        await thread.write(flag, sets)


def lost_update(isolate, *, bystanders=0, atomic=True):
    total = isolate.variable("total", 0, atomic)

    async def adder(thread):
        await thread.write(total, await thread.read(total) + 1)

    async def bystander(thread):
        for _ in range(4):
            await thread.poll()

    for _ in range(bystanders):
        isolate.background(bystander)
    adders = [isolate.background(adder) for _ in range(2)]

    @isolate.main
    async def main(thread):
        for handle in adders:
            await thread.join(handle)
        assert await thread.read(total) == 2


@EVERY_STRATEGY
@pytest.mark.parametrize(
    ("scenario", "params", "verdict"),
    [
        (exit_hang, {}, "deadlock"),
        (exit_hang, {"teardown_first": True}, "ok"),
        (spinning, {}, "ok"),
        (spinning, {"sets": False}, "livelock"),
        (lost_update, {}, "invariant"),
    ],
)
def test_each_verdict_has_a_trace_that_replays(tmp_path, strategy, scenario, params, verdict):
    path = tmp_path / "t.jsonl"

    result = sp.check(scenario, params=params, strategy=strategy, trace=path, max_steps=2000)

    assert result.verdict == sp.replay(path, scenario).verdict == verdict
    assert result.exhaustive == (verdict == "ok" and strategy in ("explicit", "symbolic"))


@SEARCHES
def test_a_race_names_both_places(tmp_path, strategy):
    path = tmp_path / "t.jsonl"

    result = sp.check(lost_update, params={"atomic": False}, strategy=strategy, trace=path)

    assert result.verdict == sp.replay(path, lost_update).verdict == "race"
    assert result.explanation.count("test_verdicts.py:") == 2


@pytest.mark.parametrize("strategy", ["exhaustive", "symbolic", "random", "pct"])
def test_a_counterexample_leaves_out_bystanders_and_needless_switches(strategy):
    result = sp.check(lost_update, params={"bystanders": 8}, strategy=strategy)

    actors = [event["actor"] for event in result.events if "reply" in event or "rule" in event]
    assert (result.verdict, result.steps) == ("invariant", 10)
    assert len(list(groupby(actors))) == 4


def test_a_sample_that_passes_says_that_it_is_no_proof():
    result = sp.check(f"{LITERATURE}:lock", params={"n": 2}, runs=300)

    assert (result.verdict, result.exhaustive, result.runs, result.outcomes) == (
        "ok",
        False,
        300,
        6,
    )
    assert "not a proof" in result.coverage


def test_a_sampled_run_is_the_run_of_its_seed():
    first = next(seed for seed in count(5) if not sp.run(lost_update, seed).ok)

    assert sp.check(lost_update, strategy="random", seed=5).runs == first - 4


@SEARCHES
def test_threads_that_spin_for_each_other_are_a_livelock_only_if_none_can_leave(strategy):
    def scenario(isolate, *, may_give_up):
        turn = isolate.variable("turn", 0, atomic=True)

        async def player(thread, me):
            while await thread.read(turn) != 2:
                gives_up = may_give_up and await thread.choose(2)
                await thread.compare_exchange(turn, me, 2 if gives_up else 1 - me)

        isolate.background(player, 0)
        isolate.background(player, 1)

    verdicts = [
        sp.check(scenario, params={"may_give_up": may}, strategy=strategy).verdict
        for may in (False, True)
    ]

    assert verdicts == ["livelock", "ok"]


class Counter:
    __slots__ = ("n",)

    def __init__(self):
        self.n = 0


@asynccontextmanager
async def thrice(thread):
    yield
    for _ in [None] * 3:
        await thread.poll()
    raise AssertionError


async def in_a_list(thread, isolate):
    for _ in [0, 0, 0]:
        await thread.poll()
    raise AssertionError


async def in_a_dict(thread, isolate):
    for _ in {1: 0, 2: 0, 3: 0}.values():
        await thread.poll()
    raise AssertionError


async def in_a_generator(thread, isolate):
    for _ in (None for _ in "aaa"):
        await thread.poll()
    raise AssertionError


async def in_a_slot(thread, isolate):
    counter = Counter()
    while True:
        await thread.poll()
        counter.n += 1
        assert counter.n < 3


async def in_c(thread, isolate):
    ticks = count()
    while True:
        await thread.poll()
        if next(ticks) == 3:
            raise AssertionError


async def in_a_type(thread, isolate):
    value = 1
    while True:
        await thread.poll()
        if type(value) is float:
            raise AssertionError
        value = 1.0 if value is True else True


async def in_an_alias(thread, isolate):
    a, b = [], []
    while True:
        await thread.poll()
        if a is b:
            raise AssertionError
        b = a


async def in_a_context_manager(thread, isolate):
    async with thrice(thread):
        pass


async def on_the_stack(thread, isolate):
    if await thread.choose(2) + await thread.choose(1):
        raise AssertionError


@pytest.mark.parametrize(
    "body",
    [
        *(in_a_list, in_a_dict, in_a_generator, in_a_slot, in_c, in_a_type, in_an_alias),
        *(in_a_context_manager, on_the_stack),
    ],
)
def test_turns_that_differ_only_in_hidden_state_are_not_merged(body):
    assert frames_are_readable()
    assert sp.check(alone(body)).verdict == "invariant"


def test_a_loop_that_counts_for_ever_is_inconclusive_and_names_its_line(monkeypatch):
    monkeypatch.setattr(automaton, "MAX_NODES", 300)

    async def counting(thread, isolate):
        for _ in count():
            await thread.poll()

    result = sp.check(alone(counting), max_steps=1000)

    assert result.verdict == "inconclusive"
    assert f"test_verdicts.py:{counting.__code__.co_firstlineno + 2}" in result.explanation


async def never_sends(thread, isolate):
    while True:
        pass


@pytest.mark.parametrize(
    ("scenario", "options", "cause"),
    [
        ("stress", {"params": {"compilers": 14}, "timeout": 0.5}, "time limit"),
        ("stress", {"runs": 10**9, "timeout": 0.3}, "time limit"),
        (alone(never_sends), {"timeout": 0.2}, "time limit"),
        ("stress", {"params": {"compilers": 9}, "strategy": "explicit", "max_memory": 5}, "memory"),
    ],
)
def test_a_search_that_is_cut_short_is_inconclusive(scenario, options, cause):
    result = sp.check(scenario, **options)

    assert (result.verdict, result.exhaustive) == ("inconclusive", False)
    assert cause in result.explanation


@pytest.mark.asyncio
async def test_cancelling_check_async_ends_the_search():
    with anyio.move_on_after(0.1) as scope:
        await sp.check_async("stress", runs=10**9)

    assert scope.cancelled_caught


def with_pause_points(isolate):
    flag = isolate.variable("flag", False, atomic=True)

    @isolate.background
    async def setter(thread):
        await thread.write(flag, True)

    @isolate.main
    async def main(thread):
        if await thread.read(flag):
            await thread.pause_point("late")
        if await thread.read(flag) is None:
            await thread.pause_point("never")


def test_a_proof_lists_what_no_schedule_reached():
    assert sp.check(with_pause_points).unreached == ["never", *SLOW_PATHS]
    assert str(sp.check(with_pause_points)).endswith("whole runs.\nNever reached: never.")
    assert "LocalHeap::SleepInUnpark" not in sp.check("stress").unreached


@SEARCHES
def test_reach_gives_a_way_to_a_place_or_says_that_there_is_none(tmp_path, strategy):
    path = tmp_path / "t.jsonl"

    late = sp.check(with_pause_points, reach="late", strategy=strategy, trace=path)
    never = sp.check(with_pause_points, reach="never", strategy=strategy)

    assert (late.reached, late.steps, sp.replay(path, with_pause_points).verdict) == (True, 3, "ok")
    assert (never.reached, never.exhaustive) == (False, True)
    with pytest.raises(sp.InputError, match="Did you mean 'SleepInUnpark'"):
        sp.check("stress", reach="SleepInUnprk", strategy=strategy)


@SEARCHES
@pytest.mark.parametrize("work", [1, 5, None])
def test_time_to_safepoint_is_the_longest_stretch_without_a_poll(strategy, work):
    def scenario(isolate):
        done = isolate.variable("done", False, atomic=True)

        @isolate.background
        async def worker(thread):
            async with thread.unparked():
                for _ in range(work or 0):
                    await thread.access_heap()
                while work is None and await thread.choose(2):
                    await thread.read(done)

        @isolate.main
        async def main(thread):
            await thread.collect()

    result = sp.check(scenario, strategy=strategy)

    # After its work it tries to park, is refused, and sets the bit.
    assert (result.slowest_to_stop, result.time_to_safepoint) == ("worker", work and work + 2)


def test_every_slow_path_of_the_source_is_listed():
    from schedules import ROOT

    source = "".join(path.read_text("utf-8") for path in (ROOT / "actors").rglob("*.py"))

    assert {piece.split('"')[0] for piece in source.split('slow_path("')[1:]} == set(SLOW_PATHS)


def test_check_refuses_when_python_has_dropped_the_asserts():
    code = "import safepoint; safepoint.check('stress')"

    done = subprocess.run([sys.executable, "-O", "-c", code], capture_output=True, text=True)

    assert "python -O" in done.stderr


def test_a_violation_that_the_warm_up_meets_spares_the_symbolic_search(monkeypatch):
    monkeypatch.setattr("safepoint.checker.diagrams.search.Symbolic.search", None)

    def wide(isolate):
        x = isolate.variable("x", 0, atomic=True)

        async def worker(thread):
            for _ in range(9):
                await thread.read(x)
            await thread.check(False, "too deep for the first search")

        for _ in range(12):
            isolate.background(worker)

    result = sp.check(wide)

    assert (result.verdict, result.steps) == ("invariant", 10)


def test_a_threads_exceptions_have_no_context_from_the_checker():
    def catches(isolate):
        @isolate.main
        async def main(thread):
            await thread.poll()
            try:
                raise ValueError
            except ValueError as error:
                assert error.__context__ is None

    assert sp.check(catches).exhaustive
