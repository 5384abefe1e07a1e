"""Twenty mistakes that Sea-of-Nodes compilers are known for, tried in every model."""

import inspect
import os
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest
from graphs import (
    EVERY_MODEL,
    agrees,
    bailouts,
    count,
    final,
    forced_exits,
    in_loops,
    optimized,
    run,
)

from safepoint.jit import operators as ops
from safepoint.jit.graph import Graph
from safepoint.jit.models import MODELS
from safepoint.jit.passes.peephole import reduce
from safepoint.jit.types import SMI

PRELUDE = """
var x = 0, z = 0; x = 5; z = 5;
var a = {f: 0, g: 0}, b = {f: 0, g: 0}; a.f = a.g = 0;
function bump() { x++; return x; }
function peek() { z = x; }
%NeverOptimizeFunction(bump); %NeverOptimizeFunction(peek);
"""
# Optimised, and then with every load and store left for the scheduler to place.
VARIANTS = [{}, {"optimize": False}]

every_model = pytest.mark.parametrize("model", EVERY_MODEL)
five_models = pytest.mark.parametrize("model", MODELS)


def expect(model, source, warm_up, printed, output):
    """After `f` is compiled, the expressions `printed` give `output`. Returns the default run."""
    text = optimized(PRELUDE + source, warm_up, f"console.log({printed});")
    results = [agrees(text, model, **options) for options in VARIANTS]
    assert results[0].output == output + "\n"
    return results[0]


@every_model
@pytest.mark.parametrize(
    "kill", ["x = 255", "bump()", "z = 1; bump()"], ids=["store", "call", "behind a MergeMem"]
)
def test_a_load_does_not_sink_below_a_kill(model, kill):
    expect(model, f"function f() {{ x = 42; const y = x; {kill}; return y; }}", "f()", "f()", "42")


@every_model
def test_a_load_stays_above_a_kill_on_one_arm(model):
    source = "function f(p) { const y = x; if (p) { x = 1; } return y + x; }"
    expect(model, source, "f(1), f(0)", "x = 5, f(1), x = 5, f(0)", "5 6 5 10")


@every_model
def test_a_load_does_not_sink_past_a_loop(model):
    source = "function f(n) { const y = x; while (n-- > 0) { x = x + 1; } return y; }"
    expect(model, source, "f(2)", "x = 7, f(3), x", "7 7 10")


@every_model
def test_objects_that_may_be_one_are_not_taken_for_two(model):
    source = "function f(a, b) { a.f = 1; b.f = 2; return a.f; }"
    assert not bailouts(expect(model, source, "f(a, b)", "f(a, a), f(a, b)", "2 1"))
    source = "function f(o, k) { o.f = 1; o[k] = 2; return o.f; }"
    expect(model, source, "f(a, 'g')", "f(a, 'f'), f(a, 'g')", "2 1")
    source = "function f(v, i) { v[0] = 1; v[i] = 2; return v[0]; } var v = [0, 0];"
    expect(model, source, "f(v, 1)", "f(v, 0), f(v, 1)", "2 1")


@every_model
@pytest.mark.parametrize("write", ["x++", "bump()", "for (let j = 0; j < 1; j++) x++"])
def test_a_fact_does_not_survive_a_back_edge_that_writes(model, write):
    source = f"function f(n) {{ let s = x = 1; while (n-- > 0) {{ s += x; {write}; }} return s; }}"
    expect(model, source, "f(3)", "f(4)", "11")


@every_model
@pytest.mark.parametrize(
    ("observer", "call", "output"),
    [
        ("z = o.f", "f(a, 0), z", "undefined 1"),
        ("peek()", "f(b, 0), z", "undefined 1"),
        ("if (p) return", "f(b, 1), a.f, x", "undefined 1 1"),
        ("z = +p", "f(b, {valueOf() { return x + a.f; }}), z", "undefined 2"),
    ],
    ids=["load", "call", "return", "deoptimisation"],
)
def test_a_store_that_something_can_see_is_not_dead(model, observer, call, output):
    source = f"function f(o, p) {{ a.f = x = 1; {observer}; a.f = x = 2; }}"
    expect(model, source, "f(b, 0), f(b, 1)", call, output)


@every_model
def test_a_collection_never_meets_a_field_without_a_value(model):
    source = """
        function P() { this.f = 1; this.g = 2; this.f = 3; }
        function f() { const p = new P(); gc(); return p; }"""
    expect(model, source, "f()", "f().f, f().g", "3 2")


@every_model
def test_nothing_unsafe_floats_above_its_check(model):
    source = """
        function f(n, o, v, i, d) {
          let s = 0;
          while (n-- > 0) s += o.g + v[i] + 6 / d + 7 % d;
          return s;
        }"""
    zero_trips = "f(0, null, undefined, 9, 0), f(0, a, [], 9, 0)"
    assert not bailouts(expect(model, source, "f(2, a, [1, 2], 1, 3)", zero_trips, "0 0"))
    assert bailouts(expect(model, source, "f(2, a, [1, 2], 1, 3)", "f(2, a, [1], 0, 0)", "NaN"))


