import pytest
from dumps import (
    AWAITING_GC,
    DRAINING,
    EVENT_LOOP,
    EXITING,
    IDLE_WORKER,
    JS,
    LOCK,
    MAGLEV,
    POOL,
    SLEEP,
    finding,
    gdb,
    recorded,
)

import safepoint as sp
from safepoint.node.dumps.graph import Graph
from safepoint.node.dumps.rules import table

RECORDED = {
    "node24-exit-hang.eu-stack": ("deadlock", "node-exit-hang"),
    "node24-drain.eu-stack": ("deadlock", "node-drain-tasks"),
    "node26-drain.eu-stack": ("deadlock", "node-drain-tasks"),
    "node26-drain.gdb": ("deadlock", "node-drain-tasks"),
    "node26-drain.lldb": ("deadlock", "node-drain-tasks"),
    "node26-worker-drain.eu-stack": ("deadlock", "node-drain-tasks"),
    "node26-long-safepoint.gdb": ("stall", None),
    "node26-worker-exit.eu-stack": ("blocked", None),
    "node26-exit-fifo.eu-stack": ("blocked", None),
    "node20-idle.eu-stack": ("none", None),
    "node26-idle.gdb": ("none", None),
    "node26-idle.lldb": ("none", None),
    "node26-busy.eu-stack": ("incomplete", None),
    "node26-atomics.eu-stack": ("deadlock", None),
    "node26-execsync.eu-stack": ("blocked", None),
    "node26-workers.gdb": ("incomplete", None),
}


@pytest.mark.parametrize("name", RECORDED)
def test_real_dumps(name):
    assert finding(recorded(name)) == RECORDED[name]


def test_a_helper_that_is_blocked_in_a_call_is_not_idle():
    found = sp.diagnose(text=recorded("node26-exit-fifo.eu-stack"))

    assert found.summary.endswith("which waits for input, output or a timer.")


def test_a_stall_names_the_thread_that_is_working():
    found = sp.diagnose(text=recorded("node26-long-safepoint.gdb"))

    assert "Sparkplug" in found.summary
    assert [wait.on for wait in found.waits] == [("thread 4 (node-V8Worker)",)]
    assert found.cycle == ()


@pytest.mark.parametrize(("tool", "join"), [("gdb", "seen"), ("eu-stack", "inferred")])
def test_a_joins_target_is_seen_only_if_the_dump_has_arguments(tool, join):
    main, worker, _ = sp.diagnose(text=recorded(f"node26-exit-hang.{tool}")).waits

    assert (main.evidence, worker.evidence) == (join, "inferred")
    assert worker.thread in main.on
    assert worker.on == (main.thread,)


@pytest.mark.parametrize(("node", "options"), [("node24", " --node 24"), ("node26", " --node 26")])
def test_the_command_picks_the_version_that_the_frames_show(node, options):
    found = sp.diagnose(text=recorded(f"{node}-exit-hang.eu-stack"))

    assert found.bug.reproduce == f"safepoint check node-exit-hang{options}"


V8 = "v8::internal::"
STOPPING = [*SLEEP, f"{V8}IsolateSafepoint::Barrier::WaitUntilRunningThreadsInSafepoint"]
GC = [f"{V8}Heap::PerformGarbageCollection", *JS]
GLOBAL = f"{V8}GlobalSafepoint::EnterGlobalSafepointScope"
STOPPED = [*SLEEP, f"{V8}IsolateSafepoint::Barrier::WaitInUnpark", *MAGLEV]
JOINING_JOB = [*SLEEP, "v8::platform::DefaultJobState::Join"]
PARKED = f"{V8}LocalHeap::ExecuteMainThreadWhileParked"
WORKER = ["Builtins_JSEntry", "node::worker::Worker::Run", "start_thread"]
UPDATING = [*STOPPING, f"{V8}Heap::CollectGarbage", f"{V8}MapUpdater::ConstructNewMap", *JS]
SNAPSHOT = [f"{V8}compiler::MapData::MapData", *MAGLEV]
LOGGING = [*LOCK, f"{V8}Isolate::AllowsCodeCompaction", f"{V8}Heap::StartIncrementalMarking"]
DISPOSING = [*SLEEP, f"{V8}CancelableTaskManager::CancelAndWait", f"{V8}Isolate::Deinit"]
UNTIMED = ["___lwp_park60", "pthread_cond_timedwait"]
SQLITE = ["fsync", "sqlite3OsSync", "worker", "start_thread"]
JULIA = ["ijl_apply_generic", "start_task"]

