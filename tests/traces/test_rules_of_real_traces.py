"""What real V8 is seen to do, held against its traces and the emulator's alike."""

import pytest
from tracing import NODE_NAMES, node_trace, record

import safepoint as sp
from safepoint.any_trace import read_trace

SINGLE_ISOLATE = [name for name in NODE_NAMES if "worker" not in name]
GRAPH_BUILDING = ("GraphBuilding", "GraphBuilder")
BACK_END = (
    "RegisterAllocation",
    "Scheduling",
    "InstructionSelection",
    "SelectInstructions",
    "Registers",
    "LiveRanges",
)


def emulated(folder, seeds, **options):
    return [
        read_trace(record(folder, "maglev", seed, params={"tier": tier}, **options)).spans
        for tier in ("maglev", "turbofan")
        for seed in range(seeds)
    ]


def collecting_during_the_back_end(path):
    """A phase of the back end is a single step, so a random schedule seldom meets one."""
    with sp.script("maglev", params={"tier": "turbofan"}, trace=path) as script:
        script.advance("main", before="QueueJob")
        script.step("main")
        script.advance("turbofan", "TFBuildTurboshaftGraph")
        script.advance("turbofan", before="Park")
        script.step("turbofan")
        script.advance("main", before="BeginCollection")
        script.advance("turbofan")
        script.finish()
    return read_trace(path).spans


@pytest.fixture(scope="module", params=["real", "emulated"])
def traces(request, tmp_path_factory):
    if request.param == "real":
        return [read_trace(node_trace(name)).spans for name in SINGLE_ISOLATE]
    folder = tmp_path_factory.mktemp("rules")
    return [*emulated(folder, 15), collecting_during_the_back_end(folder / "scripted.jsonl")]


def pairs(traces, outer, inner):
    """Each span of one kind with each of another, from the same trace."""
    for spans in traces:
        inners = [span for span in spans if span.kind == inner]
        yield from ((a, b) for a in spans if a.kind == outer for b in inners)


def within(span, time):
    return span.start < time < span.end


def test_no_wait_ends_while_the_world_is_stopped(traces):
    overlapping = [
        (stop, wait)
        for stop, wait in pairs(traces, "stopped", "wait")
        if wait.start < stop.end and stop.start < wait.end
    ]

    assert len(overlapping) >= 10
    assert [wait for stop, wait in overlapping if within(stop, wait.end)] == []


def test_parked_phases_run_through_a_pause_and_graph_building_does_not(traces):
    inside = {
        phase.name
        for stop, phase in pairs(traces, "stopped", "phase")
        if phase.thread != stop.thread and within(stop, phase.start) and within(stop, phase.end)
    }

    assert any(name.endswith(BACK_END) for name in inside)
    assert not any(name.endswith(GRAPH_BUILDING) for name in inside)


def stops_in_graph_building(traces):
    return [
        wait
        for phase, wait in pairs(traces, "phase", "wait")
        if phase.name.endswith("GraphBuilding")
        and (wait.thread, wait.name) == (phase.thread, "safepoint")
        and within(phase, wait.start)
    ]


def test_a_poll_stops_graph_building(traces):
    assert stops_in_graph_building(traces)


def test_without_the_poll_nothing_stops_graph_building(tmp_path):
    assert stops_in_graph_building(emulated(tmp_path, 15, without=["safepoint-poll"])) == []
