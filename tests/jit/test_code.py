"""Compiled code really runs: its layout in Python, its speculations, and its ways out."""

import pytest
from graphs import EVERY_MODEL, MAGLEV, agrees, bailouts, count, final, optimized, run

from safepoint.javascript.slow_paths import SLOW_PATHS
from safepoint.jit.builder.instructions import LOCAL
from safepoint.jit.js.bytecode import JUMPS, Op

both_tiers = pytest.mark.parametrize("model", [MAGLEV, "turbofan"])


def last_line(text, model, **options):
    result = agrees(text, model, **options)
    return result.output.splitlines()[-1], bailouts(result)


@both_tiers
@pytest.mark.parametrize(
    ("body", "warm_up", "late", "output", "reason"),
    [
        ("a + b", "1, 2", "0.5, 1", "1.5", "not a Smi"),
        ("a + b", "1, 2", "2147483647, 1", "2147483648", "overflow"),
        ("a - b", "1, 2", "-2147483648, 1", "-2147483649", "overflow"),
        ("a * b", "1, 2", "0, -1", "-0", "minus zero"),
        ("a / b", "4, 2", "1, 2", "0.5", "lost precision"),
        ("a / b", "4, 2", "0, -2", "-0", "lost precision"),
        ("a / b", "4, 2", "-2147483648, -1", "2147483648", "overflow"),
        ("a % b * 2", "5, 3", "-6, 3", "-0", "not a Smi"),
        ("a >>> b", "4, 1", "-1, 0", "4294967295", "overflow"),
        ("a * b", "1.5, 2", "'3', 2", "6", "not a Number"),
        ("a < b", "'a', 'b'", "1, 2", "true", "not a String"),
        ("a + b", "'a', 1", "1, 1", "2", "not a short String"),
        ("a[b]", "'abc', 1", "'abc', 3", "undefined", "out of bounds"),
        ("a.length", "'abc'", "[1]", "1", "not a String"),
        ("a.x", "{x: 1}", "{y: 0, x: 2}", "2", "wrong map"),
        ("a.x", "{x: 1}", "7", "undefined", "wrong map"),
        ("a[b]", "[1, 2], 1", "[1, 2], -1", "undefined", "out of bounds"),
        ("a[b]", "[1.5, , 2], 0", "[1.5, , 2], 1", "undefined", "hole"),
        ("a(b)", "Math.abs, -1", "Math.sign, -7", "-1", "wrong call target"),
    ],
)
def test_a_failed_speculation_deoptimises_with_its_reason(
    model, body, warm_up, late, output, reason
):
    text = optimized(
        f"function f(a, b) {{ return {body}; }}", f"f({warm_up})", f"console.log(f({late}))"
    )
    assert last_line(text, model) == (output, [reason])


@both_tiers
def test_string_methods_need_no_call_even_past_the_end(model):
    source = """
        var code = 0; code = "";
        function f(s, i) { code = s.charCodeAt(i); return s.charAt(i) + s.length; }"""
    assert count(final(source, "f('abc', 1)", model), "Call") == 0
    text = optimized(source, "f('abc', 1)", "print(f('abc', 1), code, f('abc', 3), code)")
    assert last_line(text, model) == ("b3 98 3 NaN", [])


@pytest.mark.parametrize("model", EVERY_MODEL)
def test_code_invalidated_during_a_call_resumes_after_it_in_every_inlined_frame(model):
    source = """
        var scale = 1, when = false;
        function change() { if (when) scale = 10; return 1; }
        %NeverOptimizeFunction(change);
        function P() { this.v = change() + scale; }
        function inner() { return new P().v + scale; }
        function f() { return scale + inner() + scale; }"""
    assert count(final(source, "f()", model), "Call") == 1
    text = optimized(source, "when = !when, when = false, f()", "when = true; print(f())")
    assert last_line(text, model) == ("32", ["marked"] * 3)


@both_tiers
def test_an_exception_reaches_its_handler_and_the_code_stays(model):
    source = """
        function fail(p) { if (p) throw "up"; }
        function f(p) {
          let n = 1;
          try { n = 2; fail(p); n = 3; } catch (e) { return e + n; } finally { n = 4; }
          return n;
        }"""
    text = optimized(source, "f(0)", "print(f(1), f(0), f(1))")
    assert last_line(text, model) == ("up2 4 up2", [])


@both_tiers
def test_missing_arguments_are_undefined_and_extra_ones_are_ignored(model):
    text = optimized("function f(a, b) { return b; }", "f(1, 2)", "print(f(1), f(1, 2, 3))")
    assert last_line(text, model) == ("undefined 2", [])


@both_tiers
def test_branches_nested_beyond_pythons_limit_are_laid_out_flat(model):
    body = "".join(f"if (n > {depth}) {{ s++;" for depth in range(60)) + "} else s *= 2;" * 60
    source = f"function f(n) {{ let s = 0; {body} return s; }}"
    agrees(optimized(source, "print(f(99), f(0), f(30), f(59))"), model, verify=False)


def nested_loops(depth):
    heads = "".join(f"L{n}: for (let i{n} = 0; i{n} < 1; i{n}++) " for n in range(depth))
    body = "{ try { s += g(); } finally { s++; } if (p) continue L1; if (s) break L0; }"
    source = f"function g() {{ return 1; }} function f(p) {{ let s = 0; {heads}{body} return s; }}"
    return optimized(source, "print(f(0), f(1))")


@both_tiers
def test_loops_nest_to_the_stated_limit_and_a_deeper_function_is_declined(model):
    agrees(nested_loops(15), model, verify=False)
    result = run(nested_loops(17), model, verify=False)
    reasons = [event["reason"] for event in result.events if event.get("stage") == "declined"]
    assert (result.output.splitlines()[-1], reasons) == (
        "2 2",
        ["loops are nested more than 15 deep"],
    )


@both_tiers
def test_stale_code_that_reads_a_missing_slot_is_a_violation_and_no_traceback(model):
    text = """
        var holder = {a: 0, b: 1}; holder.b = 2;
        function f() { return holder.b; }
        %PrepareFunctionForOptimization(f); f(); f();
        %DisableOptimizationFinalization(); %OptimizeFunctionOnNextCall(f, "concurrent"); f();
        %WaitForBackgroundOptimization();
        delete holder.a;
        %FinalizeOptimization();
        print(f());"""
    assert run(text, model).output == "2\n"
    results = [run(text, model, seed, without=["dependency-check"]) for seed in range(8)]
    assert any("the optimised code of f crashed" in each.explanation for each in results)


@pytest.mark.parametrize("model", EVERY_MODEL)
def test_each_turn_of_a_loop_gives_its_closures_their_own_variables(model):
    source = """
        function f(n) {
          const all = [];
          for (let i = 0, j = 5; i < n; i++, j--) all.push(() => i * 10 + j + n);
          return all.map((each) => each()).join();
        }"""
    assert last_line(optimized(source, "print(f(3))"), model) == ("8,17,26", [])


def test_every_instruction_is_translated_or_has_a_handler_to_call():
    by_the_builder = JUMPS | {Op.Star, Op.Return}
    assert set(Op) == {*by_the_builder, *LOCAL, *SLOW_PATHS}
