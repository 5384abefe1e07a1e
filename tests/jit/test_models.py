"""The edges that order three small programs, in each model."""

import json
from collections import Counter
from pathlib import Path

import pytest
from graphs import count, final, in_loops, phases

from safepoint.jit.models import MODELS
from safepoint.jit.pipeline import Options
from safepoint.protocol.errors import InputError

GLOBALS = "var x = 0, z = 0; x = 5; z = 5;"
PROGRAMS = {
    "A": GLOBALS + "function f() { x = 42; const y = x; x = 255; return y; }",
    "B": GLOBALS + "function f(p) { const y = x; if (p) { x = 1; } return y + x; }",
    "C": GLOBALS + "function f(n) { let i = 0; while (i < n) { z = x; i = i + 1; } return i; }",
}
WARM_UP = "f(2), f(0)"
SHORT = {"StoreGlobal": "s", "LoadGlobal": "l", "FloatingRead": "l"}
KINDS = {"control": "c", "memory": "m", "effect": "e", "frame-pointer": "fp"}
KINDS |= {"io": "io", "return-address": "ra", "anti-dependence": "after"}
RETURNS = "io=Start fp=Start ra=Start"

# Each line is a node and its ordering edges. Loads and stores are numbered in source order.
EDGES = {
    ("click", "A"): f"""
        s1: m=Start c=Start
        l: m=s1 c=Start
        s2: m=s1 c=Start
        Return: m=s2 {RETURNS} c=Start""",
    ("click", "B"): f"""
        l1: m=Start c=Start
        If: c=Start
        s: m=Start c=IfTrue
        Region: c=IfFalse c=IfTrue
        MemoryPhi: m=Start m=s c=Region
        l2: m=MemoryPhi c=Region
        Return: m=MemoryPhi {RETURNS} c=Region""",
    ("click", "C"): f"""
        Region: c=Start c=IfTrue
        Phi: c=Region
        MemoryPhi: m=Start m=s c=Region
        If: c=Region
        l: m=MemoryPhi c=IfTrue
        s: m=MemoryPhi c=IfTrue
        Return: m=MemoryPhi {RETURNS} c=IfFalse
        Terminate: c=Region""",
    ("c2", "A"): f"""
        s1: m=Start c=Start
        l: m=s1
        s2: m=s1 c=Start
        MergeMem[x]: m=Start m=s2
        Return: m=MergeMem[x] {RETURNS} c=Start""",
    ("c2", "B"): f"""
        l1: m=Start
        If: c=Start
        s: m=Start c=IfTrue
        Region: c=IfFalse c=IfTrue
        MemoryPhi[x]: m=Start m=s c=Region
        l2: m=MemoryPhi[x]
        MergeMem[x]: m=Start m=MemoryPhi[x]
        Return: m=MergeMem[x] {RETURNS} c=Region""",
    ("c2", "C"): f"""
        Loop: c=Start c=IfTrue
        Phi: c=Loop
        MemoryPhi[z]: m=Start m=s c=Loop
        If: c=Loop
        l: m=Start
        s: m=MemoryPhi[z] c=IfTrue
        MergeMem[z]: m=Start m=MemoryPhi[z]
        Return: m=MergeMem[z] {RETURNS} c=IfFalse
        Terminate: c=Loop""",
    ("firm", "A"): """
        s1: m=Start c=Start
        l: m=s1 c=Start
        s2: m=l c=Start
        Return: m=s2 c=Start""",
    ("firm", "B"): """
        l1: m=Start c=Start
        Cond: c=Start
        Block2: c=ProjTrue
        s: m=l1 c=Block2
        Jmp: c=Block2
        Block1: c=ProjFalse c=Jmp
        MemoryPhi: m=l1 m=s c=Block1
        l2: m=MemoryPhi c=Block1
        Return: m=l2 c=Block1""",
    ("firm", "C"): """
        Jmp1: c=Start
        Block1: c=Jmp1 c=Jmp2
        Phi: c=Block1
        MemoryPhi: m=Start m=s c=Block1
        Cond: c=Block1
        Block3: c=ProjTrue
        l: m=MemoryPhi c=Block3
        s: m=l c=Block3
        Jmp2: c=Block3
        Block2: c=ProjFalse
        Return: m=MemoryPhi c=Block2
        KeepAlive: m=MemoryPhi c=Block1""",
    ("graal", "A"): """
        s1: c=Start
        l: c=s1
        s2: c=l
        Return: c=s2""",
    ("graal", "B"): """
        l1: c=Start
        If: c=l1
        s: c=BeginTrue
        End1: c=BeginFalse
        End2: c=s
        Merge: c=End1 c=End2
        l2: c=Merge
        Return: c=l2""",
    ("graal", "C"): """
        End: c=Start
        LoopBegin: c=End c=LoopEnd
        Phi: c=LoopBegin
        If: c=LoopBegin
        l: c=BeginTrue
        s: c=l
        LoopEnd: c=s
        LoopExit: c=BeginFalse c=LoopBegin
        ValueProxy: c=LoopExit
        Return: c=LoopExit
        Terminate: c=LoopBegin""",
    ("turbofan", "A"): """
        s1: e=Start c=Start
        l: e=s1 c=Start
        s2: e=l c=Start
        Return: e=s2 c=Start""",
    ("turbofan", "B"): """
        l1: e=Start c=Start
        Branch: c=Start
        s: e=l1 c=IfTrue
        Merge: c=IfFalse c=IfTrue
        EffectPhi: e=l1 e=s c=Merge
        l2: e=EffectPhi c=Merge
        Return: e=l2 c=Merge""",
    ("turbofan", "C"): """
        Loop: c=Start c=IfTrue
        Phi: c=Loop
        EffectPhi: e=Start e=s c=Loop
        Branch: c=Loop
        l: e=EffectPhi c=IfTrue
        s: e=l c=IfTrue
        LoopExit: c=IfFalse c=Loop
        LoopExitValue: c=LoopExit
        LoopExitEffect: e=EffectPhi c=LoopExit
        Return: e=LoopExitEffect c=LoopExit
        Terminate: e=EffectPhi c=Loop""",
}
FLOATED = {
    "A": "s1: m=Start c=Start\n l: m=s1\n s2: m=s1 c=s1",
    "B": "l1: m=Start\n s: m=Start c=BeginTrue\n MemoryPhi[x]: m=Start m=s c=Merge\n"
    "l2: m=MemoryPhi[x]",
    "C": "MemoryPhi[z]: m=Start m=s c=LoopBegin\n l: m=Start\n s: m=MemoryPhi[z] c=BeginTrue",
}


