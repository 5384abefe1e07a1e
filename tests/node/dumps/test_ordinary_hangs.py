"""Hangs that have nothing to do with V8's protocol, from dumps alone."""

import json
import re

import pytest
from dumps import EVENT_LOOP, IDLE_WORKER, JS, SLEEP, finding, gdb, recorded
from stuck import EXPECTED, STUCK

import safepoint as sp

V8 = "v8::internal::"
ATOMICS = [*SLEEP, f"{V8}FutexEmulation::WaitSync"]
TIMED = ["pthread_cond_timedwait", "v8::base::ConditionVariable::WaitFor", ATOMICS[-1]]
WORKER = ["Builtins_JSEntry", "node::worker::Worker::Run", "start_thread"]
LIBUV = ["worker", "start_thread"]
REQUEST = [*JS[:2], "node::InternalMakeCallback", "uv__read", *EVENT_LOOP[1:]]


def dump(name):
    return (STUCK / f"{name}.gdb.txt").read_text("utf-8")


@pytest.mark.parametrize("name", EXPECTED)
def test_one_dump_decides_all_but_a_spin_and_two_decide_that(name):
    kind = EXPECTED[name]["kind"].replace("idle", "none")

    assert finding(dump(name))[0] == kind.replace("spinning", "incomplete")
    assert finding(dump(name) * 2)[0] == kind


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("regexp-backtracking", "is matching a regular expression"),
        ("gc-thrashing", "is collecting garbage"),
        ("microtask-loop", "is running microtasks"),
        ("huge-sort", "is sorting"),
        ("pool-exhausted", "libuv's pool of 4"),
        ("loader-hook", "loader hook"),
        ("atomics-mutex-cycle", "waits for an Atomics.Mutex"),
        ("exit-worker-pending-fs", "a Worker to exit.*its pending requests.*uv__fs_open"),
        ("turbofan-drain", "fill the pool"),
    ],
)
def test_it_says_what_is_seen(name, words):
    assert re.search(words, " ".join(str(sp.diagnose(text=dump(name))).split()))


CONSTRUCTED = {
    "a wait with a deadline": ([[*TIMED, *JS], IDLE_WORKER], "incomplete"),
    "a Worker that will time out": ([[*ATOMICS, *JS], [*TIMED, *WORKER]], "stall"),
    "a Worker that is working": ([[*ATOMICS, *JS], WORKER], "stall"),
    "a Worker that is starting": ([[*ATOMICS, *JS], ["memset", "start_thread"]], "stall"),
    "a Worker in generated code": ([EVENT_LOOP, ["??", "??"]], "incomplete"),
    "a Worker that is being ended": (
        [["pthread_join", "node::worker::Worker::JoinThread", *JS], [*ATOMICS, *WORKER]],
        "incomplete",
    ),
    "only a Worker": ([[*ATOMICS, *WORKER]], "incomplete"),
    "a pool with a thread free": (
        [EVENT_LOOP, ["read", "uv__fs_work", *LIBUV], [*SLEEP, "uv_cond_wait", *LIBUV]],
        "none",
    ),
    "a pool that is all at work": ([EVENT_LOOP, *[["deflate", *LIBUV]] * 4], "incomplete"),
}


@pytest.mark.parametrize("case", CONSTRUCTED)
def test_a_verdict_needs_its_evidence(case):
    stacks, expected = CONSTRUCTED[case]

    assert finding(gdb(*stacks))[0] == expected


def test_a_crash_is_not_taken_for_work():
    assert "a crash" in sp.diagnose(text=gdb(["raise", "abort", *JS], IDLE_WORKER)).summary


