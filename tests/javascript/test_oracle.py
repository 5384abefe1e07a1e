"""`check` on scripts: every schedule against the interpreter."""

import pytest
from js_scripts import DATA, ROOT, recorded

import safepoint as sp
from safepoint.javascript.scenario import script_scenario

EXAMPLES = ("constant_global", "replaced_method", "field_generalized", "boilerplate_migration")
RESTATED = sorted((DATA / "mjsunit").glob("*.js"))
RACE = """
    var scale = 3;
    function f() { return scale; }
    %PrepareFunctionForOptimization(f); f();
    %OptimizeMaglevOnNextCall(f, "concurrent"); f();
    scale = 4;
"""


def example(name):
    return ROOT / "examples" / f"{name}.js"


def check(text, **options):
    return sp.check(script_scenario(text), **options)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_right_on_every_schedule_only_with_the_dependency_check(name):
    sound = sp.check(example(name))
    broken = sp.check(example(name), without=["dependency-check"])

    assert (sound.verdict, sound.exhaustive) == ("ok", True)
    assert broken.verdict == "invariant"
    assert "wrong answer: the script prints" in broken.explanation
    assert f"{name}.js:" in str(broken)


@pytest.mark.parametrize(
    ("name", "guard", "torn"),
    [
        ("field_generalized", "map-updater-guard", "a half-updated map is read"),
        ("boilerplate_migration", "boilerplate-guard", "a half-migrated literal is read"),
    ],
)
def test_without_a_guard_the_violation_is_the_torn_read(name, guard, torn):
    result = sp.check(example(name), without=[guard])

    assert result.verdict == "invariant"
    assert torn in result.explanation


@pytest.mark.parametrize("path", RESTATED + recorded("races"), ids=lambda path: path.stem)
def test_a_held_job_is_right_on_every_schedule(path):
    result = sp.check(path)

    assert (result.verdict, result.exhaustive) == ("ok", True)


@pytest.mark.parametrize("path", RESTATED, ids=lambda path: path.stem)
def test_a_restated_v8_test_fails_without_the_dependency_check(path):
    assert "assertUnoptimized failed" in sp.run(path, without=["dependency-check"]).explanation


def test_the_reference_is_given_the_schedules_own_answers_about_tiers():
    text = RACE.replace("scale = 4;", "f(); print(%ActiveTierIsMaglev(f), isOptimized(f));")
    outputs = {sp.run(script_scenario(text + "gc();"), seed).output for seed in range(5)}

    assert "false false\n" in outputs
    assert check(text).ok
    assert not check(text + "assertUnoptimized(f);").ok


@pytest.mark.parametrize(
    ("ending", "difference"),
    [
        ("if (f() === 4) print('new');", "ends where the interpreter alone prints 'new'"),
        ("if (f() === 3) print('old');", "prints 'old' where the interpreter alone ends"),
    ],
)
def test_missing_and_extra_output_are_wrong_answers(ending, difference):
    assert check(RACE + ending).ok
    assert difference in check(RACE + ending, without=["dependency-check"]).explanation


def test_a_crash_of_stale_code_is_a_violation():
    text = example("field_generalized").read_text()
    text = text.replace("=== 1", "+ 1").replace("= true", "= null")

    assert check(text, without=["dependency-check"]).verdict == "invariant"


def test_a_counterexample_replays(tmp_path):
    path, trace = example("constant_global"), tmp_path / "wrong.jsonl"
    found = sp.check(path, without=["dependency-check"], trace=trace)

    assert sp.replay(trace, scenario=path).explanation == found.explanation != ""


def test_a_race_in_a_hot_loop_is_found_without_searching_every_turn():
    text = """
        var k = 3; function f() { return k; }
        for (let i = 0; i < 60; i++) f();
        k = 4; print(f());"""

    assert check(text).exhaustive
    assert check(text, without=["dependency-check"]).verdict == "invariant"


def test_a_long_program_is_covered_exhaustively():
    result = sp.check(DATA / "node" / "programs" / "08_global_store_load.js")

    assert (result.verdict, result.exhaustive) == ("ok", True)


def test_a_script_that_never_ends_is_inconclusive():
    assert sp.check(script_scenario("for(;;);"), max_steps=300).verdict == "inconclusive"


def test_a_verdict_says_when_like_turns_were_left_out():
    script = script_scenario("print(1);")

    assert "every_turn=true" in sp.check(script).coverage
    assert "every_turn" not in sp.check(script, params={"every_turn": True}).coverage