DEADLOCK, STALL, INCOMPLETE, NONE = (
    (word, None) for word in ("deadlock", "stall", "incomplete", "none")
)
CONSTRUCTED = {
    "exit, with another worker busy": (
        [EXITING, AWAITING_GC, MAGLEV],
        ("deadlock", "node-exit-hang"),
    ),
    "exit waits for a busy worker": ([EXITING, MAGLEV], STALL),
    "exit, without the workers": ([EXITING], INCOMPLETE),
    "drain waits for a busy worker": ([DRAINING, MAGLEV, IDLE_WORKER], STALL),
    "drain, with only idle workers": ([DRAINING, IDLE_WORKER], INCOMPLETE),
    "drain with a timeout": ([["uv_cond_timedwait", *DRAINING[2:]], AWAITING_GC], STALL),
    "a task that runs inside the drain": (
        [["memcpy", "node::PerIsolatePlatformData::RunForegroundTask", *DRAINING[2:]], AWAITING_GC],
        STALL,
    ),
    "a request, without main": ([AWAITING_GC], INCOMPLETE),
    "a request to an idle main": ([EVENT_LOOP, AWAITING_GC], STALL),
    "a request to a busy main": ([JS, AWAITING_GC], STALL),
    "a request that may be another isolate's": (
        [DRAINING, AWAITING_GC, ["memcpy", "f", *WORKER]],
        STALL,
    ),
    "a request to a main that sleeps for no known reason": (
        [[*SLEEP, "addon::Wait", *JS], AWAITING_GC],
        INCOMPLETE,
    ),
    "a join while Running": ([[*JOINING_JOB, *JS], AWAITING_GC], DEADLOCK),
    "a join while Parked": ([[*JOINING_JOB, PARKED, *JS], AWAITING_GC], STALL),
    "a join after teardown began": ([[*DISPOSING, "main"], AWAITING_GC], STALL),
    "an embedder's own join": ([["pthread_join", "app::Stop", "main"], AWAITING_GC], DEADLOCK),
    "a parallel collection": (
        [[*JOINING_JOB, *GC], STOPPED, [f"{V8}Scavenger::Process", *POOL]],
        STALL,
    ),
    "a collection whose helper has just left": ([[*JOINING_JOB, *GC], STOPPED], INCOMPLETE),
    "a safepoint, without the culprit": ([[*STOPPING, *GC], STOPPED], INCOMPLETE),
    "a plain wait for the map updater": (
        [UPDATING, [*LOCK, *SNAPSHOT]],
        ("deadlock", "compiler-locks"),
    ),
    "a parked wait for the map updater": (
        [UPDATING, [*LOCK, f"{V8}LocalHeap::ExecuteWhileParked", *SNAPSHOT], MAGLEV],
        STALL,
    ),
    "two global safepoints": (
        [[*STOPPING, GLOBAL, *JS], [*LOCK, GLOBAL, *WORKER]],
        ("deadlock", "global-safepoint"),
    ),
    "the logger, twice": (
        [[*LOGGING, f"{V8}Logger::CodeCreateEvent", *JS]],
        ("deadlock", "logger-reentry"),
    ),
    "the logger, once": ([[*LOGGING, *JS], IDLE_WORKER], INCOMPLETE),
    "exit, where a wait with no deadline is made as a timed one": (
        [EXITING, [*UNTIMED, "absl::CondVar::WaitCommon", *AWAITING_GC[2:]]],
        ("deadlock", "node-exit-hang"),
    ),
    "drain, likewise": (
        [[*UNTIMED, *DRAINING[2:]], [*UNTIMED, *AWAITING_GC[2:]]],
        ("deadlock", "node-drain-tasks"),
    ),
    "a request to a main with a deadline": ([[*UNTIMED, "addon::Nap", *JS], AWAITING_GC], STALL),
    "a mutex that a helper may hold": ([[*LOCK, "addon::Get", *JS], SQLITE, AWAITING_GC], STALL),
    "a mutex that anyone may just have let go": ([[*LOCK, "f", *JS], AWAITING_GC], INCOMPLETE),
    "a drain whose worker is at the queue's mutex": ([DRAINING, [*LOCK, *POOL]], INCOMPLETE),
    "a drain whose worker has just been resumed": ([DRAINING, STOPPED], INCOMPLETE),
    "a safepoint while a job is in malloc": (
        [[*STOPPING, *GC], ["__lll_lock_wait_private", "malloc", *MAGLEV]],
        INCOMPLETE,
    ),
    "exit waits for a busy helper": (
        [["pthread_join", "uv__threadpool_cleanup", *JS], SQLITE, AWAITING_GC],
        STALL,
    ),
    "a join of the profiler": (
        [["pthread_join", f"{V8}CpuProfiler::StopProcessor", *JS], AWAITING_GC],
        INCOMPLETE,
    ),
    "a renderer is no forked child": ([[*DISPOSING, "content::RendererMain"]], INCOMPLETE),
    "nor is a process with many threads": ([[*DISPOSING, "main"], *[["poll"]] * 3], INCOMPLETE),
    "a forked child": ([[*DISPOSING, "rb_gc_finalize", "main"]], ("deadlock", "forked-pool")),
    "julia": (
        [
            [*SLEEP, "jl_gc_wait_for_the_world", *JULIA],
            [*SLEEP, "_jl_mutex_wait", *JULIA],
            [*SLEEP, "jl_safepoint_wait_gc", *JULIA],
        ],
        ("deadlock", "julia-lock-wait"),
    ),
    "main in generated code": ([["??", "??", "main"], IDLE_WORKER], INCOMPLETE),
    "a brief lock in a background job": ([EVENT_LOOP, [*LOCK, "malloc", *MAGLEV]], NONE),
    "an embedder that sleeps": ([[*SLEEP, "app::Idle", "main"], IDLE_WORKER], NONE),
    "only idle workers": ([IDLE_WORKER], INCOMPLETE),
    "no symbols": ([[*SLEEP, "??", "??"], [*SLEEP, "??"]], INCOMPLETE),
    "a nameless wait is not the event loop": (
        [[*SLEEP, "??", "node::SpinEventLoopInternal", "main"], IDLE_WORKER],
        INCOMPLETE,
    ),
}


