import pytest

import safepoint as sp


def handshake(isolate, *, waiters=1, notify="notify_all", test="while", spurious=True):
    mutex = isolate.mutex("mutex")
    changed = isolate.condition_variable("changed", mutex, spurious=spurious)
    ready = isolate.variable("ready", False)

    async def waiter(thread):
        async with thread.lock(mutex):
            if test == "never" or not await thread.read(ready):
                await thread.wait(changed)
            while test == "while" and not await thread.read(ready):
                await thread.wait(changed)
            await thread.check(await thread.read(ready), "woke too early")

    for _ in range(waiters):
        isolate.background(waiter)

    @isolate.main
    async def main(thread):
        async with thread.lock(mutex):
            await thread.write(ready, True)
            await getattr(thread, notify)(changed)


@pytest.mark.parametrize(
    ("params", "verdict"),
    [
        ({"waiters": 2}, "ok"),
        ({"notify": "notify_one"}, "ok"),
        ({"notify": "notify_one", "waiters": 2}, "deadlock"),
        ({"test": "if"}, "invariant"),
        ({"test": "if", "spurious": False}, "ok"),
        ({"test": "never", "spurious": False}, "deadlock"),
    ],
)
def test_the_classic_mistakes_with_a_condition_are_found(params, verdict):
    assert sp.check(handshake, params=params).verdict == verdict


def sleep_across_a_collection(isolate, *, wait: str):
    mutex = isolate.mutex("mutex")
    condition = isolate.condition_variable("condition", mutex)
    semaphore = isolate.semaphore("semaphore")
    done = isolate.variable("done", False, atomic=True)

    @isolate.background
    async def sleeper(thread):
        async with thread.unparked(), thread.parked_lock(mutex):
            while not await thread.read(done):
                await getattr(thread, wait)(condition if wait.endswith("wait") else semaphore)

    @isolate.main
    async def main(thread):
        await thread.collect()
        await thread.write(done, True)
        await thread.release(semaphore)
        async with thread.parked_lock(mutex):
            await thread.notify_one(condition)


@pytest.mark.parametrize("wait", ["wait", "acquire"])
def test_only_the_parking_form_lets_a_collection_happen(wait):
    assert sp.check(sleep_across_a_collection, params={"wait": wait}).verdict == "deadlock"
    assert sp.check(sleep_across_a_collection, params={"wait": f"parked_{wait}"}).verdict == "ok"


@pytest.mark.parametrize("wait", ["wait", "parked_wait", "acquire", "parked_acquire"])
@pytest.mark.parametrize("signalled", [False, True])
def test_a_timed_wait_may_always_time_out_and_succeeds_only_if_signalled(wait, signalled):
    def scenario(isolate):
        mutex = isolate.mutex("mutex")
        condition = isolate.condition_variable("condition", mutex, spurious=False)
        semaphore = isolate.semaphore("semaphore")

        @isolate.background
        async def signaller(thread):
            if signalled:
                await thread.notify_one(condition)
                await thread.release(semaphore)

        @isolate.main
        async def main(thread):
            async with thread.lock(mutex):
                target = condition if wait.endswith("wait") else semaphore
                result = await getattr(thread, wait)(target, timeout=1)
            await thread.check(signalled or not result, "woken by nobody")
            return result

    result = sp.check(scenario)

    assert (result.verdict, result.outcomes) == ("ok", 1 + signalled)


@pytest.mark.parametrize(("count", "verdict"), [(0, "deadlock"), (1, "ok"), (2, "race")])
def test_a_semaphore_admits_as_many_threads_as_its_count(count, verdict):
    def scenario(isolate):
        semaphore, shared = isolate.semaphore("slots", count), isolate.variable("shared", 0)

        async def user(thread):
            await thread.acquire(semaphore)
            await thread.write(shared, 1)
            await thread.release(semaphore)

        isolate.background(user)
        isolate.background(user)

    assert sp.check(scenario).verdict == verdict


@pytest.mark.parametrize("spurious", [False, True])
def test_waiting_without_the_mutex_is_a_violation(spurious):
    def scenario(isolate):
        condition = isolate.condition_variable("c", isolate.mutex("m"), spurious=spurious)
        isolate.main(lambda thread: thread.wait(condition))

    assert sp.run(scenario).explanation == "main: only its owner unlocks a mutex"


@pytest.mark.parametrize(
    ("misuse", "text"),
    [
        (lambda i: i.semaphore("s", -1), "count of 0 or more"),
        (lambda i: i.condition_variable("c", i.mutex("m", True)), "not recursive"),
        (lambda i: i.main(lambda t, s: t.acquire(s, -1), i.semaphore("s")), "number of seconds"),
        (lambda i: i.main(lambda t, s: t.wait(s), i.semaphore("s")), "condition_variable"),
        (lambda i: i.worker_pool(0), "one worker or more"),
        (lambda i: i.worker_pool(drained="user_blocking"), "Did you mean 'user-blocking'"),
        (lambda i: i.main(lambda t: t.collect_shared()), "needs a shared heap"),
        (lambda i: [i.add_client("a"), i.add_isolate("a")], "isolate named 'a' already"),
    ],
)
def test_misuse_is_named(misuse, text):
    with pytest.raises(sp.InputError, match=text):
        sp.run(misuse)
