"""In-object slack tracking. The first two tests restate V8's JSObjectBasic and JSObjectComplex."""

import pytest
from heaps import new, now, results, start, with_compilers

from safepoint.actors.objects import Heap, try_construct


def layout(instance):
    return instance.map.inobject_properties, instance.map.unused_property_fields


def is_shrinkable(instance):
    """Whether the object has unused slots that slack tracking may yet take away."""
    return instance.map.unused_property_fields > 0 and instance.map.construction_counter > 0


def test_js_object_basic():
    async def script(heap, compilers):
        constructor = heap.new_function("A", expected_properties=3)
        assert constructor.initial_map is None
        first = await new(heap, constructor, a=42, d=4.2, o=heap.new_object())
        assert constructor.initial_map.construction_counter == 6
        assert first.map.inobject_properties > 5
        # A job that only reads the map keeps every write in sight of a second thread.
        await start(compilers, [("GetNamedProperty", "a", [first.map])])
        for _ in range(6):
            assert is_shrinkable(first)
            await new(heap, constructor, a=42, d=4.2, o=heap.new_object())
        assert constructor.initial_map.construction_counter == 0
        assert not is_shrinkable(first)
        return layout(first), tuple(first.fields[:2])

    assert results(with_compilers(script), seeds=30) == {((3, 0), (42, 4.2))}


def test_js_object_complex():
    async def script(heap, compilers):
        constructor = heap.new_function("A", expected_properties=6)

        async def make(count):
            return await new(heap, constructor, **dict.fromkeys("abcdef"[:count], 1))

        objects = [await make(1), await make(3), await make(5)]
        assert constructor.initial_map.construction_counter == 4
        assert all(map(is_shrinkable, objects))
        await start(compilers, [("Construct", constructor)])
        for _ in range(4):
            await make(3)
        assert constructor.initial_map.construction_counter == 0
        objects += [await make(1), await make(5), await make(6)]
        return tuple(map(layout, objects))

    expected = (5, 4), (5, 2), (5, 0), (5, 4), (5, 0), (5, 2)
    assert results(with_compilers(script), seeds=30) == {expected}


@pytest.mark.parametrize(("estimate", "slots"), [(0, 10), (3, 11), (300, 252)])
def test_the_first_size_is_the_estimate_plus_eight_up_to_a_cap(estimate, slots):
    heap = Heap(None)
    instance = now(heap.construct(heap.new_function("F", expected_properties=estimate)))
    assert layout(instance) == (slots, slots)


def test_nothing_shrinks_once_a_branch_has_overflowed():
    heap = Heap(None)
    constructor = heap.new_function("F", expected_properties=1)
    now(new(heap, constructor, **dict.fromkeys("abcdefghij", 1)))
    for _ in range(6):
        last = now(new(heap, constructor, a=1))
    assert (layout(last), last.map.construction_counter) == ((9, 8), 0)


def test_a_deprecated_map_neither_counts_nor_shrinks():
    heap = Heap(None)
    constructor = heap.new_function("F", expected_properties=1)
    wide = now(new(heap, constructor, a=1, b=2, c=3))
    for _ in range(6):
        narrow = now(new(heap, constructor, a=0.5))
    assert (layout(wide), layout(narrow)) == ((9, 6), (1, 0))
    assert now(heap.get(wide, "c")) == 3
    assert layout(wide) == (1, 1)


def test_the_fast_path_waits_until_tracking_is_over():
    heap = Heap(None)
    constructor = heap.new_function("F")
    for _ in range(7):
        assert try_construct(constructor) is None
        now(heap.construct(constructor))
    assert try_construct(constructor).map is constructor.initial_map


def test_a_primitive_prototype_property_gives_instances_object_prototype():
    heap = Heap(None)
    constructor = heap.new_function("F")
    now(heap.set(constructor, "prototype", 5))
    assert now(heap.get(constructor, "prototype")) == 5
    assert now(heap.construct(constructor)).map.prototype is heap.object_prototype
