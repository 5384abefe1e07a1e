"""V8's tests of concurrent transition arrays: a worker searches while main inserts."""

import pytest

import safepoint as sp
from safepoint.actors.compiler.reader import HeapReader
from safepoint.actors.objects import Heap
from safepoint.protocol.objects import Ref


def searching(existing, inserted, wanted):
    @sp.scenario
    def scenario(isolate):
        @isolate.background(started=False)
        async def worker(thread, root):
            async with thread.unparked():
                return await HeapReader(thread).search_transition(root, wanted)

        @isolate.main
        async def main(thread):
            heap = Heap(thread)
            root = heap.empty_object_map
            for name in existing:
                await heap.set(heap.new_object(), name, 1)
            before, ref = root.transition_array, heap.ref(root)
            await heap.mirror.publish()
            heap.mirror.readers = 1
            await thread.start(worker, ref)
            for name in inserted:
                await heap.set(heap.new_object(), name, 1)
            for name in existing + inserted:
                assert [field.name for field in root.transitions[name].descriptors] == [name]
            if root.transition_array is None:
                return "no array"
            return "same array" if root.transition_array is before else "new array"

    return scenario


@pytest.mark.parametrize(
    ("existing", "inserted", "wanted", "found", "storage"),
    [
        pytest.param("ab", "", "a", True, "same array", id="FullFieldTransitions_OnlySearch"),
        pytest.param("ab", "c", "a", True, "new array", id="FullFieldTransitions"),
        pytest.param("a", "b", "a", True, "new array", id="WeakRefToFullFieldTransitions"),
        pytest.param("abc", "d", "a", True, "same array", id="FullFieldTransitions_withSlack"),
        pytest.param("", "a", "b", False, "no array", id="UninitializedToFullFieldTransitions"),
        pytest.param("abcd", "ef", "b", True, "new array", id="BackgroundSearchOldPointer"),
    ],
)
def test_both_threads_find_the_right_target(existing, inserted, wanted, found, storage):
    target = Ref(f"map:Object{{{wanted}}}") if found else None
    for seed in range(40):
        result = sp.run(searching(existing, inserted, wanted), seed=seed)
        assert (result.verdict, result.returns) == ("ok", {"main": storage, "worker": target})


def test_a_transition_that_is_being_inserted_is_found_or_not_yet():
    runs = [sp.run(searching("abc", "d", "d"), seed=seed) for seed in range(200)]
    assert {run.returns["worker"] for run in runs} == {None, Ref("map:Object{d}")}


def test_insertion_in_place_tears_a_search_if_main_takes_no_lock(monkeypatch):
    monkeypatch.setattr(Heap, "hold", lambda heap, mutex, hold=Heap.hold: hold(Heap(None), mutex))
    runs = [sp.run(searching("abc", "d", "a"), seed=seed) for seed in range(400)]
    assert any("half-inserted" in run.explanation for run in runs)
