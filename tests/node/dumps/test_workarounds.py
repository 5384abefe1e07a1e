"""Each workaround that `diagnose` prints about Node, tried on real ones.

A test makes Node hang, diagnoses that process, and does what the printed text says.
"""

import re
import subprocess

import pytest
from dumps import AWAITING_GC, DRAINING, DUMPS, EXIT_HANG, EXITING, POOL, gdb, recorded
from installed import NODE_VERSIONS, program, real_node

import safepoint as sp
from safepoint.node.dumps.rules import table

NATIVES = ["--allow-natives-syntax", "--expose-gc"]
LATE_JOBS = [*NATIVES, "--initial-old-space-size=16", "--concurrent-recompilation-delay=200"]
TURBOFAN = [*LATE_JOBS, DUMPS / "turbofan_hang.js"]
SPARKPLUG = ["--initial-old-space-size=32", DUMPS / "sparkplug_hang.js"]
LOGGER = [*NATIVES, DUMPS / "logger_hang.js"]
CLEANUP = ["--expose-gc", DUMPS / "cleanup_hang.js"]
DUMPERS = {
    "eu-stack": ["-p"],
    "gdb": ["-q", "-nx", "-batch", "-ex", "thread apply all bt", "-p"],
    "lldb": ["-b", "-o", "thread backtrace all", "-p"],
}
# Some hangs are races, which a run on a busy machine may win.
TRIES = 30
LOOKS = 200


def diagnose(process, tool="eu-stack"):
    """None if the tool shows no frames, as when the process has gone."""
    words = [program(tool), *DUMPERS[tool], str(process.pid)]
    dump = subprocess.run(words, capture_output=True, text=True, timeout=120).stdout
    return sp.diagnose(text=dump) if "#0" in dump else None


@pytest.fixture(scope="module")
def may_attach():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as waiting:
        if not diagnose(waiting):
            pytest.skip("needs permission to attach a debugger")


def is_deadlocked(found):
    return found.diagnosis == "deadlock"


def ends_or_sticks(node, is_stuck):
    """None once the process ends, or its diagnosis once two dumps in a row show it stuck."""
    was_stuck = False
    for _ in range(LOOKS):
        try:
            assert node.wait(0.1 if was_stuck else 0.5) == 0
            return None
        except subprocess.TimeoutExpired:
            found = diagnose(node)
        stuck = bool(found and is_stuck(found))
        if stuck and was_stuck:
            return found
        was_stuck = stuck
    pytest.fail(f"Node neither ends nor is seen to be stuck:\n{found}")


@pytest.fixture
def hang(may_attach):
    """Runs Node until it hangs, and gives the process and its diagnosis."""
    started = []

    def run(version, words, is_stuck=is_deadlocked):
        for _ in range(TRIES):
            started.append(node := subprocess.Popen([real_node(version), *words]))
            if found := ends_or_sticks(node, is_stuck):
                return node, found
        pytest.fail(f"Node {version} did not hang in {TRIES} runs")

    yield run
    for node in started:
        node.kill()
        node.wait()


def assert_exits(version, words):
    subprocess.run([real_node(version), *words], check=True, timeout=60)


def flags_in(bug):
    return re.findall(r"--[a-z-]+", bug.workaround)


def versions_in(bug):
    oldest = int(re.search(r"Node (\d+) or later", bug.workaround)[1])
    return [version for version in NODE_VERSIONS if version >= oldest]


def waiting_jobs(found):
    return {thread.job for thread in found.threads if thread.waits_for == "a garbage collection"}


@pytest.mark.parametrize("version", NODE_VERSIONS)
@pytest.mark.parametrize(
    ("ending", "bug"), [("exit", "node-exit-hang"), ("drain", "node-drain-tasks")]
)
def test_the_flags_cure_a_hang_of_turbofan(hang, version, ending, bug):
    words = ["--no-maglev", "--no-concurrent-sparkplug", *TURBOFAN, ending]

    _, found = hang(version, words)

    assert (found.known_bug, waiting_jobs(found)) == (bug, {"TurboFan"})
    assert_exits(version, [*flags_in(found.bug), *TURBOFAN, ending])


@pytest.mark.parametrize("version", [24, 26])  # Older ones run neither compiler on the pool.
@pytest.mark.parametrize(
    ("job", "words"),
    [
        ("Maglev", ["--no-concurrent-sparkplug", EXIT_HANG]),
        ("Sparkplug", ["--no-concurrent-recompilation", *SPARKPLUG]),
    ],
)
def test_it_takes_both_flags_to_cure_the_other_compilers(hang, version, job, words):
    _, found = hang(version, words)

    assert (found.known_bug, job in waiting_jobs(found)) == ("node-exit-hang", True)
    assert_exits(version, [*flags_in(found.bug), *words[1:]])


@pytest.mark.parametrize("version", NODE_VERSIONS)
def test_node_options_refuses_the_flags(version):
    bug = sp.diagnose(text=recorded("node26-exit-hang.gdb")).bug

    assert "NODE_OPTIONS refuses them" in bug.workaround
    for flag in flags_in(bug):
        words = [real_node(version), "--eval", "0"]
        done = subprocess.run(words, env={"NODE_OPTIONS": flag}, capture_output=True, text=True)
        assert f"{flag} is not allowed" in done.stderr


@pytest.mark.parametrize(
    ("version", "flags"), [(20, []), (22, []), (22, ["--no-compact-code-space"])]
)
def test_only_a_later_node_cures_the_logger(hang, version, flags):
    _, found = hang(version, [*flags, *LOGGER])

    assert (found.known_bug, flags_in(found.bug)) == ("logger-reentry", [])
    assert versions_in(found.bug) == [24, 26]


@pytest.mark.parametrize("version", [24, 26])
def test_the_logger_does_not_hang_on_those(version):
    assert_exits(version, LOGGER)


def test_a_later_node_cures_the_clean_up_loop(hang):
    def is_looping(found):
        return found.resembles and found.resembles.scenario == "cleanup-task-loop"

    _, found = hang("18.15", CLEANUP, is_looping)

    assert (flags_in(found.resembles), versions_in(found.resembles)) == ([], [*NODE_VERSIONS])
    for version in NODE_VERSIONS:
        assert_exits(version, CLEANUP)


def test_no_other_workaround_speaks_of_node():
    about_node = {bug.scenario for bug in table().bugs if re.search("(?i)node|--", bug.workaround)}

    assert about_node == {
        *("node-exit-hang", "node-drain-tasks", "logger-reentry", "cleanup-task-loop")
    }


def test_three_tools_agree_on_a_node_that_really_hangs(hang):
    node, _ = hang(26, [*TURBOFAN, "exit"])

    assert [diagnose(node, tool).known_bug for tool in DUMPERS] == ["node-exit-hang"] * 3


def test_a_recorded_turbofan_job_is_not_told_to_turn_maglev_off():
    found = sp.diagnose(text=recorded("node26-turbofan-exit.gdb"))

    assert flags_in(found.bug) == ["--no-concurrent-recompilation", "--no-concurrent-sparkplug"]


@pytest.mark.parametrize("main", [EXITING, DRAINING], ids=["exit", "drain"])
def test_no_flag_is_offered_for_a_job_that_they_leave_on_the_pool(main):
    script = [*AWAITING_GC[:3], "v8::internal::BackgroundCompileTask::Run", *POOL]

    bug = sp.diagnose(text=gdb(main, AWAITING_GC, script)).bug

    assert (flags_in(bug), "script job" in bug.workaround) == ([], True)