@every_model
def test_value_numbering_keeps_allocations_calls_and_phis_apart(model):
    source = """
        function f(p, q) {
          const same = {f: 1} === {f: 1}, calls = bump() - bump();
          const first = p ? 1 : 2, second = q ? 1 : 2;
          let i = 0, j = 0;
          while (i < 3) { i += 1; j += 2; }
          return [same, calls, first, second, i, j].join();
        }"""
    expect(model, source, "f(0, 1), f(1, 0)", "f(1, 0)", "false,-1,1,2,3,6")


def test_a_node_that_was_edited_is_not_found_under_its_old_number():
    graph = Graph()
    p, q = (graph.add(ops.Parameter, index, control=(graph.start,)) for index in range(2))
    p.type = q.type = SMI
    plus_zero = graph.add(ops.IntAdd, None, (p, graph.constant(0)))
    squares = [graph.add(ops.IntMul, None, (each, each)) for each in (plus_zero, p, q)]
    array = graph.add(ops.AllocateContext, None, tuple(squares), control=(graph.start,))
    graph.end.set("control", (graph.add(ops.Return, None, (array,), control=(graph.start,)),))
    for seed in range(8):
        reduce(graph, Random(seed))
    first, second, third = array.values
    assert first is second and first is not third
    assert first.values == (p, p) and p.uses[first] == 2 and first.uses[array] == 2


@every_model
def test_both_edges_of_a_value_used_twice_are_replaced(model):
    source = "function f(o, n) { o.f = n; const v = o.f | 0; return v + v; }"
    expect(model, source, "f(a, 1)", "f(a, 21)", "42")


@every_model
def test_a_dead_predecessor_leaves_its_merge_and_all_the_phis(model):
    source = """
        function f(p) {
          const never = 0;
          let u = 1, v = 2, i = 0;
          if (p) { u = 3; x = 1; } else if (never) { v = 4; x = 2; } else { v = 5; }
          if (never) while (i < p) i = i + 1;
          do { i += 7; } while (never);
          return u * 1000 + v * 100 + x * 10 + i;
        }"""
    expect(model, source, "f(0), f(1)", "x = 5, f(0), f(1)", "5 1557 3217")
    if model in MODELS:
        assert in_loops(final(PRELUDE + source, "f(0), f(1)", model)) == []


@every_model
def test_a_value_that_feeds_a_phi_twice_is_ready_on_both_paths(model):
    source = """
        function f(n, k) {
          const t = n ^ 5;
          let r = 0;
          if (k === 1) r = t; else if (k === 2) r = t;
          return r;
        }"""
    expect(model, source, "f(1, 0), f(1, 1), f(1, 2)", "f(2, 1), f(3, 2), f(4, 0)", "7 6 0")


@every_model
def test_phis_take_their_values_together(model):
    source = """
        function f(n) {
          let u = 1, v = 2, i = 0, previous;
          do { const t = u; u = v; v = t; previous = i; i++; } while (i < n);
          return u * 100 + v * 10 + previous;
        }"""
    expect(model, source, "f(3)", "f(3), f(4)", "212 123")


@every_model
def test_an_endless_loop_is_kept(model):
    source = PRELUDE + "function f(p) { x = 0; if (p) while (true) { x = 1; } }"
    assert in_loops(final(source, "f(0)", model))
    assert run(optimized(source, "f(0)", "f(1)"), model, max_steps=300).verdict == "inconclusive"


@every_model
def test_each_arms_effect_reaches_the_join(model):
    source = "function f(p) { if (p === 1) x = 1; else if (p === 2) z = 2; else a.f = 3; }"
    printed = "x = z = a.f = 0, f(1), f(2), f(3), x, z, a.f"
    expect(model, source, "f(1), f(2), f(3)", printed, "0 undefined undefined undefined 1 2 3")


@every_model
def test_the_chain_is_mended_around_a_load_that_is_removed(model):
    source = "function f(o) { const v = o.g; x = v; z = 2; const w = x; o.f = w; return z + w; }"
    expect(model, source, "f(a)", "a.g = 7, f(a), x, z, a.f", "7 9 7 2 7")
    assert final(PRELUDE + source, "f(a)", model).loads == 1


@every_model
def test_peeling_finds_every_way_out_of_a_loop(model):
    source = """
        function f(stop, leave, late) {
          let i = 0, kept;
          for (; i < 4; i++) {
            kept = i * 3;
            if (i === stop) { x = i; break; }
            if (i === leave) return bump() * 0 - i;
          }
          return late * 1 > 1 ? i : kept;
        }"""
    printed = "f(0, 9, 0), f(2, 9, 2), f(9, 0, 0), f(9, 3, 0), f(9, 9, 0), x, f(1, 9, 0.5)"
    expect(model, source, "f(1, 9, 0), f(9, 1, 0), f(9, 9, 2)", printed, "0 2 0 -3 9 4 3")


