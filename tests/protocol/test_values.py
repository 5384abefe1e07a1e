import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import json

from safepoint.protocol.errors import ScenarioError
from safepoint.protocol.safepoint import Barrier
from safepoint.protocol.values import Blob, Record, canonical, from_json, frozen, same, to_json


class Pair(Record, frozen=True):
    right: object
    left: object


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary(),
    lambda inner: (
        st.lists(inner, max_size=3).map(tuple)
        | st.frozensets(inner, max_size=3)
        | st.builds(Pair, inner, inner)
    ),
    max_leaves=8,
)


@pytest.mark.parametrize(
    ("a", "b"),
    [(1, True), (1, 1.0), (0.0, -0.0), ((1,), (True,)), ("YQ==", b"a"), (None, math.nan)],
)
def test_values_that_python_or_json_would_confuse_differ(a, b):
    assert not same(a, b)
    assert not same(b, a)


def test_nan_is_itself():
    assert same((math.nan,), (float("nan"),))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(VALUES)
def test_a_value_comes_back_from_the_log_as_it_was(value):
    logged = json.decode(canonical(value))

    assert canonical(from_json(logged)) == canonical(value)


def test_a_record_of_the_protocol_comes_back_as_its_class():
    assert from_json(to_json(Barrier(True, 2))) == Barrier(True, 2)


def test_a_blob_is_its_digest():
    assert same(Blob("k", [1]), from_json(to_json(Blob("k", [1]))))


@pytest.mark.parametrize("value", [[1], {"a": 1}, (1, object()), Pair(1, [2])])
def test_anything_mutable_is_refused(value):
    with pytest.raises(ScenarioError, match="cannot pass between threads"):
        to_json(value)


def test_a_result_may_hold_lists():
    assert frozen([1, [2], {3}]) == (1, (2,), frozenset({3}))
