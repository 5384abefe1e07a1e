import pytest

import safepoint as sp
from safepoint.protocol.marking import MARKING_PROTECTIONS

# Old objects have no test for being pending, so this one is what keeps markers off them.
FAULTS = {"black-allocation": "code.constant is scanned while uninitialised"}
# These need a rare schedule, and so a search. A sample finds the others sooner.
RARE = {"barrier-on-any-host", "black-allocation", "on-hold", "merge-on-hold"}


def test_marking_is_proved():
    result = sp.check("marking")

    assert (result.verdict, result.exhaustive) == ("ok", True)


@pytest.mark.parametrize("protection", MARKING_PROTECTIONS)
def test_each_protection_is_needed(protection, tmp_path):
    trace = tmp_path / "t.jsonl"
    how = {} if protection in RARE else {"strategy": "pct", "runs": 2000}

    result = sp.check(
        "marking", params={"tricolour": False}, without=[protection], trace=trace, **how
    )

    assert result.verdict == sp.replay(trace).verdict == "invariant"
    assert FAULTS.get(protection, " is lost: it is free") in result.explanation


def test_the_invariant_fails_at_the_store_that_hides_an_object():
    result = sp.check("marking", without=["write-barrier"])

    assert "payload can be lost" in result.explanation
    assert [e["event"] for e in result.events if "reply" in e][-1] == "Write"


def test_a_scenario_is_offered_only_the_protections_of_what_it_uses():
    assert sp.load("marking").configure().protections() == list(MARKING_PROTECTIONS)
    assert not set(sp.load("maglev").configure().protections()) & set(MARKING_PROTECTIONS)


def with_graph(body, **options):
    """`a` is a root, and `b` is its child. `c` and `d` are a cycle of garbage."""

    @sp.scenario
    def scenario(isolate):
        graph = sp.ObjectGraph(isolate, **options)
        a = graph.object("a", next=graph.object("b", next=7))
        c = graph.object("c", next=None)
        graph.link(c.next, graph.object("d", next=c))
        new = graph.unallocated("new", "next", young=True)
        graph.root("root", a)

        @isolate.main
        async def main(thread):
            return await body(thread, graph, a, c, new)

        graph.mutators(main)

    return scenario


async def collect(thread, graph, *objects):
    await graph.start_marking(thread)
    return await graph.finish_marking(thread)


@pytest.mark.parametrize(("markers", "segment"), [(0, 1), (1, 64), (2, 1)])
def test_garbage_dies_in_this_cycle_or_the_next(markers, segment):
    async def twice(thread, graph, a, c, new):
        await graph.start_marking(thread)
        await graph.store(thread, a.next, None)
        return await graph.finish_marking(thread), await collect(thread, graph)

    result = sp.check(with_graph(twice, markers=markers, segment=segment), list_outcomes=True)

    at_once, floating = (("b", "c", "d"), ()), (("c", "d"), ("b",))
    assert {each["main"] for each in result.results} == {at_once, floating if markers else at_once}


@pytest.mark.parametrize(("publish", "verdict"), [(False, "ok"), (True, "invariant")])
def test_a_barrier_may_be_skipped_only_while_the_host_is_pending(publish, verdict):
    async def elide(thread, graph, a, c, new):
        await graph.start_marking(thread)
        await graph.allocate(thread, new, next=None)
        await graph.store(thread, a.next, new)
        if publish:
            await graph.publish_allocations(thread)
        await graph.store(thread, new.next, c, barrier=False)
        await graph.finish_marking(thread)

    assert sp.check(with_graph(elide)).verdict == verdict


async def load_swept(thread, graph, a, c, new):
    await collect(thread, graph)
    await graph.load(thread, c.next)


async def store_in_swept(thread, graph, a, c, new):
    await collect(thread, graph)
    await graph.store(thread, c.next, 1)


async def store_swept(thread, graph, a, c, new):
    await collect(thread, graph)
    await graph.store(thread, a.next, c)


async def store_parked(thread, graph, a, c, new):
    async with thread.parked():
        await graph.store(thread, a.next, c)


async def allocate_twice(thread, graph, a, c, new):
    await graph.allocate(thread, a)


async def start_twice(thread, graph, a, c, new):
    await graph.start_marking(thread)
    await graph.start_marking(thread)


async def finish_unstarted(thread, graph, a, c, new):
    await graph.finish_marking(thread)


@pytest.mark.parametrize(
    ("body", "verdict", "text"),
    [
        (load_swept, "invariant", "c.next is uninitialised, or its object was swept"),
        (store_in_swept, "invariant", "c is not allocated, or was swept"),
        (store_swept, "invariant", "c is lost: it is free, but a.next leads to it"),
        (store_parked, "state", "A store needs a Running thread"),
        (allocate_twice, "state", "allocated already"),
        (start_twice, "state", "marking has started already"),
        (finish_unstarted, "state", "marking has not started"),
    ],
)
def test_a_misuse_is_a_violation(body, verdict, text):
    result = sp.run(with_graph(body))

    assert result.verdict == verdict
    assert text in result.explanation


def test_a_local_heap_without_a_barrier_cannot_store():
    @sp.scenario
    def scenario(isolate):
        graph = sp.ObjectGraph(isolate)
        a = graph.object("a", next=None)

        @isolate.background(registered=False)
        async def job(thread):
            async with thread.local_heap(), thread.unparked():
                await graph.store(thread, a.next, a)

        graph.mutators(job)

    assert "needs `graph.local_heap(thread)`" in sp.run(scenario).explanation


async def idle(thread):
    pass


@pytest.mark.parametrize(
    ("declare", "text"),
    [
        (lambda i, g: g.object("x", mark=1), "give the slot another name"),
        (lambda i, g: g.object("x", next=i.object("y", v=0)), "no object of this graph"),
        (lambda i, g: g.link(i.variable("v", 0), g.object("x")), "v is no slot"),
        (lambda i, g: g.mutators(i.background(idle, started=False)), "starts late"),
        (lambda i, g: g.mutators(i.add_isolate("w").main(idle)), "another isolate"),
        (lambda i, g: sp.ObjectGraph(i, markers=-1), "count of markers"),
        (lambda i, g: sp.ObjectGraph(i, segment=0), "one object or more"),
    ],
)
def test_a_bad_declaration_is_refused(declare, text):
    with pytest.raises(sp.ScenarioError, match=text):
        sp.run(sp.scenario(lambda isolate: declare(isolate, sp.ObjectGraph(isolate))))
