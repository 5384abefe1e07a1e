import json
import re
import subprocess
from collections import Counter
from random import Random

import pytest
from installed import NODE_VERSIONS, real_node
from node_logs import KINDS, LOGS, analyse, by_function, log_bytes, log_path, stats
from tracing import figures, record

import safepoint as sp
from safepoint.any_trace import read_trace
from safepoint.traces import files
from safepoint.traces.analysis.figures import Deopt, Pause
from safepoint.traces.v8_names import RECORD_LOG

FUNCTION = "0x1 <JSFunction f (sfi = 0x2)>"
BAILOUT = "[bailout (kind: deopt-eager, reason: wrong map): begin. deoptimizing "
TOOK = " - took 1.000, 2.000, 3.000 ms]"
MU = "(average mu = 1.000, current mu = 1.000)"


def scavenge(time, pause, tag="7:0xa"):
    sizes = "5.5 (7.8) -> 5.3 (13.3) MB"
    return f"[{tag}] {time:8} ms: Scavenge {sizes}, {pause:.2f} / 0.00 ms  {MU} task; \n"


def recorded(name):
    expected = json.loads((LOGS / f"{name}.expected.json").read_text())
    del expected["node"]
    return sp.analyze(log_path(name)), expected


@pytest.mark.parametrize("flag", ["gc", "gc-nvp"])
@pytest.mark.parametrize("node", [20, 26])
def test_pauses_equal_those_computed_independently(node, flag):
    found, expected = recorded(f"node{node}-trace-{flag}")

    pauses = {name: stats(getattr(found.gc_pauses, kind)) for kind, name in KINDS.items()}
    assert {"pauses": pauses} == expected
    assert (found.flags, found.warnings) == ([f"--trace-{flag}"], [])


@pytest.mark.parametrize("node", [20, 26])
def test_deopts_and_jobs_equal_those_computed_independently(node):
    found, expected = recorded(f"node{node}-trace-opt-deopt")

    tiers = {"maglev": found.jobs.maglev, "turbofan": found.jobs.turbofan}
    assert expected == {
        "deopts": sum(deopt.count for deopt in found.deopts),
        "deopts_by_kind": sum((Counter(deopt.kinds) for deopt in found.deopts), Counter()),
        "deopts_by_function": by_function(found.deopts),
        "invalidations_by_function": by_function(found.invalidations),
        "compiles": {tier: stats(jobs) for tier, jobs in tiers.items() if jobs.count},
        "osr_compiles": {tier: jobs.osr for tier, jobs in tiers.items() if jobs.osr},
        "aborted": sum(jobs.discarded for jobs in tiers.values()),
    }
    assert "totalOf: wrong map" in str(found)


@pytest.mark.parametrize("node", [20, 26])
def test_the_queue_equals_that_computed_independently(node):
    found, expected = recorded(f"node{node}-trace-concurrent-recompilation")

    assert found.to_json()["recompilation"] == expected | {"postponed": {}}


@pytest.mark.parametrize("version", NODE_VERSIONS)
@pytest.mark.parametrize("flag", ["--trace-deopt-verbose", "--trace-gc-nvp"])
def test_a_real_node_with_a_worker_and_odd_names_loses_no_line(tmp_path, version, flag):
    flags = [*RECORD_LOG.split()[1:4], "--trace-concurrent-recompilation", "--expose-gc", flag]
    command = [real_node(version), *flags, LOGS / "odd.js"]
    log = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout

    found = analyse(tmp_path, log)

    assert found.complete
    assert found.gc_pauses.total.count == len(re.findall(rb"average mu|\bmutator", log))
    assert found.gc_pauses.major.count >= 10
    assert len(found.gc_pauses.by_thread) == 2
    assert sum(deopt.count for deopt in found.deopts) == log.count(b"[bailout (")
    assert sum(deopt.count for deopt in found.invalidations) == log.count(b"[marking dep")
    assert found.jobs.maglev.count + found.jobs.turbofan.count == log.count(b"[completed comp")
    assert found.recompilation.queued == log.count(b"** Queued")
    assert sum(sum(deopt.at.values()) for deopt in found.deopts) == log.count(b";;; deoptimize at")


