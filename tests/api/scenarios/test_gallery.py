import ast
import asyncio
from itertools import product
from pathlib import Path

import pytest

import safepoint as sp
from safepoint.scenarios import GALLERY

# Every fix that is not listed here must be `ok`.
FAILURES = {
    "node-drain-tasks": dict.fromkeys(
        ["none", "user-blocking-only", "user-blocking-job", "signal"], "deadlock"
    ),
    "node-exit-hang": dict.fromkeys(["none", "teardown-last", "turbofan-only"], "deadlock"),
    "parked-join": {"none": "deadlock"},
    "logger-reentry": {"none": "deadlock"},
    "cleanup-task-loop": {"none": "livelock"},
    "forked-pool": {"none": "deadlock"},
    "slack-tracking-shrink": {"none": "invariant"},
    "boilerplate-elements": {"none": "invariant"},
    "parked-job-destruction": {"none": "state"},
    "lost-failed-job": {"none": "invariant"},
    "aliased-handles": {"none": "invariant"},
    "left-trimming": {"none": "invariant"},
    "deprecated-map": {"none": "invariant"},
    "compiler-locks": {"none": "deadlock"},
    "global-safepoint": {"none": "deadlock"},
    "julia-lock-wait": {"none": "deadlock"},
    "jsc-atomic-wait": {"none": "deadlock"},
    "go-tight-loop": {"none": "livelock"},
    "node-worker-drain": {"none": "deadlock"},
    "unstarted-timer": {"none": "invariant"},
    "spinning-park": {"none": "livelock"},
    "lost-wakeup": {"none": "deadlock"},
    "lost-last-resort": {"none": "deadlock"},
    "late-waiter": {"none": "deadlock"},
    "black-host-barrier": {"none": "invariant"},
    "unfenced-mark-bits": {"none": "invariant"},
    "half-built-object": dict.fromkeys(["none", "black-allocation", "on-hold"], "invariant"),
    "unmarked-map": {"none": "invariant"},
    "regexp-last-index": {"none": "invariant"},
    "early-bytecode": {"none": "invariant"},
    "assumed-fence": {"none": "invariant"},
}
# A client that loops keeps the run going. A search without merging never closes a loop.
LOOPING = {
    "no-interrupt",
    "sliced-wait",
    "timed-wait",
    "cleanup-task-loop",
    "go-tight-loop",
    "spinning-park",
}
TOO_LARGE_UNMERGED = {"lost-wakeup", "late-waiter", "unstarted-timer"}
LOOPING |= {"black-host-barrier", "half-built-object", "unmarked-map", "regexp-last-index"}


def cases():
    for name in GALLERY:
        parameters = sp.load(name).parameters
        varied = [key for key in ("fix", "mutant") if key in parameters]
        for values in product(*(parameters[key].choices for key in varied)):
            params = dict(zip(varied, values, strict=True))
            yield pytest.param(name, params, id=" ".join([name, *values]))


def expected(name, params):
    if params == {"fix": "none", "mutant": "no-interrupt"}:
        return "livelock"
    if params == {"fix": "parked-join"}:
        return "deadlock"  # A second request sets the bit again before the first waiter tests it.
    return FAILURES[name].get(params["fix"], "ok")


@pytest.mark.parametrize(("name", "params"), list(cases()))
def test_each_fix_has_its_verdict(name, params, tmp_path):
    result = sp.check(name, params=params, trace=tmp_path / "trace.jsonl")

    assert result.verdict == expected(name, params)
    assert result.exhaustive or not result.ok
    assert sp.replay(tmp_path / "trace.jsonl").verdict == result.verdict
    if not (LOOPING | TOO_LARGE_UNMERGED) & {name, *params.values()}:
        if "workers" in sp.load(name).parameters:
            params = params | {"workers": 1}
            result = sp.check(name, params=params)
        unmerged = sp.check(name, params=params, merge=False)
        assert unmerged.verdict == result.verdict
        assert not result.ok or unmerged.outcomes == result.outcomes


@pytest.mark.parametrize(("name", "params"), list(cases()))
def test_a_live_run_ends_well_or_as_the_checker_says(name, params):
    result = asyncio.run(sp.run_live(name, params=params, max_steps=400))

    # One run cannot tell a livelock from a long run.
    assert result.verdict in ("ok", expected(name, params).replace("livelock", "inconclusive"))


def test_a_parked_join_fails_in_node_26_only_with_two_workers():
    params = {"fix": "parked-join", "workers": 1}

    assert sp.check("node-exit-hang", params=params).verdict == "ok"


@pytest.mark.parametrize("node", [22, 26])
@pytest.mark.parametrize(
    ("name", "fix", "verdict"),
    [
        ("node-exit-hang", "teardown-first", "invariant"),
        ("node-exit-hang", "parked-join", "invariant"),
        ("node-exit-hang", "no-background-allocation", "ok"),
        ("node-drain-tasks", "no-drain", "invariant"),
        ("node-drain-tasks", "timed-wait", "ok"),
    ],
)
def test_at_a_hard_limit_a_refused_request_runs_out_of_memory(name, fix, verdict, node):
    if (fix, node) == ("timed-wait", 26):
        verdict = "invariant"  # The drain does not wait for the job, so teardown refuses it.
    result = sp.check(name, params={"fix": fix, "hard_limit": True, "workers": 1}, node=node)

    assert result.verdict == verdict
    assert result.ok or "out of memory" in result.explanation


@pytest.mark.parametrize(
    ("fix", "verdict"), [("no-code-compaction", "deadlock"), ("recursive-mutex", "ok")]
)
def test_a_full_collection_takes_the_loggers_mutex_even_without_compaction(fix, verdict):
    assert sp.check("logger-reentry", params={"fix": fix, "full_gc": True}).verdict == verdict


def test_a_fix_that_discards_bad_code_still_installs_good_code():
    assert sp.check("boilerplate-elements", params={"fix": "slot-dependencies"}).outcomes == 2
    assert sp.check("deprecated-map", params={"fix": "validate"}).outcomes == 3
    assert sp.check("aliased-handles", params={"fix": "compare-objects"}).outcomes == 2


@pytest.mark.parametrize("name", GALLERY)
def test_an_entry_is_short_public_and_in_the_manual(name):
    scenario = sp.load(name)
    source = scenario.file.read_text("utf-8")
    imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom)]

    assert scenario.parameters["fix"].default == "none"
    assert len(source.splitlines()) <= 60
    assert all(
        n.level == 0 and n.module.startswith(("typing", "safepoint.protocol.")) for n in imports
    )
    assert f"`{name}`" in (Path(__file__).parents[3] / "docs" / "gallery.md").read_text("utf-8")
