import pytest
from heaps import literal, new, notes, now, results, start, warm_site, with_compilers
from hypothesis import given, settings
from hypothesis import strategies as st

import safepoint as sp
from safepoint.actors import objects as js
from safepoint.actors.compiler.reader import HeapReader
from safepoint.actors.objects import SLOW, AllocationSite, Heap
from safepoint.protocol import objects as o

VALUES = st.sampled_from([1, 2, 0.5, "s", None, True, o.NULL, "an object"])
WHICH = st.integers(0, 3)
STEPS = st.one_of(
    st.tuples(st.just("set"), WHICH, st.sampled_from("abcde"), VALUES),
    st.tuples(st.just("set"), WHICH, st.sampled_from("abc"), VALUES),
    st.tuples(st.just("set"), WHICH, st.sampled_from([0, 1, 3, 5000]), VALUES),
    st.tuples(st.just("delete"), WHICH, st.sampled_from(["a", 0]), st.none()),
    st.tuples(st.just("inherit"), WHICH, st.none(), WHICH),
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(STEPS, min_size=10, max_size=40))
def test_objects_behave_as_dictionaries_whatever_happens_to_their_maps(steps):
    heap = Heap(None)
    constructor = heap.new_function("F")
    objects = [now(heap.construct(constructor)) for _ in range(3)] + [heap.new_array()]
    own, parents = [{} for _ in objects], {}
    for action, which, key, value in steps:
        holder = objects[which]
        if action == "set":
            value = own[which][key] = objects[0] if value == "an object" else value
            if isinstance(key, int):
                js.try_store_element(holder, key, value) or now(
                    heap.set_element(holder, key, value)
                )
            elif not js.try_store(holder, key, value):
                now(heap.set(holder, key, value))
        elif action == "delete":
            now(heap.delete(holder, key))
            own[which].pop(key, None)
        elif value < which:
            now(heap.set_prototype(holder, objects[value]))
            parents[which] = value

    def inherited(which):
        return (inherited(parents[which]) if which in parents else {}) | own[which]

    for which, holder in enumerate(objects):
        fields = zip(holder.map.descriptors, holder.fields, strict=True)
        assert all(o.fits(value, field.representation) for field, value in fields)
        assert set(js.own_keys(holder)) == set(own[which])
        for key in [*"abcde", 0, 1, 2, 3, 5000]:
            found = js.load_element(holder, key) if type(key) is int else now(heap.get(holder, key))
            assert found == inherited(which).get(key)


def test_a_deprecated_map_sends_every_access_to_the_runtime():
    heap = Heap(None)
    constructor = heap.new_function("F")
    old = now(new(heap, constructor, x=1))
    now(heap.set(old, "x", 2))
    now(new(heap, constructor, x=0.5))
    assert (js.load_property(old, "x"), js.try_store(old, "x", 3)) == (SLOW, False)
    assert repr(now(heap.get(old, "x"))) == "2.0"


def test_a_field_type_is_a_class_until_a_second_one_is_stored():
    heap = Heap(None)
    holder, a, b = (heap.new_function(name) for name in "HAB")
    first = now(new(heap, holder, part=now(new(heap, a, x=1))))
    assert first.map.descriptors[0].field_type is first.fields[0].map
    second = now(new(heap, holder, part=now(new(heap, b, x=1))))
    assert (second.map, first.map.descriptors[0].field_type) == (first.map, None)


def test_an_object_with_very_many_properties_becomes_a_dictionary():
    heap = Heap(None)
    table = heap.new_object()
    for n in range(2000):
        now(heap.set(table, f"key{n}", n))
    assert table.map.is_dictionary_map
    assert (js.load_property(table, "key3"), js.own_keys(table)[-1]) == (3, "key1999")


def test_a_huge_literal_gives_independent_copies():
    heap = Heap(None)
    site = AllocationSite(literal({f"key{n}": [n] for n in range(400)}))
    a, b = now(heap.create_literal(site)), now(heap.create_literal(site))
    now(heap.set_element(js.load_property(a, "key399"), 0, -1))
    assert js.load_property(b, "key399").elements == [399]


def test_a_far_index_takes_no_memory():
    heap = Heap(None)
    array = heap.new_array([1])
    now(heap.set_element(array, 2**31 - 2, 7))
    assert (array.map.elements_kind, js.load_property(array, "length")) == (o.DICTIONARY, 2**31 - 1)
    now(heap.set(array, "length", 1))
    assert js.own_keys(array) == [0]


