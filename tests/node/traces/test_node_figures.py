import json

import pytest
from node_logs import KINDS, LOGS, analyse, log_path, stats
from tracing import NODE_NAMES, node_trace

import safepoint as sp
from safepoint.traces.analysis.figures import Pause, Request

THREADS = {"main": "JavaScriptMainThread", "worker 1": "[worker 1] WorkerThread"}
NONE = {"count": 0, "sum_ms": 0, "max_ms": 0}


def span(tid, name, ts, dur, **more):
    return {"pid": 1, "tid": tid, "ph": "X", "cat": "v8", "name": name, "ts": ts, "dur": dur} | more


@pytest.mark.parametrize("name", ["node26-http", "node26-global-safepoints"])
def test_the_figures_equal_those_computed_independently(name):
    found = sp.analyze(log_path(name))

    http, pool = found.http, found.background_gc
    assert json.loads((LOGS / f"{name}.expected.json").read_text()) == {
        "node": 26,
        "pauses": {
            THREADS[thread]: {KINDS[kind]: stats(group) for kind, group in kinds.items()}
            for thread, kinds in found.gc_pauses.by_thread.items()
        },
        "deopts": stats(found.deopt_time),
        "compiles": {"maglev": stats(found.jobs.maglev), "turbofan": stats(found.jobs.turbofan)},
        "time_to_safepoint": stats(found.time_to_local_safepoint),
        "time_to_global_safepoint": stats(found.time_to_global_safepoint),
        "global_safepoint_entered": stats(found.global_safepoint_interrupts),
        "pool_gc": stats(pool),
        "pool_gc_by_event": {event: stats(group) for event, group in pool.by_event.items()},
        "concurrent_marking": stats(pool.concurrent_marking),
        "http_server_requests": stats(http.server) if http else NONE,
        "http_client_requests": stats(http.client) if http else NONE,
        "http_server_requests_overlapping_a_pause": http.server.overlapping_a_pause if http else 0,
    }
    assert sum(t.collecting_us for t in found.threads if "pool" in t.thread) == pool.sum_us


def test_a_global_safepoint_counts_and_the_worker_that_it_stopped_is_blocked():
    found = sp.analyze(log_path("node26-global-safepoints"))

    worst = found.time_to_safepoint.worst[0]
    assert (found.time_to_safepoint.max_us, worst.duration_us) == (1021, 1021)
    assert (worst.initiator, worst.thread, worst.certainty) == ("main", "worker 1", "likely")
    assert found.main_waits.total.sum_us == found.threads[1].blocked_us == 56_622


@pytest.mark.parametrize("name", NODE_NAMES)
def test_a_wait_of_a_few_microseconds_has_no_culprit(name):
    found = sp.analyze(node_trace(name)).time_to_safepoint

    assert bool(found.worst) == (found.max_us > 50)
    assert all(holdup.duration_us > 50 for holdup in found.worst)


@pytest.mark.parametrize(
    ("phase", "blamed"),
    [
        ("V8.Maglev.PhiUntagging", "thread 2"),
        ("V8.Maglev.RegisterAllocation", None),
        ("V8.TFTurboshaftOptimize", None),
    ],
)
def test_a_phase_that_runs_parked_is_no_suspect(tmp_path, phase, blamed):
    events = [
        span(2, "V8.MaglevBackground", 0, 900),
        span(2, phase, 10, 580),
        span(1, "V8.GC_TIME_TO_SAFEPOINT", 100, 500),
    ]

    assert analyse(tmp_path, json.dumps(events)).time_to_safepoint.worst[0].thread == blamed


def test_a_local_safepoint_is_not_blamed_on_another_isolates_main_thread(tmp_path):
    events = [span(1, "V8.GC_TIME_TO_SAFEPOINT", 100, 500), span(2, "V8.GC_SAFEPOINT", 590, 99)]

    assert analyse(tmp_path, json.dumps(events)).time_to_safepoint.worst[0].thread is None


def test_a_request_is_paused_by_the_pauses_of_its_own_thread(tmp_path):
    def request(number, start, end):
        yield span(1, "http.server.request", start, 0, ph="b", id=number)
        data = {"data": {"url": f"/{number}"}}
        yield span(1, "http.server.request", end, 0, ph="e", id=number, args=data)

    events = [
        *request(1, 0, 100),
        *request(2, 50, 330),
        *request(3, 400, 900),
        span(1, "http.server.request", 60, 0, ph="b", id=4),
        span(1, "MinorGC", 100, 20),
        span(1, "MajorGC", 300, 100, args={"type": "task"}),
        span(2, "MajorGC", 0, 1000),
    ]

    found = analyse(tmp_path, json.dumps(sorted(events, key=lambda event: event["ts"])))

    server, longest = found.http.server, Pause("main", "major", "task", 300, 100)
    assert (server.count, server.unfinished, server.overlapping_a_pause) == (3, 1, 1)
    assert [request.url for request in server.slowest] == ["/3", "/2", "/1"]
    assert server.paused == [Request("/2", "main", 50, 280, 2, 50, longest)]
    assert "/2 at 50 µs: 50 µs in 2 pauses, the longest a major GC (task) at 300 µs" in str(found)


def test_without_the_pauses_no_request_is_said_to_be_clear_of_them(tmp_path):
    events = [span(1, "http.server.request", 0, 0, ph=ph, cat="node.http") for ph in "be"]

    assert analyse(tmp_path, json.dumps(events)).http.server.overlapping_a_pause is None
