import json
import shutil
from pathlib import Path

import pytest

import safepoint as sp
from safepoint.cli import main

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "memory_order.js"
TURBO = ROOT / "tests" / "data" / "node" / "turbo"
MODELS = ["click", "c2", "firm", "graal", "turbofan"]
SCRIPT = """function idle(o) { return o.a; }
function P() { this.a = 1; }
P.prototype.get = function () { return this.a; };
function one() { function inner() { return 1; } return inner(); }
function two() { function inner() { return 2; } }
function empty() {}
function prepared(a) { return a + 1; }
function caller(p) { return p.get(); }
%PrepareFunctionForOptimization(prepared);
console.log(caller(new P()), one(), empty());
"""


@pytest.fixture
def ir(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("s.js").write_text(SCRIPT)

    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main(["ir", *map(str, words)])
        return stop.value.code, *capsys.readouterr()

    return run


def accesses(phase):
    return phase["loads"], phase["stores"]


@pytest.mark.parametrize("model", MODELS)
def test_the_example_ends_as_one_store_and_a_constant(ir, model):
    status, out, _ = ir(EXAMPLE, "--function", "straight", "--model", model, "--json")
    first, *_, last = json.loads(out)["phases"]
    labels = {node["id"]: node["label"] for node in last["graph"]["nodes"]}
    values = [(labels[e["target"]], labels[e["source"]]) for e in last["graph"]["edges"]]

    assert (status, first["name"], last["name"]) == (0, "GraphBuilder", "Scheduling")
    assert (accesses(first), accesses(last), last["nodes"]) == ((1, 2), (0, 1), len(labels))
    assert {("Return", "Constant[42]"), ("StoreGlobal[x]", "Constant[255]")} <= set(values)


def test_without_optimisation_every_access_stays(ir):
    _, out, _ = ir(EXAMPLE, "--function", "straight", "--model", "all", "--no-optimize", "--json")
    models = json.loads(out)["models"]

    assert list(models) == MODELS
    assert {accesses(phase) for phases in models.values() for phase in phases} == {(1, 2)}


@pytest.mark.parametrize("name", ["alias_fields", "global_store_load", "loop_fields"])
def test_we_end_with_no_more_accesses_than_v8(name):
    real = sp.ir(TURBO / f"{name}.turbo.json").after("V8.TFLoadElimination").phases[0]
    ours = sp.ir(TURBO / f"{name}.js", "f", warmup="call(0); call(1)").phases

    assert ours[0].loads > 0
    assert ours[-1].loads <= real.loads
    assert ours[-1].stores == real.stores - (name == "global_store_load")


@pytest.mark.parametrize(
    ("name", "ran"),
    [("idle", False), ("prepared", False), ("inner:5", False), ("inner:4", True), ("empty", True)],
)
def test_it_says_whether_the_function_ran(ir, name, ran):
    status, out, error = ir("s.js", "--function", name, "--json")

    assert (status, json.loads(out)["ran"], "never ran" in error) == (0, ran, not ran)
    assert ("never ran" in str(sp.ir("s.js", name))) is not ran


def test_a_warmup_gives_feedback(ir):
    cold, warm = sp.ir("s.js", "idle"), sp.ir("s.js", "idle", warmup=["var o = {a: 1}", "idle(o)"])

    assert (cold.phases[-1].loads, warm.phases[-1].loads, warm.warnings) == (0, 1, ())


@pytest.mark.parametrize("name", ["get", "get:3", "P.prototype.get"])
def test_a_method_is_found_by_the_name_that_it_is_stored_under(ir, name):
    assert sp.ir("s.js", name).history.source == "function () { return this.a; }"


def test_inlining_can_be_turned_off(ir):
    assert "LoadField[a]" in ir("s.js", "--function", "caller")[1]
    assert "LoadField[a]" not in ir("s.js", "--function", "caller", "--no-inline")[1]


def test_an_outline_has_no_checks(ir):
    assert "CheckMaps" in ir("s.js", "--function", "get")[1]
    assert "CheckMaps" not in ir("s.js", "--function", "get", "--outline")[1]


def test_an_endless_script_is_stopped_and_its_feedback_is_used(tmp_path, monkeypatch):
    monkeypatch.setattr("safepoint.javascript.compile_function.MAX_STEPS", 10)
    (path := tmp_path / "endless.js").write_text(
        "var x = 0; function f() { while (x < 2) x ^= 1; } f();"
    )

    graphs = sp.ir(path)

    assert (graphs.ran, graphs.phases[0].stores) == (True, 1)
    assert "step limit" in graphs.warnings[0]


@pytest.mark.parametrize(
    ("file", "start"),
    [("g.txt", "get in s.js"), ("g.dot", "digraph"), ("g.json", "{"), ("g.html", "<!doctype")],
)
def test_the_name_of_the_output_chooses_the_format(ir, file, start):
    status, out, _ = ir("s.js", "--function", "get", "-o", file, "--json")

    assert (status, json.loads(out)["output"]) == (0, file)
    assert Path(file).read_text("utf-8").startswith(start)
    assert list(json.loads(out)["models"]) == (MODELS if file == "g.html" else ["turbofan"])


def test_a_script_saved_on_windows_gives_the_same_graphs(ir):
    Path("w.js").write_bytes(SCRIPT.replace("\n", "\r\n").encode("utf-8-sig"))

    assert sp.ir("w.js", "get").phases == sp.ir("s.js", "get").phases


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("s.js", "choose one with --function: P:2, caller:8"),
        ("s.js --function inner", "choose one with --function: inner:4, inner:5"),
        ("s.js --function idel", "Did you mean 'idle'?"),
        ("s.js --function idle --model c3", "unknown model 'c3'"),
        ("s.js --function idle --phase Schedule", "Did you mean 'Scheduling'?"),
        ("s.js --function idle --warmup idle(", "--warmup:1:1: SyntaxError"),
        ("s.js --function idle --warmup idel()", "--warmup: Uncaught ReferenceError"),
        ("s.js --function idle --warmup assertTrue(false)", "--warmup: assertTrue failed"),
        ("s.js --function idle --warmup idle()", "s.js:1:"),
        ("s.js --function idle -o g.svg", "g.svg: name it .txt, .dot"),
        ("s.js --function idle --format text -o s.js", "s.js is the input"),
        ("missing.js", "cannot read missing.js"),
        ("real.json --function g", "holds the function 'f', not 'g'"),
        ("real.json --no-optimize", "already compiled"),
    ],
)
def test_bad_input_is_refused_with_its_cause(ir, words, message):
    shutil.copy(TURBO / "alias_fields.turbo.json", "real.json")

    status, out, error = ir(*words.split())

    assert (status, out, Path("s.js").read_text()) == (2, "", SCRIPT)
    assert message in error
