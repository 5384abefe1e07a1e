import gzip
import json
import shutil
import subprocess
from random import Random

import pytest
from tracing import NODE_NAMES, NODE_TRACES, compared, figures, node_bytes, node_trace

import safepoint as sp
from safepoint.any_trace import read_trace
from safepoint.traces import files
from safepoint.traces.v8_names import RECORD

SMALL = "node20-turbofan"


def analyse(folder, data):
    (folder / "trace.json").write_bytes(data if type(data) is bytes else json.dumps(data).encode())
    return sp.analyze(folder / "trace.json")


@pytest.mark.parametrize("name", NODE_NAMES)
def test_the_figures_equal_those_computed_independently(name):
    expected = json.loads((NODE_TRACES / f"{name}.expected.json").read_text())

    found = sp.analyze(node_trace(name)).to_json()

    assert compared(found) == compared(expected)
    assert (found["events"], found["title"]) == (expected["events"], f"Node {expected['node']}")
    assert found["background_waits"]["by_job"] == expected["background_waits"]["by_job"]
    phases = expected["background_waits"]["by_phase"]
    assert found["background_waits"]["by_phase"] == {k: n for k, n in phases.items() if k[0] == "V"}
    for tier in ("maglev", "turbofan"):
        for stage in ("prepared", "finalized"):
            assert found["jobs"][tier][stage] == expected["jobs"][tier][stage]


@pytest.mark.parametrize(
    ("name", "rank", "culprit"),
    [
        ("node26-big-maglev", 0, ("suspect", "pool 12160", "V8.Maglev.Truncation")),
        ("node26-big-maglev", 2, ("likely", "pool 12160", "V8.Maglev.GraphBuilding")),
        ("node24-worker", 0, ("likely", "pool 12086", None)),
        ("node26-long-safepoint", 0, ("unknown", "pool 12172", None)),
        ("node26-long-safepoint", 1, ("unknown", None, None)),
        # The only thread that stopped did so 3 µs into a wait of 3 ms.
        ("node26-stress-allocation", 0, ("unknown", None, None)),
    ],
)
def test_a_culprit_is_named_only_as_far_as_the_trace_shows(name, rank, culprit):
    holdup = sp.analyze(node_trace(name)).time_to_safepoint.worst[rank]

    assert (holdup.certainty, holdup.thread, holdup.phase) == culprit
    assert ("cannot name the culprit" in holdup.explanation) == (culprit[0] == "unknown")


@pytest.mark.parametrize(("preparer", "blamed"), [(1, "thread 3"), (2, None)])
def test_another_isolates_job_is_not_blamed(tmp_path, preparer, blamed):
    def span(tid, name, ts, dur):
        return {"pid": 1, "tid": tid, "ph": "X", "name": name, "ts": ts, "dur": dur, "bind_id": "a"}

    events = [
        span(3 - preparer, "V8.MaglevConcurrentPrepare", 0, 1),
        span(preparer, "V8.MaglevConcurrentPrepare", 5, 1),
        span(3, "V8.MaglevBackground", 10, 900),
        span(1, "V8.GC_TIME_TO_SAFEPOINT", 100, 500),
        span(3, "V8.GC_BACKGROUND_SAFEPOINT", 595, 100),
    ]

    assert analyse(tmp_path, events).time_to_safepoint.worst[0].thread == blamed


def test_turbofans_phases_name_the_function_of_a_job():
    jobs = [span for span in read_trace(node_trace(SMALL)).spans if span.kind == "job"]

    assert jobs[0].detail == "hot0"


def rewritten(change):
    return lambda data: json.dumps(change(json.loads(data)["traceEvents"]), indent=1).encode()


