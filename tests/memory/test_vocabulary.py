"""Read-modify-writes, waits, locks, objects and the values that name them."""

from enum import Enum, IntFlag

import pytest

import safepoint as sp
from safepoint.traces.describe import describe


class Phase(Enum):
    NATIVE = 1
    JAVA = 2


class Bits(IntFlag):
    PARKED = 1
    REQUESTED = 2


class FetchMax(sp.Message, frozen=True):
    least: int

    def rule(self, value):
        return max(value, self.least), value


def replayed(scenario, tmp_path):
    """The checker's result, once its trace has replayed with and without the code."""
    result = sp.check(scenario, trace=(trace := tmp_path / "trace.jsonl"))
    assert sp.replay(trace).verdict == sp.replay(trace, scenario=scenario).verdict == result.verdict
    return result


def lines(result):
    return [describe(event) for event in result.events if "reply" in event]


@pytest.mark.parametrize(
    ("method", "new"),
    {
        "exchange": 3,
        "fetch_add": 9,
        "fetch_sub": 3,
        "fetch_and": 2,
        "fetch_or": 7,
        "fetch_xor": 5,
    }.items(),
)
def test_a_read_modify_write_returns_the_old_value(method, new):
    def scenario(isolate):
        x = isolate.variable("x", 6, atomic=True)

        @isolate.main
        async def main(thread):
            return await getattr(thread, method)(x, 3), await thread.read(x)

    result = sp.run(scenario)

    assert result.returns == {"main": (6, new)}
    assert lines(result)[0] == f"{method}(x, 3) -> 6"


@pytest.mark.parametrize("order", [None, "acquire"])
@pytest.mark.parametrize(("least", "verdict"), [(2, "ok"), (3, "deadlock")])
def test_a_wait_for_a_predicate_returns_the_value_that_satisfied_it(
    order, least, verdict, tmp_path
):
    def scenario(isolate):
        count = isolate.variable("count", 0, atomic=True)
        for _ in range(2):
            isolate.background(lambda thread: thread.fetch_add(count, 1))

        @isolate.main
        async def main(thread):
            assert await thread.wait_until(count, lambda n: n >= least, order=order) == 2

    assert replayed(scenario, tmp_path).verdict == verdict


@pytest.mark.parametrize(("exclusive", "verdict"), [(True, "ok"), (False, "race")])
def test_readers_share_a_shared_mutex_and_a_writer_does_not(exclusive, verdict, tmp_path):
    def scenario(isolate):
        mutex, data = isolate.shared_mutex("rw"), isolate.variable("data", 0)
        inside = isolate.variable("inside", 0, atomic=True)

        async def reader(thread):
            async with thread.lock_shared(mutex):
                await thread.fetch_add(inside, 1)
                await thread.wait_until(inside, 2)
                await thread.read(data)

        isolate.background(reader)
        isolate.background(reader)

        @isolate.background
        async def writer(thread):
            async with thread.lock(mutex) if exclusive else thread.lock_shared(mutex):
                await thread.write(data, 1)

    assert replayed(scenario, tmp_path).verdict == verdict


@pytest.mark.parametrize(("stores_first", "verdict"), [(True, "ok"), (False, "deadlock")])
def test_a_futex_loses_no_wake_that_follows_the_store(stores_first, verdict, tmp_path):
    def scenario(isolate):
        word = isolate.variable("word", 0, atomic=True)
        futex = isolate.futex(word)

        @isolate.background
        async def sleeper(thread):
            while not await thread.read(word, order="acquire"):
                await thread.futex_wait(futex, 0)

        @isolate.background
        async def waker(thread):
            if stores_first:
                await thread.write(word, 1, order="release")
            await thread.futex_wake(futex)
            if not stores_first:
                await thread.write(word, 1, order="release")

    assert replayed(scenario, tmp_path).verdict == verdict


@pytest.mark.parametrize(
    ("order", "verdict"), [(None, "ok"), ("acq_rel", "ok"), ("release", "race")]
)
def test_every_use_of_an_object_must_happen_before_its_free(order, verdict, tmp_path):
    def scenario(isolate):
        node = isolate.object("node", atomic=("references", "hits"), references=2, hits=0)

        async def owner(thread):
            await thread.fetch_add(node.hits, 1, order=order and "relaxed")
            if await thread.fetch_sub(node.references, 1, order=order) == 1:
                await thread.free(node)

        isolate.background(owner)
        isolate.background(owner)

    result = replayed(scenario, tmp_path)

    assert result.verdict == verdict
    assert result.ok or "may be used after it is freed" in result.explanation


@pytest.mark.parametrize(
    ("again", "text"), [("read", "is used after it"), ("free", "is freed twice")]
)
def test_a_freed_variable_cannot_be_used(again, text, tmp_path):
    def scenario(isolate):
        slots = isolate.array("slots", [0, 0])
        isolate.background(lambda thread: thread.free(slots))
        isolate.background(lambda thread: getattr(thread, again)(slots[1]))

    result = replayed(scenario, tmp_path)

    assert result.verdict == "invariant"
    assert f"slots[1] {text}" in result.explanation


def test_enums_and_references_are_values(tmp_path):
    def scenario(isolate):
        node = isolate.object("node", phase=Phase.NATIVE, bits=Bits.PARKED)
        box = isolate.variable("box", None, atomic=True)

        @isolate.background
        async def helper(thread):
            await thread.write(node.phase, Phase.JAVA)
            await thread.fetch_or(node.bits, Bits.REQUESTED)
            return node

        @isolate.main
        async def main(thread):
            await thread.write(box, (helper, node.bits))
            handle, bits = await thread.read(box)
            assert await thread.read((await thread.join(handle)).phase) is Phase.JAVA
            assert Bits.REQUESTED in await thread.read(bits)

    assert replayed(scenario, tmp_path).exhaustive
    assert {
        "write box = (thread helper, node.bits)",
        "joined helper -> node",
        "read node.phase -> Phase.JAVA",
    } <= set(lines(sp.run(scenario)))


@pytest.mark.parametrize(
    ("atomic", "fenced", "verdict"),
    [(True, False, "ok"), (True, True, "ok"), (False, False, "race")],
)
def test_a_message_of_your_own_acts_on_a_variable(atomic, fenced, verdict, tmp_path):
    def scenario(isolate):
        peak = isolate.variable("peak", 0, atomic)

        async def report(thread, value):
            if fenced:
                await thread.fence("release")
            await thread.send(FetchMax(peak, value))

        for value in (1, 2):
            isolate.background(report, value)

        @isolate.at_end
        def is_the_largest(state):
            assert state[peak] == 2

    assert replayed(scenario, tmp_path).verdict == verdict


@pytest.mark.parametrize(
    ("declare", "text"),
    [
        (lambda isolate: isolate.array("a", 3), "needs its first values"),
        (lambda isolate: isolate.object("o", atomic=["nxt"], next=0), "'nxt' is listed as atomic"),
        (lambda isolate: isolate.futex(isolate.variable("v", 0)), "needs an atomic variable"),
        (
            lambda isolate: isolate.variable("v", Enum("E", "A", qualname="f.<locals>.E").A),
            "module level",
        ),
    ],
)
def test_a_bad_declaration_is_refused(declare, text):
    with pytest.raises(sp.ScenarioError, match=text):
        sp.run(declare)
