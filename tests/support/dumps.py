"""Recorded dumps, and constructed ones in each tool's layout."""

from pathlib import Path

import safepoint as sp

DUMPS = Path(__file__).parents[1] / "data" / "dumps"
EXIT_HANG = Path(__file__).parents[2] / "examples" / "exit_hang.js"

SLEEP = ["__futex_abstimed_wait_common", "pthread_cond_wait"]
LOCK = ["__lll_lock_wait", "pthread_mutex_lock", "v8::base::Mutex::Lock"]
JS = ["Builtins_InterpreterEntryTrampoline", "v8::internal::Execution::Call", "node::Start", "main"]
POOL = ["node::(anonymous namespace)::PlatformWorkerThread", "start_thread"]
MAGLEV = [
    "v8::internal::maglev::MaglevCompiler::Compile",
    "v8::platform::DefaultJobWorker::Run",
    *POOL,
]
EXITING = ["pthread_join", "uv_thread_join", "node::WorkerThreadsTaskRunner::Shutdown", *JS]
DRAINING = [*SLEEP, "node::NodePlatform::DrainTasks", "node::SpinEventLoopInternal", "main"]
EVENT_LOOP = ["epoll_pwait", "uv__io_poll", "uv_run", "node::SpinEventLoopInternal", "main"]
AWAITING_GC = [*SLEEP, "v8::internal::CollectionBarrier::AwaitCollectionBackground", *MAGLEV]
IDLE_WORKER = [*SLEEP, "uv_cond_wait", *POOL]


def recorded(name):
    return (DUMPS / f"{name}.txt").read_text("utf-8")


def finding(text):
    found = sp.diagnose(text=text)
    return found.diagnosis, found.known_bug


def gdb(*stacks):
    lines = ["(gdb) thread apply all bt"]
    for number, stack in enumerate(stacks, 1):
        lines += ["", f"Thread {number} (Thread 0x7f0{number} (LWP {number + 100})):"]
        lines += [f"#{i}  0x00007f00 in {name} () from lib.so" for i, name in enumerate(stack)]
    return "\n".join(lines)


def sample(*stacks):
    lines = ["Analysis of sampling node (pid 7) every 1 millisecond", "Call graph:"]
    for number, stack in enumerate(stacks, 1):
        lines.append(f"    812 Thread_{number}00")
        for depth, name in enumerate(reversed(stack)):
            lines.append(f"    + {'  ' * depth}812 {name}  (in node) + 40  [0x1004]")
    lines += ["", "Total number in stack (recursive counted multiple, when >=5):"]
    lines += ["        5       uv_run  (in node) + 8  [0x18]", "", "Sort by top of stack:"]
    return "\n".join([*lines, "        __psynch_cvwait  (in libsystem_kernel.dylib)        1624"])