def each_line(change):
    return lambda data: b"".join(map(change, data.splitlines(keepends=True)))


def docker(line):
    text = json.dumps({"log": line.decode(), "stream": "stdout"}) + "\n"
    return text.replace("<", "\\u003c").replace(">", "\\u003e").encode()


FORMS = {
    "crlf and a byte-order mark": lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
    "a prefix": each_line(lambda line: b"2027-01-02T13:15:11Z [web.1] \x1b[32m| " + line),
    "no-break spaces": lambda data: data.replace(b" ", b"\xc2\xa0"),
    "docker": each_line(docker),
    "an unended line of bytes": each_line(lambda line: b"\xff\xe9 50%... " + line),
    "much output first": lambda data: b'{"seq":1,"note":"** [1] <a> 5 ms: ok"}\n' * 2000 + data,
    "windows addresses": lambda data: re.sub(rb":0x(\w+)", lambda m: b":" + m[1].upper(), data),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("node", [20, 26])
def test_a_log_gives_the_same_figures_however_it_was_kept(tmp_path, monkeypatch, node, form):
    flags = "gc-nvp", "opt-deopt", "concurrent-recompilation", "gc"
    log = b"".join(log_bytes(f"node{node}-trace-{flag}") for flag in flags)
    log = re.sub(rb"\[\d+:0x[0-9a-f]+", b"[7:0xa", log)
    clean = figures(analyse(tmp_path, log))
    monkeypatch.setattr(files, "_BLOCK_BYTES", 1000)

    assert figures(analyse(tmp_path, FORMS[form](log))) == clean
    assert len(clean["flags"]) == 5


def test_the_longest_pauses_are_placed_by_their_start(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_BYTES", 100)
    pauses = [1, 9, 2, 9, *[0.5] * 50, 3, 4, 8.25]

    found = analyse(tmp_path, "".join(scavenge(100 * i + 50, ms) for i, ms in enumerate(pauses)))

    assert [pause.duration_us for pause in found.gc_pauses.longest] == [
        9000,
        9000,
        8250,
        4000,
        3000,
    ]
    assert found.gc_pauses.longest[0] == Pause("main", "minor", "task", 141_000, 9000)
    assert "9,000 µs  main at 141.0 ms: minor GC (task)" in str(found)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (f"Minor Mark-Sweep 1.0 (2.0) -> 1.0 (2.0) MB, 1.50 / 0.00 ms {MU} task; ", "minor: task"),
        (f"Scavenge (interleaved) 1 (2) -> 1 (2) MB, 1.50 / 0.00 ms {MU} task; ", "minor: task"),
        (f"Mark-sweep (reduce) 1.0 (2.0) -> 1.0 (2.0) MB, 1.5 / 0.0 ms {MU} x; y", "major: x"),
        ("pause=1.5 mutator=4.6 gc=mms reduce_memory=0", "minor: unknown"),
        ('GC: {"pause":1.5,"mutator":2,"gc":"mms","stack":true,"reason":"task"}', "minor: task"),
        ('GC: {"pause":1.5e0,"mutator":2e+06,"gc":"mc","reason":"task"}', "major: task"),
    ],
)
def test_each_collector_is_minor_or_major(tmp_path, line, reason):
    found = analyse(tmp_path, f"[7:0xa]  10 ms: {line}\n")

    assert {key: group.sum_us for key, group in found.gc_pauses.by_reason.items()} == {reason: 1500}


@pytest.mark.parametrize("traced", [True, False])
def test_the_last_few_gcs_of_a_crash_count_once(tmp_path, monkeypatch, traced):
    monkeypatch.setattr(files, "_BLOCK_BYTES", 50)
    lines = [scavenge(10 * i, i) for i in range(1, 60)]
    recap = (
        f"\n<--- Last few GCs --->\n\n{lines[-2][:-30]}{lines[-1]}\nFATAL ERROR: out of memory\n"
    )

    found = analyse(tmp_path, "".join(lines) * traced + recap + scavenge(5, 1, "8:0xb"))

    assert found.gc_pauses.total.count == (59 if traced else 2) + 1
    assert "ran out of memory" in found.warnings[0]
    assert found.complete == traced


