import json
import os
import re
from collections import defaultdict
from math import inf

import pytest
from tracing import NODE_NAMES, compared, figures, node_bytes, node_trace, record

import safepoint as sp

RUNS = {
    "stress": ("stress", 1, {"params": {"compilers": 3, "polls": 20, "collections": 6}}),
    "maglev": ("maglev", 3, {}),
    "turbofan": ("maglev", 2, {"params": {"tier": "turbofan"}}),
    "deadlock": ("maglev", 1, {"without": ["parked-wait"]}),
    "isolates": ("global-safepoint", 0, {"params": {"fix": "real-protocol"}}),
}


@pytest.fixture(params=RUNS)
def exported(request, tmp_path):
    """The analysis of a run, and the file that it was exported to."""
    name, seed, options = RUNS[request.param]
    path = tmp_path / "out.json"
    return sp.export(record(tmp_path, name, seed, **options), path), path


def test_an_exported_run_analyses_like_its_source(exported):
    source, path = exported

    assert figures(sp.analyze(path)) == figures(source)


def test_the_events_with_v8s_names_alone_give_the_same_figures(exported):
    source, path = exported
    events = json.loads(path.read_text())["traceEvents"]
    path.write_text(json.dumps([e for e in events if not e["cat"].startswith("safepoint")]))

    as_real = sp.analyze(path)

    assert as_real.source == "node"
    assert compared(as_real.to_json()) == compared(source.to_json())


def test_the_slices_of_each_named_track_nest_as_perfetto_needs(exported):
    events = json.loads(exported[1].read_text())["traceEvents"]
    tracks = defaultdict(list)
    for event in events:
        if event["ph"] in "XB":
            tracks[event["tid"]].append([event["ts"], event["ts"] + event.get("dur", inf)])
        elif event["ph"] == "E":
            tracks[event["tid"]][-1][1] = event["ts"]

    assert {e["tid"] for e in events} == {e["tid"] for e in events if e["name"] == "thread_name"}
    for slices in tracks.values():
        assert not [(a, b) for a in slices for b in slices if a[0] < b[0] < a[1] < b[1]]


@pytest.mark.parametrize("name", NODE_NAMES[:2])
def test_an_exported_real_trace_analyses_like_its_source(tmp_path, name):
    source = sp.export(node_trace(name), tmp_path / "out.json.gz")

    assert figures(sp.analyze(tmp_path / "out.json.gz")) == figures(source)


def test_export_closes_the_trace_of_a_killed_process(tmp_path):
    whole = node_bytes(NODE_NAMES[0])
    (tmp_path / "killed.json").write_bytes(whole[:-2] + b',{"pid":12')

    sp.export(tmp_path / "killed.json", tmp_path / "out.json")

    assert json.loads((tmp_path / "out.json").read_bytes()) == json.loads(whole)


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
def test_a_real_trace_in_a_pipe_is_refused_and_not_exported_empty(tmp_path):
    reading, writing = os.pipe()
    os.write(writing, b'[{"ph":"X","name":"MinorGC","cat":"v8"}]')
    os.close(writing)

    with open(reading), pytest.raises(sp.InputError, match="is a pipe"):
        sp.export(f"/dev/fd/{reading}", tmp_path / "out.json")

    assert not (tmp_path / "out.json").exists()


def test_a_diagram_shows_the_last_steps_and_the_verdict(tmp_path):
    sp.check("stress", without=["parked-wait"], trace=tmp_path / "t.jsonl")

    sp.export(tmp_path / "t.jsonl", tmp_path / "bug.md", events=3)

    lines = (tmp_path / "bug.md").read_text().splitlines()
    assert (lines[:2], lines[-1]) == (["```mermaid", "sequenceDiagram"], "```")
    assert "earlier events are left out" in lines[-6]
    assert any("--x" in line and "blocked" in line for line in lines[-5:-2])
    assert ": deadlock: " in lines[-2]


def test_no_name_can_add_a_statement_or_markup_to_a_diagram(tmp_path):
    def scenario(isolate):
        variable = isolate.variable("x; %% $$1$$", 0)

        @isolate.background(name="</script><b>")
        async def writer(thread):
            await thread.write(variable, "a\nNote over p0: b")
            await thread.pause_point("a\nend")

    sp.export(record(tmp_path, scenario), tmp_path / "out.mmd")

    text = re.sub(r"#\d+;|<br/>|->>", "", (tmp_path / "out.mmd").read_text())
    assert not set(text) & set("<>;%$#")
    assert all(re.match(r" +(participant|Note over|p\d)", x) for x in text.splitlines()[1:])


def test_the_diagram_of_a_real_trace_is_its_worst_safepoint(tmp_path):
    sp.export(node_trace("node26-big-maglev"), tmp_path / "out.txt", format="mermaid")

    text = (tmp_path / "out.txt").read_text("utf-8")
    assert "time to safepoint, 6,725 µs" in text
    assert "V8.Maglev.Truncation" in text


@pytest.mark.parametrize("events", [None, 5000])
@pytest.mark.parametrize("letter", ["x", "<", "\U00020000"])
def test_a_diagram_fits_mermaid_whatever_the_lengths(tmp_path, letter, events):
    def scenario(isolate):
        variable = isolate.variable(letter * 9000, 0, atomic=True)

        @isolate.background(name=letter * 60)
        async def writer(thread):
            for _ in range(200):
                await thread.write(variable, letter * 9000)
            await thread.check(False, letter * 60_000)

    sp.export(record(tmp_path, scenario), tmp_path / "out.md", events=events)

    text = (tmp_path / "out.md").read_text("utf-8")
    assert 30_000 < len(text.encode("utf-16-le")) // 2 < 50_000
    assert ": invariant: " in text.splitlines()[-2]
    assert "earlier events are left out" in text
