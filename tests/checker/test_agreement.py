"""The searches against a naive enumerator, each other, SPIN and the published counts."""

import re
import shutil
import subprocess
from random import Random

import pytest
from generated_loops import Generated
from generated_scenarios import enumerate_naively, generate
from schedules import LITERATURE, ROOT

import safepoint as sp
from safepoint.checker import exhaustive
from safepoint.checker.diagrams import relation
from safepoint.checker.engines import SteppedRun, TableRun
from safepoint.checker.model import Model
from safepoint.drivers.policies import by_priority, in_bursts

UNREDUCED = {"symmetry": False, "partial_order": False}


def agrees_with_enumeration(seed, limit=500):
    """Returns the verdict, or None if the scenario is too large to enumerate."""
    scenario = generate(seed)
    if (naive := enumerate_naively(scenario, limit)) is None:
        return None
    verdicts, outcomes = naive
    results = [
        sp.check(scenario, strategy=strategy, **UNREDUCED) for strategy in ("explicit", "symbolic")
    ]
    for result in results:
        assert result.verdict in (verdicts - {"ok"} or {"ok"}), seed
        assert not result.ok or (result.exhaustive and result.outcomes == len(outcomes)), seed
    if results[0].ok:
        facts = [(r.states, r.configurations, r.time_to_safepoint, r.unreached) for r in results]
        assert facts[0] == facts[1], seed
    return results[0].verdict


def test_both_searches_agree_with_a_naive_enumerator():
    found = {agrees_with_enumeration(seed) for seed in range(100)}

    assert found >= {"ok", "deadlock", "race", "invariant"}


def agrees_on_loops(seed, *, wide=False, limit=1500):
    generated = Generated(seed, wide=wide)
    if (solved := generated.solve(limit)) is None:
        return None
    verdicts, outcomes = solved
    results = [
        sp.check(generated.scenario(), strategy=s, **UNREDUCED) for s in ("explicit", "symbolic")
    ]
    for result in results:
        # A lock cycle is the headline, even though a bystander spins.
        bystander = result.verdict == "deadlock" and "needs" in result.explanation
        assert result.verdict in (verdicts or {"ok"}) or (bystander and "livelock" in verdicts), (
            seed
        )
        assert not result.ok or (result.exhaustive and result.outcomes == len(outcomes)), seed
    assert not results[0].ok or results[0].states == results[1].states, seed
    return results[0].verdict


def test_both_searches_agree_with_an_independent_machine_on_spin_loops():
    found = {agrees_on_loops(seed) for seed in range(40)}

    assert found >= {"ok", "deadlock", "livelock"}


def test_symbolic_search_agrees_when_relations_are_split_and_variables_outgrown(monkeypatch):
    monkeypatch.setattr(relation, "_MOST_COMBINATIONS", 1)
    monkeypatch.setattr(exhaustive, "_WARM_UP_RUNS", 0)

    assert {agrees_on_loops(seed, wide=True) for seed in range(15)} >= {"ok", "livelock"}


@pytest.mark.parametrize("policy", [in_bursts, lambda *arguments: by_priority(*arguments, 20)])
def test_a_seed_takes_the_same_schedule_on_the_tables_and_on_the_stepped_driver(policy):
    for number in range(40):
        setup = generate(number).configure()
        model = Model(setup)
        for seed in range(10):
            runs = TableRun(model), SteppedRun(setup)
            for run in runs:
                policy(run, Random(seed).random, 1000)
            (verdict, outcome), stepped = (run.finish() for run in runs)
            assert (verdict, outcome, runs[0].steps) == (*stepped, runs[1].steps), (number, seed)
        model.close()


@pytest.mark.parametrize(
    ("program", "n", "outcomes"),
    [
        *(("readers", 2, 4), ("readers", 8, 256), ("readers", 13, 8192)),
        *(("lastzero", n, count) for n, count in enumerate([2, 5, 12, 28, 64], 1)),
        *(("lastzero", 10, 3328), ("indexer", 12, 8), ("indexer", 15, 4096), ("lock", 3, 90)),
    ],
)
def test_programs_from_the_literature_have_their_published_outcomes(program, n, outcomes):
    result = sp.check(f"{LITERATURE}:{program}", params={"n": n})

    assert (result.verdict, result.exhaustive, result.outcomes) == ("ok", True, outcomes)


@pytest.mark.parametrize(("compilers", "configurations"), [(1, 9), (2, 36), (3, 112)])
def test_stress_has_the_configurations_that_spin_counts(compilers, configurations):
    assert sp.check("stress", params={"compilers": compilers}).configurations == configurations


def test_merging_histories_changes_nothing_but_the_count_of_states():
    merged, unmerged = (
        sp.check("stress", params={"compilers": 1, "polls": 3}, merge=merge)
        for merge in (True, False)
    )

    assert merged.states < unmerged.states
    assert (merged.configurations, merged.unreached) == (
        unmerged.configurations,
        unmerged.unreached,
    )


def spin(folder, *definitions):
    for command in (
        ["spin", *(f"-D{d}" for d in definitions), "-a", ROOT / "benchmarks" / "stress.pml"],
        ["gcc", "-DSAFETY", "-DNOREDUCE", "-w", "-o", "pan", "pan.c"],
        [folder / "pan", "-m10000", "-w20"],
    ):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return done.stdout


needs_spin = pytest.mark.skipif(
    not (shutil.which("spin") and shutil.which("gcc")), reason="SPIN and gcc are not installed"
)


@needs_spin
@pytest.mark.parametrize("sizes", [(2, 1, 1), (2, 3, 3), (3, 1, 2)])
def test_spin_agrees_on_other_sizes(tmp_path, sizes):
    params = dict(zip(("compilers", "polls", "collections"), sizes, strict=True))
    output = spin(tmp_path, "CONFIGURATIONS", *(f"{k.upper()}={v}" for k, v in params.items()))

    result = sp.check("stress", params=params)

    assert "errors: 0" in output and result.ok
    assert result.configurations == len(set(re.findall(r"^configuration.*", output, re.MULTILINE)))


@needs_spin
def test_spin_agrees_that_a_plain_wait_deadlocks(tmp_path):
    output = spin(tmp_path, "PLAIN_WAIT", "COMPILERS=2", "POLLS=2", "COLLECTIONS=2")

    assert "invalid end state" in output and "errors: 1" in output
    assert sp.check("stress", without=["parked-wait"]).verdict == "deadlock"
