"""`diagnose --pid` and core files, on real Node.

SAFEPOINT_EVERY_NODE=1 runs every script on every version, where otherwise a sample runs.
"""

import os
import signal
import subprocess
import sys
import threading

import pytest
from installed import NODE_VERSIONS, program, real_node
from stuck import EXPECTED, STUCK, group, is_unharmed, node, script, settled, states

import safepoint as sp
from safepoint.node.processes import observer, procfs, ptrace
from safepoint.node.processes.samples import FUTEX

SAMPLE = [
    (26, "atomics-lock-cycle"),
    (24, "exit-worker-pending-fs"),
    (20, "pool-exhausted"),
    (26, "loader-hook"),
    (24, "exec-sync"),
    (22, "regexp-compiled"),
    (24, "idle-worker-pool"),
]
# Those of TurboFan are races. test_watch.py has the same hangs, and repeats until they come.
EVERY = [(v, name) for v in NODE_VERSIONS for name in EXPECTED if not name.startswith("turbofan")]
OLDER_FLAGS = {"gc-thrashing": ["--max-old-space-size=64"]}
WAIT = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0"
WAITING = f"function waitForNobody() {{ ready(1); {WAIT}); }}\nwaitForNobody();"


def is_stuck(found):
    return found.is_stuck


@pytest.mark.parametrize(
    ("version", "name"), EVERY if os.getenv("SAFEPOINT_EVERY_NODE") else SAMPLE
)
def test_a_script_gets_its_kind_and_its_function(version, name, tmp_path, quick):
    expected = EXPECTED[name]
    wanted = expected["kind"].replace("idle", "none"), expected["function"]
    flags = expected["flags"] + OLDER_FLAGS.get(name, []) * (version < 26)
    saved = tmp_path / "dump.json"

    def has_started(found):
        workers = sum(thread.waits_for == "Atomics.notify" for thread in found.threads)
        is_up = found.node and (workers == 2 or name != "idle-worker-pool")
        return is_up and (found.diagnosis, found.function) == wanted

    with node(version, *flags, STUCK / f"{name}.js", folder=tmp_path) as process:
        found = settled(process.pid, has_started, save=saved)

        assert is_unharmed(process)
    assert (found.pid, found.node.split(".")[0]) == (process.pid, str(version))
    assert sp.diagnose(saved) == found


NESTED = """// ☃ makes this a two-byte source, and 😀 counts twice.\r
class Shop {
  wait(cell) {
    const stack = new Error().stack; ready(JSON.stringify(stack)); Atomics.wait(cell, 0, 0);
  }
}
const named = {};
named.byInference = function () {
  [1].forEach(function größe() {
    new Shop().wait(new Int32Array(new SharedArrayBuffer(4)));
  });
};
function crowded() {
  MANY
  named.byInference();
}
Error.stackTraceLimit = 99;
crowded();
""".replace("MANY", "".join(f"let v{n} = () => v{n};" for n in range(80)))


@pytest.mark.parametrize("version", NODE_VERSIONS)
def test_every_frame_has_the_line_that_node_itself_gives(version, tmp_path, quick):
    with script(version, NESTED, folder=tmp_path) as process:
        frames = settled(process.pid, is_stuck).threads[0].javascript

    own = [
        line for line in process.said.split("\\n") if " at " in line and "<anonymous>)" not in line
    ]
    places = [line.split("(")[-1].split("at ")[-1].rsplit(":", 1)[0] for line in own]
    assert [f"{frame.file}:{frame.line}" for frame in frames if frame.file] == places
    assert [frame.function for frame in frames[:6]] == [
        *("wait", "größe", "forEach", "named.byInference", "crowded", "")
    ]


INLINED = f"""function inner(last) {{
  return probe(last);
}}
function outer(last) {{
  return inner(last) + 1;
}}
function probe(last) {{ if (last) {{ ready(1); {WAIT}); }} return 1; }}
%NeverOptimizeFunction(probe);
%PrepareFunctionForOptimization(inner); %PrepareFunctionForOptimization(outer);
outer(0); outer(0); TIER(outer); outer(0); outer(1);
"""


@pytest.mark.parametrize(
    ("version", "tier", "exact"),
    [
        (20, "%OptimizeFunctionOnNextCall", True),
        (26, "%OptimizeFunctionOnNextCall", True),
        (26, "%CompileBaseline", False),
    ],
)
def test_compiled_code_has_its_lines_and_its_inlined_calls(version, tier, exact, tmp_path, quick):
    source = INLINED.replace("TIER", tier)
    with script(version, source, "--allow-natives-syntax", folder=tmp_path) as process:
        frames = settled(process.pid, is_stuck).threads[0].javascript

    assert [(f.function, f.line, f.exact) for f in frames[:3]] == [
        *(("probe", 7, True), ("inner", 2, True), ("outer", 5 if exact else 4, exact))
    ]


def test_maglevs_code_has_at_least_the_line_where_it_begins(tmp_path, quick):
    source = INLINED.replace("TIER", "%OptimizeMaglevOnNextCall")
    with script(24, source, "--allow-natives-syntax", folder=tmp_path) as process:
        frames = settled(process.pid, is_stuck).threads[0].javascript

    assert f"outer ({tmp_path}/script.js, begins at line 4)" in map(str, frames)


