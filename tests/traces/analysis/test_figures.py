import asyncio
import json
from collections import Counter

import pytest
from tracing import events_of, record

import safepoint as sp
from safepoint.traces.analysis.figures import Durations, Paths
from safepoint.traces.analysis.tally import summarise


def test_percentiles_are_by_nearest_rank():
    assert summarise(dict.fromkeys(range(1, 51), 1), dict.fromkeys(range(51, 101), 1)) == Durations(
        count=100, sum_us=5050, max_us=100, p50_us=50, p90_us=90, p99_us=99
    )
    assert summarise({1: 98, 700: 2}).p99_us == 700


def test_a_run_with_one_schedule_has_the_figures_counted_by_hand(tmp_path):
    def alone(isolate):
        @isolate.main
        async def main(thread):
            async with thread.map_updater_guard(), thread.map_updater_guard():  # Steps 1 and 2.
                await thread.poll()
            await thread.collect("test")  # Enters its safepoint at 7, and disarms at 114.

    analysis = sp.analyze(record(tmp_path, alone))

    lock = next(use for use in analysis.locks if use.lock == "map_updater_access")
    assert (lock.acquisitions, lock.max_depth, lock.holds.sum_us, lock.waits.count) == (2, 2, 4, 0)
    assert analysis.gc_pauses.by_reason == {"major: test": summarise({107: 1})}
    assert (analysis.time_to_safepoint.sum_us, analysis.time_to_safepoint.worst) == (1, [])
    assert (analysis.threads[0].running_us, analysis.threads[0].parked_us) == (116, 1)
    assert (analysis.clock, "modelled" in str(analysis)) == ("modelled", True)


@pytest.mark.parametrize("seed", range(6))
def test_the_figures_agree_with_a_plain_count_of_the_events(tmp_path, seed):
    path = record(tmp_path, "stress", seed, params={"compilers": 3, "polls": 9, "collections": 5})
    events, analysis = events_of(path), sp.analyze(path)
    kinds = Counter(event["event"] for event in events)
    slow = Counter(event["function"] for event in events if event["event"] == "slow_path")
    times = {
        kind: sum(e["t"] for e in events if e["event"] == kind) for kind in kinds if kind[0] < "a"
    }
    exits = {event["actor"]: event["t"] for event in events if event["event"] == "Exit"}

    stops = slow["LocalHeap::SafepointSlowPath"]
    assert analysis.paths["poll"] == Paths(kinds["Poll"] - stops, stops)
    assert analysis.paths["guard"].slow == sum(use.waits.count for use in analysis.locks) - sum(
        event["event"] == "blocked" and event["actor"] == "main" for event in events
    )
    assert analysis.slow_paths == slow
    assert analysis.background_waits.safepoint.count == kinds["WaitInSafepoint"]
    assert analysis.background_waits.unpark.count == kinds["WaitInUnpark"]
    assert analysis.gc_pauses.major.sum_us == times["Disarm"] - times["EnterSafepointScope"]
    reached = times["WaitUntilRunningThreadsInSafepoint"]
    assert analysis.time_to_safepoint.sum_us == reached - times["Arm"]
    assert {t.thread: t.running_us + t.parked_us + t.blocked_us for t in analysis.threads} == exits


def test_the_worst_safepoint_names_the_last_thread_and_its_longest_phase(tmp_path):
    def scenario(isolate):
        ready = isolate.variable("ready", False, atomic=True)

        @isolate.background
        async def slow(thread):
            async with thread.unparked():
                await thread.write(ready, True)
                for phase, steps in (("short", 2), ("long", 400), ("last", 2)):
                    await thread.pause_point(phase)
                    for _ in range(steps):
                        await thread.access_heap()

        @isolate.background
        async def quick(thread):
            async with thread.unparked():
                for _ in range(50):
                    await thread.poll()

        @isolate.main
        async def main(thread):
            await thread.wait_until(ready, True)
            await thread.collect()

    [worst] = sp.analyze(record(tmp_path, scenario)).time_to_safepoint.worst

    assert (worst.thread, worst.phase, worst.certainty) == ("slow", "long", "certain")
    assert "until it parked at test_figures.py:" in worst.explanation


def test_a_safepoint_that_is_never_reached_is_reported_and_counted(tmp_path):
    sp.check("maglev", without=["parked-wait"], trace=tmp_path / "t.jsonl")

    analysis = sp.analyze(tmp_path / "t.jsonl")

    worst = analysis.time_to_safepoint.worst[0]
    assert (analysis.verdict, analysis.ok, analysis.time_to_safepoint.count) == (
        "deadlock",
        False,
        1,
    )
    assert (worst.reached, worst.thread) == (False, "maglev")
    assert "blocked without parking" in worst.explanation


