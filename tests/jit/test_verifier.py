"""Each of the verifier's rules fires on a graph that breaks it."""

import pytest
from graphs import optimized, run

from safepoint.jit import operators as ops
from safepoint.jit import pipeline, scheduler
from safepoint.jit.models import MODELS
from safepoint.jit.verifier import VerificationError

SOURCE = """
var x = 0, z = 0; x = z = 5;
function f(p, n) {
  const y = x;
  if (p) { x = 1; z = 2; } else { x = 3; }
  while (n > 0) n--;
  return y + x;
}"""
SCRIPT = optimized(SOURCE, "console.log(x = 5, f(1, 2), f(0, 2))")


def first(graph, op, param=None):
    nodes = sorted(graph.live(), key=lambda node: node.id)
    return next(node for node in nodes if node.op is op and param in (None, str(node.param)))


def lose_a_use(graph):
    del first(graph, ops.LoadGlobal).uses[first(graph, ops.IntAdd)]


def lengthen_a_phi(graph):
    phi = first(graph, ops.MemoryPhi)
    phi.set("memory", phi.memory * 2)


def tie_a_knot(graph):
    add = first(graph, ops.IntAdd)
    add.set("values", (add, add))


def use_a_store_as_a_value(graph):
    first(graph, ops.Return).set("values", (first(graph, ops.StoreGlobal),))


def use_a_value_as_memory(graph):
    first(graph, ops.StoreGlobal).set("memory", (graph.constant(1),))


def drop_a_frame_state(graph):
    first(graph, ops.CheckType).set("state", ())


def detach_the_loop(graph):
    graph.end.set("control", (first(graph, ops.Return),))


def give_a_branch_two_true_arms(graph):
    first(graph, ops.IfFalse).op = ops.IfTrue


def swap_the_arms_effects(graph):
    phi = first(graph, ops.MemoryPhi)
    phi.set("memory", phi.memory[::-1])


def drop_the_arms_effects(graph):
    first(graph, ops.MemoryPhi).set("memory", (graph.start, graph.start))


def run_broken(monkeypatch, model, damage, script=SCRIPT):
    """Damage the graph just before it is scheduled, where every model has memory edges."""
    schedule = pipeline.schedule

    def damaged(graph, model, **options):
        damage(graph)
        pipeline.verify(graph, model)
        return schedule(graph, model, **options)

    monkeypatch.setattr(pipeline, "schedule", damaged)
    run(script, model, optimize=False)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lose_a_use, "do not mirror"),
        (lengthen_a_phi, "one input for each predecessor"),
        (tie_a_knot, "cycle that is not a loop"),
        (use_a_store_as_a_value, "yields no value"),
        (use_a_value_as_memory, "yields no memory"),
        (drop_a_frame_state, "needs a frame state"),
        (detach_the_loop, "not tied to End"),
        (give_a_branch_two_true_arms, "exactly two arms"),
        (swap_the_arms_effects, "is not dominated"),
        (drop_the_arms_effects, "takes .* from|dropped"),
    ],
)
def test_a_damaged_graph_is_refused(monkeypatch, model, damage, complaint):
    with pytest.raises(VerificationError, match=complaint):
        run_broken(monkeypatch, model, damage)


@pytest.mark.parametrize("model", MODELS)
def test_a_sound_graph_is_accepted(monkeypatch, model):
    run_broken(monkeypatch, model, lambda graph: None)


def test_c2_refuses_an_access_to_the_wrong_slice(monkeypatch):
    def cross(graph):
        first(graph, ops.StoreGlobal, "z").set("memory", (first(graph, ops.StoreGlobal, "x"),))

    with pytest.raises(VerificationError, match="takes global z from"):
        run_broken(monkeypatch, "c2", cross)


@pytest.mark.parametrize("model", ["click", "c2"])
def test_a_return_must_take_the_last_io_state(monkeypatch, model):
    def skip_the_call(graph):
        first(graph, ops.Return).set("io", (graph.start,))

    with pytest.raises(VerificationError, match="takes io from"):
        run_broken(monkeypatch, model, skip_the_call, optimized("function f() { gc(); }", "f()"))


@pytest.mark.parametrize("model", ["graal", "turbofan"])
def test_a_value_may_leave_a_loop_only_through_a_proxy(monkeypatch, model):
    def bypass(graph):
        first(graph, ops.Return).set("values", (first(graph, ops.Phi),))

    with pytest.raises(VerificationError, match="without a proxy"):
        run_broken(monkeypatch, model, bypass)


def test_firm_refuses_a_sync_of_accesses_that_overlap(monkeypatch):
    monkeypatch.setattr("safepoint.jit.passes.parallelize.are_independent", lambda a, b: True)
    source = "function f(a, b) { a.v + b.v; a.v = 1; b.v = 2; } var o = {v: 0};"
    with pytest.raises(VerificationError, match="joins dependent accesses"):
        run(optimized(source, "f(o, o)"), "firm")


@pytest.mark.parametrize("model", ["c2", "graal"])
def test_without_anti_dependences_the_answer_is_wrong_and_the_verifier_says_why(monkeypatch, model):
    right = run(SCRIPT, model).output
    monkeypatch.setattr(scheduler._Kills, "lift", lambda self, load, early, late: late)
    assert run(SCRIPT, model, verify=False).output != right
    with pytest.raises(VerificationError, match="takes global x from"):
        run(SCRIPT, model)