def ordering(snapshot):
    graph = snapshot.outline()
    stems = {node.id: SHORT.get(node.operator, node.label) for node in graph.nodes}
    totals, seen, names = Counter(stems.values()), Counter(), {}
    for id, stem in stems.items():
        seen[stem] += 1
        names[id] = stem + str(seen[stem]) * (totals[stem] > 1)
    found = set()
    for node in graph.nodes:
        edges = [edge for edge in graph.edges if edge.target == node.id and edge.kind in KINDS]
        if edges and node.opcode not in ("End", "Parameter", "IfTrue", "IfFalse"):
            inputs = " ".join(f"{KINDS[edge.kind]}={names[edge.source]}" for edge in edges)
            found.add(f"{names[node.id]}: {inputs}")
    return found


def lines(text):
    return {line.strip() for line in text.strip().splitlines()}


def unoptimized(program, model):
    return phases(PROGRAMS[program], WARM_UP, model, optimize=False)


@pytest.mark.parametrize(("model", "program"), EDGES)
def test_the_builder_records_order_in_the_models_own_edges(model, program):
    assert ordering(unoptimized(program, model)["GraphBuilder"]) == lines(EDGES[model, program])


@pytest.mark.parametrize("program", FLOATED)
def test_graals_reads_leave_the_control_chain_for_their_last_kill(program):
    found = ordering(unoptimized(program, "graal")["FloatingReads"])
    assert {line for line in found if "m=" in line} == lines(FLOATED[program])


@pytest.mark.parametrize("model", MODELS)
def test_only_click_and_c2_gain_an_anti_dependence_when_scheduled(model):
    found = {line for line in ordering(unoptimized("A", model)["Scheduling"]) if "after" in line}
    assert found == ({"s2: m=s1 c=Start after=l"} if model in ("click", "c2") else set())


@pytest.mark.parametrize("model", MODELS)
def test_only_slices_let_the_scheduler_hoist_an_invariant_load(model):
    stays = any(node.is_load for node in in_loops(unoptimized("C", model)["Scheduling"]))
    assert stays == (model not in ("c2", "graal"))


@pytest.mark.parametrize("model", MODELS)
def test_optimised_the_first_program_is_one_store_and_a_constant(model):
    graph = final(PROGRAMS["A"], WARM_UP, model)
    labels = {node.id: node.label for node in graph.nodes}
    values = [
        (labels[edge.target], labels[edge.source]) for edge in graph.edges if edge.kind == "value"
    ]
    assert (graph.loads, graph.stores) == (0, 1)
    assert {("StoreGlobal[x]", "Constant[255]"), ("Return", "Constant[42]")} <= set(values)


def test_firm_unchains_independent_accesses_and_joins_them_with_sync():
    graphs = phases(GLOBALS + "function f() { x = 1; z = 2; }", "f()", "firm")
    assert count(graphs["DeadStoreElimination"], "Sync") == 0
    assert {"s1: m=Start c=Start", "s2: m=Start c=Start", "Sync: m=s1 m=s2"} <= ordering(
        graphs["ParallelizeMemory"]
    )


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", ["alias_fields", "global_store_load", "loop_fields"])
def test_no_model_keeps_more_accesses_than_real_turbofan(name, model):
    script = Path(__file__).parents[1] / "data" / "node" / "turbo" / f"{name}.js"
    real = json.loads(script.with_suffix(".expected.json").read_text())["after_load_elimination"]
    graph = final(script.read_text(), "call(1)", model)
    dead_stores = name == "global_store_load"
    assert graph.loads <= real["loads"]
    assert graph.stores == real["stores"] - dead_stores
    assert count(graph, "CheckMaps") <= real["check_maps"]


def test_an_unknown_model_is_refused_with_the_nearest_name():
    with pytest.raises(InputError, match="Did you mean 'graal'"):
        Options("grail")
