"""Analysis of the files that people really have: rewritten, mixed, cut off and damaged."""

import gzip
import json
from random import Random

import pytest
from tracing import events_of, figures, record

import safepoint as sp
from safepoint.traces import files, reader

LONG = {"polls": 150, "collections": 20}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_BYTES", 3000)


def each_line(change):
    return lambda data: b"".join(map(change, data.splitlines(keepends=True)))


FORMS = {
    "gzipped": gzip.compress,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "byte-order mark": lambda data: b"\xef\xbb\xbf" + data,
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n\n"),
    "no last newline": bytes.rstrip,
    "prefixed": each_line(lambda line: b"[INFO] 12:00:01 " + line),
    "other lines": each_line(lambda line: b'caf\xe9\n{"event":"request","seq":1}\n[1]\n' + line),
    "other keys": each_line(lambda line: line[:-2] + b',"level":"info","cause":[1]}\n'),
    "sorted keys": each_line(lambda x: json.dumps(json.loads(x), sort_keys=True).encode() + b"\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_trace_gives_the_same_figures_as_people_save_it(tmp_path, form):
    path = record(tmp_path, "stress", params=LONG)
    clean = figures(sp.analyze(path))
    path.write_bytes(FORMS[form](path.read_bytes()))

    assert figures(sp.analyze(path)) == clean


def test_interleaved_and_repeated_runs_are_told_apart(tmp_path):
    texts, expected = [], []
    for seed in (1, 2):
        path = record(tmp_path, "stress", seed, params=LONG)
        texts.append(path.read_bytes().splitlines(keepends=True))
        expected.append(figures(sp.analyze(path)))
    (a, b), log = texts, tmp_path / "host.log"
    log.write_bytes(b"".join([*a[:300], *b[:500], *a[300:], *b[500:], *b]))

    assert [figures(sp.analyze(log, run)) for run in (1, 2, 3)] == [*expected, expected[1]]
    with pytest.raises(sp.InputError, match=r"holds 3 runs .* --run"):
        sp.analyze(log)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "1: the file is empty"),
        (b"\n\n", "1: the file is empty"),
        (b"name,age\nann,3\n", "1: this is not a trace"),
        (b'{"name": "package"}', "1: this is not a trace"),
        (b"\x89PNG\r\n\x1a\n\xff", "1: this is not a trace"),
        (b'{"event":"start","run":"1a2b","se', "1: the trace is cut off"),
        ('{"event":"start"}'.encode("utf-16"), "1: the file is not UTF-8"),
        (b'\n{"event":"start","run":"a","seq":0,"format":2,"safepoint":"9"}', "2: .* format 2"),
        (b'\n{"event":"start","seq":0,"scenario":"caf\xe9"}', "2: the file is not UTF-8"),
        (b"[" * 100_000, "1: this is not a trace"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_gets_its_cause_and_line(tmp_path, data, message):
    path = tmp_path / "file"
    path.write_bytes(data)

    with pytest.raises(sp.InputError, match=f"file:{message}"):
        sp.analyze(path)


def test_an_endless_line_is_refused(tmp_path):
    path = tmp_path / "bomb.gz"
    path.write_bytes(b"\n" + b"x" * (reader.MAX_LINE_BYTES + 9000))

    with pytest.raises(sp.InputError, match=r"bomb\.gz:2: the line is longer"):
        sp.analyze(path)


def test_a_cut_off_trace_is_analysed_up_to_the_cut_and_has_no_verdict(tmp_path):
    path = record(tmp_path, "stress", params=LONG)
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[:400]) + lines[400][:50])

    analysis = sp.analyze(path)

    assert (analysis.verdict, analysis.complete, analysis.events) == ("inconclusive", False, 400)
    assert "trace.jsonl:400: the trace is cut off" in analysis.warnings[0]


@pytest.mark.parametrize("damage", [b"", b'{"event":"Po\n'])
def test_a_lost_event_is_not_passed_over(tmp_path, damage):
    path = record(tmp_path, "stress", params=LONG)
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join([*lines[:300], damage, *lines[301:]]))

    with pytest.raises(sp.InputError, match=f":{301 + bool(damage)}: event 300 .* is missing"):
        sp.analyze(path)


def test_no_edit_of_a_trace_causes_a_traceback(tmp_path):
    rng, path = Random(0), record(tmp_path, "maglev", 3)
    events, refused = events_of(path), 0
    by_kind = list({event["event"]: index for index, event in enumerate(events)}.values())
    for _ in range(120):
        index = rng.choice(by_kind)
        event = dict(events[index])
        key = rng.choice(list(event))
        event[key] = rng.choice([None, -1, 1.5, "", "x", [], {"type": 1}, True, 1 << 70])
        if rng.random() < 0.2:
            del event[key]
        path.write_text("\n".join(map(json.dumps, [*events[:index], event, *events[index + 1 :]])))
        command = rng.choice([(sp.view, "a.html"), (sp.export, "a.json"), (sp.export, "a.mmd")])
        try:
            assert str(command[0](path, tmp_path / command[1]))
        except sp.InputError:
            refused += 1
    assert refused


def docker(line):
    return json.dumps({"log": f"{line}\n", "stream": "stdout"})


HOSTS = {
    "docker": docker,
    "docker, around a logger": lambda line: docker(json.dumps({"message": line, "level": 20})),
    "journald": lambda line: json.dumps({"MESSAGE": f"INFO:app:{line}"}),
    "braces in the prefix": lambda line: f"12:00 {{app}} {line}",
    "a suffix": lambda line: f"\x1b[32m{line}\x1b[0m (app.py:3)",
}


@pytest.mark.parametrize("host", HOSTS)
def test_a_trace_replays_after_passing_through_a_host(tmp_path, host):
    path = tmp_path / "log"
    sp.run("stress", trace=path)
    path.write_text("\n".join(map(HOSTS[host], path.read_text().splitlines())))

    assert (sp.replay(path).verdict, sp.analyze(path).verdict) == ("ok", "ok")


@pytest.mark.parametrize("read", [sp.replay, sp.analyze])
@pytest.mark.parametrize(
    "write",
    [json.dumps, lambda events: json.dumps(events[0], indent=2)],
    ids=["an array", "indented"],
)
def test_a_reformatted_trace_is_recognised(tmp_path, read, write):
    path = tmp_path / "log"
    sp.run("stress", trace=path)
    path.write_text(write([json.loads(line) for line in path.read_text().splitlines()]))

    with pytest.raises(sp.InputError, match="not one to a line"):
        read(path)
