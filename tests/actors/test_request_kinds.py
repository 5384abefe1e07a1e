import pytest

import safepoint as sp
from safepoint.actors.compiler import CompilerPool, Compilers
from safepoint.actors.compiler.outline import OutlineCompiler, freeze
from safepoint.actors.objects import Heap
from safepoint.protocol.collection_barrier import CollectionBarrier
from safepoint.protocol.requested_gc import (
    AwaitCollectionOfKind,
    ResumeThreadsAwaitingKind,
    TryRequestGCKind,
)

BOTH = CollectionBarrier(collection_requested=True, last_resort_requested=True)


def test_main_is_alerted_unless_that_kind_or_a_higher_one_is_pending():
    major, last_resort = TryRequestGCKind("", "major"), TryRequestGCKind("", "last resort")
    after_major, first = major.rule(CollectionBarrier())

    assert first
    assert major.rule(after_major) == (after_major, False)
    assert last_resort.rule(after_major) == (BOTH, True)
    assert major.rule(CollectionBarrier(last_resort_requested=True)) == (BOTH, False)


@pytest.mark.parametrize(
    ("collection", "woken"), [("major", ["major"]), ("last resort", ["major", "last resort"])]
)
def test_a_collection_wakes_its_own_kind_and_lower(collection, woken):
    barrier, _ = ResumeThreadsAwaitingKind("", collection).rule(BOTH)

    assert woken == [
        kind for kind in ("major", "last resort") if AwaitCollectionOfKind("", kind).rule(barrier)
    ]


@pytest.mark.parametrize(("node", "posted"), [(24, False), (26, True)])
def test_only_node_26_posts_a_task_to_a_parked_main(node, posted):
    def scenario(isolate):
        @isolate.background(started=False)
        async def requester(thread):
            async with thread.unparked():
                return await thread.collect()

        @isolate.main
        async def main(thread):
            async with thread.parked():
                await thread.start(requester)
                await thread.join(requester)
            return await thread.run_foreground_task()

    assert sp.run(scenario, node=node).returns == {"main": posted, "requester": False}


@pytest.mark.parametrize("node", [24, "next"])
@pytest.mark.parametrize("route", ["poll", "handle_interrupts", "run_foreground_tasks"])
def test_the_interrupt_and_the_task_always_serve_both_kinds(node, route):
    def scenario(isolate):
        finished = isolate.semaphore("finished")

        async def requester(thread, reason):
            async with thread.unparked():
                await thread.collect(reason)
            await thread.release(finished)

        isolate.background(requester, "allocation failure")
        isolate.background(requester, "last resort")

        @isolate.main
        async def main(thread):
            for _ in range(2):
                while not await thread.acquire(finished, timeout=0):
                    await getattr(thread, route)()

    # A major collection that is under way clears the bit which a last-resort request has just set.
    lost = (node, route) == ("next", "poll")
    assert sp.check(scenario, node=node).verdict == ("livelock" if lost else "ok")


@pytest.mark.parametrize(("node", "verdict"), [(24, "ok"), (26, "livelock")])
def test_a_cancelled_request_makes_park_spin_in_node_26(node, verdict):
    def scenario(isolate):
        @isolate.background
        async def requester(thread):
            async with thread.unparked():
                await thread.collect()

        @isolate.main
        async def main(thread):
            with thread.ignore_local_gc_requests():
                await thread.park()
                await thread.unpark()
            await thread.parked_join(requester)

    assert sp.check(scenario, node=node).verdict == verdict


@pytest.mark.parametrize(
    ("node", "ending", "verdict"),
    [
        (24, "flush", "ok"),
        (24, "tear_down", "ok"),
        (26, "flush", "deadlock"),
        (26, "tear_down", "ok"),
    ],
)
def test_waiting_for_two_jobs_that_both_need_a_collection(node, ending, verdict):
    def scenario(isolate):
        pool = CompilerPool(isolate, {"maglev": OutlineCompiler}, 2, allocation_fails=True)

        @isolate.main
        async def main(thread):
            heap = Heap(thread)
            compilers = Compilers(pool, heap)
            for name in "fg":
                await compilers.compile(heap.new_function(name), "maglev", freeze(heap, []))
            await getattr(compilers, ending)()

    assert sp.check(scenario, node=node).verdict == verdict
