import graphlib
import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

import safepoint as sp
from safepoint.jit.views.marks import MARKS

EXAMPLE = Path(__file__).parents[3] / "examples" / "memory_order.js"


@pytest.fixture(scope="module")
def loop():
    return sp.ir(EXAMPLE, "loop", model="all")


@pytest.fixture
def odd(tmp_path):
    name = r'"\\N \" &amp; <b> \x1b[31m \ud800 字"'
    (path := tmp_path / "odd.js").write_text(f"function f(o) {{ o[0] = {name}; }} f([]);", "utf-8")
    return sp.ir(path).after("last")


def drawn(graphs):
    dot = shutil.which("dot") or pytest.skip("needs Graphviz")
    text = graphs.render("dot").encode()
    done = subprocess.run([dot, "-Tsvg"], input=text, capture_output=True, check=True)
    assert done.stderr == b""
    return ElementTree.fromstring(done.stdout)


def content(graph):
    return (
        [(n.id, n.label, n.role, n.type) for n in graph.nodes],
        set(graph.edges),
        graph.loads,
        graph.stores,
    )


def test_text_lists_each_block_in_the_order_that_it_runs():
    graphs = sp.ir(EXAMPLE, "straight", model="c2", optimize=False).after("last")
    lines = [" ".join(line.split()[1:]) for line in str(graphs).splitlines() if "Global" in line]
    ids = {node.label: node.id for node in reversed(graphs.phases[0].nodes)}

    assert [line.partition("[")[0] for line in lines] == [
        "StoreGlobal",
        "LoadGlobal",
        "StoreGlobal",
    ]
    assert lines[2].endswith(
        f"memory {ids['StoreGlobal[x]']} control 0 anti-dependence {ids['LoadGlobal[x]']}"
    )


def test_text_does_not_repeat_a_graph_that_a_phase_left_alone():
    assert "After LoopPeeling: no change" in str(sp.ir(EXAMPLE, "straight"))


def test_kinds_of_edge_differ_without_their_colours():
    looks = [(m.width, m.dashes, m.head) for m in MARKS.values()]

    assert len(set(looks)) == len(looks)


def test_graphviz_draws_every_node_and_each_edge_between_operations():
    graphs = sp.ir(EXAMPLE, "loop", model="click").after("last")
    graph = graphs.phases[0]
    groups = [(each.get("class", "").split(), each) for each in drawn(graphs).iter()]
    labels = {each.findtext("{*}text") for classes, each in groups if "node" in classes}
    kinds = Counter(classes[1] for classes, _ in groups if "edge" in classes)
    leaves = {node.id for node in graph.nodes if node.operator == "Parameter"}

    assert labels == {f"{node.id} {node.label}" for node in graph.nodes}
    assert kinds == Counter(edge.kind for edge in graph.edges if edge.target not in leaves)


def test_a_string_in_the_script_stays_text(odd):
    shown = r"""'\\N " &amp; <b> \x1b[31m \ud800 字'"""

    assert f"Constant[{shown}]" in str(odd)
    assert shown in "".join(drawn(odd).itertext())


def test_turbolizer_finds_the_back_edge_of_every_cycle(loop):
    """It ranks a phi by its last input and a Loop by its first, and hangs on any other cycle."""
    for phase in json.loads(loop.render("turbolizer"))["phases"]:
        if phase["type"] == "graph":
            inputs = {node["id"]: [] for node in phase["data"]["nodes"]}
            for edge in phase["data"]["edges"]:
                assert edge["type"] in ("value", "frame-state", "effect", "control")
                inputs[edge["target"]].append(edge["source"])
            for node in phase["data"]["nodes"]:
                kept = {"Phi": slice(-1, None), "EffectPhi": slice(-1, None), "Loop": slice(1)}
                inputs[node["id"]] = inputs[node["id"]][kept.get(node["opcode"], slice(None))]

            assert len(list(graphlib.TopologicalSorter(inputs).static_order())) == len(inputs)


def test_our_turbolizer_file_reads_back(loop, tmp_path):
    loop.save(tmp_path / "loop.json")

    again = sp.ir(tmp_path / "loop.json")

    for model, phases in loop.models.items():
        *graphs, schedule = again.models[model]
        assert [p.phase for p in graphs] == [p.phase for p in phases]
        assert list(map(content, [*graphs, schedule])) == list(map(content, [*phases, phases[-1]]))
        assert [(b.nodes, b.successors) for b in schedule.blocks] == [
            (b.nodes, b.successors) for b in phases[-1].blocks
        ]
