"""A seed decides the order of a live run, on the user's own loop."""

import anyio
import pytest
from live_checks import assert_replays

import safepoint as sp

pytestmark = pytest.mark.anyio


async def together(*jobs):
    async with anyio.create_task_group() as tasks:
        for job in jobs:
            tasks.start_soon(*job)


async def three_by_three(**options):
    order = []

    async def work(name):
        async with isolate.attach(name) as thread:
            for _ in range(3):
                await thread.pause_point("step")
                order.append(name)

    async with sp.live(**options) as isolate:
        await together((work, "a"), (work, "b"), (work, "c"))
    return "".join(order)


@pytest.mark.parametrize("shuffle", [True, "random", "pos"])
async def test_fifty_seeds_give_many_orders(shuffle):
    orders = {await three_by_three(seed=seed, shuffle=shuffle) for seed in range(50)}

    assert len(orders) >= 25


async def test_by_priority_each_task_is_sometimes_wholly_first():
    orders = {await three_by_three(seed=seed, shuffle="pct") for seed in range(30)}

    assert {order[:3] for order in orders} >= {"aaa", "bbb", "ccc"}


async def test_an_unknown_strategy_is_refused():
    with pytest.raises(sp.InputError, match="Did you mean 'random'"):
        sp.live(shuffle="randon")


async def busy_service(seed):
    """Tasks that meet at the user's own lock, queue and event, and at a safepoint."""
    lock, go, seen = anyio.Lock(), anyio.Event(), []
    send, receive = anyio.create_memory_object_stream(1)

    async def worker(name):
        async with isolate.attach(name) as thread:
            await go.wait()
            seen.append(name)
            async with lock, thread.unparked():
                seen.append((name, await thread.choose(3)))
            await send.send(name)

    async def main():
        async with isolate.attach(main=True) as thread:
            await thread.pause_point("ready")
            go.set()
            await thread.collect()
            seen.extend([await receive.receive() for _ in "abc"])

    with send, receive:
        async with sp.live(seed=seed, shuffle=True) as isolate:
            await together((main,), *((worker, name) for name in "abc"))
            result = await isolate.finish()
    return result, (*seen, *((e["actor"], e["event"]) for e in isolate.events))


async def test_the_same_seed_gives_the_same_run():
    runs = set()
    for seed in range(15):
        (result, first), (_, second) = await busy_service(seed), await busy_service(seed)
        assert result.ok
        assert first == second
        runs.add(first)
    assert_replays(result)

    assert len(runs) == 15


async def test_trio_shuffles_its_tasks_again_afterwards(anyio_backend):
    async def first_to_run():
        names = []

        async def note(name):
            names.append(name)

        await together((note, "a"), (note, "b"))
        return names[0]

    async with sp.live(shuffle=True):
        assert {await first_to_run() for _ in range(40)} == {"a"}

    assert len({await first_to_run() for _ in range(40)}) == 1 + (anyio_backend == "trio")


async def test_the_users_own_awaits_interleave_too():
    """No message comes between the check and the act."""

    async def claims(seed):
        owners = []

        async def claim(name):
            async with isolate.attach(name) as thread:
                await thread.pause_point("begin")
                await thread.pause_point("go on")
                if not owners:
                    await anyio.lowlevel.checkpoint()
                    await anyio.lowlevel.checkpoint()
                    owners.append(name)

        async with sp.live(seed=seed, shuffle=True) as isolate:
            isolate.background(lambda thread: claim("a"))
            isolate.background(lambda thread: claim("b"))
        return len(owners)

    assert {await claims(seed) for seed in range(60)} == {1, 2}


@pytest.mark.parametrize("shuffle", ["random", "pct", "pos", "level"])
async def test_nothing_that_spins_starves_the_rest(shuffle):
    for seed in range(4):
        async with sp.live(seed=seed, shuffle=shuffle) as isolate:
            flag = isolate.variable("flag", False, atomic=True)

            async def spins_on_messages(thread, flag=flag):
                while not await thread.read(flag):
                    pass

            isolate.background(spins_on_messages)
            isolate.background(lambda thread, flag=flag: thread.write(flag, True))

        assert isolate.value_of(flag)


async def test_a_task_that_never_lets_the_loop_be_idle_stops_no_thread():
    async with sp.live(shuffle="pct", seed=1) as isolate:
        isolate.main(lambda thread: thread.collect())
        while not isolate.events.select("EndCollection"):
            await anyio.lowlevel.checkpoint()


async def test_a_hold_keeps_a_thread_back_whatever_the_seed():
    for seed in range(10):
        async with sp.live(seed=seed, shuffle=True) as isolate:
            sp.load("maglev")(isolate)
            isolate.hold("maglev", at="MaglevGraphBuilding")
            await isolate.wait_until_held("maglev")
            assert (await isolate.step("maglev"))["point"] == "MaglevGraphBuilding"
            assert isolate.is_held("maglev")
            isolate.resume()


async def test_a_deadlock_is_found_and_its_trace_replays():
    for seed in range(60):
        async with sp.live(seed=seed, shuffle=True, without=["parked-wait"]) as isolate:
            sp.load("stress")(isolate)
            result = await isolate.finish()
        if not result.ok:
            break

    assert (result.verdict, result.seed) == ("deadlock", seed)
    assert_replays(result)
