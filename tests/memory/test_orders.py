"""Memory orders as a user meets them: in each driver, in traces, and when they are misused."""

import json

import pytest

import safepoint as sp
from safepoint.traces.describe import describe


def publish(isolate, *, store: str = "release", load: str = "acquire", atomic: bool = False):
    data, ready = isolate.variable("data", 0, atomic), isolate.variable("ready", False, True)
    weak = "relaxed" if atomic else None

    @isolate.main
    async def main(thread):
        await thread.write(data, 1, order=weak)
        await thread.write(ready, True, order=store)

    @isolate.background
    async def reader(thread):
        await thread.wait_until(ready, True, order=load)
        assert await thread.read(data, order=weak) == 1, "stale"


def two_threads(first, second, **variables):
    def scenario(isolate):
        made = [isolate.variable(name, 0, atomic) for name, atomic in variables.items()]
        isolate.background(first, *made)
        isolate.background(second, *made)

    return scenario


async def nothing(thread, *variables):
    pass


def test_a_counterexample_says_which_write_was_read_and_which_was_missed():
    result = sp.check(publish, params={"store": "relaxed", "atomic": True})

    [note] = [event for event in result.events if event["event"] == "stale_access"]
    assert result.verdict == "invariant"
    assert describe(note) == "-- misses data = 1 (main, test_orders.py:17); sees 0 (initial)"


@pytest.mark.parametrize("orders", [{"store": "relaxed"}, {"load": "relaxed"}])
def test_a_race_is_found_in_any_run_although_its_accesses_are_far_apart(orders, tmp_path):
    trace = tmp_path / "race.jsonl"

    result = sp.run(publish, params=orders, trace=trace)

    assert result.explanation == (
        "data is not atomic, and nothing orders these two: main writes it at test_orders.py:17, "
        "and reader reads it at test_orders.py:23"
    )
    assert sp.replay(trace).verdict == sp.replay(trace, scenario=publish).verdict == "race"
    assert [race.variable for race in sp.analyze(trace).races] == ["data"]


def test_release_and_acquire_leave_no_race(tmp_path):
    assert sp.check(publish, trace=tmp_path / "ok.jsonl").exhaustive
    assert sp.analyze(tmp_path / "ok.jsonl").races == []


@pytest.mark.parametrize("fenced", [False, True])
def test_analysis_follows_fences(fenced, tmp_path):
    async def writer(thread, data, ready):
        await thread.write(data, 1)
        await thread.fence("release" if fenced else "acquire")
        await thread.write(ready, 1, order="relaxed")

    async def reader(thread, data, ready):
        await thread.wait_until(ready, 1, order="relaxed")
        await thread.fence("acquire")
        await thread.read(data)

    result = sp.run(two_threads(writer, reader, data=False, ready=True), trace=tmp_path / "t")

    assert (result.ok, not sp.analyze(tmp_path / "t").races) == (fenced, fenced)


@pytest.mark.anyio
async def test_the_live_driver_reads_stale_values_too():
    params = {"store": "relaxed", "atomic": True}

    verdicts = {(await sp.run_live(publish, params=params, seed=n)).verdict for n in range(12)}

    assert verdicts == {"ok", "invariant"}


def test_replay_refuses_a_stale_read_that_the_orders_forbid(tmp_path):
    trace = tmp_path / "stale.jsonl"
    sp.check(publish, params={"store": "relaxed", "atomic": True}, trace=trace)
    events = [json.loads(line) for line in trace.read_text().splitlines()]
    next(e for e in events if e.get("value") is True and "now" in e)["order"] = "release"
    trace.write_text("".join(json.dumps(event) + "\n" for event in events))

    with pytest.raises(sp.Divergence, match="orders do not let this step miss"):
        sp.replay(trace)


def test_an_order_that_only_a_rare_schedule_names_is_not_overlooked():
    async def writer(thread, data, ready):
        await thread.write(data, 1)
        await thread.write(ready, 1)

    async def reader(thread, data, ready):
        rare = [await thread.choose(2) for _ in range(6)] == [1, 0, 1, 1, 0, 1]
        if await thread.read(ready, order="relaxed" if rare else None):
            await thread.read(data)

    assert sp.check(two_threads(writer, reader, data=False, ready=True)).verdict == "race"


