import json
import random
import shutil
import subprocess
from pathlib import Path

import pytest

import safepoint as sp
from safepoint.graphs import FORMATS
from safepoint.jit.views.history import outline
from safepoint.jit.views.trace_turbo import read_trace_turbo

TURBO = Path(__file__).parents[2] / "data" / "node" / "turbo"
NAMES = ["alias_fields", "global_store_load", "loop_fields"]


def recorded(name):
    return (TURBO / f"{name}.turbo.json").read_text("utf-8")


def phases(text):
    return read_trace_turbo(text, "t.json").models["turbofan"]


def inputs(snapshot, id):
    return [(edge.kind, edge.source) for edge in snapshot.edges if edge.target == id]


@pytest.mark.parametrize("name", NAMES)
def test_the_counts_are_those_of_the_recording(name):
    expected = json.loads((TURBO / f"{name}.expected.json").read_text())
    counts = [each for each in expected.values() if isinstance(each, dict)]

    assert [(p.phase, len(p.nodes), p.loads, p.stores) for p in phases(recorded(name))] == [
        (each["phase"], each["nodes"], each["loads"], each["stores"]) for each in counts
    ]


def test_a_schedule_gives_blocks_and_kinds_of_edge():
    schedule = phases(recorded("loop_fields"))[-1]
    header = schedule.blocks[3]

    assert (header.predecessors, header.successors, header.nodes[0]) == ((2, 4), (4, 5), 16)
    assert inputs(schedule, 17) == [("effect", 83), ("effect", 50), ("control", 16)]
    assert inputs(schedule, 49) == [("value", 19), ("value", 109), ("effect", 46), ("control", 31)]
    assert inputs(schedule, 21) == [("frame-state", 23), ("effect", 17), ("control", 16)]


def test_an_outline_of_a_real_graph_is_the_effect_chain():
    graph = phases(recorded("global_store_load"))[1].outline()
    labels = {node.id: node.label for node in graph.nodes}
    following = {edge.source: edge.target for edge in graph.edges if edge.kind == "effect"}
    chain = [0]
    while chain[-1] in following:
        chain.append(following[chain[-1]])

    assert [labels[id] for id in chain] == [
        *("Start", "StoreField[x]", "LoadField[x]", "StoreField[x]", "Return")
    ]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: json.dumps(json.loads(text), indent=1, sort_keys=True).replace("\n", "\r\n"),
        lambda text: text.replace('"constantPool":[', '"constantPool":["#a"b\n",'),
        lambda text: text.replace('"phases":[', '"phases":[{"name":"x","type":"sequence"},'),
    ],
    ids=["reformatted", "unescaped string after the phases", "another type of phase"],
)
def test_other_forms_of_a_file_give_the_same_graphs(change):
    text = recorded("alias_fields")

    assert change(text) != text
    assert phases(change(text)) == phases(text)


def test_an_outline_leads_no_edge_through_a_frame_state():
    opcodes = ["Start", "Parameter", "FrameState", "DeoptimizeIf", "JSCall"]
    edges = [(1, 2, "value"), (0, 2, "frame-state"), (2, 3, "value"), (2, 4, "frame-state")]
    graph = {
        "nodes": [{"id": id, "opcode": opcode} for id, opcode in enumerate(opcodes)],
        "edges": [{"source": a, "target": b, "index": 0, "type": kind} for a, b, kind in edges],
    }
    text = json.dumps({"phases": [{"name": "p", "type": "graph", "data": graph}]})

    assert outline(phases(text)[0]).edges == ()


def test_a_cut_off_file_gives_its_whole_phases_and_says_so():
    text = recorded("alias_fields")

    history = read_trace_turbo(text[: text.index('"name":"V8.TFLoadElimination"') + 99], "t.json")

    assert history.models["turbofan"] == phases(text)[:2]
    assert history.warnings == ("t.json:1: the file is cut off or damaged from here on",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", 'no "phases"'),
        ('{"phases": [{"name": "a", "type": "turboshaft_graph"}]}', "no sea of nodes"),
        ('{"phases": [\n{"name": "a", "type": "graph", "data": {}}]}', "t.json:2: .* `nodes`"),
        ('{"phases": [' + "[" * 100_000, "damaged"),
    ],
    ids=["empty", "turboshaft", "no nodes", "nested"],
)
def test_a_file_without_graphs_is_refused(text, message):
    with pytest.raises(sp.InputError, match=message):
        read_trace_turbo(text, "t.json")


