"""Handles and raw pointers. The first tests restate V8's own."""

import pytest
from schedules import proved, verdicts

import safepoint as sp


def across_a_collection(body):
    def scenario(isolate):
        number = isolate.variable("number", 42, on_heap=True)
        isolate.background(body, number, isolate.persistent_handles("handles"))

        @isolate.main
        async def main(thread):
            await thread.collect()

    return scenario


def test_local_handles_survive_a_collection():
    async def worker(thread, number, container):
        async with thread.unparked(), thread.handle_scope():
            handles = [await thread.local_handle(number) for _ in range(3)]
            async with thread.parked():
                pass
            assert [await thread.read_through(handle) for handle in handles] == [42] * 3

    proved(across_a_collection(worker))


def test_persistent_handles_pass_between_threads_in_their_container():
    def scenario(isolate):
        number = isolate.variable("number", 42, on_heap=True)
        container = isolate.persistent_handles("handles")

        @isolate.background(started=False)
        async def worker(thread, given):
            async with thread.attached(container), thread.unparked(), thread.handle_scope():
                own = await thread.persistent_handle(container, given)
                local = await thread.local_handle(given)
                await thread.poll()
                assert [await thread.read_through(h) for h in (given, own, local)] == [42] * 3

        @isolate.main
        async def main(thread):
            await thread.start(worker, await thread.persistent_handle(container, number))
            await thread.collect()
            await thread.join(worker)
            async with thread.handle_scope():
                again = await thread.persistent_handle(container, await thread.local_handle(number))
            assert await thread.read_through(again) == 42

    proved(scenario)


def test_a_raw_pointer_is_good_until_the_thread_lets_a_collection_in():
    async def careful(thread, number, container):
        async with thread.unparked(), thread.handle_scope():
            handle = await thread.local_handle(number)
            await thread.read_through(await thread.dereference(handle))
            await thread.poll()
            await thread.write_through(await thread.dereference(handle), 43)

    proved(across_a_collection(careful))


@pytest.mark.parametrize("takes_another", [False, True])
def test_a_raw_pointer_kept_across_a_poll_goes_stale(takes_another):
    async def careless(thread, number, container):
        async with thread.unparked(), thread.handle_scope():
            handle = await thread.local_handle(number)
            pointer = await thread.dereference(handle)
            await thread.poll()
            if takes_another:
                await thread.dereference(handle)
            await thread.read_through(pointer)

    assert verdicts(across_a_collection(careless), 100) == {"ok", "invariant"}
    assert "is stale" in sp.check(across_a_collection(careless)).explanation


async def while_disallowed(thread, number, container):
    async with thread.unparked(), thread.handle_scope():
        handle = await thread.local_handle(number)
        with thread.disallow_handle_dereference():
            await thread.read_through(handle)


async def while_parked(thread, number, container):
    async with thread.unparked(), thread.handle_scope():
        handle = await thread.local_handle(number)
        async with thread.parked():
            await thread.dereference(handle)


async def while_detached(thread, number, container):
    async with thread.unparked():
        await thread.read_through(await thread.persistent_handle(container, number))


async def after_its_scope(thread, number, container):
    async with thread.unparked():
        async with thread.handle_scope():
            handle = await thread.local_handle(number)
        async with thread.handle_scope():
            await thread.read_through(handle)


async def after_destruction(thread, number, container):
    async with thread.unparked():
        handle = await thread.persistent_handle(container, number)
        await thread.destroy(container)
        await thread.read_through(handle)


async def scope_while_parked(thread, number, container):
    async with thread.handle_scope():
        pass


async def added_while_parked(thread, number, container):
    async with thread.attached(container):
        await thread.persistent_handle(container, number)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (while_disallowed, "DisallowHandleDereference"),
        (while_parked, "Parked thread must not dereference"),
        (while_detached, "only while its container is attached"),
        (after_its_scope, "outlived"),
        (after_destruction, "destroyed"),
        (scope_while_parked, "opened while Running"),
        (added_while_parked, "while Running, adds"),
    ],
)
def test_a_handle_that_is_misused_is_a_violation(body, cause):
    assert cause in sp.run(across_a_collection(body)).explanation


def test_an_object_that_never_moves_may_be_dereferenced_while_parked():
    def scenario(isolate):
        root = isolate.variable("undefined", None)
        isolate.background(while_parked, root, None)

    proved(scenario)
