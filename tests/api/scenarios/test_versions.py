"""What each version of Node does, and that one choice of it reaches every interface."""

import asyncio
import json

import pytest
from schedules import cli

import safepoint as sp
from safepoint.protocol.versions import PATCHES, VERSIONS

D, OK = "deadlock", "ok"
ONE = {"workers": 1}
# The verdicts of Node 20 and 22, 24, 26 and next.
TABLE = [
    ("node-exit-hang", ONE, (D, D, D, D)),
    ("node-exit-hang", ONE | {"fix": "turbofan-only"}, (D, D, D, D)),
    ("node-exit-hang", ONE | {"fix": "no-background-allocation"}, (OK, OK, OK, OK)),
    ("node-drain-tasks", ONE | {"spare": 1}, (D, OK, OK, OK)),
    ("node-drain-tasks", ONE, (D, D, D, D)),
    ("node-drain-tasks", ONE | {"spare": 1, "fix": "user-blocking-job"}, (D, D, D, D)),
    ("node-worker-drain", {"spare": 1}, (D, OK, OK, OK)),
    ("unstarted-timer", {}, (OK, OK, "invariant", OK)),
    ("spinning-park", {}, (OK, OK, "livelock", "livelock")),
    ("lost-last-resort", {}, (OK, OK, D, D)),
    ("lost-wakeup", {}, (OK, OK, D, D)),
    ("late-waiter", {}, (D, D, D, D)),
    ("lost-failed-job", {}, (OK, "state", "invariant", "invariant")),
    ("parked-job-destruction", {}, (OK, "state", OK, OK)),
]


@pytest.mark.parametrize(("name", "params", "verdicts"), TABLE)
def test_each_version_has_its_verdict(name, params, verdicts):
    found = [sp.check(name, params=params, node=node).verdict for node in VERSIONS]

    assert found == [verdicts[0], *verdicts]


@pytest.mark.parametrize("node", VERSIONS)
def test_a_collection_after_teardown_fails_the_timers_check(node):
    def scenario(isolate):
        @isolate.background
        async def job(thread):
            async with thread.unparked():
                await thread.collect()

        @isolate.main
        async def main(thread):
            await thread.start_teardown()
            await thread.poll()

    result = sp.check(scenario, node=node)

    assert result.verdict == "invariant"
    assert "StopTimeToCollectionTimer" in result.explanation
    assert "shutdown has stopped it" in result.explanation


@pytest.mark.parametrize(("node", "collections"), [(24, 3), (26, 4)])
def test_a_background_allocations_third_try_is_a_last_resort_from_26_on(node, collections):
    def scenario(isolate):
        isolate.limit_heap(1)

        @isolate.background
        async def job(thread):
            async with thread.unparked():
                await thread.allocate(2, fails=False)

        @isolate.main
        async def main(thread):
            while True:
                await thread.run_foreground_task(wait=True)

    result = sp.run(scenario, node=node)

    assert "out of memory" in result.explanation
    assert [event["event"] for event in result.events].count("EndCollection") == collections


def which(isolate):
    @isolate.add_isolate("other").main
    async def main(thread):
        await thread.poll()
        return thread.isolate.version.node


@pytest.mark.parametrize(("node", "name"), [(None, "26"), (20, "20"), ("next", "next")])
def test_every_driver_runs_the_version_and_names_it(node, name, tmp_path):
    trace = tmp_path / "trace.jsonl"
    with sp.script(which, node=node, trace=tmp_path / "script.jsonl"):
        pass
    results = [
        sp.run(which, node=node, trace=trace),
        sp.check(which, node=node),
        asyncio.run(sp.run_live(which, node=node)),
        sp.replay(trace, which),
        sp.replay(tmp_path / "script.jsonl"),
    ]

    for result in results:
        assert (result.node, result.returns) == (name, {"main@other": name})
        assert VERSIONS[name].title in str(result)
    assert json.loads(trace.read_text().partition("\n")[0])["node"] == name


def test_a_scenarios_own_default_yields_to_the_callers_choice():
    scenario = sp.scenario(which, node=22)

    assert (sp.run(scenario).node, sp.run(scenario, node=26).node) == ("22", "26")


def test_a_table_has_a_row_for_each_version_in_any_process(capsys, tmp_path):
    words = ["check", "unstarted-timer", "--each", "node", "--trace", tmp_path, "--json"]

    rows = cli(capsys, *words, "--jobs", 2).json["results"]

    assert [row["node"] for row in rows] == list(cli(capsys, "list", "--json").json["node"])
    assert [row["node"] for row in rows if row["verdict"] != "ok"] == ["26"]


@pytest.mark.parametrize("node", ["25", "0.1", ""])
def test_an_unknown_version_is_bad_input(node, capsys):
    ran = cli(capsys, "run", "stress", "--node", node)

    assert (ran.status, "Known: 20, 22, 24, 26, next" in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"patches": "collect-anywy"}, "Did you mean 'collect-anyway'"),
        ({"only": "colect"}, "Did you mean 'collect'"),
        ({"threads": -1}, "not negative"),
    ],
)
def test_any_embedder_refuses_what_it_does_not_know(params, message):
    with pytest.raises(sp.InputError, match=message):
        sp.run("any-embedder", params=params)


def test_one_thread_may_do_anything_for_ever_in_node_24():
    params = {"threads": 1, "operations": 0}

    result = sp.check("any-embedder", params=params, node=24)

    assert (result.verdict, result.exhaustive) == ("ok", True)


def test_a_live_isolate_is_not_patched_under_a_request():
    async def test():
        async with sp.live() as isolate, isolate.attach("main", main=True) as thread:
            isolate.patch("collect-anyway")
            await thread.start_teardown()
            with pytest.raises(sp.InputError, match="patched before"):
                isolate.patch("start-every-timer")

    asyncio.run(test())


def test_any_embedder_finds_node_26s_faults_unaided():
    found = sp.check("any-embedder", all=True).violations

    assert {each.verdict for each in found} == {"invariant", "livelock", "deadlock"}
    assert all("timer" in each.explanation for each in found if each.verdict == "invariant")


@pytest.mark.parametrize(
    ("patch", "verdict"),
    [
        ("start-every-timer", "invariant"),
        ("keep-request-bit", "deadlock"),
        ("wake-on-refusal", "deadlock"),
    ],
)
def test_no_patch_is_needless(patch, verdict):
    params = {"patches": "+".join(sorted(PATCHES.keys() - {patch})), "only": "collect+last-resort"}

    assert sp.check("any-embedder", params=params).verdict == verdict