def test_a_damaged_file_is_shown_or_refused():
    text, rng, outcomes = recorded("global_store_load"), random.Random(1), set()
    numbers = [at for at, each in enumerate(text) if each.isdigit() and text[at - 1] in ":( B"]
    for _ in range(60):
        damaged = list(text)
        for at in rng.sample(numbers, 20):
            damaged[at] = rng.choice("0123456789" * 9 + '-"]e')
        try:
            history = read_trace_turbo("".join(damaged), "t.json")
        except sp.InputError:
            outcomes.add("refused")
        else:
            assert all(render(history).encode() for render in FORMATS.values())
            outcomes.add("shown")

    assert outcomes == {"shown", "refused"}


def test_a_whole_file_from_the_installed_node_opens(tmp_path):
    node = shutil.which("node") or pytest.skip("needs node")
    script = (TURBO / "global_store_load.js").read_text()
    script += "%PrepareFunctionForOptimization(f); f(); f(); %OptimizeFunctionOnNextCall(f); f();"
    flags = ["--allow-natives-syntax", "--trace-turbo", "--trace-turbo-filter=f"]
    subprocess.run([node, *flags, "-e", script], cwd=tmp_path, check=True, capture_output=True)

    graphs = sp.ir(next(tmp_path.glob("turbo-f-*.json")))
    first, eliminated = graphs.phases[0], graphs.after("V8.TFLoadElimination").phases[0]

    assert (first.loads, first.stores, eliminated.loads, graphs.warnings) == (1, 2, 0, ())


REST = "Range(0, 9), kRepTagged|kTypeAny, FullWriteBarrier, const (field owner: 0x1 <Map(A)>)]"
FIELD = "LoadField[BuildLoadDataField, tagged base, 24, 0x2: [String] in OldSpace: "


@pytest.mark.parametrize(
    ("title", "label"),
    [
        (f"{FIELD}#a, b, {REST}", "LoadField[a, b]"),
        (f"{FIELD}#x>y], 0x3 <Map[32](HOLEY_ELEMENTS)>, {REST}", "LoadField[x>y]]"),
        (f"{FIELD}u#\\u9519\\u8bef, {REST}", "LoadField[错误]"),
        (f"LoadField[Build, tagged base, 24, 0x2 <Symbol: #p>, {REST}", "LoadField[#p]"),
        (f"LoadField[JSArrayLength, tagged base, 24, {REST}", "LoadField[JSArrayLength +24]"),
        ("JSLoadNamed[0x2 <String[4]: #a>, >, sloppy]", "JSLoadNamed[a>, ]"),
        ("JSLoadNamed[0x2 <String[2]: u#\x19\udcef>, sloppy]", "JSLoadNamed[错误]"),
        ("JSLoadNamed[0x2 <String[2]: u#\x19\\x522b>, sloppy]", "JSLoadNamed[错别]"),
        ("JSLoadNamed[0x2 <String[1]: u#\udcef>, sloppy]", "JSLoadNamed[\\xef]"),
        ("JSStoreInArrayLiteral[FeedbackSource(#9)]", "JSStoreInArrayLiteral"),
    ],
    ids=ascii,
)
def test_a_field_is_labelled_with_its_whole_name(title, label):
    nodes = [{"id": 0, "opcode": title.partition("[")[0], "title": title}]
    phase = {"name": "p", "type": "graph", "data": {"nodes": nodes, "edges": []}}
    function = {"sourceText": "(o) { return o.错误 + o['错别']; }"}

    (graph,) = phases(json.dumps({"function": function, "phases": [phase]}))

    assert graph.nodes[0].label == label


def test_a_position_counts_code_units_and_lies_in_the_function_that_it_was_inlined_from():
    def position(offset, inlining=-1):
        return {"scriptOffset": offset, "inliningId": inlining}

    positions = [position(14), position(15), position(2, 0), position(99), position(2, 7)]
    nodes = [{"id": id, "opcode": "N", "sourcePosition": at} for id, at in enumerate(positions)]
    document = {
        "function": {"sourceText": "😀😀\nb", "startPosition": 10},
        "phases": [{"name": "p", "type": "graph", "data": {"nodes": nodes, "edges": []}}],
        "sources": {"3": {"sourceText": "c\nd", "startPosition": 0}},
        "inlinings": {"0": {"sourceId": 3}},
    }

    assert [node.line for node in phases(json.dumps(document))[0].nodes] == [1, 2, 4, 0, 0]
