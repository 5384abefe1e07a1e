"""Each assumption fails the commit if it breaks before, and deoptimises if it breaks after."""

from types import SimpleNamespace

import pytest
from heaps import new, notes, results, start, warm_site, with_compilers

import safepoint as sp
from safepoint.protocol.objects import HOLEY_DOUBLE


async def world(heap):
    w = SimpleNamespace(point=heap.new_function("Point", expected_properties=2))
    w.prototype = await heap.get(w.point, "prototype")
    await heap.set(w.prototype, "method", heap.new_function("method"))
    w.part = await new(heap, heap.new_function("Part"), n=1)
    w.bare = await new(heap, w.point)
    w.p = await new(heap, w.point, x=1, part=w.part)
    w.array_site, w.array = await warm_site(heap, [1, 2])
    w.box_site, w.box = await warm_site(heap, {"width": 1})
    w.cell = heap.declare_global("scale", 3)
    w.doubles = heap.array_maps[HOLEY_DOUBLE]
    return w


def load(name):
    return lambda w: ("GetNamedProperty", name, [w.p.map])


async def migrate_box(heap, w):
    await heap.set(w.box, "width", 0.5)
    await heap.create_literal(w.box_site)


WATCHED = [
    ("FieldRepresentation", load("x"), lambda h, w: h.set(w.p, "x", "s")),
    ("FieldType", load("part"), lambda h, w: h.set(w.p, "part", w.box)),
    ("StableMap", load("part"), lambda h, w: h.set(w.part, "more", 1)),
    ("FieldConstness", load("method"), lambda h, w: h.set(w.prototype, "method", w.point)),
    ("StableMap", load("method"), lambda h, w: h.set_prototype(w.prototype, None)),
    ("StableMap", load("missing"), lambda h, w: h.set(h.object_prototype, "missing", 1)),
    ("StableMap", load("method"), lambda h, w: h.delete(w.prototype, "method")),
    (
        "FieldRepresentation",  # Transition fails too, and is what deoptimises.
        lambda w: ("SetNamedProperty", "x", [w.bare.map]),
        lambda h, w: h.set(w.p, "x", 2.2),
    ),
    (
        "InitialMap",
        lambda w: ("Construct", w.point),
        lambda h, w: h.set(w.point, "prototype", h.new_object()),
    ),
    (
        "ObjectSlotValue",  # ElementsKind fails too, and is what deoptimises.
        lambda w: ("CreateArrayLiteral", w.array_site),
        lambda h, w: h.set_element(w.array, 0, 0.5),
    ),
    ("GlobalProperty", lambda w: ("LdaGlobal", w.cell), lambda h, w: h.set_global(w.cell, 4)),
    (
        "Protector",
        lambda w: ("GetKeyedProperty", [w.doubles]),
        lambda h, w: h.set_element(h.object_prototype, 1, 1.5),
    ),
]
AT_COMMIT_ONLY = [
    (
        "InitialMapInstanceSizePrediction",
        lambda w: ("Construct", w.point),
        lambda h, w: h.set(w.p, "z", 1),
    ),
    ("ObjectSlotValue", lambda w: ("CreateObjectLiteral", w.box_site), migrate_box),
]


def changing(bytecode, change, tier, before_commit):
    async def script(heap, compilers):
        w = await world(heap)
        function = await start(compilers, [bytecode(w)], tier)
        await (compilers.wait_for_background() if before_commit else compilers.finalize())
        code = function.code
        await change(heap, w)
        await compilers.finalize()
        return function.code is not None, code and code.marked

    return with_compilers(script, [tier])


@pytest.mark.parametrize("tier", ["maglev", "turbofan"])
@pytest.mark.parametrize(("kind", "bytecode", "change"), WATCHED + AT_COMMIT_ONLY)
def test_a_change_before_the_commit_discards_the_job(kind, bytecode, change, tier):
    scenario = changing(bytecode, change, tier, before_commit=True)
    ending = notes(sp.run(scenario), "job")[-1]
    assert (ending["stage"], ending["reason"].partition("(")[0]) == ("discarded", kind)
    assert results(scenario, seeds=1, without=["dependency-check"]) == {(True, None)}


@pytest.mark.parametrize(("kind", "bytecode", "change"), WATCHED)
def test_a_change_after_the_commit_marks_the_code(kind, bytecode, change):
    assert results(changing(bytecode, change, "maglev", False), seeds=1) == {(False, True)}


@pytest.mark.parametrize(("kind", "bytecode", "change"), AT_COMMIT_ONLY)
def test_what_is_checked_at_the_commit_only_may_change_later(kind, bytecode, change):
    assert results(changing(bytecode, change, "maglev", False), seeds=1) == {(True, False)}


@pytest.mark.parametrize(("kind", "bytecode", "change"), WATCHED)
def test_an_unrelated_change_and_a_collection_leave_the_job_alone(kind, bytecode, change):
    async def unrelated(heap, w):
        await new(heap, w.point, x=5)
        await heap.thread.collect()

    assert results(changing(bytecode, unrelated, "maglev", True), seeds=1) == {(True, None)}


@pytest.mark.parametrize(("kind", "bytecode", "change"), WATCHED + AT_COMMIT_ONLY)
def test_a_change_at_any_moment_of_the_compile_tears_nothing(kind, bytecode, change):
    async def script(heap, compilers):
        w = await world(heap)
        await start(compilers, [bytecode(w)])
        await change(heap, w)
        await compilers.finalize()

    result = sp.check(with_compilers(script, ["maglev"], allocation_fails=False))
    assert (result.verdict, result.exhaustive) == ("ok", True)


def test_committing_an_inlined_allocation_completes_slack_tracking():
    async def script(heap, compilers):
        w = await world(heap)
        function = await start(compilers, [("Construct", w.point)], concurrent=False)
        predicted = function.code.blob.payload[0].inobject_properties
        return predicted, w.p.map.inobject_properties, w.p.map.construction_counter

    assert results(with_compilers(script), seeds=1) == {(2, 2, 0)}


def test_preparing_one_dependency_can_break_another():
    async def script(heap, compilers):
        constructor = heap.new_function("F", expected_properties=1)
        full = await new(heap, constructor, **dict.fromkeys("abcdefghi", 1))
        store = ("SetNamedProperty", "outside", [full.map])
        await heap.set(full, "outside", 1)
        await start(compilers, [store, ("Construct", constructor)], concurrent=False)

    assert notes(sp.run(with_compilers(script)), "job")[-1]["reason"].startswith("NoSlackTracking")


@pytest.mark.parametrize(("tier", "installed"), [("maglev", True), ("turbofan", False)])
def test_only_turbofan_discards_code_that_embeds_a_deprecated_map(tier, installed):
    def bytecode(w):
        return "CreateObjectLiteral", w.box_site

    def change(heap, w):
        return heap.set(w.box, "width", 0.5)

    assert results(changing(bytecode, change, tier, True), seeds=1) == {(installed, None)}
