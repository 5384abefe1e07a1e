import pytest
from heaps import new, notes, start, warm_site, with_compilers

import safepoint as sp
from safepoint.protocol import objects as o
from safepoint.protocol.refs import AccessInfo, Constant, ElementAccess, GlobalInfo


def compiled(set_up, tier="maglev"):
    """The run of a synchronous compile of the bytecodes that `set_up(heap)` returns."""

    async def script(heap, compilers):
        function = await start(compilers, await set_up(heap), tier, concurrent=False)
        return function.code.blob.payload

    result = sp.run(with_compilers(script))
    assert result.ok, result
    return result


def answers(set_up):
    return compiled(set_up).returns["main"]


def array_map(kind):
    return o.Ref(f"map:Array[{kind.removesuffix('_ELEMENTS')}]{{}}")


def test_a_load_finds_a_field_a_constant_method_a_length_or_nothing():
    async def set_up(heap):
        constructor = heap.new_function("P")
        await heap.set(await heap.get(constructor, "prototype"), "m", heap.new_function("m"))
        point = await new(heap, constructor, x=1, y=0.5)
        loads = [("GetNamedProperty", name, [point.map]) for name in ("y", "m", "z")]
        return [*loads, ("GetNamedProperty", "length", [heap.new_array().map])]

    assert answers(set_up) == (
        (AccessInfo("field", 1, o.DOUBLE, True, holder_map=o.Ref("map:P{x,y}")),),
        (Constant(o.Ref("function:m")),),
        (AccessInfo("missing"),),
        (AccessInfo("length", representation=o.SMI),),
    )


def test_a_store_is_left_to_the_runtime_if_it_would_change_or_make_a_map():
    async def set_up(heap):
        point = await new(heap, heap.new_function("P"), fixed=1, moving=2)
        await heap.set(point, "moving", 3)
        stores = [("SetNamedProperty", name, [point.map]) for name in ("fixed", "new", "moving")]
        return [*stores, ("SetNamedProperty", "fixed", [point.map.root])]

    kinds = [info and info.kind for (info,) in answers(set_up)]
    assert kinds == [None, None, "field", "transition"]


def test_a_repeated_access_takes_no_lock():
    def locks(repeats):
        async def set_up(heap):
            point = await new(heap, heap.new_function("P"), x=1)
            return [("GetNamedProperty", "x", [point.map])] * repeats

        return len(notes(compiled(set_up), "TryLock"))

    assert locks(1) == locks(5) == 2


def test_a_deprecated_map_in_feedback_is_updated_or_else_dropped():
    async def set_up(heap):
        constructor = heap.new_function("P")
        replaced, orphan = await new(heap, constructor, x=1), await new(heap, constructor, x=1, y=2)
        await new(heap, constructor, x=0.5)
        return [("GetNamedProperty", "x", [each.map]) for each in (replaced, orphan)]

    assert [[info.representation for info in infos] for infos in answers(set_up)] == [
        [o.DOUBLE],
        [],
    ]


def test_array_maps_are_grouped_under_the_most_general_that_keeps_their_holes():
    async def set_up(heap):
        kinds = o.PACKED_SMI, o.HOLEY_SMI, o.PACKED_DOUBLE, o.PACKED
        return [("GetKeyedProperty", [heap.array_maps[kind] for kind in kinds])]

    ((groups, _),) = answers(set_up)
    assert groups == (
        ElementAccess(
            array_map(o.HOLEY_SMI), o.HOLEY_SMI, ((array_map(o.PACKED_SMI), o.PACKED_SMI),)
        ),
        ElementAccess(
            array_map(o.PACKED), o.PACKED, ((array_map(o.PACKED_DOUBLE), o.PACKED_DOUBLE),)
        ),
    )


def test_only_a_constant_global_shows_its_value():
    async def set_up(heap):
        cells = [heap.declare_global(name, 1) for name in "abc"] + [heap.declare_global("d")]
        await heap.set_global(cells[1], 2)
        await heap.set_global(cells[2], "s")
        return [("LdaGlobal", cell) for cell in cells]

    assert answers(set_up) == (
        GlobalInfo(o.CONSTANT, 1, o.SMI),
        GlobalInfo(o.CONSTANT_TYPE, None, o.SMI),
        GlobalInfo(o.MUTABLE, None, o.TAGGED),
        None,
    )


@pytest.mark.parametrize(
    ("value", "inlined"),
    [
        ({"a": {"b": {"c": 1}}}, True),
        ({"a": {"b": {"c": {}}}}, False),
        ([[]] * 252, True),
        ([[]] * 253, False),
        ([{"a": 1}] * 127, False),
        ([0.5] * 1000, True),
        ({f"key{n}": n for n in range(140)}, False),
    ],
)
def test_a_literal_is_inlined_within_a_depth_and_a_budget(value, inlined):
    async def set_up(heap):
        return [("CreateObjectLiteral", (await warm_site(heap, value))[0])]

    assert (answers(set_up)[0] is not None) == inlined


def test_a_boilerplate_with_a_deprecated_map_is_not_inlined():
    async def set_up(heap):
        site, box = await warm_site(heap, {"width": 1})
        await heap.set(box, "width", 0.5)
        return [("CreateObjectLiteral", site)]

    assert answers(set_up) == (None,)