BUSY = "for (const end = performance.now() + 5; performance.now() < end; );"
HEALTHY = {
    "a pool that never rests": """
        const hash = () => require('crypto').pbkdf2('a', 'b', 20000, 32, 'sha256', hash);
        for (let i = 0; i < 64; i++) hash();
        ready(1);""",
    "a loop that never sleeps": f"(function turn() {{ {BUSY} setImmediate(turn); }})(); ready(1);",
    "one turn of the loop with many callbacks": f"""
        const {{port1, port2}} = new MessageChannel();
        port2.on('message', (i) => {{ if (!i) ready(1); {BUSY} }});
        for (let i = 0; i < 50000; i++) port1.postMessage(i);""",
}


@pytest.mark.parametrize("case", HEALTHY)
def test_a_thread_that_is_always_busy_may_be_healthy(case, tmp_path):
    with script(26, HEALTHY[case], folder=tmp_path) as process:
        # On a machine that is busy enough, a process really gets nowhere for a second.
        assert settled(process.pid, lambda found: not found.is_stuck).diagnosis == "none"


@pytest.mark.parametrize(
    "source",
    [f"{WAIT}, 1e6)", f"for (;;) {WAIT}, 20)", f"vm.runInThisContext('{WAIT})', {{timeout: 1e6}})"],
)
def test_a_wait_that_has_a_deadline_is_no_deadlock(source, tmp_path, quick):
    source = f"const vm = require('vm'); function nap() {{ ready(1); {source}; }} nap();"
    with script(24, source, folder=tmp_path) as process:
        found = settled(process.pid, lambda found: found.is_stuck and found.diagnosis != "spinning")

    assert (found.diagnosis, found.function) == ("blocked", "nap")


def test_a_thread_that_falls_asleep_after_its_stack_was_copied_is_copied_again(
    tmp_path, monkeypatch, quick
):
    source = f"""function spin() {{ ready(1); while (!require('fs').existsSync('go')); }}
        function sleep() {{ {WAIT}); }} spin(); sleep();"""

    def stop_then_let_it_sleep(tid, look):
        capture = ptrace.while_stopped(tid, look)
        (tmp_path / "go").touch()
        while (
            not (registers := procfs.sleeping_registers(process.pid, process.pid))
            or registers.orig_rax != FUTEX
        ):
            os.sched_yield()
        return capture

    monkeypatch.setattr(observer, "while_stopped", stop_then_let_it_sleep)
    monkeypatch.setattr(observer, "_LONGEST_WINDOW", 60)
    with script(24, source, "--single-threaded", folder=tmp_path) as process:
        found = sp.diagnose(pid=process.pid)

    assert (found.diagnosis, found.function) == ("deadlock", "sleep")


ADDON = """
#include <pthread.h>
pthread_mutex_t a = PTHREAD_MUTEX_INITIALIZER, b = PTHREAD_MUTEX_INITIALIZER;
pthread_barrier_t both;
void take(pthread_mutex_t *first, pthread_mutex_t *second) {
  pthread_mutex_lock(first), pthread_barrier_wait(&both), pthread_mutex_lock(second);
}
void *other(void *_) { take(&b, &a); }
void *napi_register_module_v1(void *env, void *exports) {
  pthread_t thread;
  pthread_barrier_init(&both, 0, 2), pthread_create(&thread, 0, other, 0), take(&a, &b);
}
"""