def test_built_in_properties_are_not_enumerable():
    heap = Heap(None)
    prototype = now(heap.get(heap.new_function("F"), "prototype"))
    now(heap.set(prototype, "method", 1))
    assert (js.own_keys(prototype), js.has_own(prototype, "constructor")) == (["method"], True)


@pytest.mark.parametrize(
    ("values", "cell_type"),
    [
        ([], o.UNDEFINED_CELL),
        ([1, 1], o.CONSTANT),
        ([1, 2, 3], o.CONSTANT_TYPE),
        ([0.0, -0.0], o.CONSTANT_TYPE),
        ([1, True], o.MUTABLE),
        ([1, 2, 0.5, 1], o.MUTABLE),
    ],
)
def test_a_global_only_ever_gets_less_constant(values, cell_type):
    heap = Heap(None)
    cell = heap.declare_global("x")
    for value in values:
        now(heap.set_global(cell, value))
        assert cell.value is value or cell.value == value
    assert cell.cell_type == cell_type


def test_nothing_is_mirrored_while_no_job_is_outstanding():
    async def script(heap, compilers):
        _, box = await warm_site(heap, {"x": 1})
        await start(compilers, [("GetNamedProperty", "x", [box.map])])
        await compilers.finalize()
        heap.note("idle")
        await heap.set(box, "x", 0.5)

    kinds = [event["event"] for event in sp.run(with_compilers(script)).events]
    assert "Publish" in kinds
    assert not {"Publish", "WriteWord"} & set(kinds[kinds.index("idle") :])


def test_a_later_job_sees_what_changed_while_none_was_outstanding():
    async def script(heap, compilers):
        _, box = await warm_site(heap, {"x": 1})
        load = ("GetNamedProperty", "x", [box.map])
        await start(compilers, [load], concurrent=False)
        await heap.set(box, "x", 0.5)
        function = await start(compilers, [load], concurrent=False)
        return function.code.blob.payload[0][0].representation

    assert results(with_compilers(script), seeds=1) == {o.DOUBLE}


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(WHICH, st.sampled_from(["a", "b", "c", 0, "job", "end"]), VALUES)))
def test_the_cells_show_every_map_and_boilerplate_as_it_is_while_a_job_is_outstanding(steps):
    async def script(heap, compilers):
        shapes = {"a": 1}, {"a": 1, "b": 2}, {"c": [1]}, [1]
        sites = [(await warm_site(heap, shape))[0] for shape in shapes]
        bytecodes = [("CreateObjectLiteral", site) for site in sites]
        for which, key, value in [*steps, (0, "job", 0), *steps[:3]]:
            holder = await heap.create_literal(sites[which])
            if key == "job":
                await start(compilers, bytecodes)
            elif key == "end":
                await compilers.finalize()
            else:
                await (heap.set_element if key == 0 else heap.set)(holder, key, value)
        reader = HeapReader(heap.thread)
        for boilerplate in [site.boilerplate for site in sites if compilers.pending]:
            shown = await reader.read(heap.ref(boilerplate), "map", "fields", "elements")
            real = boilerplate.map, tuple(boilerplate.fields), tuple(boilerplate.elements)
            assert repr(shown) == repr((heap.ref(real[0]), *(encoded(heap, x) for x in real[1:])))
            tree = list(boilerplate.map.root.tree())
            assert await reader.transition_tree(heap.ref(tree[0])) == list(map(heap.ref, tree))
            for each in tree:
                stable, fields = await reader.read(heap.ref(each), "is_stable", "descriptors")
                assert (stable, details(fields)) == (each.is_stable, details(each.descriptors))

    results(with_compilers(script, ["maglev"]), seeds=1)


def encoded(heap, values):
    return tuple(map(heap.ref, values))


def details(fields):
    return [(field.name, field.representation, field.const) for field in fields]


def test_a_job_is_shown_only_the_head_of_a_long_list():
    async def script(heap, compilers):
        node, head = heap.new_function("Node"), o.NULL
        for _ in range(500):
            head = await new(heap, node, next=head)
        await start(compilers, [("LdaGlobal", heap.declare_global("head", head))])

    assert len(notes(sp.run(with_compilers(script)), "Publish")) < 20
