"""Each CHECK fires on the state that it forbids, and each rule gives V8's answer on a legal one."""

import pytest

from safepoint.protocol import collection_barrier as gc
from safepoint.protocol import heap, mutex, safepoint, thread_state
from safepoint.protocol.errors import Violation
from safepoint.protocol.message import own_messages
from safepoint.protocol.mutex import Hold
from safepoint.protocol.safepoint import Barrier, LocalHeaps
from safepoint.protocol.thread_state import ThreadState
from safepoint.traces.events import RESERVED

P, S, C = 1, 2, 4
WAITING = gc.CollectionBarrier(collection_requested=True, block_for_collection=True)
SHUT = gc.CollectionBarrier(True, True, False, True)


@pytest.mark.parametrize(
    ("message", "value", "answer"),
    [
        (thread_state.Park(""), 0, (P, 0)),
        (thread_state.Park(""), S, (S, S)),
        (thread_state.Park("", C), C, (P | C, C)),
        (thread_state.Park("", C), S | C, (S | C, S | C)),
        (thread_state.Unpark(""), P, (0, P)),
        (thread_state.Unpark(""), P | S, (P | S, P | S)),
        (thread_state.Unpark("", C), P | C, (C, P | C)),
        (thread_state.SetParked("", True), S | C, (P | S | C, S | C)),
        (thread_state.SetSafepointRequested("", False), P, (P | S, P)),
        (thread_state.ClearSafepointRequested("", True), P | S | C, (P | C, None)),
        (safepoint.Disarm(""), Barrier(True, 2), (Barrier(), None)),
        (safepoint.WaitUntilRunningThreadsInSafepoint("", 2), Barrier(True, 1), None),
        (safepoint.WaitInUnpark(""), Barrier(True), None),
        (safepoint.WaitInUnpark(""), Barrier(), (Barrier(), None)),
        (safepoint.AddLocalHeap("", "b"), LocalHeaps(("a",)), (LocalHeaps(("b", "a")), None)),
        (gc.TryRequestGC(""), SHUT, (SHUT, False)),
        (gc.BlockForCollection(""), gc.CollectionBarrier(), (gc.CollectionBarrier(), None)),
        (gc.BlockForCollection(""), WAITING, (WAITING, False)),
        (gc.AwaitCollection(""), WAITING, None),
        (gc.AwaitCollection(""), SHUT, (SHUT, False)),
        (mutex.Lock("", "a", True), Hold("a", 1, True), (Hold("a", 2, True), None)),
        (mutex.Lock("", "a", False), Hold("a", 1, False), None),
        (mutex.Lock("", "a", True), Hold("a", 1, False), None),
        (mutex.Lock("", "b", True), Hold("a", 1, True), None),
    ],
)
def test_a_legal_step_gives_v8s_answer(message, value, answer):
    assert message.rule(value) == answer


@pytest.mark.parametrize(
    ("message", "value", "verdict"),
    [
        (thread_state.Park(""), P, "state"),
        (thread_state.Unpark(""), 0, "state"),
        (thread_state.SetParked("", False), P | S, "invariant"),
        (thread_state.SetParked("", False), 0, "invariant"),
        (thread_state.SetParked("", False), S | C, "invariant"),
        (thread_state.SetSafepointRequested("", False), S, "invariant"),
        (thread_state.SetSafepointRequested("", False), C, "invariant"),
        (thread_state.ClearSafepointRequested("", False), S, "invariant"),
        (thread_state.ClearSafepointRequested("", False), P, "invariant"),
        (thread_state.ClearCollectionRequested(""), P | C, "invariant"),
        (safepoint.Arm(""), Barrier(True), "invariant"),
        (safepoint.Disarm(""), Barrier(), "invariant"),
        (safepoint.NotifyPark(""), Barrier(), "invariant"),
        (safepoint.NotifyStopped(""), Barrier(), "invariant"),
        (safepoint.WaitUntilRunningThreadsInSafepoint("", 0), Barrier(), "invariant"),
        (safepoint.WaitUntilRunningThreadsInSafepoint("", 1), Barrier(True, 2), "invariant"),
        (safepoint.AddLocalHeap("", "b"), LocalHeaps(("a",), 1), "invariant"),
        (safepoint.RemoveLocalHeap("", "a", False), LocalHeaps(("a",)), "state"),
        (mutex.TryLock("", "a", False, True), None, "state"),
        (mutex.Unlock("", "b"), Hold("a", 1, False), "invariant"),
        (heap.AccessHeap("", False), heap.Heap(collecting=True), "invariant"),
        (heap.AccessHeap("", True), heap.Heap(), "state"),
    ],
)
def test_an_illegal_step_is_a_violation(message, value, verdict):
    with pytest.raises(Violation) as caught:
        message.rule(value)

    assert caught.value.verdict == verdict


def test_no_message_has_a_field_that_a_logging_pipeline_would_overwrite():
    fields = {field for kind in own_messages().values() for field in kind.__struct_fields__}

    assert fields & RESERVED == set()


def test_a_state_reads_as_v8_names_it():
    assert [str(ThreadState(n)) for n in (0, P | S, C)] == [
        "Running",
        "Parked+SafepointRequested",
        "Running+CollectionRequested",
    ]
