"""Memory orders, properties and daemons mean the same on a loop as under a seed."""

import anyio
import pytest

import safepoint as sp

pytestmark = pytest.mark.anyio


def message_passing(isolate, order):
    data = isolate.variable("data", 0, atomic=True)
    flag = isolate.variable("flag", 0, atomic=True)

    @isolate.background
    async def writer(thread):
        await thread.write(data, 1, order="relaxed")
        await thread.write(flag, 1, order="release" if order == "acquire" else order)

    @isolate.background
    async def reader(thread):
        await thread.wait_until(flag, 1, order=order)
        assert await thread.read(data, order="relaxed") == 1


@pytest.mark.parametrize(
    ("order", "verdicts"), [("relaxed", {"ok", "invariant"}), ("acquire", {"ok"})]
)
async def test_a_read_may_be_stale_unless_it_is_ordered(order, verdicts, tmp_path):
    found = set()
    for seed in range(8):
        trace = tmp_path / f"{seed}.jsonl"
        result = await sp.run_live(message_passing, seed, params={"order": order}, trace=trace)
        assert sp.replay(trace, message_passing).verdict == result.verdict
        found.add(result.verdict)

    assert found == verdicts


@pytest.mark.parametrize(
    ("when", "forbidden", "verdict"),
    [
        ("always", 0, "invariant"),
        ("always", 1, "invariant"),
        ("always", 3, "ok"),
        ("at_end", 1, "ok"),
        ("at_end", 2, "invariant"),
    ],
)
async def test_properties_are_checked(when, forbidden, verdict, tmp_path):
    def counting(isolate):
        count = isolate.variable("count", 0)
        getattr(isolate, when)(lambda state: state[count] != forbidden)

        @isolate.main
        async def main(thread):
            await thread.write(count, 1)
            await thread.write(count, 2)

    result = await sp.run_live(counting, trace=tmp_path / "t.jsonl")

    assert result.verdict == sp.replay(tmp_path / "t.jsonl", counting).verdict == verdict


@pytest.mark.parametrize("shuffle", [False, True])
async def test_a_daemon_is_not_waited_for_unless_a_thread_waits_for_it(shuffle, tmp_path):
    async with sp.live(trace=tmp_path / "t.jsonl", shuffle=shuffle) as isolate:
        count = isolate.variable("count", 0, atomic=True)

        async def counter(thread):
            while True:
                await thread.fetch_add(count, 1)

        isolate.background(counter, daemon=True)
        isolate.background(lambda thread: anyio.sleep_forever(), daemon=True)
        isolate.background(lambda thread: thread.wait_until(count, lambda value: value > 20))

    assert isolate.value_of(count) > 20
    assert sp.replay(tmp_path / "t.jsonl").ok


def test_a_script_chooses_how_stale_a_read_is():
    with sp.script(message_passing, params={"order": "relaxed"}, expect="invariant") as script:
        script.join("writer")
        script.step("reader")

        assert script.step("reader", choice=1)["reply"] == 0
