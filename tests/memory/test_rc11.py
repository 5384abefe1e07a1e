"""The checker's weak memory against herd7, GenMC, RC11's axioms, and its own unreduced search."""

import json
from pathlib import Path

import generated_orders
import litmus
import pytest

import safepoint as sp
from safepoint.checker.ordered import exhaustive

DATA = Path(__file__).parent.parent / "data" / "memory"
PROGRAMS = [json.loads(line) for line in (DATA / "litmus.jsonl").read_text().splitlines()]
MODELS = json.loads((DATA / "models.json").read_text())


@pytest.fixture
def reduced(monkeypatch):
    """Even the smallest scenario goes to the reduced search."""
    monkeypatch.setattr(exhaustive, "_SHORTEST_STATES", 0)
    monkeypatch.setattr("safepoint.checker.ordered.model._WARM_UP_RUNS", 1)


def test_every_litmus_program_has_exactly_the_outcomes_that_herd7_gives():
    found = {program["name"]: litmus.by_the_rules(program["threads"]) for program in PROGRAMS}

    assert found == {program["name"]: litmus.as_recorded(program) for program in PROGRAMS}


@pytest.mark.parametrize("program", PROGRAMS[::20], ids=lambda program: program["name"])
def test_the_checker_finds_those_outcomes(program, reduced):
    assert litmus.searched(program["threads"]) == litmus.as_recorded(program)


@pytest.mark.parametrize(
    "program", [p for p in PROGRAMS if p.get("weak")][::40], ids=lambda p: p["name"]
)
def test_seeds_give_only_outcomes_that_herd7_allows(program):
    scenario = litmus.scenario_of(program["threads"])

    runs = [sp.run(scenario, seed=seed) for seed in range(40)]

    threads = [event["actor"] for event in runs[0].events if event["event"] == "thread"]
    outcomes = {tuple(run.returns[name] for name in threads) for run in runs}
    assert len(outcomes) > 1
    assert outcomes <= litmus.as_recorded(program)


# The last two need `psc` to lead through a release and an acquire on another variable.
@pytest.mark.parametrize("seed", [*range(20), 53, 668])
def test_a_generated_program_has_the_outcomes_that_the_axioms_allow(seed):
    threads = litmus.generate(seed)

    assert litmus.by_the_rules(threads) == litmus.by_the_axioms(threads)


@pytest.mark.parametrize("seed", range(16))
def test_reductions_lose_no_violation_and_no_outcome(seed, reduced, tmp_path):
    scenario, trace = generated_orders.generate(seed), tmp_path / "trace.jsonl"

    ours, plain = sp.check(scenario, trace=trace), sp.check(scenario, partial_order=False)

    assert (ours.ok, ours.outcomes) == (plain.ok, plain.outcomes)
    assert sp.replay(trace).verdict == sp.replay(trace, scenario=scenario).verdict == ours.verdict


@pytest.mark.parametrize(
    ("name", "site"), [(name, site) for name in MODELS for site in MODELS[name]["verdicts"]]
)
def test_each_algorithm_gets_the_verdict_of_genmc(name, site):
    model = MODELS[name]

    result = sp.check(str(DATA / f"{name}.py"), params={"n": model["n"], "weaken": site})

    first_error = model["genmc_first_error"].get(site, "ok")
    assert result.verdict == {"assertion": "invariant"}.get(first_error, first_error)
    assert result.exhaustive == result.ok


def test_twins_are_proved_in_few_states():
    result = sp.check(str(DATA / "ticket_lock.py"), params={"n": 6})

    assert result.exhaustive
    assert result.states < 2000
