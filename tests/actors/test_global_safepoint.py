import pytest

import safepoint as sp


def interrupt(isolate, *, clients: int = 4, checks_interrupts: bool = True):
    """V8's test of that name: isolates spin in JavaScript, and are terminated in a safepoint."""
    started = isolate.semaphore("started")

    async def spin(thread, terminate):
        await thread.release(started)
        while not checks_interrupts:
            await thread.pause_point("back edge")
        while terminate.name not in await thread.handle_interrupts():
            pass

    async def terminate_execution(thread):
        pass

    isolates = [isolate.add_client(f"client-{n}") for n in range(clients)]
    requests = [client.task(terminate_execution) for client in isolates]
    threads = [client.main(spin, task) for client, task in zip(isolates, requests, strict=True)]

    @isolate.main
    async def main(thread):
        for _ in threads:
            await thread.parked_acquire(started)
        async with thread.global_safepoint_scope():
            for request in requests:
                await thread.request_interrupt(request)
        for client in threads:
            await thread.parked_join(client)


def test_the_interrupt_stops_four_spinning_isolates():
    result = sp.check(interrupt)

    assert (result.verdict, result.exhaustive) == ("ok", True)


def test_without_interrupt_checks_they_never_stop():
    params = {"clients": 1, "checks_interrupts": False}

    assert sp.check(interrupt, params=params).verdict == "livelock"


@pytest.mark.parametrize(
    ("scope", "verdict"), [("global_safepoint_scope", "ok"), ("safepoint_scope", "race")]
)
@pytest.mark.parametrize("initiator", [0, 1])
def test_only_a_global_safepoint_excludes_another_isolates_threads(scope, verdict, initiator):
    def scenario(isolate):
        isolates = [isolate, isolate.add_client("client")]
        shared = isolate.variable("shared", 0, on_heap=True, shared=True)

        @isolates[initiator].main
        async def stopper(thread):
            async with getattr(thread, scope)():
                await thread.write(shared, 1)

        @isolates[1 - initiator].background
        async def compiler(thread):
            async with thread.unparked():
                await thread.read(shared)

        @isolates[1 - initiator].main
        async def other(thread):
            await thread.read(shared)
            await thread.collect()

    assert sp.check(scenario).verdict == verdict


@pytest.mark.parametrize(
    ("outer", "inner", "verdict"),
    [
        ("global_safepoint_scope", "global_safepoint_scope", "ok"),
        ("global_safepoint_scope", "safepoint_scope", "ok"),
        ("safepoint_scope", "global_safepoint_scope", "invariant"),
    ],
)
def test_anything_nests_in_a_global_safepoint_but_it_nests_in_no_local_one(outer, inner, verdict):
    def scenario(isolate):
        isolate.add_client("client").main(lambda thread: thread.poll())

        @isolate.main
        async def main(thread):
            async with getattr(thread, outer)(), getattr(thread, inner)():
                await thread.access_heap()

    assert sp.check(scenario).verdict == verdict


@pytest.mark.parametrize(("collector", "verdict"), [(0, "deadlock"), (1, "ok")])
def test_only_the_shared_space_isolates_collection_stops_the_others(collector, verdict):
    def scenario(isolate):
        isolates, done = [isolate, isolate.add_client("client")], isolate.semaphore("done")
        isolates[1 - collector].main(lambda thread: thread.acquire(done))

        @isolates[collector].main
        async def main(thread):
            await thread.collect()
            await thread.release(done)

    assert sp.check(scenario).verdict == verdict


@pytest.mark.parametrize("node", [24, 26])
@pytest.mark.parametrize(("join", "verdict"), [("parked_join", "ok"), ("join", "deadlock")])
def test_a_client_asks_for_a_shared_collection_as_a_background_thread_does(node, join, verdict):
    def scenario(isolate):
        client = isolate.add_client("client").main(lambda thread: thread.collect_shared())
        isolate.main(lambda thread: getattr(thread, join)(client))

    result = sp.check(scenario, node=node)

    assert result.verdict == verdict
    assert not result.ok or result.outcomes == 2  # Refused if main is Parked; otherwise served.


def test_a_client_is_stopped_for_exactly_as_long_as_it_is_attached():
    def scenario(isolate, *, late: bool):
        shared = isolate.variable("shared", 0)

        @isolate.add_client("client", attached=False).main
        async def client(thread):
            await thread.attach_client()
            await thread.read(shared)
            await thread.detach_client()
            if late:
                await thread.read(shared)

        @isolate.main
        async def main(thread):
            async with thread.global_safepoint_scope():
                await thread.write(shared, 1)

    assert sp.check(scenario, params={"late": False}).verdict == "ok"
    assert sp.check(scenario, params={"late": True}).verdict == "race"


def test_a_background_thread_cannot_start_one():
    def scenario(isolate):
        @isolate.add_client("client").background
        async def compiler(thread):
            async with thread.unparked(), thread.global_safepoint_scope():
                pass

    assert sp.run(scenario).verdict == "state"
