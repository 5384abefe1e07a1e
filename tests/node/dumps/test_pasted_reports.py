"""Stacks in the shapes of public bug reports. Nothing that is said of one may be false."""

import json
import subprocess

import pytest
from dumps import AWAITING_GC, DUMPS, EXITING, IDLE_WORKER, JS, LOCK, finding, gdb
from installed import real_node

import safepoint as sp

REPORTS = DUMPS.parent / "reports"
EXIT_HANG = ("deadlock", "node-exit-hang")
# The diagnosis, the number of threads, what it must say, and what it must not.
RIGHT = {
    "signal-handler.gdb": ("deadlock", 3, "code it interrupted holds", "Capture"),
    "parked-waiter.lldb": ("incomplete", 2, "It is Parked", "compiler-locks"),
    "locker-and-table.gdb": ("incomplete", 1, "v8::Locker", "working"),
    "locker-interactive.gdb": ("incomplete", 1, "v8::Locker", "Other threads"),
    "nearest-exports.macos": ("incomplete", 2, "nearest exports", "WaitUntilCompilation"),
    "nearest-exports.windows": ("incomplete", 1, "nearest exports", "VisitExternalString"),
    "arrows-in-a-comment": ("deadlock", 2, "Known bug: node-exit-hang", "Capture"),
    "julia": ("incomplete", 2, "waits for the world to stop", "isolate"),
    "dotnet.windbg": ("incomplete", 1, "a garbage collection.", "symbols"),
    "exit-hang.windbg-kv": ("deadlock", 2, "Known bug: node-exit-hang", "isolate's"),
    "exit-hang.breakpad": ("deadlock", 2, "Known bug: node-exit-hang", "isolate's"),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_report_is_read_rightly(name):
    diagnosis, threads, true, false = RIGHT[name]

    found = sp.diagnose(REPORTS / f"{name}.txt")

    text = " ".join(str(found).split())
    assert (found.diagnosis, len(found.threads)) == (diagnosis, threads)
    assert (true in text, false in text) == (True, False)


@pytest.mark.parametrize(("name", "runtime"), [("julia", "Julia"), ("dotnet.windbg", ".NET")])
def test_another_runtime_is_named_and_nothing_is_inferred(name, runtime):
    found = sp.diagnose(REPORTS / f"{name}.txt")

    assert f"These frames are {runtime}'s, and not V8's." in found.advice
    assert not any(wait.on for wait in found.waits)


LAYOUTS = {
    "visual studio": ("", " \tnode.exe!{name}(void * data) Line 25\tC++"),
    "visual studio's threads": (
        "Not Flagged\t\t{tid}\t0\tWorker Thread\tnode.exe thread\tntdll.dll!wait",
        " \t \t \t \t \t \t[Inline Frame] node.exe!{name}() Line 7",
    ),
    "windbg kp": ("", "{i:02x} 0018f9c4 7c90df5a node!{name}(void * a = 0x0)+0x1c [a.cc @ 9]"),
    "tombstone": (
        "--- --- ---\npid: 9, tid: {tid}, name: js  >>> com.app <<<\nbacktrace:",
        "      #{i:02} pc 000000000004b3cc  /data/app/libnode.so ({name}(int)+28) (BuildId: ab12)",
    ),
    "logcat": (
        "01-02 10:00:00.123  77  77 F DEBUG   : pid: 9, tid: {tid}, name: js  >>> com.app <<<",
        "01-02 10:00:00.123  77  77 F DEBUG   :   #{i:02} pc 0004b3cc  /a (offset 0x1) ({name}+8)",
    ),
    "anr": ('"js" sysTid={tid}', "  native: #{i:02} pc 000000000004b3cc  /libnode.so ({name}+28)"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_platforms_layout_is_read(layout):
    heading, frame = LAYOUTS[layout]
    lines = []
    for tid, stack in enumerate([EXITING, AWAITING_GC], 20):
        lines += [
            heading.format(tid=tid),
            *(frame.format(i=i, name=n) for i, n in enumerate(stack)),
            "",
        ]

    found = sp.diagnose(text="\n".join(lines))

    assert (found.diagnosis, found.known_bug, len(found.threads)) == (*EXIT_HANG, 2)


def test_a_frame_that_breakpad_only_guessed_proves_nothing():
    text = (REPORTS / "exit-hang.breakpad.txt").read_text("utf-8")

    assert finding(text.replace("call frame info", "stack scanning")) == ("incomplete", None)


@pytest.mark.parametrize(
    ("handler", "interrupted", "diagnosis"),
    [
        (["__lll_lock_wait_private", "malloc", "on_signal"], ["_int_free", "free"], "deadlock"),
        ([*LOCK, "log", "on_signal"], ["memcpy", "parse"], "incomplete"),
        ([*LOCK, "log", "on_signal"], ["write", "log"], "deadlock"),
    ],
)
def test_a_signal_handler_is_blamed_only_if_it_interrupted_the_same_lock(
    handler, interrupted, diagnosis
):
    found = sp.diagnose(text=gdb([*handler, "__restore_rt", *interrupted, *JS], IDLE_WORKER))

    assert (found.diagnosis, found.capture) == (diagnosis, ())
    assert "signal handler" in str(found)


def test_a_report_of_nodes_is_not_taken_for_a_hang():
    code = "(function writeIt() { console.log(JSON.stringify(process.report.getReport())) })()"
    text = subprocess.check_output([real_node(24), "-e", code], text=True)

    for form in (text, json.dumps(json.loads(text), indent=2)):
        found = sp.diagnose(text=form)

        assert (found.diagnosis, found.function, found.node[:3]) == ("incomplete", "writeIt", "24.")
        assert "--pid" in found.capture[0]
