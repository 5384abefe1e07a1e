"""One hang, in the many forms in which it reaches an issue tracker."""

import html
import re
import textwrap

import pytest
from dumps import AWAITING_GC, EVENT_LOOP, EXITING, IDLE_WORKER, finding, gdb, recorded, sample
from hypothesis import given, settings
from hypothesis import strategies as st

import safepoint as sp
from safepoint.node.dumps.symbols import function_names

EXIT_HANG = ("deadlock", "node-exit-hang")
TOOLS = ["gdb", "gdb-full", "lldb", "eu-stack", "eu-stack-raw", "eu-stack-v"]


def prefixed(prefix):
    return lambda text: "\n".join(prefix + line for line in text.splitlines())


def keeping(pattern):
    return lambda text: "\n".join(
        line if re.search(rf"(?i)^\W*(thread|tid) |{pattern}", line) else "..."
        for line in text.splitlines()
    )


EDITS = {
    "as recorded": str,
    "crlf and a byte-order mark": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "double spaced": lambda text: text.replace("\n", "\n\n"),
    "markdown": lambda text: f"# Hang\n\nAs in #54918, it hangs:\n\n```console\n{text}```\nHelp!",
    "html": lambda text: f"<details><pre>{html.escape(text)}</pre></details>",
    "summarised first": lambda text: f"main: ReallyExit -> node::Environment::Exit\n\n{text}",
    "with remarks": lambda text: re.sub(r"(.*uv_thread_join.*)", r"\1\n// main is here", text),
    "quoted": prefixed("> "),
    "indented": prefixed("    "),
    "ci log": prefixed("2026-08-07T10:11:12.1234567Z "),
    "tagged log": prefixed("[watchdog] "),
    "syslog": prefixed("Aug  7 10:11:12 host dump[77]: "),
    "coloured": lambda text: re.sub(r"0x\w+", "\x1b[34m\\g<0>\x1b[m", text),
    "no addresses": lambda text: re.sub(r"0x0000\w+ (in )?", "", text),
    "wrapped": lambda text: "\n".join(
        line[i : i + 80] for line in text.splitlines() for i in range(0, len(line) or 1, 80)
    ),
    "only the two waits": keeping("Runner.{1,2}Shutdown|Barrier.{1,2}AwaitCollectionBackground"),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("tool", TOOLS)
def test_every_tool_and_every_paste_gives_one_diagnosis(tool, edit):
    assert finding(EDITS[edit](recorded(f"node26-exit-hang.{tool}"))) == EXIT_HANG


@pytest.mark.parametrize("tool", TOOLS)
def test_each_thread_is_read_once(tool):
    threads = sp.diagnose(text=recorded(f"node26-exit-hang.{tool}")).threads

    assert sorted(t.role for t in threads) == ["Maglev job", "Maglev job", "helper", "main thread"]


TYPED = {
    "innermost first": """
        Main thread:
          __ulock_wait
          uv_thread_join
          node::WorkerThreadsTaskRunner::Shutdown()
          node::Environment::Exit(node::ExitCode)

        Worker thread (x2):
          __psynch_cvwait
          v8::internal::CollectionBarrier::AwaitCollectionBackground(v8::internal::LocalHeap*)
          ...
          v8::internal::maglev::MaglevCompiler::Compile
    """,
    "callers first, no labels": """
        node::Environment::Exit
        node::NodePlatform::Shutdown
        uv_thread_join

        ConcurrentBaselineCompiler::JobDispatcher::Run
        HeapAllocator::AllocateRawSlowPath
        CollectionBarrier::AwaitCollectionBackground
    """,
    "arrows in columns": """
        main thread   ReallyExit -> NodePlatform::Shutdown
                      -> pthread_join        [stuck]
        V8Worker x3   MaglevCompilationJob::ExecuteJobImpl -> LocalFactory::AllocateRaw
                      -> CollectionBarrier::AwaitCollectionBackground -> cond wait
    """,
    "backward arrows": """
        - **main**: `futex_wait` ← `uv_thread_join` ← `WorkerThreadsTaskRunner::Shutdown`
        - **node-V8Worker**: `AwaitCollectionBackground` ← `MaglevCodeGenerator::Assemble`
    """,
    "headings and bullets": """
        ### The main thread
        1. `uv_thread_join`
        2. `node::NodePlatform::Shutdown`
        ### A V8 worker
        * `v8::internal::CollectionBarrier::AwaitCollectionBackground`  <-- parked here
        * `v8::internal::maglev::MaglevCompiler::Compile`
    """,
    "a tree": """
        Thread 1 (MainThread):
        node::DisposePlatform
          └─ node::WorkerThreadsTaskRunner::Shutdown
             └─ uv_thread_join (blocked)
        Thread 2:
        PlatformWorkerThread
          └─ CollectionBarrier::AwaitCollectionBackground
    """,
    "numbered, with gaps": """
        main:
        #2 uv_thread_join
        #3 node::WorkerThreadsTaskRunner::Shutdown
        worker:
        #7 v8::internal::CollectionBarrier::AwaitCollectionBackground
        #18 v8::internal::maglev::MaglevCompiler::Compile
    """,
    "two separate backtraces": """
        (gdb) bt
        #0  0x00007f01 in _lwp_wait () from /usr/lib/libc.so.12
        #1  0x00007f02 in node::NodePlatform::Shutdown (this=0x7f) at ../src/node_platform.cc:529
        (gdb) thread 2
        [Switching to thread 2 (LWP 8 of process 7)]
        #0  0x00007f03 in ___lwp_park60 () from /usr/libexec/ld.elf_so
        (gdb) bt
        #0  0x00007f03 in ___lwp_park60 () from /usr/libexec/ld.elf_so
        #1  operator() (__closure=<optimized out>) at ../deps/v8/src/heap/collection-barrier.cc:9
        #2  v8::internal::CollectionBarrier::AwaitCollectionBackground (this=0x7f,
            local_heap=0x7f) at ../deps/v8/src/heap/collection-barrier.cc:158
    """,
    "apple's crash report": """
        Thread 0 Crashed:: Dispatch queue: com.apple.main-thread
        0   libsystem_kernel.dylib  \t0x18eab9c34 __ulock_wait + 8
        1   Electron Framework      \t0x104835db9 node::NodePlatform::Shutdown() + 44

        Thread 3:
        0   libsystem_kernel.dylib  \t0x18eab9c34 __psynch_cvwait + 8
        1   node   0x1048 v8::internal::CollectionBarrier::AwaitCollectionBackground() + 200
    """,
    "windbg": """
        .  0  Id: 44b8.5344 Suspend: 1 Teb: 000000e3`ff173000 Unfrozen
         # Child-SP          RetAddr               Call Site
        00 000000e3`822fe530 00007ffd`171cd188     ntdll!NtWaitForSingleObject+0x14
        01 000000e3`822fe540 00007ffd`171cc5e8     node!uv_thread_join+0x19
        02 000000e3`822fe650 00007ffd`171ca580     node!node::NodePlatform::Shutdown+0x38

           1  Id: 44b8.5348 Suspend: 1 Teb: 000000e3`ff175000 Unfrozen
        00 000000e3`822fe530 00007ffd`171cd188     ntdll!NtWaitForAlertByThreadId+0x14
        01 (Inline Function) --------`-------- node!CollectionBarrier::AwaitCollectionBackground+0x9
    """,
    "systemd-coredump": """
        Stack trace of thread 71:
        #0  0x00007f01 n/a (libc.so.6 + 0x8b12d)
        #1  0x00007f02 _ZN4node23WorkerThreadsTaskRunner8ShutdownEv (node + 0x4e33ca5)
        Stack trace of thread 72:
        #0  0x00007f01 n/a (libc.so.6 + 0x8b12d)
        #1  0x0f _ZN2v88internal17CollectionBarrier25AwaitCollectionBackgroundEv (node + 0x9f)
    """,
}


@pytest.mark.parametrize("form", TYPED)
def test_frames_are_read_however_they_are_laid_out(form):
    text = textwrap.dedent(TYPED[form])

    assert finding(text) == EXIT_HANG
    assert finding(f"It hangs on our CI.\n\n```\n{text}\n```\nThanks.") == EXIT_HANG
    assert len(sp.diagnose(text=text).threads) == 2


def test_a_sampler_prints_callers_first():
    assert finding(sample(EXITING, AWAITING_GC)) == EXIT_HANG
    assert finding(re.sub(" +", " ", sample(EXITING, AWAITING_GC))) == EXIT_HANG
    assert finding(sample(EVENT_LOOP, IDLE_WORKER)) == ("none", None)


def test_a_wait_that_some_samples_miss_is_not_stuck():
    text = sample(EXITING, AWAITING_GC)
    text = re.sub(r"812 (\S*(AwaitCollection|cond_wait|futex))", r"700 \1", text)

    assert finding(text) == ("stall", None)


def test_prose_about_a_hang_is_not_a_dump():
    text = """
        I think that the main thread is in `NodePlatform::Shutdown` while a worker sits in
        `CollectionBarrier::AwaitCollectionBackground` and never wakes. See #64274 and this:
        void WorkerThreadsTaskRunner::Shutdown() {
    """
    with pytest.raises(sp.InputError, match="no stack frames"):
        sp.diagnose(text=text)


def test_of_several_processes_the_worst_is_reported():
    idle, hung = recorded("node20-idle.eu-stack"), recorded("node24-exit-hang.eu-stack")

    found = sp.diagnose(text=idle + hung + idle)

    assert (found.diagnosis, len(found.threads)) == ("deadlock", 4)
    assert found.advice == ("The text holds 3 dumps. This is number 2.",)


def test_threads_of_different_dumps_never_form_a_cycle():
    text = gdb(EXITING, IDLE_WORKER) + "\n" + gdb(EVENT_LOOP, AWAITING_GC)

    assert finding(text)[0] != "deadlock"


@pytest.mark.parametrize(
    ("frame", "name"),
    [
        ("void a::B<c::D<int (*)(int)>>::f<e::F>(int) const + 12", "a::B::f"),
        ("node::(anonymous namespace)::Run(void*) () from lib.so", "node::Run"),
        ("a::f(int)::{lambda()#1}::operator()() const", "a::f"),
        ("__GI___pthread_cond_wait@@GLIBC_2.3.2 (cond=0x1)", "pthread_cond_wait"),
        (
            "_ZN4node9TaskQueueINS_5EntryEE6Locked11BlockingPopEv",
            "node::TaskQueue::Locked::BlockingPop",
        ),
        ("_ZN2v88internal9LocalHeapD1Ev", "v8::internal::LocalHeap::~LocalHeap"),
        ("node::NodePlatform::DrainTasks(v8::Isolate*) + 6214244", "??"),
    ],
)
def test_a_frame_reduces_to_its_functions_name(frame, name):
    assert function_names(frame) == (name,)


LINES = [line for text in TYPED.values() for line in text.splitlines()]
LINES += sample(EXITING).splitlines() + recorded("node26-exit-hang.lldb").splitlines()[:20]
FRAGMENTS = st.one_of(
    st.text(max_size=12),
    st.builds(lambda line, cut: line[:cut], st.sampled_from(LINES), st.integers(0, 150)),
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(FRAGMENTS, max_size=25))
def test_any_text_gives_a_printable_diagnosis_or_a_message(lines):
    try:
        text = str(sp.diagnose(text="\n".join(lines)))
    except sp.InputError as error:
        text = str(error)

    assert text.replace("\n", "").isprintable()
