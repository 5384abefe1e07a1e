"""What each optimisation removes, in every model."""

from itertools import pairwise

import pytest
from graphs import EVERY_MODEL, MAGLEV, agrees, count, final, in_loops, optimized, phases

from safepoint.jit.models import MODELS

every_model = pytest.mark.parametrize("model", EVERY_MODEL)
five_models = pytest.mark.parametrize("model", MODELS)
OBJECTS = "var a = {f: 0, g: 0}, b = {f: 0, g: 0}, v = [1, 2, 3]; a.f = a.g = 1;"


def looping(snapshot):
    return [node.opcode for node in in_loops(snapshot)]


@five_models
def test_equal_expressions_are_computed_once(model):
    graph = final("function f(n, m) { return (n ^ m) & (n ^ m) + 0; }", "f(1, 2)", model)
    assert count(graph, "BitXor") == 1


@every_model
def test_an_invariant_load_and_its_check_leave_the_loop(model):
    source = OBJECTS + "function f(o, n) { while (n-- > 0) o.f = o.f + o.g & 255; }"
    inside = in_loops(final(source, "f(a, 3)", model))
    assert [node.label[-3:] for node in inside if node.is_load] == ["[f]"]
    assert "CheckMaps" not in [node.opcode for node in inside]


@five_models
def test_invariant_arithmetic_leaves_the_loop(model):
    source = "function f(n, k) { let s = 0; while (n-- > 0) s ^= k >> 2; return s; }"
    assert "ShiftRight" not in looping(final(source, "f(3, 9)", model))


@every_model
def test_only_the_top_tier_learns_from_a_loops_condition(model):
    source = (
        OBJECTS
        + "function f(v) { let s = 0; for (let i = 0; i < v.length; i++) s ^= v[i]; return s; }"
    )
    checks = [each for each in looping(final(source, "f(v)", model)) if each.startswith("Check")]
    assert checks == (["CheckBounds", "CheckType"] if model == MAGLEV else [])


@five_models
@pytest.mark.parametrize(
    ("source", "late", "output"),
    [
        ("for (var i = n - 2; i <= n; i++) s++; return i", "2147483647", "2147483648"),
        ("for (var i = n + 2; i >= n; i--) s++; return i", "-2147483648", "-2147483649"),
        ("for (var i = n - 3; i < n; i += 2) s++; return i", "2147483647", "2147483648"),
        ("for (let i = -n; i < v.length; i++) s += v[i]; return s", "1", "NaN"),
        ("for (let i = 0; i <= v.length && i < n; i++) s += v[i]; return s", "9", "NaN"),
    ],
)
def test_a_condition_proves_no_more_than_it_says(model, source, late, output):
    function = OBJECTS + f"function f(n) {{ let s = 0; {source}; }}"
    warm_up = "f(0)" if "-n" in source else "f(2)"
    text = optimized(function.replace("-n", "0 - n"), warm_up, f"console.log(f({late}))")
    assert agrees(text, model).output == output + "\n"


@five_models
def test_a_truncated_sum_needs_no_floats_unless_they_would_round(model):
    exact = "function f(h, c) { h |= 0; c |= 0; return (h * 31 + c) | 0; }"
    assert count(final(exact, "f(2147483647, 1)", model), "FloatMul") == 0
    rounds = "function f(h) { return ((h | 0) * 1103515245 + 12345) | 0; }"
    assert count(final(rounds, "f(2147483647)", model), "FloatMul") == 1
    agrees(optimized(rounds, "console.log(f(2147483647))"), model)


@every_model
def test_a_store_to_another_field_or_a_fresh_object_hides_nothing(model):
    source = """
        function f(o, p) {
          const before = o.f, fresh = {f: 1, g: 2};
          p.g = 3; fresh.f = 4; keep = fresh;
          return before + o.f + fresh.f + fresh.g;
        }
        var keep = 0; keep = null;"""
    assert final(OBJECTS + source, "f(a, b)", model).loads == 1


@pytest.mark.parametrize("model", ["click", "c2", "firm", "graal"])
def test_a_load_is_split_through_a_memory_phi(model):
    source = "var x = 0; x = 1; function f(p) { if (p) x = 2; else x = 3; return x; }"
    assert final(source, "f(0), f(1)", model).loads == 0
    assert agrees(optimized(source, "console.log(f(0), f(1))"), model).output.endswith("3 2\n")


@five_models
def test_a_store_is_dead_only_if_every_path_overwrites_it(model):
    source = "var x = 0; x = 1; function f(p) { x = 2; if (p) x = 3; OTHERWISE }"
    assert final(source.replace("OTHERWISE", "else x = 4;"), "f(0), f(1)", model).stores == 2
    assert final(source.replace("OTHERWISE", ""), "f(0), f(1)", model).stores == 2


@five_models
def test_an_object_that_is_only_stored_to_is_never_made(model):
    source = """
        function P(x, y) { this.x = x; this.y = y; }
        function f(n) { const p = new P(n & 1, 2); return p.x + p.y; }"""
    graphs = phases(source, "f(1)", model)
    assert count(graphs["GraphBuilder"], "AllocateObject") == 1
    assert count(graphs["Scheduling"], "AllocateObject") == 0


@five_models
def test_more_alias_classes_than_slices_still_keep_their_order(model):
    names = [f"g{index}" for index in range(40)]
    declarations = "".join(f"var {name} = 0; {name} = 1;" for name in names)
    rotation = "".join(f"{a} = {b} + 1;" for a, b in pairwise(names))
    source = f"{declarations} function f() {{ const t = g0; {rotation} g39 = t; }}"
    agrees(optimized(source, f"f(), console.log({', '.join(names)})"), model, shuffle=1)


@every_model
def test_only_a_const_field_is_known_after_a_call(model):
    source = """
        var a = {f: 0, g: 0}; a.f = 1;
        function g() {} %NeverOptimizeFunction(g);
        function f(o) { const before = o.f + o.g; g(); return before + o.f + o.g; }"""
    loads = [node.label[-3:] for node in final(source, "f(a)", model).nodes if node.is_load]
    assert (loads.count("[f]"), loads.count("[g]")) == (2, 1)
