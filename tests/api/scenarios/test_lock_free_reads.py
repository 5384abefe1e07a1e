import pytest

import safepoint as sp

BAILED = "bailed out"
# All that each reader can return. A reader that always bailed out would be `ok` too.
RESULTS = {
    "pending-allocation": {BAILED, "the object at 100", "the object at 200"},
    "pending-unlocked": {BAILED, "on hold", "scanned"},
    "map-field-map": {
        BAILED,
        "old under the large map",
        "filler under the large map",
        "migrated under the small map",
    },
    "descriptors": {"descriptor x", "descriptor y"},
    "transitions": {BAILED, "transition x", "transition y", "transition z"},
    "property-cell": {BAILED, "kConstant 1", "kConstantType 2", "kMutable text"},
    "initial-map": {"no initial map", "slack tracking", "no slack tracking yet"},
    "poll": {
        "objects in place, then in place",
        "objects in place, then moved",
        "objects moved, then moved",
    },
}


@pytest.mark.parametrize("read", RESULTS)
def test_each_read_is_proved_and_can_succeed(read):
    result = sp.check("lock-free-reads", params={"read": read}, list_outcomes=True)

    assert (result.verdict, result.exhaustive) == ("ok", True)
    assert {each["job"] for each in result.results} == RESULTS[read]


def test_by_default_every_read_is_checked():
    assert sp.check("lock-free-reads").outcomes == len(set().union(*RESULTS.values()))


@pytest.mark.parametrize(
    ("read", "needed"),
    [
        ("pending-allocation", [False] * 3),  # The lock is enough.
        ("pending-unlocked", [True, True, False]),
        ("map-field-map", [True, True, True, True, False]),
        ("descriptors", [True] * 4),
        ("transitions", [True] * 3),
        ("property-cell", [False, True, True, True, True, False]),
        ("initial-map", [True] * 2),
    ],
)
def test_the_table_says_which_orders_are_needed(read, needed):
    sites = sp.check_orders("lock-free-reads", params={"read": read}).sites

    assert [site.needed for site in sites] == needed


def test_a_poll_can_miss_a_request_and_only_two_edges_order_the_collection():
    params = {"read": "poll"}

    assert sp.check("lock-free-reads", params=params, reach="stale poll").reached
    assert [
        (s.operation, s.enough) for s in sp.check_orders("lock-free-reads", params=params).sites
    ] == [
        ("fetch_or", ["acquire"]),
        ("fetch_and", ["release"]),
        ("compare_exchange", ["acquire"]),
        ("fetch_or", ["release"]),
    ]


def test_nothing_in_cpp_tells_a_marker_of_a_new_area():
    result = sp.check("lock-free-reads", params={"read": "pending-unlocked", "new_area": True})

    assert result.explanation == "job: a marker scans an uninitialised object"