def test_the_rarer_lines_of_the_compilers(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_BYTES", 7)
    lines = [
        "." * 5000,
        f"{BAILOUT}0x1 <JSFunction a (b) <c>] (sfi = 0x2)>, 0x3 <Code MAGLEV>, opt id 9]",
        "            ;;; deoptimize at </app/a.js:6:25> inlined at </app/a.js:9:1>",
        f"{BAILOUT.replace('map)', 'map, type: Wasm)')}$add, function index 3]",
        f"[aborted compiling {FUNCTION} (target MAGLEV) because: It changed]",
        f"[aborted optimizing {FUNCTION} (target TURBOFAN) OSR because: It grew - took 1, 2, 3 ms]",
        "[disabled optimization for 0x2 <SharedFunctionInfo big>, reason: Function is too big]",
        f"  ** Compilation queue full, will retry optimizing {FUNCTION} later.",
    ]

    found = analyse(tmp_path, "\n".join(lines))

    assert found.deopts == [
        Deopt("$add", 1, {"wrong map": 1}, {"eager": 1}),
        Deopt("a (b) <c>]", 1, {"wrong map": 1}, {"eager": 1}, {"/app/a.js:6:25": 1}),
    ]
    assert found.jobs.maglev.reasons == {"discarded: It changed": 1}
    assert found.jobs.turbofan.reasons == {"discarded: It grew": 1}
    assert found.never_optimized == [Deopt("big", 1, {"Function is too big": 1})]
    assert found.recompilation.postponed == {"Compilation queue full": 1}


def test_a_line_that_other_output_broke_is_reported_and_takes_no_other_with_it(tmp_path):
    lines = [
        scavenge(10, 1)[:45] + "\n",
        scavenge(20, 2),
        f"[completed compiling hello there\n{FUNCTION} (target MAGLEV){TOOK}\n",
        f"{BAILOUT}{FUNCTION}, opt id 1]\n",
    ]

    found = analyse(tmp_path, "".join(lines), budget={"gc_pauses.minor.count": 5, "deopts": 1})

    assert (found.gc_pauses.minor.sum_us, found.jobs.maglev.count) == (2000, 0)
    assert "Not counted: 2 of V8's lines" in found.warnings[0]
    assert [budget.sure for budget in found.budgets] == [False, True]
    assert found.status == "inconclusive"


def test_lines_of_two_threads_that_broke_into_each_other_are_mended(tmp_path):
    def completed(tier, inner=""):
        return f"[completed compiling {FUNCTION} (target {tier}){inner}{TOOK}\n"

    inner = completed("TURBOFAN", completed("MAGLEV") + scavenge(10, 1))

    found = analyse(tmp_path, f"{BAILOUT}{inner}{FUNCTION.replace(' f ', ' g ')}, opt id 1]\n")

    assert found.deopts == [Deopt("g", 1, {"wrong map": 1}, {"eager": 1})]
    assert (found.jobs.maglev.count, found.jobs.turbofan.count, found.events) == (1, 1, 4)
    assert found.complete


def test_a_log_that_ends_in_the_opening_of_a_deopt_is_not_complete(tmp_path):
    assert analyse(tmp_path, scavenge(5, 1) + BAILOUT[:30]).incomplete == [
        "deopts",
        "invalidations",
    ]


def test_a_cut_at_any_byte_gives_no_wrong_pause(tmp_path):
    lines = [log_bytes(f"node{n}-trace-{f}") for n in (20, 26) for f in ("gc", "gc-nvp")]
    for line in (re.search(rb"\[\d+:0x.{,170}", log)[0] for log in lines):
        start = scavenge(5, 1).encode()
        whole = analyse(tmp_path, start + line).gc_pauses.minor.sum_us
        found = {analyse(tmp_path, start + line[:cut]).gc_pauses.total.sum_us for cut in range(170)}
        assert found == {1000, whole}


def test_no_edit_of_a_log_causes_a_traceback(tmp_path):
    rng = Random(0)
    flags = "gc", "gc-nvp", "opt-deopt", "concurrent-recompilation"
    log = b"".join(log_bytes(f"node26-trace-{flag}")[-4000:] for flag in flags)
    for _ in range(40):
        edited = bytearray(log)
        for place in rng.sample(range(len(log) - 999), 80):
            edited[place : place + 1] = rng.choice([b"", b"\n", b"9" * 30, b".", b"\xff", b"\x1b["])
        assert "\x1b" not in str(analyse(tmp_path, bytes(edited)))
        sp.view(tmp_path / "app.log", tmp_path / "page.html")


def test_a_run_of_the_emulator_late_in_a_hosts_log_keeps_its_line_numbers(tmp_path):
    trace = record(tmp_path, "stress").read_text("utf-8").splitlines(keepends=True)

    found = analyse(tmp_path, "starting up\n" * 50_000 + "".join(trace[:-1]))

    assert found.source == "emulator"
    assert f"app.log:{50_000 + len(trace) - 1}: the trace is cut off" in found.warnings[0]


def test_view_and_export_draw_the_pauses(tmp_path):
    log = log_path("node26-trace-gc")

    source = sp.export(log, tmp_path / "out.json")
    sp.export(log, tmp_path / "out.mmd")
    sp.view(log, tmp_path / "page.html")

    assert sp.analyze(tmp_path / "out.json").gc_pauses.by_reason == source.gc_pauses.by_reason
    assert "186.7 ms" in (tmp_path / "out.mmd").read_text("utf-8")
    assert "minor GC (allocation failure)" in (tmp_path / "page.html").read_text("utf-8")


def test_pauses_that_follow_each_other_at_once_are_not_drawn_overlapping(tmp_path):
    (tmp_path / "app.log").write_text(scavenge(117, 8.19) + scavenge(127, 10.4))

    spans = read_trace(tmp_path / "app.log").spans

    assert [(span.start, span.duration) for span in spans] == [(108_810, 8190), (117_000, 10_400)]


def test_a_log_is_not_overwritten(tmp_path):
    (tmp_path / "other.log").write_text(scavenge(10, 1))

    with pytest.raises(sp.InputError, match="will not be overwritten"):
        sp.view(log_path("node26-trace-gc"), tmp_path / "other.log")


@pytest.mark.parametrize("write", [sp.view, sp.export])
def test_a_log_without_times_is_not_drawn(tmp_path, write):
    with pytest.raises(sp.InputError, match="only those of --trace-gc have a time"):
        write(log_path("node26-trace-opt-deopt"), tmp_path / "out")

    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "pattern", "name"),
    [
        (["--cpu-prof"], "*.cpuprofile", "a CPU profile"),
        (["--heap-prof"], "*.heapprofile", "a heap profile"),
        (["--prof"], "*v8.log", "V8's log of --prof"),
        (["-r", "./snapshot.js"], "*.heapsnapshot", "a heap snapshot"),
        (["-r", "./report.js"], "report.*.json", "a diagnostic report.*safepoint diagnose"),
        (["--trace-turbo", "--trace-turbo-filter=hot"], "turbo-hot*.json", "a graph.*safepoint ir"),
        (["--print-bytecode"], "output.txt", "the output of --print-bytecode"),
    ],
)
def test_another_of_nodes_files_is_named(tmp_path, options, pattern, name):
    (tmp_path / "app.js").write_text(
        "function hot() {} %PrepareFunctionForOptimization(hot); hot();"
        "%OptimizeFunctionOnNextCall(hot); hot();"
    )
    (tmp_path / "snapshot.js").write_text("require('v8').writeHeapSnapshot()")
    (tmp_path / "report.js").write_text("process.report.writeReport()")
    command = [real_node(22), "--allow-natives-syntax", *options, "app.js"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True, timeout=60)
    (tmp_path / "output.txt").write_bytes(done.stdout)

    with pytest.raises(sp.InputError, match=f":1: this is {name}"):
        sp.analyze(next(tmp_path.glob(pattern)))


def test_a_thread_dump_is_named_and_plain_output_gets_the_flags(tmp_path):
    with pytest.raises(sp.InputError, match=r"a thread dump.*safepoint diagnose"):
        analyse(tmp_path, "Thread 1 (LWP 7):\n#0  0x00007f in epoll_pwait ()\n")
    with pytest.raises(sp.InputError, match="this is not a trace") as refusal:
        analyse(tmp_path, "[orders] listening\n")

    assert RECORD_LOG in refusal.value.__notes__[0]
