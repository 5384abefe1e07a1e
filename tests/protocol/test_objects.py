from itertools import product

import pytest

from safepoint.protocol import objects as o

REPRESENTATIONS = (o.NONE, o.SMI, o.DOUBLE, o.HEAP_OBJECT, o.TAGGED)


@pytest.mark.parametrize(
    ("join", "values"),
    [(o.join_representations, REPRESENTATIONS), (o.join_elements_kinds, o.ELEMENTS_KINDS)],
)
def test_a_join_is_idempotent_commutative_and_associative(join, values):
    for a, b, c in product(values, repeat=3):
        assert (join(a, a), join(a, b), join(join(a, b), c)) == (a, join(b, a), join(a, join(b, c)))


def test_a_number_and_a_heap_object_join_to_tagged():
    assert o.join_representations(o.SMI, o.DOUBLE) == o.DOUBLE
    assert o.join_representations(o.DOUBLE, o.HEAP_OBJECT) == o.TAGGED


def test_a_holey_kind_stays_holey():
    assert o.join_elements_kinds(o.HOLEY_SMI, o.PACKED_DOUBLE) == o.HOLEY_DOUBLE
    assert o.join_elements_kinds(o.HOLEY_DOUBLE, o.PACKED) == o.HOLEY
    assert o.join_elements_kinds(o.PACKED_SMI, o.PACKED) == o.PACKED


def test_a_boolean_is_no_smi_and_a_whole_float_is_a_double():
    assert list(map(o.representation_of, (1, 1.0, True))) == [o.SMI, o.DOUBLE, o.HEAP_OBJECT]