@pytest.mark.parametrize("before", [0, 3000])
def test_a_run_remembers_the_steps_before_its_first_order(before, tmp_path):
    async def writer(thread, data, ready):
        for _ in range(before):
            await thread.write(data, 1)
        await thread.write(data, 2)
        await thread.write(ready, 1, order="relaxed")

    async def reader(thread, data, ready):
        await thread.wait_until(ready, 1)
        await thread.read(data)

    scenario = two_threads(writer, reader, data=False, ready=True)

    assert sp.run(scenario, trace=tmp_path / "t").verdict == "race"
    assert sp.replay(tmp_path / "t").verdict == "race"


def test_a_scenario_that_names_only_seq_cst_sends_the_same_messages_as_one_that_names_nothing():
    result = sp.check(publish, params={"store": "seq_cst", "load": "seq_cst"})
    events = sp.run(publish, params={"store": "seq_cst", "load": "seq_cst"}).events

    assert "sequentially consistent" in result.coverage
    assert not any("order" in event for event in events)


class AwaitOne(sp.Message, frozen=True):
    def rule(self, value):
        return (value, None) if value == 1 else None


@pytest.mark.parametrize(
    "wait",
    [
        lambda thread, flag: thread.wait_until(flag, 1, order="acquire"),
        lambda thread, flag: thread.wait_until(flag, bool, order="acquire"),
        lambda thread, flag: thread.send(AwaitOne(flag)),
    ],
)
def test_a_wait_can_sleep_through_the_value_that_it_wants(wait, tmp_path):
    async def pulse(thread, flag):
        await thread.write(flag, 1, order="release")
        await thread.write(flag, 0, order="release")

    result = sp.check(two_threads(pulse, wait, flag=True), trace=tmp_path / "t")

    assert result.verdict == sp.replay(tmp_path / "t").verdict == "deadlock"


@pytest.mark.parametrize(
    ("acquire", "release", "verdict"),
    [("acquire", "release", "ok"), ("seq_cst", "release", "ok"), ("relaxed", "release", "race")],
)
def test_a_spin_that_keeps_writing_stays_finite(acquire, release, verdict):
    async def worker(thread, lock, count):
        while await thread.exchange(lock, 1, order=acquire):
            pass
        await thread.write(count, await thread.read(count) + 1)
        await thread.write(lock, 0, order=release)

    assert sp.check(two_threads(worker, worker, lock=True, count=False)).verdict == verdict


def test_a_spin_that_nothing_ends_is_a_livelock():
    async def spinner(thread, flag):
        while not await thread.read(flag, order="relaxed"):
            pass

    assert sp.check(two_threads(spinner, nothing, flag=True)).verdict == "livelock"


def test_endless_writes_that_could_all_be_read_late_are_no_proof():
    async def toggler(thread, flag, stop):
        while not await thread.read(stop):
            await thread.write(flag, 1, order="relaxed")
            await thread.write(flag, 0, order="relaxed")

    async def reader(thread, flag, stop):
        await thread.read(flag, order="relaxed")
        await thread.write(stop, 1)

    result = sp.check(two_threads(toggler, reader, flag=True, stop=True))

    assert result.verdict == "inconclusive"
    assert "more than 32 writes behind on flag" in result.explanation


def test_a_lock_that_is_taken_without_end_starves_a_thread(tmp_path):
    def scenario(isolate):
        lock = isolate.variable("lock", 0, atomic=True)

        async def worker(thread, again):
            while True:
                while await thread.exchange(lock, 1, order="acquire"):
                    pass
                await thread.write(lock, 0, order="release")
                if not again:
                    return

        isolate.background(worker, False)
        isolate.background(worker, True, daemon=True)

    assert sp.check(scenario, fair="strong", trace=tmp_path / "t").verdict == "starvation"
    assert sp.replay(tmp_path / "t", scenario=scenario).verdict == "starvation"


