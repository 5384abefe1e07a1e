"""A search that skips repeated turns must find what one that tries every turn does."""

import pytest

import safepoint as sp
from safepoint.javascript.main_thread import MainThread
from safepoint.javascript.scenario import script_scenario

HOT = """// Flags: --invocation-count-for-maglev=2
    var k = 3; function f(n) { return n * k; } function g() {} %NeverOptimizeFunction(g);
    for (let i = 0; i < 4; i++) f(i);
"""
ENDINGS = [
    "g(); const was = isOptimized(f); g(); print(was, isOptimized(f));",
    "g(); k = 4; g(); print(isOptimized(f), f(1));",
    "f(0.5); f(0.5); g(); print(isOptimized(f));",
    "for (let i = 0; i < 3; i++) f(0.5); print(isOptimized(f));",
    "k = 4; f(0.5); f(0.5); print(f(1));",
    "%WaitForBackgroundOptimization(); g(); print(isOptimized(f));",
    "%DeoptimizeFunction(f); g(); print(isOptimized(f));",
]


def check(text, every_turn=False, **options):
    params = {"tier": "maglev", "every_turn": every_turn, "oracle": False}
    return sp.check(script_scenario(text), params=params, **options)


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("without", [(), ("dependency-check",)])
def test_the_same_outputs_are_possible(ending, without, monkeypatch):
    def outputs(every_turn):
        printed = set()

        async def record(host, text):
            printed.add(text)

        monkeypatch.setattr(MainThread, "print", record)
        assert check(HOT + ending, every_turn, without=without).exhaustive
        return printed

    assert outputs(every_turn=False) == outputs(every_turn=True) != set()


def test_the_search_does_not_grow_with_the_turns():
    def states(turns):
        return check(HOT + f"for (let i = 0; i < {turns}; i++) f(i); k = 4; print(f(1));").states

    assert states(50) == states(2000)


def test_a_slow_job_is_found_by_the_search():
    text = """function f(n) { return n * 3; }
        for (var i = 0; i < 60; i++) f(7);
        for (var i = 0; i < 60; i++) print(i);
        f(7); assertOptimized(f);"""

    result = sp.check(script_scenario(text))

    assert "assertOptimized failed" in result.explanation
    assert not result.runs
