"""The two defences against a false `ok`, together and each alone."""

import contextvars
import os
import subprocess
import sys

import pytest
from generated_hiding import CASES, generate
from schedules import LITERATURE, ROOT, cli

import safepoint as sp
from safepoint.checker import automaton, search
from safepoint.checker.confirm import Confirmation
from safepoint.checker.python import fingerprint, isolation, lasting, parts, readers
from safepoint.drivers import watchdog

FAULTS = ROOT / "tests" / "data" / "faults"


def verdict(scenario, **options):
    try:
        return contextvars.Context().run(sp.check, scenario, **options).verdict
    except sp.ScenarioError:
        return "refused"


def without_confirmation(patch):
    patch.setattr(search, "confirm", lambda *arguments: Confirmation(0, [], None))


def without_watching(patch):
    """Nothing is refused, and a key holds no more of most objects than their type."""

    def careless(self, kind):
        ours = kind in readers.SUSPENDED or parts.is_ours(kind) or kind is tuple
        whole = ours or kind.__name__ in ("range", "range_iterator", "bool", "Leaf", "code")
        return parts.reader_for(kind) if whole else lambda obj: readers.Leaf((kind.__name__,))

    assert fingerprint.frames_are_readable()  # It is remembered, so it must be asked first.
    patch.setattr(fingerprint._Strict, "__missing__", careless)
    patch.setattr(automaton, "_holds_opaque", lambda coroutine: False)
    patch.setattr(isolation, "unseen_calls", lambda *arguments, **options: ())
    patch.setattr(isolation.Isolation, "verify", lambda *arguments: None)
    # Or one thread's change would show in another's tables, and give the game away.
    patch.setattr(
        isolation.Isolation,
        "build_for",
        lambda self, thread: isolation.Build(self.setup.build(), self.lasting),
    )
    patch.setattr(isolation.Watch, "add", lambda *arguments: None)
    patch.setattr(lasting.Lasting, "verify", lambda *arguments: None)


@pytest.mark.parametrize(("kind", "where"), CASES)
def test_hidden_state_gets_no_ok_from_either_defence(kind, where, monkeypatch):
    for switch_off in (without_confirmation, without_watching):
        with monkeypatch.context() as patch:
            switch_off(patch)
            assert verdict(generate(kind, where, 0)) in ("invariant", "refused"), switch_off


def test_with_neither_defence_most_of_those_pass(monkeypatch):
    without_confirmation(monkeypatch)
    without_watching(monkeypatch)

    verdicts = [verdict(generate(kind, where, 0)) for kind, where in CASES[::4]]

    assert verdicts.count("ok") > len(verdicts) / 2


def test_a_proof_says_how_much_was_confirmed():
    async def body(thread):
        await thread.choose(3)

    result = sp.check(lambda isolate: isolate.background(body))

    assert "Confirmed on the real code: 4 learned steps, in 3 whole runs." in result.coverage


@pytest.mark.parametrize("name", ["log_handler", "singleton", "set_pop", "re_match"])
@pytest.mark.parametrize("options", [{}, {"runs": 1000}])
def test_what_fails_under_a_seed_is_not_ok(name, options):
    assert verdict(FAULTS / f"{name}.py", **options) in ("invariant", "refused")


@pytest.mark.parametrize(("name", "seed"), [("log_handler", 43), ("set_pop", 31), ("re_match", 30)])
def test_a_sample_stops_at_the_first_seed_that_fails(name, seed):
    result = sp.check(FAULTS / f"{name}.py", runs=1000)

    assert (result.verdict, result.runs) == ("invariant", seed + 1)


def test_a_long_sample_has_the_outcomes_of_its_seeds_with_or_without_tables(monkeypatch):
    def sample():
        return sp.check(f"{LITERATURE}:lock", params={"n": 3}, runs=600, list_outcomes=True).results

    with_tables = sample()
    monkeypatch.setattr("safepoint.checker.sampling._REAL_RUNS", 10**9)

    assert sample() == with_tables


@pytest.mark.parametrize("name", ["log_handler", "set_pop", "re_match"])
def test_tables_never_hide_a_seed_that_fails(name, monkeypatch):
    first = sp.check(FAULTS / f"{name}.py", runs=1000).runs
    monkeypatch.setattr("safepoint.checker.sampling._REAL_RUNS", 1)

    assert sp.check(FAULTS / f"{name}.py", runs=1000).runs == first


