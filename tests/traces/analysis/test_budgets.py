import json

import pytest
from node_logs import log_path
from tracing import SAMPLES, node_bytes, record

import safepoint as sp
from safepoint.cli import main
from safepoint.traces.analysis.figures import Budget, Change

GC_20, GC_26 = log_path("node20-trace-gc"), log_path("node26-trace-gc")
OPT_20, OPT_26 = log_path("node20-trace-opt-deopt"), log_path("node26-trace-opt-deopt")
LONGEST = "gc_pauses.major.max_us"


@pytest.fixture
def analyze(capsys):
    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main(["analyze", *map(str, words)])
        return stop.value.code, " ".join("".join(capsys.readouterr()).split())

    return run


def stress(folder, collections):
    (folder := folder / str(collections)).mkdir()
    return record(folder, "stress", params={"collections": collections})


@pytest.mark.parametrize(
    ("limit", "status"),
    [("45050", 0), ("45049", 1), ("45.05ms", 0), ("45 ms", 1), ("1s", 0), ("5e4", 0), ("9us", 1)],
)
def test_a_figure_may_reach_its_limit_but_not_pass_it(analyze, limit, status):
    found, printed = analyze(GC_26, "--budget", f"{LONGEST}={limit}")

    assert (found, f"over budget: {LONGEST}" in printed) == (status, bool(status))


def test_the_items_of_a_list_go_by_name():
    limits = {"deopts": 29, "deopts.priceOf.count": 3, "deopts.EventEmitter.init.count": 1}

    found = sp.analyze(OPT_26, budget=limits | {"deopts.steady.count": 0})

    assert [budget.value for budget in found.budgets] == [29, 4, 1, 0]
    assert [budget.field for budget in found.budgets if budget.over] == ["deopts.priceOf.count"]
    assert not found.ok


def test_the_emulators_runs_are_compared_and_held_to_a_rise(tmp_path, analyze):
    before, after, count = stress(tmp_path, 2), stress(tmp_path, 3), "gc_pauses.major.count"

    found = sp.analyze(after, baseline=before, budget={count: "+50%"})

    assert Change(count, 2, 3) in found.changes
    assert found.budgets == [Budget(count, 3, 3, over=False)]
    assert f"{count} 2 3 +50.0%" in analyze(before, after)[1]
    assert [analyze(before, after, "--budget", f"{count}=+{n}")[0] for n in (0, 1)] == [1, 0]
    assert "No figure differs" in analyze(before, before)[1]


def test_a_comparison_has_the_status_of_the_later_run(tmp_path, analyze):
    runs = SAMPLES / "deadlock.jsonl", stress(tmp_path, 2)

    assert (analyze(*runs)[0], analyze(*reversed(runs))[0]) == (0, 1)


def test_a_function_that_begins_or_stops_deoptimising_is_a_change(analyze):
    data = json.loads(analyze(OPT_20, OPT_26, "--json")[1])

    changes = {change["field"]: (change["before"], change["after"]) for change in data["changes"]}
    assert (changes["deopts.count"], changes["deopts.destroy.count"]) == ((16, 29), (0, 1))
    assert "deopts.totalOf.count" not in changes
    assert data["baseline"] == sp.analyze(OPT_20).to_json()


def test_what_only_one_run_records_is_not_taken_for_zero():
    found = sp.analyze(log_path("node26-http"), baseline=GC_26)

    assert not [change for change in found.changes if change.field.startswith(("jobs", "time_to"))]
    assert f"since {GC_26} does not record them: time_to_safepoint" in str(found)


def test_a_file_that_is_not_whole_cannot_pass(tmp_path, analyze):
    (killed := tmp_path / "killed.json").write_bytes(node_bytes("node20-turbofan")[:-2])

    assert [analyze(killed, "--budget", f"{LONGEST}={n}")[0] for n in ("9s", 1)] == [3, 1]
    assert analyze(killed)[0] == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([OPT_26, "--budget", f"{LONGEST}=1"], f"does not record {LONGEST}"),
        ([GC_26, "--budget", "deopts.f.count=1"], "does not record deopts.f.count"),
        ([GC_26, "--budget", "threads.main.blocked_us=1"], "does not record"),
        ([GC_26, "--budget", "http.server.max_us=1"], "does not record"),
        ([log_path("node26-http"), "--budget", "deopts=0"], "does not record deopts"),
        ([GC_26, "--budget", "gc_pauses.major.max=1"], f"Did you mean '{LONGEST}'"),
        ([GC_26, "--budget", "gc_pauses=1"], "It has gc_pauses.minor.count"),
        ([GC_26, "--budget", "gc_pauses.by_reason.tsak.count=1"], "has no figure"),
        ([GC_26, "--budget", LONGEST], "takes FIELD=LIMIT"),
        ([GC_26, "--budget", f"{LONGEST}=nan"], "give a number"),
        ([GC_26, "--budget", f"{LONGEST}=10%"], "give a number"),
        ([GC_26, "--budget", f"{LONGEST}=+10%"], "needs an earlier run"),
        ([GC_26, "--budget", "gc_pauses.major.count=5ms"], "is a count"),
        ([GC_26, "--budget", "events=1", "--budget", "events=2"], "two limits"),
        ([GC_20, OPT_20], "no figure in common"),
        ([SAMPLES / "maglev.jsonl", GC_20], "cannot be compared"),
        (["-", "-"], "only one of the two"),
    ],
)
def test_what_cannot_be_judged_is_refused(analyze, words, message):
    status, printed = analyze(*words)

    assert status == 2
    assert message in printed
