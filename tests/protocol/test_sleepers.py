from itertools import product

from safepoint.protocol.waits import notified, signalled, woken


def groups_that_can_wake(sleepers, names):
    """Every set of threads that wakes, in some order, until no signal is left."""
    steps = [(name, woken(sleepers, name, False)) for name in names]
    return {
        group | {name}
        for name, step in steps
        if step
        for group in groups_that_can_wake(step[0], names - {name})
    } or {frozenset()}


def test_a_signal_can_go_to_any_thread_that_slept_before_it_and_to_no_other():
    for script in product(("wait", "one", "all"), repeat=6):
        sleepers, names, expected = (), frozenset(), {frozenset()}
        for index, action in enumerate(script):
            if action == "wait":
                sleepers, names = (*sleepers, str(index)), names | {str(index)}
                continue
            sleepers = notified(sleepers, everyone=action == "all")
            chosen = {group | {name} for group in expected for name in names - group}
            expected = {names} if action == "all" else chosen or expected

        assert groups_that_can_wake(sleepers, names) == expected, script
        assert set(signalled(sleepers)) - {None} == set().union(*expected), script


def test_a_timeout_leaves_an_earlier_signal_for_its_owner():
    assert woken(("a", None, "b"), "b", True) == (("a", None), False)
    assert woken(("a", None, "b"), "a", True) == (("b",), True)
