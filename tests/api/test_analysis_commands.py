import json

import pytest
from tracing import node_trace, record

import safepoint as sp
from safepoint.cli import main


@pytest.fixture
def command(capsys):
    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        return stop.value.code, *capsys.readouterr()

    return run


def test_analyze_prints_what_the_function_returns(command):
    path = node_trace("node26-long-safepoint")

    assert command("analyze", path) == (0, f"{sp.analyze(path)}\n", "")
    assert json.loads(command("analyze", path, "--json")[1]) == sp.analyze(path).to_json()


def test_analyze_exits_with_1_for_a_prediction_and_3_for_a_cut(command, tmp_path):
    broken = {"without": ["parked-wait"]}
    seed = next(seed for seed in range(20) if sp.run("stress", seed, **broken).ok)
    status, printed, _ = command("analyze", record(tmp_path, "stress", seed, **broken))
    assert (status, "lock-order cycle" in printed) == (1, True)

    path = record(tmp_path, "stress")
    assert command("analyze", path)[0] == 0
    path.write_bytes(path.read_bytes()[:-9])
    assert command("analyze", path)[0] == 3
    assert "the trace is cut off" in command("view", path, "-o", tmp_path / "page.html")[2]


@pytest.mark.parametrize("name", ["view", "export"])
def test_neither_the_trace_nor_an_earlier_output_is_lost(command, tmp_path, name):
    path, out = record(tmp_path, "stress"), tmp_path / "out"
    trace = path.read_bytes()
    assert json.loads(command(name, path, "-o", out, "--json")[1])["output"] == str(out)
    written = out.read_bytes()
    (tmp_path / "other.jsonl").write_bytes(trace)

    assert command(name, path, "-o", path)[0] == 2
    assert command(name, path, "-o", tmp_path / "other.jsonl")[0] == 2
    assert command(name, tmp_path / "missing", "-o", out)[0] == 2
    assert (path.read_bytes(), out.read_bytes()) == (trace, written)
    assert (tmp_path / "other.jsonl").read_bytes() == trace


def test_an_unknown_format_is_refused_with_the_nearest(command, tmp_path):
    words = "export", record(tmp_path, "stress"), "-o", tmp_path / "out", "--format", "mermade"

    assert command(*words) == (
        2,
        "",
        "safepoint: unknown format 'mermade'. Did you mean 'mermaid'?\n",
    )