@pytest.mark.parametrize("case", CONSTRUCTED)
def test_a_deadlock_needs_a_closed_cycle(case):
    stacks, expected = CONSTRUCTED[case]

    assert finding(gdb(*stacks)) == expected
    assert finding(gdb(*reversed(stacks))) == expected


@pytest.mark.parametrize("sign", ["[New LWP 102]\n{}", "{}\n\n[other threads omitted]"])
def test_missing_workers_are_not_blamed_on_a_fork_if_the_dump_was_cut(sign):
    assert finding(sign.format(gdb([*DISPOSING, "main"]))) == INCOMPLETE


def test_a_join_may_be_of_a_thread_that_was_left_out():
    text = gdb(["pthread_join", "app::Stop", "main"], AWAITING_GC)

    assert finding(text.partition("\n")[2]) == INCOMPLETE


def test_frames_may_be_joined_by_angle_brackets():
    text = """main thread:  DisposePlatform > WorkerThreadsTaskRunner::Shutdown > uv_thread_join
worker:  MaglevCompiler::Compile > CollectionBarrier::AwaitCollectionBackground"""

    assert finding(text) == ("deadlock", "node-exit-hang")


def test_half_a_known_bug_is_only_a_resemblance():
    found = sp.diagnose(text=gdb(EXITING))

    assert (found.known_bug, found.resembles.scenario) == (None, "node-exit-hang")
    assert "thread apply all bt" in str(found)


def test_a_drain_may_be_waiting_only_for_the_worker_that_still_works():
    found = sp.diagnose(text=gdb(DRAINING, AWAITING_GC, MAGLEV))

    assert (found.diagnosis, found.resembles.scenario) == ("stall", "node-drain-tasks")


def test_the_clean_up_livelock_is_not_called_a_deadlock():
    task = [f"{V8}FinalizationRegistryCleanupTask::RunInternal", "node::RunForegroundTask"]

    found = sp.diagnose(text=gdb([*task, *DRAINING[2:]], IDLE_WORKER))

    assert (found.diagnosis, found.resembles.scenario) == ("incomplete", "cleanup-task-loop")


def test_the_table_names_only_what_exists():
    rules = table()

    assert {rule.waits for rule in rules.frames} - {None} <= set(rules.waits)
    assert all(hasattr(Graph, f"_{kind.needs}") for kind in rules.waits.values() if kind.needs)
    for bug in rules.bugs:
        scenario = sp.load(bug.scenario)
        settings = dict(word.split("=") for word in bug.options.split()[1::2])
        assert scenario.configure(settings)
        assert (bug.report or "Constructed") in scenario.__doc__