@every_model
def test_a_deoptimisation_at_any_exit_repeats_and_skips_nothing(model, monkeypatch):
    source = """
        function P(v) { x++; this.v = v + 1; }
        function add(o, n) { o.f += n; x++; return o.f + n; }
        function f(o, n) {
          x = 1; o.f = o.f + n; x = x + 2;
          for (let i = 0; i < n; i++) z += add(o, i) + new P(z).v;
          return bump() + z;
        }"""
    text = optimized(PRELUDE + source, "console.log(f(a, 2), x, z, a.f)")
    results = list(forced_exits(monkeypatch, text, model, verify=False))
    assert len(results) > 15
    assert all(bailouts(result) for result in results)


@five_models
def test_constants_are_propagated_only_from_the_fixed_point(model):
    stays = "function f(n) { let k = 1; while (n-- > 0) { if (k != 1) k = 2; } return k; }"
    graph = final(stays, "f(2)", model)
    assert count(graph, "Equal") == 0
    moves = "function f(n) { let k = 1, j = 1; while (n--) { k = j; j = 2; } return k; }"
    expect(model, moves, "f(2)", "f(1), f(2)", "1 2")


@five_models
def test_the_order_of_the_worklist_does_not_change_what_is_left(model):
    source = "function f(n) { const m = ((n | 0) * 1 + 0) & 7; return !!!((m & 7) + m + (m - 0)); }"
    left = [
        sorted(node.label for node in final(source, "f(3)", model, shuffle=seed).nodes)
        for seed in range(5)
    ]
    assert all(each == left[0] for each in left)
    assert (left[0].count("Not"), left[0].count("BitAnd"), left[0].count("IntMul")) == (1, 1, 0)


@every_model
@pytest.mark.parametrize("warm_up", ["f(1)", "f(1.5)"])
def test_integer_algebra_is_not_applied_to_numbers(model, warm_up):
    source = """
        function f(n) {
          return [1 / (n + 0), 1 / (n * 0), n - n, n === n, n + 1 - 1, n + 1e16 - 1e16, 1 / -n];
        }"""
    for argument, output in [
        ("-0", "Infinity,-Infinity,0,true,0,0,Infinity"),
        ("0", "Infinity,Infinity,0,true,0,0,-Infinity"),
        ("NaN", "NaN,NaN,NaN,false,NaN,NaN,NaN"),
        ("-1", "-1,-Infinity,0,true,-1,0,1"),
    ]:
        text = optimized(source, warm_up, f"console.log(f({argument}).join());")
        assert agrees(text, model).output == output + "\n"
    overflows = "function f(n) { return n + 1 > n ? (n * n + n) | 0 : -1; }"
    expect(model, overflows, warm_up, "f(2147483647)", "-2147483648")


@every_model
def test_pythons_equality_and_remainder_do_not_leak_in(model):
    source = """
        function f(n) {
          const all = [n ? 0.0 : -0.0, n ? 1 : true, n ? 0 : false, -7 % 3, (n - 7) % 3, -6 % 3];
          console.log(all[0], all[1], all[2], all[3], all[4], all[5], 1 === true, 0 === -0);
        }"""
    result = agrees(optimized(source, "f(1), f(0)"), model)
    assert result.output.splitlines()[-2:] == [
        "0 1 0 -1 -0 -0 false true",
        "-0 true false -1 -1 -0 false true",
    ]


@every_model
def test_a_deep_graph_needs_no_deep_recursion(model):
    body = "if (n === 9) return s; s = (s * 3 + n) & 255;" * 150
    text = optimized(f"function f(n) {{ let s = n; {body} return s; }}", "console.log(f(1))")
    limit = sys.getrecursionlimit()
    depth = len(inspect.stack(0))
    sys.setrecursionlimit(depth + 140)
    try:
        agrees(text, model, verify=False)
    finally:
        sys.setrecursionlimit(limit)


def test_the_hash_seed_changes_neither_node_ids_nor_code():
    program = """if True:
        import graphs, hashlib, memory_programs
        from safepoint.jit import pipeline
        seen, generate = [], pipeline.generate
        pipeline.generate = lambda *arguments: seen.append(generate(*arguments)) or seen[-1]
        for model in graphs.EVERY_MODEL:
            graphs.run(memory_programs.program(1), model, verify=False, observer=seen.append)
        print(len(seen), hashlib.sha256(repr(seen).encode()).hexdigest())"""
    support = Path(__file__).parents[1] / "support"
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program], cwd=support, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second
    assert int(first.split()[0]) > 50