@pytest.mark.parametrize("how", ["mutex", "semaphore", "start", "safepoint", "task"])
def test_the_waits_release_and_acquire(how):
    def scenario(isolate):
        data, flag = isolate.variable("data", 0), isolate.variable("flag", 0, atomic=True)
        mutex, semaphore = isolate.mutex("m"), isolate.semaphore("s")

        @isolate.task
        async def look(thread):
            await thread.read(data)

        @isolate.background(started=how != "start")
        async def other(thread):
            await thread.fetch_add(flag, 1, order="relaxed")
            async with thread.lock(mutex) if how == "mutex" else thread.unparked():
                await thread.write(data, 1)
            await thread.release(semaphore)
            await thread.post_task(look)

        @isolate.main
        async def main(thread):
            if how == "start":
                await thread.read(data)
                await thread.start(other)
            elif how == "task":
                await thread.run_foreground_task(wait=True)
            elif how == "semaphore":
                await thread.acquire(semaphore)
                await thread.read(data)
            else:
                async with thread.lock(mutex) if how == "mutex" else thread.safepoint_scope():
                    await thread.read(data)

    result = sp.check(scenario)

    assert result.exhaustive
    assert "RC11" in result.coverage


def test_one_reader_of_a_shared_mutex_is_not_ordered_before_the_next():
    def scenario(isolate):
        data, done = isolate.variable("data", 0), isolate.variable("done", 0, atomic=True)
        mutex = isolate.shared_mutex("rw")

        @isolate.background
        async def first(thread):
            async with thread.lock_shared(mutex):
                await thread.write(data, 1)
            await thread.write(done, 1, order="relaxed")

        @isolate.background
        async def second(thread):
            await thread.wait_until(done, 1, order="relaxed")
            async with thread.lock_shared(mutex):
                await thread.read(data)

    assert sp.check(scenario).verdict == "race"


def test_each_order_is_found_needed_or_not(tmp_path):
    orders = sp.check_orders(publish, params={"store": "seq_cst"}, traces=tmp_path)

    found = [(site.operation, site.needed, site.enough) for site in orders.sites]
    assert found == [("write", False, ["release"]), ("wait_until", True, [])]
    for site in orders.sites:
        assert sp.replay(site.failure[1].trace, scenario=publish).verdict == "race"


def test_a_weakening_that_names_no_access_is_refused():
    with pytest.raises(sp.InputError, match="none was weakened"):
        sp.check(publish, without=["test_orders.py:1:write:release=relaxed"])


def test_no_order_is_weakened_in_a_scenario_that_fails_as_written():
    orders = sp.check_orders(publish, params={"store": "relaxed"})

    assert (orders.as_written.verdict, orders.sites) == ("race", [])


@pytest.mark.parametrize(
    ("misuse", "text"),
    [
        (lambda t, plain, x: t.read(plain, order="seq_cst"), "plain is not atomic"),
        (lambda t, plain, x: t.fetch_add(plain, 1, order="relaxed"), "plain is not atomic"),
        (lambda t, plain, x: t.write(x, 1, order="acquire"), "a write cannot acquire"),
        (lambda t, plain, x: t.write(x, 1, order="acq_rel"), "a write cannot acquire"),
        (lambda t, plain, x: t.read(x, order="release"), "a read cannot release"),
        (lambda t, plain, x: t.wait_until(x, 0, order="acq_rel"), "cannot release"),
        (lambda t, plain, x: t.read(x, order="aquire"), "Did you mean 'acquire'"),
        (lambda t, plain, x: t.fence(["full"]), "unknown memory order"),
        (lambda t, plain, x: t.fetch_add(x, "1"), "fetch_add cannot combine x"),
    ],
)
@pytest.mark.parametrize("drive", [sp.run, sp.check])
def test_a_misused_order_is_refused_with_its_line(misuse, text, drive):
    async def body(thread, plain, x):
        await misuse(thread, plain, x)

    with pytest.raises(sp.ScenarioError, match=rf"test_orders.py:\d+: .*{text}"):
        drive(two_threads(body, nothing, plain=False, x=True))