def test_a_wait_in_atomics_is_no_deadlock_if_a_thread_or_a_frame_may_be_missing():
    whole = gdb([*ATOMICS, *JS], IDLE_WORKER)

    assert finding(whole)[0] == "deadlock"
    assert finding(whole.partition("\n")[2])[0] == "incomplete"
    assert finding(re.sub(r"#1 .*\n", "", whole))[0] == "incomplete"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (["a", *JS], ["b", *JS], "spinning"),
        (["a", *REQUEST], ["b", *REQUEST], "incomplete"),
        (["a", *REQUEST], EVENT_LOOP, "none"),
        (EVENT_LOOP, ["a", *REQUEST], "incomplete"),
        (["read", "node::fs::Read", *JS], EVENT_LOOP, "none"),
        ([*TIMED, *JS], [*TIMED, *JS], "blocked"),
    ],
)
def test_two_dumps_of_one_process_are_compared(first, second, expected):
    found = sp.diagnose(text=gdb(first, IDLE_WORKER) + "\n" + gdb(second, IDLE_WORKER))

    assert found.diagnosis == expected
    assert found.advice[-1] == "The text holds 2 dumps. This compares numbers 1, 2."


@pytest.mark.parametrize("name", ["node26-drain.lldb", "node26-drain.gdb", "node26-drain.eu-stack"])
def test_each_tools_dumps_are_known_to_be_of_one_process(name):
    once, twice = (sp.diagnose(text=recorded(name) * count) for count in (1, 2))

    assert (twice.threads, twice.advice[-1][-13:]) == (once.threads, "numbers 1, 2.")


def test_a_thread_that_was_shown_before_the_listing_makes_no_second_dump():
    listing = gdb(EVENT_LOOP, IDLE_WORKER)
    first = "\n".join(listing.split("\n\n")[1:2])

    found = sp.diagnose(text=f"{first}\n{listing}")

    assert (found.diagnosis, len(found.threads), found.advice) == ("none", 2, ())


def test_a_second_dump_can_clear_threads_that_had_been_notified():
    both = gdb([*ATOMICS, *JS], [*ATOMICS, *WORKER])

    assert finding(f"{both}\n{both}")[0] == "deadlock"
    assert finding(f"{both}\n{gdb(EVENT_LOOP, [*ATOMICS, *WORKER])}")[0] == "none"


def test_another_programs_workers_are_not_libuvs():
    found = sp.diagnose(text=gdb([*SLEEP, "main"], *[["read", *LIBUV]] * 4))

    assert (found.diagnosis, "libuv" in str(found)) == ("incomplete", False)


SAVED = {
    "safepoint_dump": 1,
    "pid": 7,
    "patience": 1,
    "threads": [
        {
            "tid": 7,
            "held": 1,
            "busy": 1,
            "samples": [
                {"native": JS, "javascript": [{"function": "\x1b[2Jf", "file": "a\nb", "line": 3}]}
            ],
        }
    ],
}


def test_a_saved_dump_may_sit_in_a_log_and_its_names_stay_text():
    found = sp.diagnose(text=f"output\r\n{json.dumps(SAVED, indent=1)}\r\nmore")

    assert (found.diagnosis, found.function) == ("spinning", "\x1b[2Jf")
    assert sp.diagnose(text=json.dumps(SAVED, sort_keys=True)) == found
    assert "  at \\x1b[2Jf (a\\nb:3)" in str(found)
    assert str(found).replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("held", "asleep", "expected"), [(1, 0, "spinning"), (1, 1, "incomplete"), (0, 0, "none")]
)
def test_a_live_thread_with_no_names_is_healthy_only_if_it_advances(held, asleep, expected):
    thread = {"tid": 7, "held": held, "asleep": asleep, "samples": [{"native": ["??"]}]}

    assert finding(json.dumps(SAVED | {"node": "24.1.0", "threads": [thread]}))[0] == expected


def test_a_nameless_thread_that_is_blocked_may_be_the_pool():
    main = {"tid": 7, "samples": [{"native": EVENT_LOOP}]}
    sample = {"native": ["open", "??", "start_thread"], "call": "opening fifo"}
    other = {"tid": 8, "held": 1, "asleep": 1, "samples": [sample]}

    assert finding(json.dumps(SAVED | {"threads": [main, other]}))[0] == "incomplete"


@pytest.mark.parametrize(
    "text",
    [json.dumps(SAVED)[:-9], json.dumps(SAVED | {"safepoint_dump": 2}), '{"safepoint_dump": 1}'],
)
def test_a_damaged_saved_dump_is_named(text):
    with pytest.raises(sp.InputError, match="saved dump is damaged"):
        sp.diagnose(text=text)