@pytest.mark.parametrize("seed", ["0", "6"])
def test_the_order_of_a_set_of_strings_is_refused_under_any_hash_seed(seed, tmp_path):
    code = "from safepoint.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "check", FAULTS / "set_order.py"],
        env=os.environ | {"PYTHONHASHSEED": seed},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert (done.returncode, "changes with PYTHONHASHSEED" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("expression", "suspect"),
    [
        ("{n, 1} | set(range(n))", False),
        ("frozenset(i for i in range(n))", False),
        ("word in {'a', 'b'}", False),
        ("{word, 1}", True),
        ("set(word)", True),
        ("{c for c in word}", True),
        ("set().add(word)", True),
        ("{word: 1}.keys() - ()", True),
        ("hash(word)", True),
        ("{object()}", True),
    ],
)
def test_only_a_set_that_may_hold_more_than_numbers_costs_more_hash_seeds(
    expression, suspect, monkeypatch
):
    monkeypatch.setattr(search, "compare_hash_seeds", lambda *arguments: None)
    # Code with no source cannot be shown to ignore the order.
    source = (
        f"async def body(t):\n n = await t.choose(2); word = 'ab'\n await t.poll()\n {expression}"
    )
    exec(source, namespace := {})

    result = sp.check(lambda isolate: isolate.background(namespace["body"]))

    assert ("hash seeds" in result.coverage) == suspect


def test_sets_of_strings_whose_order_does_not_matter_are_proved(monkeypatch):
    monkeypatch.setattr("safepoint.checker.hash_seeds.SEEDS", range(1, 3))

    def scenario(isolate):
        locks = {name: isolate.mutex(name) for name in ("alice", "bob")}

        async def transfer(thread):
            first, second = sorted({"alice", "bob"})
            async with thread.lock(locks[first]), thread.lock(locks[second]):
                pass

        isolate.background(transfer)
        isolate.background(transfer)

    assert sp.check(scenario).exhaustive


@pytest.mark.parametrize("options", [[], ["--runs", 100]])
def test_an_exception_comes_with_its_schedule_traceback_and_trace(capsys, tmp_path, options):
    file, trace = FAULTS / "exception_has_no_schedule.py", tmp_path / "t.jsonl"

    ran = cli(capsys, "check", file, "--trace", trace, *options)

    assert ran.status == 2 and "Traceback of reader" in ran.out and "3 steps. Found by" in ran.out
    assert "TypeError" in sp.replay(trace).explanation


def test_a_lock_cycle_is_the_headline_while_a_bystander_spins(tmp_path):
    file, trace = FAULTS / "deadlock_called_livelock.py", tmp_path / "t.jsonl"

    result = sp.check(file, trace=trace)

    assert result.verdict == sp.replay(trace, file).verdict == "deadlock"
    assert result.explanation == "w, locking b, needs w-2; w-2, locking a, needs w"


@pytest.mark.parametrize("options", [{}, {"runs": 10}, {"timeout": 0.2}])
def test_a_loop_with_no_await_ends_by_itself_and_is_named(monkeypatch, options):
    monkeypatch.setattr(watchdog, "STEP_SECONDS", 30 if "timeout" in options else 0.2)

    result = sp.check(FAULTS / "loop_without_await.py", **options)

    assert result.verdict == "inconclusive"
    assert "in thread 'main' at loop_without_await.py:1" in result.explanation


@pytest.mark.asyncio
async def test_a_forgotten_await_is_an_error_under_check_async():
    async def helper(thread):
        await thread.check(False, "never runs")

    async def body(thread):
        helper(thread)

    with pytest.raises(sp.ScenarioError, match="has been forgotten"):
        await sp.check_async(lambda isolate: isolate.background(body))


def test_decision_diagrams_fit_a_limited_address_space(tmp_path):
    check = "check stress --each compilers=3,4 --strategy symbolic"
    script = (
        f"ulimit -v 2000000; {sys.executable} -c 'from safepoint.cli import main; main()' {check}"
    )

    assert subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True).returncode == 0