def test_jobs_are_counted_by_how_they_end_and_why(tmp_path):
    seen = set()
    for seed in range(6):
        path = record(tmp_path, "maglev", seed, params={"bytecodes": seed})
        notes = {event["stage"]: event for event in events_of(path) if event["event"] == "job"}
        stage, jobs = list(notes)[-1], sp.analyze(path).jobs.maglev
        seen.add(stage)

        assert (jobs.prepared, jobs.finalized, getattr(jobs, stage)) == (1, 1, 1)
        assert jobs.sum_us == notes["executed"]["t"] - notes["execute"]["t"]
        reason = notes[stage].get("reason")
        assert jobs.reasons == ({f"{stage}: {reason}": 1} if reason else {})
    assert seen >= {"installed", "discarded"}


def test_a_global_safepoint_is_counted_in_each_isolate(tmp_path):
    path = record(tmp_path, "global-safepoint", params={"fix": "real-protocol"})
    barriers = [event["cell"] for event in events_of(path) if event["event"] == "Arm"]

    assert len(set(barriers)) > 1
    assert sp.analyze(path).time_to_safepoint.count == len(barriers)


def test_a_main_thread_that_another_isolate_stops_has_a_wait_of_its_own(tmp_path):
    waits = 0
    for seed in range(6):
        path = record(tmp_path, "global-safepoint", seed, params={"fix": "real-protocol"})
        woken = [e for e in events_of(path) if e["event"] in ("WaitInSafepoint", "WaitInUnpark")]
        mains = [event for event in woken if event["actor"].startswith("main")]
        assert sp.analyze(path).main_waits.total.count == len(mains)
        waits += len(mains)
    assert waits


def test_a_live_thread_that_attaches_twice_is_one_thread(tmp_path):
    async def host():
        async with sp.live(trace=tmp_path / "t.jsonl") as isolate:
            for _ in range(2):
                async with isolate.attach("worker") as thread, thread.unparked():
                    await thread.poll()

    asyncio.run(host())
    analysis = sp.analyze(tmp_path / "t.jsonl")

    assert ([t.thread for t in analysis.threads], analysis.clock) == (["worker"], "real")
    assert analysis.paths["poll"] == Paths(2, 0)


def test_a_live_deadlock_is_explained_though_its_threads_were_freed(tmp_path):
    def scenario(isolate):
        lock, held = isolate.mutex("m"), isolate.variable("held", False, atomic=True)
        running = isolate.variable("running", False, atomic=True)

        @isolate.background
        async def worker(thread):
            async with thread.unparked():
                await thread.write(running, True)
                await thread.wait_until(held, True)
                async with thread.lock(lock):
                    pass

        @isolate.main
        async def main(thread):
            async with thread.lock(lock):
                await thread.write(held, True)
                await thread.wait_until(running, True)
                await thread.collect()

    asyncio.run(sp.run_live(scenario, trace=tmp_path / "t.jsonl"))

    worst = sp.analyze(tmp_path / "t.jsonl").time_to_safepoint.worst[0]
    assert (worst.reached, worst.thread) == (False, "worker")


def test_the_longest_pauses_say_when_they_began(tmp_path):
    path = record(tmp_path, "stress", params={"collections": 9})

    pauses, events = sp.analyze(path).gc_pauses, events_of(path)

    assert (len(pauses.longest), pauses.longest[0].duration_us) == (5, pauses.major.max_us)
    for pause in pauses.longest:
        assert (events[pause.seq]["event"], events[pause.seq]["t"]) == (
            "EnterSafepointScope",
            pause.start_us,
        )


def test_a_deopt_names_its_function_and_reason(tmp_path):
    source = """function f(o) { return o.x; }
        %PrepareFunctionForOptimization(f); f({x: 1});
        %OptimizeMaglevOnNextCall(f); f({x: 1}); f({y: 1, x: 2});"""
    (tmp_path / "app.js").write_text(source)

    deopts = sp.analyze(record(tmp_path, tmp_path / "app.js")).deopts

    assert [(d.function, d.count, d.reasons) for d in deopts] == [("f", 1, {"wrong map": 1})]


def test_the_heading_says_whose_protocol_was_run(tmp_path):
    analysis = sp.analyze(record(tmp_path, "stress", node="22"))

    assert str(analysis).partition("\n")[0].endswith("rules: Node 22 (V8 12.4)")


def test_a_thread_holds_up_the_isolate_that_it_last_attached_to(tmp_path):
    lines = [
        {"event": "start", "format": 1, "safepoint": "0", "driver": "stepped"},
        {"event": "thread", "actor": "main@W", "kind": "main"},
        {"event": "thread", "actor": "pool", "kind": "background"},
        {"event": "AddLocalHeap", "t": 1, "actor": "pool", "cell": "local_heaps@W"},
        {"event": "Arm", "t": 2, "actor": "main@W", "cell": "barrier@W"},
        {
            "event": "SetSafepointRequested",
            "t": 3,
            "actor": "main@W",
            "cell": "state:pool",
            "reply": 0,
        },
    ]
    events = (json.dumps(line | {"run": "r", "seq": seq}) for seq, line in enumerate(lines))
    (tmp_path / "t.jsonl").write_text("\n".join(events))

    assert [h.thread for h in sp.analyze(tmp_path / "t.jsonl").time_to_safepoint.worst] == ["pool"]
