"""The faults that any-embedder finds, and their absence, in the V8 of a real Node."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path

import pytest
from installed import program, real_node

import safepoint as sp

PROBES = Path(__file__).parents[2] / "data" / "probes"
# The start of each function's mangled name, after that of its namespace.
FUNCTIONS = {
    "CURRENT_ISOLATE": "7Isolate10GetCurrentEv",
    "MAIN_LOCAL_HEAP": "7Isolate22main_thread_local_heap",
    "ATTACH": "9LocalHeapC1",
    "DETACH": "9LocalHeapD1",
    "PARK": "9LocalHeap12ParkSlowPath",
    "UNPARK": "9LocalHeap14UnparkSlowPath",
    "REQUEST": "4Heap(?:39TriggerAndWaitForGCFromBackgroundThread|27CollectGarbageFromAnyThread)",
    "AWAIT": "17CollectionBarrier25AwaitCollectionBackground",
    "COLLECT": "4Heap17CollectAllGarbage",
    "ENTER_SAFEPOINT": "21IsolateSafepointScopeC1",
    "LEAVE_SAFEPOINT": "21IsolateSafepointScopeD1",
    "ENTER_GLOBAL_SAFEPOINT": "14SafepointScopeC1EPNS0_7IsolateENS0_13SafepointKind",
    "LEAVE_GLOBAL_SAFEPOINT": "20GlobalSafepointScopeD1",
}
# Each entry of the gallery, and the stage that the real process does not get past if it fails.
STAGES = {
    "unstarted-timer": "second request",
    "spinning-park": "park",
    "lost-wakeup": "join",
    "lost-last-resort": "join",
    "late-waiter": "join",
}


@cache
def distances(node):
    """The functions' distances from napi_get_version, as the addon wants them."""
    binary = next(Path(node).parents[1].glob("lib/libnode.so.*"), node)
    symbols = subprocess.check_output([program("nm"), "-p", binary], text=True)

    def address(pattern):
        end = re.search(rf" [tT] {pattern}\w*\n", symbols).start()
        return int(symbols[end - 16 : end], 16)

    origin = address("napi_get_version")
    return {
        name: str(address(f"_ZN2v8(?:8internal)?{pattern}") - origin)
        for name, pattern in FUNCTIONS.items()
    }


@pytest.fixture(scope="module")
def addon(tmp_path_factory):
    built = tmp_path_factory.mktemp("addon") / "probe.node"
    source = PROBES / "collection_barrier.c"
    subprocess.run([program("gcc"), "-shared", "-fPIC", "-o", built, source], check=True)
    return str(built)


def take(addon, version, schedule, last_stage, patience):
    """The process's exit status, or None if it is stuck; and what it printed after that stage."""
    node = real_node(version)
    flags = ["--harmony-struct"] * schedule.startswith("late-waiter")
    with subprocess.Popen(
        [node, *flags, PROBES / "load.js"],
        env=os.environ | distances(node) | {"PROBE": schedule, "ADDON": addon},
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        try:
            assert f"{last_stage}\n" in iter(process.stdout.readline, "")
            status = process.wait(patience)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            process.kill()
        return status, process.stdout.read()


@pytest.mark.parametrize("version", [22, 24, 26])
@pytest.mark.parametrize("name", STAGES)
def test_a_real_v8_ends_as_the_checker_says(name, version, addon):
    verdict = sp.check(name, node=version).verdict
    hangs = verdict in ("deadlock", "livelock")

    status, rest = take(addon, version, name, STAGES[name], 0.5 if hangs else 60)

    if hangs:
        assert (status, rest) == (None, "")
    elif verdict == "invariant":
        assert "Check failed: GetTimerForCollectionRequest(kind).IsStarted()" in rest
    else:
        assert (verdict, status, rest.split()[-1]) == ("ok", 0, "done")


@pytest.mark.parametrize("version", [22, 24, 26])
def test_the_late_waiter_gives_up_if_no_second_request_comes(version, addon):
    assert take(addon, version, "late-waiter-alone", "join", 60) == (0, "done\n")