def test_the_holder_of_an_addons_mutex_is_seen_under_a_deep_stack(tmp_path, quick):
    words = [program("gcc"), "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "a.node"]
    subprocess.run(words, input=ADDON, text=True, check=True)
    source = "function load(n) { n ? load(n - 1) : (ready(1), require('./a.node')); } load(2000);"

    with script(26, source, folder=tmp_path) as process:
        found = settled(process.pid, lambda found: found.diagnosis == "deadlock")

    roles = [thread.role for thread in found.threads if thread.name in found.cycle]
    assert (found.function, roles) == ("load", ["main thread", "other"])
    assert [wait.evidence for wait in found.waits] == ["seen", "seen"]
    assert "  at load (" in str(found)


@pytest.fixture
def quick(monkeypatch):
    """As short a look as will do, which a busy machine may draw out."""
    monkeypatch.setattr(observer, "WINDOW", 0.4)
    monkeypatch.setattr(observer, "_SETTLING", 5)


@pytest.fixture(scope="module")
def waiting(tmp_path_factory):
    with script(24, WAITING, folder=tmp_path_factory.mktemp("waiting")) as process:
        settled(process.pid, is_stuck)
        yield process


@pytest.mark.parametrize("debugger", ["gdb", "lldb"])
def test_any_debugger_will_do(waiting, debugger, monkeypatch, tmp_path, quick):
    (tmp_path / debugger).symlink_to(program(debugger))
    monkeypatch.setenv("PATH", str(tmp_path))

    found = sp.diagnose(pid=waiting.pid)

    assert (found.diagnosis, found.function) == ("deadlock", "waitForNobody")


def test_with_no_debugger_it_says_what_to_install(waiting, monkeypatch):
    monkeypatch.setenv("PATH", "")

    with pytest.raises(sp.InputError, match="apt install elfutils"):
        sp.diagnose(pid=waiting.pid)


def test_a_thread_that_cannot_be_stopped_is_read_as_it_sleeps(waiting, monkeypatch, quick):
    monkeypatch.setattr(observer, "while_stopped", lambda *_: None)

    found = sp.diagnose(pid=waiting.pid)

    assert (found.diagnosis, found.function) == ("deadlock", "waitForNobody")


def test_a_process_that_is_being_traced_is_refused(waiting):
    def diagnose(_):
        with pytest.raises(sp.InputError, match=f"is tracing process {waiting.pid} already"):
            sp.diagnose(pid=waiting.pid)
        return True

    assert ptrace.while_stopped(waiting.pid, diagnose)


def test_without_permission_it_says_how_to_get_it(waiting, monkeypatch):
    def refuse(_):
        raise PermissionError

    monkeypatch.setattr(procfs, "opened", refuse)

    with pytest.raises(sp.InputError, match=r"sudo.*ptrace_scope.*SYS_PTRACE"):
        sp.diagnose(pid=waiting.pid)


def test_a_process_that_is_not_there_is_named():
    with group(["true"]) as ended:
        os.waitid(os.P_PID, ended.pid, os.WEXITED | os.WNOWAIT)
        with pytest.raises(sp.InputError, match="has ended"):
            sp.diagnose(pid=ended.pid)
    with pytest.raises(sp.InputError, match=f"there is no process {ended.pid}"):
        sp.diagnose(pid=ended.pid)


def test_another_program_is_not_called_healthy(quick):
    with group(["cat"], stdin=subprocess.PIPE) as other:
        found = sp.diagnose(pid=other.pid)

    assert (found.diagnosis, found.node) == ("incomplete", None)


def test_a_stopped_process_is_said_to_be_and_stays_so(tmp_path, quick):
    with script(24, "setTimeout(() => {}, 1e6); ready(1);", folder=tmp_path) as process:
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)

        found = sp.diagnose(pid=process.pid)

        assert {state for state, _ in states(process.pid)} <= {"T", "R"}
    assert (found.diagnosis, found.advice) == (
        "blocked",
        (f"To let it go on: kill -CONT {process.pid}",),
    )


HOLDER = """
import subprocess, sys
from safepoint.node.processes.ptrace import while_stopped
echo = subprocess.Popen(["cat"])
def hold(_):
    print("stopped", flush=True)
    __import__("threading").Event().wait()
while_stopped(echo.pid, hold)
"""


def test_a_thread_goes_on_even_if_we_are_killed_while_it_is_stopped():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with group([sys.executable, "-c", HOLDER], **pipes) as holder:
        assert holder.stdout.readline() == "stopped\n"
        holder.kill()

        assert holder.communicate("alive\n", timeout=60)[0] == "alive\n"


def test_no_signal_is_lost_to_a_stop(tmp_path):
    source = "process.on('SIGUSR2', () => ready(2)); setTimeout(() => {}, 1e6); ready(1);"
    done = threading.Event()

    def keep_stopping():
        while not done.is_set():
            ptrace.while_stopped(process.pid, id)

    with script(24, source, folder=tmp_path) as process:
        (stopper := threading.Thread(target=keep_stopping)).start()
        watchdog = threading.Timer(60, os.kill, (process.pid, signal.SIGKILL))
        watchdog.start()
        try:
            for _ in range(100):
                os.kill(process.pid, signal.SIGUSR2)
                assert process.stdout.readline() == "2\n"
        finally:
            done.set()
            watchdog.cancel()
            stopper.join()


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    folder = tmp_path_factory.mktemp("core")
    with script(20, WAITING, folder=folder) as process:
        settled(process.pid, is_stuck)
        words = ["-q", "-nx", "-batch", "-readnever", "-p", str(process.pid), "-ex", "gcore core"]
        subprocess.run([program("gdb"), *words], cwd=folder, capture_output=True, check=True)
    yield folder / "core"
    (folder / "core").unlink()


def test_a_core_file_has_the_javascript_too(core, tmp_path):
    found = sp.diagnose(core, save=tmp_path / "saved.json")

    assert (found.diagnosis, found.function, found.node[:3]) == ("deadlock", "waitForNobody", "20.")
    assert sp.diagnose(tmp_path / "saved.json") == found
    with pytest.raises(sp.InputError, match="will not be overwritten"):
        sp.diagnose(core, save=core)


@pytest.mark.parametrize("size", [10, 100, 5000, 1 << 20])
def test_a_core_that_is_cut_short_is_refused(core, size, tmp_path):
    with core.open("rb") as file:
        (tmp_path / "core").write_bytes(file.read(size))

    with pytest.raises(sp.InputError, match="cut short"):
        sp.diagnose(tmp_path / "core")


def test_a_program_is_not_a_core():
    with pytest.raises(sp.InputError, match="not a core file"):
        sp.diagnose(real_node(24))
