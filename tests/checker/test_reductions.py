"""Symmetry and partial order, on and off, against searches that have neither."""

from collections import Counter
from contextlib import closing
from itertools import product

import pytest
from generated_crowds import generate
from generated_scenarios import enumerate_naively
from schedules import LITERATURE, ROOT

import safepoint as sp
from safepoint.checker import exhaustive
from safepoint.checker.cycles import may_be_endless
from safepoint.checker.levels import tables
from safepoint.checker.model import Model
from safepoint.checker.small import Small

SUITE = ROOT / "benchmarks" / "suite"
SWITCHES = [{"symmetry": s, "partial_order": p} for s, p in product([True, False], repeat=2)]


@pytest.fixture(autouse=True)
def straight_to_numpy(monkeypatch):
    """With nothing learned beforehand, each assumption has to be found false on the way."""
    monkeypatch.setattr(exhaustive, "_SMALL_LOOK_UPS", 0)
    monkeypatch.setattr(exhaustive, "_WARM_UP_RUNS", 0)
    monkeypatch.setattr(exhaustive, "_SHORTEST_STATES", 0)


def facts(result):
    if not result.ok:
        return {each.verdict for each in result.violations}
    results = sorted(map(repr, result.results))
    return (
        result.outcomes,
        results,
        result.configurations,
        result.time_to_safepoint,
        result.unreached,
    )


def check(scenario, **options):
    return sp.check(scenario, strategy="explicit", all=True, list_outcomes=True, **options)


def agrees_with_the_plain_search(seed, switches=SWITCHES[:3]):
    scenario = generate(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exhaustive, "_SMALL_LOOK_UPS", 10**9)
        plain = check(scenario)
    results = [check(scenario, **each) for each in switches]
    for result in results:
        assert facts(result) == facts(plain), seed
    reductions = [word for word in ("symmetry", "partial order") if word in results[0].coverage]
    return [plain.verdict, *reductions]


def test_each_reduction_agrees_with_the_plain_search():
    seen = Counter(word for seed in range(24) for word in agrees_with_the_plain_search(seed))

    assert seen.keys() >= {"ok", "invariant", "deadlock", "symmetry", "partial order"}


def agrees_with_the_enumerator(seed, limit=600):
    scenario = generate(seed, spins=False)
    if (naive := enumerate_naively(scenario, limit)) is None:
        return None
    verdicts, outcomes = naive
    for switches in SWITCHES:
        result = sp.check(scenario, strategy="explicit", **switches)
        assert result.verdict in (verdicts - {"ok"} or {"ok"}), seed
        assert not result.ok or result.outcomes == len(outcomes), seed
    return result.verdict


def test_each_reduction_agrees_with_a_naive_enumerator():
    assert {agrees_with_the_enumerator(seed) for seed in range(100, 115)} >= {"ok"}


def test_cells_with_many_values_give_the_same_result(monkeypatch):
    monkeypatch.setattr(tables, "_LONGEST_ROW", 2)

    for seed in range(8):
        agrees_with_the_plain_search(seed, SWITCHES[:1])


@pytest.mark.parametrize("path", sorted(SUITE.glob("*.py")), ids=lambda path: path.stem)
def test_each_model_of_the_suite_is_proved_and_its_bug_is_found(path):
    n = 2 if path.stem in ("marking", "ring_buffer") else 3

    assert sp.check(path, params={"n": n}).exhaustive
    assert sp.check(path, params={"n": n, "broken": True}).verdict in (
        "invariant",
        "deadlock",
        "livelock",
    )


def test_reductions_keep_the_published_outcomes_and_are_named():
    result = sp.check(f"{LITERATURE}:lock", params={"n": 5})

    assert (result.outcomes, result.states < 5000) == (113_400, True)
    assert "reduced by symmetry among 5 threads and partial order" in result.coverage


def test_a_counterexample_is_a_shortest_one_even_if_a_reduced_search_met_it(monkeypatch):
    monkeypatch.setattr(exhaustive, "_SHORTEST_STATES", 10**6)
    model, params = SUITE / "treiber.py", {"n": 3, "broken": True}

    reduced = sp.check(model, params=params)

    assert "No shorter schedule" in reduced.coverage
    assert reduced.steps == sp.check(model, params=params, **SWITCHES[-1]).steps


def two_functions(isolate, *, declared=True, times=1):
    total = isolate.variable("total", 0, atomic=True)

    async def add(thread):
        await thread.write(total, await thread.read(total) + 1)

    async def add_again(thread):
        for _ in range(times):
            await thread.write(total, await thread.read(total) + 1)

    handles = isolate.background(add), isolate.background(add_again)
    if declared:
        isolate.symmetric(*handles)


def test_symmetry_that_is_declared_is_used_and_verified():
    assert "symmetry" in sp.check(two_functions).coverage
    assert "symmetry" not in sp.check(two_functions, params={"declared": False}).coverage
    with pytest.raises(sp.ScenarioError, match=r"declared symmetric are not.*test_reductions.py"):
        sp.check(two_functions, params={"times": 2})


@pytest.mark.parametrize("tell", [lambda t: t.name, repr])
def test_threads_with_one_function_may_still_know_their_names(tell):
    def scenario(isolate):
        async def worker(thread):
            await thread.poll()
            assert "3" not in tell(thread)

        for _ in range(3):
            isolate.background(worker)

    assert sp.check(scenario).verdict == "invariant"


def test_a_state_wider_than_a_word_is_searched():
    result = sp.check(f"{LITERATURE}:indexer", params={"n": 13}, strategy="explicit")

    assert (result.exhaustive, result.outcomes) == (True, 64)


def test_the_two_copies_of_a_loops_test_are_one_place_on_any_python():
    assert sp.check(SUITE / "filter_lock.py", params={"n": 4}).states == 85_878


@pytest.mark.parametrize(("stale", "endless"), [(False, False), (True, True)])
def test_a_retry_loop_is_endless_only_if_it_can_fail_while_nobody_writes(stale, endless):
    def scenario(isolate):
        x = isolate.variable("x", 0, atomic=True)

        async def add(thread):
            old = await thread.read(x)
            while not await thread.compare_exchange(x, old, old + 1):
                old = old if stale else await thread.read(x)

        for _ in range(3):
            isolate.background(add)

    with closing(Model(sp.scenario(scenario).configure())) as model:
        list(Small(model).search(float("inf")))

        assert may_be_endless(model) == endless
