import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from dumps import DUMPS, EXIT_HANG
from installed import program, real_node
from stuck import STUCK, group

import safepoint as sp

WATCH = [Path(sys.executable).with_name("safepoint"), "watch"]
PIPES = {
    "stdin": subprocess.PIPE,
    "stdout": subprocess.PIPE,
    "stderr": subprocess.PIPE,
    "text": True,
}


@pytest.fixture
def watch(tmp_path):
    program("eu-stack")

    def run(*words, stdin=""):
        with group([*WATCH, *words], cwd=tmp_path, **PIPES) as process:
            # This returns only once every process that has the pipes has ended.
            output, errors = process.communicate(stdin, timeout=200)
        return process.returncode, output, errors

    return run


def saved(errors, folder):
    return sp.diagnose(folder / re.search(r"the dump is in (\S+);", errors)[1])


@pytest.mark.parametrize("version", [24, 26])
def test_the_exit_hang_is_explained_cured_and_reproduced(watch, version, tmp_path):
    status, _, errors = watch("--repeat", 50, "--", real_node(version), EXIT_HANG)

    found = saved(errors, tmp_path)
    assert (status, found.known_bug, len(found.cycle)) == (1, "node-exit-hang", 2)
    assert str(found) in errors
    assert found.bug.reproduce == f"safepoint check node-exit-hang --node {version}"
    flags = re.findall(r"--[a-z-]+", found.bug.workaround)
    assert watch("--", real_node(version), *flags, EXIT_HANG) == (0, "", "")


def test_an_older_node_has_the_older_drain_hang(watch, tmp_path):
    flags = ["--allow-natives-syntax", "--expose-gc", "--initial-old-space-size=16"]
    script = ["--concurrent-recompilation-delay=200", DUMPS / "turbofan_hang.js", "drain"]

    _, _, errors = watch("--repeat", 50, "--", real_node(20), *flags, *script)

    assert saved(errors, tmp_path).bug.title.startswith("Node drains every worker task")


def test_a_healthy_command_keeps_its_input_output_and_status(watch):
    assert watch("--", "sh", "-c", "cat; echo no >&2; exit 7", stdin="in") == (7, "in", "no\n")
    assert watch("--", "sh", "-c", "kill -TERM $$")[0] == 128 + signal.SIGTERM


def test_an_orphan_is_found_past_the_deadline_and_everything_is_ended(watch, tmp_path):
    orphan = f"(setsid {real_node(26)} {STUCK / 'spawn-sync.js'} &); sleep 200"

    status, _, errors = watch("--deadline", 1, "--save", "here.json", "--", "sh", "-c", orphan)

    found = sp.diagnose(tmp_path / "here.json")
    assert (status, found.diagnosis, found.function) == (1, "blocked", "runSlowChild")
    assert re.search(r"Child process \d+: sleep 120", errors)
    assert not psutil.pid_exists(found.pid)


def test_a_wait_that_ends_before_the_deadline_is_left_alone(watch):
    nap = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3500); console.log('up')"

    assert watch("--", real_node(24), "-e", nap) == (0, "up\n", "")


def test_a_parent_is_left_alone_while_its_child_works(watch):
    child = "setInterval(() => {}, 1); setTimeout(process.exit, 5000)"
    parent = f"child_process.execFileSync(process.execPath, ['-e', {child!r}])"

    assert watch("--deadline", 3, "--", real_node(24), "-e", parent) == (0, "", "")


def test_repeat_stops_at_the_first_failure(watch):
    third = "echo run >> runs; test $(wc -l < runs) -lt 3"

    assert watch("--repeat", 9, "--", "sh", "-c", third) == (
        *(1, "", "safepoint: the command ended with status 1 in run 3 of 9\n"),
    )
    assert watch("--repeat", 2, "--", "true") == (0, "", "safepoint: nothing was stuck in 2 runs\n")


def test_a_signal_goes_to_the_command():
    trapping = "trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done"
    with group([*WATCH, "--", "sh", "-c", trapping], **PIPES) as process:
        assert process.stdout.readline() == "ready\n"
        os.kill(process.pid, signal.SIGTERM)

        assert process.wait(60) == 9


@pytest.mark.parametrize(
    ("words", "message"),
    [(["--", "./missing"], "cannot run ./missing"), (["--deadline", "nan", "true"], "--deadline")],
)
def test_bad_input_is_named(watch, words, message):
    status, _, errors = watch(*words)

    assert (status, message in errors) == (2, True)
