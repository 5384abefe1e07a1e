"""On-stack replacement: a running frame moves into the code of its loop, and out again."""

import pytest
from js_scripts import MODELS, notes, printed, run_script

import safepoint as sp
from safepoint.javascript.scenario import script_scenario

SOON = "// Flags: --invocation-count-for-osr=200\n"
SUM = "var s = 0; for (let i = 0; i < 30000; i++) s = (s + i) % 10007; print(s);"
NESTED = """
    function f() {
      const kept = [];
      let s = 0;
      outer: for (let i = 0; i < 40; i++) {
        for (let j = 0; j < 5; j++) {
          if (i === 2 && j === %d) %%OptimizeOsr();
          if (j === 4) kept.push(() => i + j);
          try { if (i * j === 60) throw s; } catch (e) { s = e + 0.5; continue outer; }
          if (i === 38) break outer;
          s += j;
        }
        if (i === 9) %%OptimizeOsr();
      }
      return [s, kept.length, kept[30](), arguments[0]];
    }
    print(f(7));"""


def entered(result):
    return [(note["function"], note["tier"]) for note in notes(result, "enter_code")]


def test_a_hot_top_level_loop_goes_through_both_tiers():
    result = run_script(SUM)

    assert result.output == printed(SUM, tier="interpreter")
    assert entered(result) == [("(script) (OSR at line 1)", t) for t in ("maglev", "turbofan")]
    assert notes(result, "deoptimize") == []


def test_ten_million_turns_stay_within_the_step_limit():
    assert printed("let i = 0; while (i < 1e7) i++; print(i);") == "10000000\n"


def test_a_function_that_is_called_once_leaves_the_interpreter():
    assert entered(run_script(f"function f() {{ {SUM} }} f();")) == [
        ("f (OSR at line 1)", "turbofan")
    ]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("flags", ["", "--no-maglev-osr", "--no-concurrent-osr"])
def test_every_way_out_of_a_replaced_loop_keeps_the_frame(model, flags):
    result = run_script(f"// Flags: {flags}" + NESTED % 1, model=model)

    assert (result.verdict, result.output) == ("ok", printed(NESTED % 9, tier="interpreter"))
    assert len(entered(result)) >= 2


def test_a_caller_can_be_the_one_to_be_replaced():
    text = """
        function ask() { %OptimizeOsr(1); }
        function f() { for (let i = 0; i < 3; i++) { print(topFrameIsMaglevved(f)); ask(); }
          print(topFrameIsInterpreted(f), isOptimized(f)); }
        %NeverOptimizeFunction(ask); f();"""

    assert printed(text, tier="maglev") == "false\ntrue\ntrue\ntrue false\n"


@pytest.mark.parametrize("flag", ["--no-use-osr", "--jitless"])
def test_a_flag_switches_it_off(flag):
    assert (
        notes(run_script(f"// Flags: {flag}\n{SUM} for (;;) {{ %OptimizeOsr(); break; }}"), "job")
        == []
    )


def test_a_global_that_changes_while_the_job_runs_is_caught_only_by_the_commit():
    text = """var k = 1, s = 0; function change(i) { if (i === 300) k = 2; }
        %NeverOptimizeFunction(change);
        for (let i = 0; i < 340; i++) { change(i); s += k; }
        print(s);"""
    scenario, params = script_scenario(SOON + text), {"tier": "maglev"}

    sound = sp.check(scenario, params=params)
    broken = sp.check(scenario, params=params, without=["dependency-check"])

    assert (sound.verdict, sound.exhaustive) == ("ok", True)
    assert "wrong answer" in broken.explanation