LOOKALIKE = {"name": "x", "ph": "M", "args": {"a": '},{"pid":1}]}', "b": [{}, {"pid": 1}] * 400}}
FORMS = {
    "plain": lambda data: data,
    "killed after a flush": lambda data: data[:-2],
    "killed after a comma": lambda data: data[:-2] + b",\n",
    "byte-order mark and crlf": lambda data: b"\xef\xbb\xbf" + data + b"\r\n",
    "bare array": rewritten(lambda events: events),
    "reversed": rewritten(lambda events: sorted(events, key=lambda e: e["ph"] != "M")),
    "other keys": rewritten(lambda events: {"a": [1], "traceEvents": events, "z": [{}, {"ts": 1}]}),
    "events inside events": rewritten(lambda events: [*events[:99], LOOKALIKE, *events[99:]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_trace_gives_the_same_figures_in_any_form(tmp_path, monkeypatch, form):
    monkeypatch.setattr(files, "_BLOCK_BYTES", 5000)
    analysis = analyse(tmp_path, FORMS[form](node_bytes(SMALL)))

    assert compared(analysis.to_json()) == compared(sp.analyze(node_trace(SMALL)).to_json())
    assert analysis.complete == (not form.startswith("killed"))
    assert analysis.complete or "trace.json:" in analysis.warnings[0]


def test_a_cut_at_any_byte_loses_only_the_event_that_it_splits(tmp_path):
    events = json.loads(node_bytes(SMALL))["traceEvents"][:3]
    last = {"pid": 1, "ts": 1.5e3, "name": "é\n", "flow": True, "args": {"a": [None, {"b": {}}]}}
    head = json.dumps({"traceEvents": events})[:-2].encode()
    tail = b", " + json.dumps(last).encode().replace(b"\\n", "编".encode())

    counts = [analyse(tmp_path, head + tail[:cut]).events for cut in range(len(tail) + 1)]

    assert counts == [3] * len(tail) + [4]


def test_a_cut_off_archive_is_read_as_far_as_it_goes(tmp_path):
    analysis = analyse(tmp_path, gzip.compress(node_bytes(SMALL), 1)[:40_000])

    assert not analysis.complete
    assert 0 < analysis.gc_pauses.minor.count < 25


def test_missing_categories_are_named_with_the_command_that_records_them(tmp_path):
    events = json.loads(node_bytes(SMALL))["traceEvents"]
    analysis = analyse(tmp_path, [event for event in events if "v8.gc" not in event["cat"]])

    assert analysis.missing_categories == ["disabled-by-default-v8.gc"]
    assert RECORD in str(analysis)
    assert "time to safepoint not recorded" in " ".join(str(analysis).split())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"traceEvents":[]}', "1: .* no trace event of V8. To record them: node"),
        (b'[{"name":"Ann"}]', "1: .* no trace event of V8"),
        (b'{"traceEvents":[{"pid":1', "1: the trace is cut off"),
        (b'{"traceEvents":[{"ts":1},\n\n{"ts" 2},{"ts":3},{"ts":4}]}', "3: .* malformed"),
        (b'{"traceEvents":[{"ts":"soon"}]}', "1: .* malformed"),
        (b'{"traceEvents":[{"name":"caf\xe9"}]}', "1: .* not UTF-8"),
        (b'{"traceEvents":[{"ph":"X","name":"MinorGC","ts":1e300}]}', "1: .* out of range"),
    ],
)
def test_a_file_that_cannot_be_read_gets_its_cause_and_line(tmp_path, data, message):
    with pytest.raises(sp.InputError, match=f"trace.json:{message}"):
        analyse(tmp_path, data)


def test_no_edit_of_a_trace_causes_a_traceback(tmp_path):
    rng, refused = Random(0), 0
    events = json.loads(node_bytes("node26-stress-allocation"))["traceEvents"]
    kinds = {(event["name"], event["ph"]): event for event in events if "_MC" not in event["name"]}
    for _ in range(80):
        edited = [dict(event) for event in kinds.values()]
        for event in rng.sample(edited, 12):
            key = rng.choice(list(event))
            same_type = (
                [-1, 0, 10**9] if type(event[key]) is int else ["", "B", "E", "X", "MinorGC"]
            )
            event[key] = rng.choice([None, []] if rng.random() < 0.03 else same_type)
        try:
            assert str(analyse(tmp_path, edited))
            sp.view(tmp_path / "trace.json", tmp_path / "page.html")
            sp.export(tmp_path / "trace.json", tmp_path / "diagram.mmd")
        except sp.InputError:
            refused += 1
    assert 0 < refused < 40


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_the_printed_command_records_every_category(tmp_path):
    (tmp_path / "app.js").write_text("for (let i = 0; i < 2e4; i++) globalThis.a = new Array(500);")
    subprocess.run(RECORD.split(), cwd=tmp_path, check=True, timeout=60)

    analysis = sp.analyze(tmp_path / "node_trace.1.log")

    assert figures(analysis)["warnings"] == []
    assert analysis.time_to_safepoint.count >= analysis.gc_pauses.minor.count > 0
