"""Handles and raw pointers to an object of the shared space, used from a client isolate."""

import pytest

import safepoint as sp


def client_holds_pointers(isolate, *, collects: str, through: str):
    client = isolate.add_client("client")
    objects = {
        "shared": isolate.variable("object", 1, on_heap=True, shared=True),
        "own": client.variable("object", 2, on_heap=True),
    }

    @isolate.main
    async def owner(thread):
        if collects == "shared":
            await thread.collect()

    @client.main
    async def user(thread):
        async with thread.handle_scope():
            pointers = {}
            for name, variable in objects.items():
                pointers[name] = await thread.dereference(await thread.local_handle(variable))
            await (thread.collect() if collects == "own" else thread.poll())
            assert await thread.read_through(pointers[through]) == 1 + (through == "own")


@pytest.mark.parametrize("through", ["shared", "own"])
@pytest.mark.parametrize("collects", ["shared", "own", "nobody"])
def test_a_pointer_goes_stale_only_when_its_own_heap_is_collected(collects, through):
    result = sp.check(client_holds_pointers, params={"collects": collects, "through": through})

    assert result.verdict == ("invariant" if collects == through else "ok")
    assert result.ok or "is stale" in result.explanation
