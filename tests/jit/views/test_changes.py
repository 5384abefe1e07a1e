"""What the page works out about a graph, against what the compiler really did."""

from itertools import pairwise
from pathlib import Path

import pytest

import safepoint as sp
from safepoint.jit.graph import Node
from safepoint.jit.views.changes import replacements
from safepoint.jit.views.page import implied_edges

NODE = Path(__file__).parents[2] / "data" / "node"
FUNCTIONS = [
    (NODE / "programs" / "40_nbody.js", "advance"),
    (NODE / "turbo" / "alias_fields.js", "f"),
    (NODE / "turbo" / "loop_fields.js", "f"),
]


def compiled(path, function, **options):
    warmup = ["call(1)"] * (path.parent.name == "turbo")
    return sp.ir(path, function, warmup=warmup, **options)


@pytest.mark.parametrize(("path", "function"), FUNCTIONS, ids=lambda each: Path(each).stem)
def test_a_value_is_said_to_be_replaced_by_the_node_that_its_users_were_given(
    monkeypatch, path, function
):
    given, redirect = {}, Node.redirect

    def watched(node, kind, new):
        given.update({node.id: new.id} if kind == "values" else {})
        redirect(node, kind, new)

    monkeypatch.setattr(Node, "redirect", watched)
    phases = compiled(path, function, model="c2").phases
    loads = 0
    for before, after in pairwise(phases):
        old, left = {node.id: node for node in before.nodes}, {node.id for node in after.nodes}
        for id, said in replacements(before, after).items():
            truth = id
            while truth in given and truth not in left:
                truth = given[truth]
            if truth in left and (said is not None or old[id].is_load):
                assert said == truth, (after.phase, old[id])
                loads += old[id].is_load

    assert loads > 0


def test_the_loads_that_v8_eliminates_have_their_replacements():
    before, after = sp.ir(NODE / "turbo" / "alias_fields.turbo.json").phases[1:3]
    labels = {node.id: node.label for node in (*before.nodes, *after.nodes)}

    found = {(labels[id], labels.get(new)) for id, new in replacements(before, after).items()}

    assert {pair for pair in found if pair[0].startswith(("Load", "CheckMaps"))} == {
        ("LoadField[v]", "NumberConstant[2]"),
        ("LoadField[w]", "LoadField[w]"),
        ("CheckMaps[None]", None),
    }


@pytest.mark.parametrize("model", ["click", "c2", "graal"])
def test_the_scheduler_obeys_each_implied_anti_dependence(model):
    checked = 0
    for path, function in FUNCTIONS:
        *_, before, after = compiled(path, function, model=model, optimize=False).phases
        places = {id: (b.id, at) for b in after.blocks for at, id in enumerate(b.nodes)}
        for edge in implied_edges(before):
            if places[edge.source][0] == places[edge.target][0]:
                assert places[edge.source] < places[edge.target]
                checked += 1

    assert checked > 0


@pytest.mark.parametrize("model", ["click", "c2", "firm", "graal", "turbofan", "maglev"])
def test_every_access_keeps_its_line_through_every_phase(model):
    path = NODE / "turbo" / "loop_fields.js"
    lines = path.read_text().split("\n")

    for phase in compiled(path, "f", model=model).phases:
        accesses = [node for node in phase.nodes if node.is_load or node.is_store]

        assert accesses
        assert all(f".{n.label.partition('[')[2][:-1]}" in lines[n.line - 1] for n in accesses)
