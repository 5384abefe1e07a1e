"""Ten times the turns of a loop take about ten times the work. Work is counted, never timed."""

import cProfile
import random
import tracemalloc

import pytest
from js_scripts import TIERS, run_script

from safepoint.actors.objects import elements
from safepoint.jit.js.cons_string import LONG_STRING, ConsString, concatenate, find, substring

PLACES = {
    "local": 'function f(n) { let s = ""; while (n--) kept.push(s += piece); } f(1); f(N);',
    "global": 'var s = ""; function f() { kept.push(s += piece); } TURNS f();',
    "property": 'var o = {s: ""}; function f() { kept.push(o.s += piece); } TURNS f();',
    "context": 'var f = ((s) => () => kept.push(s += piece))(""); TURNS f();',
}
LOOPS = {
    "append": "s += piece",
    "prepend": "s = piece + s",
    "wrap": "s = `${piece}${s}${piece}`",
    "concat": "s = s.concat(piece)",
    "fork": "var t = s + '!'; s += piece",
    "append and read": "s += piece; s.length + s.charCodeAt(i) + s[s.length - 1]",
    "append and test": "s += piece; s === '' || s.endsWith('?') || s.startsWith('?') || !s",
    "consume": "long = long.slice(long.indexOf('j') + 91)",
    "queue": "full.push(full.shift())",
    "unshift": "a.unshift(i)",
    "splice": "a.splice(a.length - 1, 0, i); a.splice(1, 1, i)",
    "peek": "a.push(i); a.slice(-1); a.indexOf(0); a.some(Number.isFinite); a.hasOwnProperty(i)",
    "join": "a.push(piece); if (i === N - 1) a.join()",
    "properties": "o['k' + i] = i",
    "truncate sparse": "if (!i) full[1e6] = 0, full.length = N; full.length--",
}


def script(text, turns):
    text = text.replace("TURNS", "for (var i = 0; i < N; i++)")
    return f"const N = {turns}, piece = 'abcdefghij'.repeat(10), kept = [];\n{text}"


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("tier", TIERS)
def test_each_longer_string_shares_the_characters_of_the_last(place, tier):
    turns = 1500
    tracemalloc.start()
    try:
        result = run_script(script(PLACES[place], turns), tier=tier, oracle=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert result.ok, result.explanation
    assert peak < 100 * turns**2 / 2 / 4  # A quarter of what one run's copies would take.


@pytest.mark.parametrize("loop", LOOPS)
def test_ten_times_the_turns_take_about_ten_times_the_work(loop, monkeypatch):
    flattened, flatten = [], ConsString.__str__
    monkeypatch.setattr(ConsString, "__str__", lambda s: flattened.append(len(s)) or flatten(s))
    setup = "var s = piece.repeat(99), long = piece.repeat(N), a = [], o = {}, full = Array(N);"

    def work(turns):
        flattened.clear()
        text = script(f"{setup} full.fill(0); TURNS {{ {LOOPS[loop]} }}", turns)
        with cProfile.Profile() as profile:
            result = run_script(text, tier="interpreter")
        assert result.ok, result.explanation
        calls = sum(each.callcount for each in profile.getstats())
        return calls + sum(flattened) // 100, result.steps

    (small, small_steps), (large, large_steps) = work(250), work(2500)

    assert large < 20 * small  # A deeper tree costs a little more.
    assert large_steps < 15 * small_steps


@pytest.mark.parametrize("operation", ["a.shift()", "a.unshift(1)", "a.splice(2, 1)"])
def test_the_front_of_a_long_array_changes_without_moving_the_rest(operation, monkeypatch):
    moved, take = [], elements.NumberDictionary._take
    monkeypatch.setattr(
        elements.NumberDictionary, "_take", lambda s, at: moved.append(len(at)) or take(s, at)
    )

    assert run_script(script(f"var a = Array(20000).fill(0); TURNS {operation};", 100)).ok
    assert len(moved) >= 100
    assert max(moved) <= 2


def test_a_tree_of_strings_agrees_with_a_flat_string_and_stays_shallow():
    choices = random.Random(0)
    pairs = [("", "")]
    for turn in range(600):
        (tree, flat), (other, other_flat) = pairs[-1], choices.choice(pairs)
        if turn % 3:
            other = other_flat = f"<{turn}>".ljust(choices.choice([5, 900, LONG_STRING]), ".")
        start, end = choices.randrange(len(flat) // 9 + 1), len(flat) - choices.randrange(99)
        if len(flat) > 300_000:
            tree, flat = substring(tree, start, end), flat[start:end]
        elif choices.random() < 0.5:
            tree, flat = concatenate(tree, other), flat + other_flat
        else:
            tree, flat = concatenate(other, tree), other_flat + flat
        pairs.append((tree, flat))
        part = f"<{choices.randrange(turn + 1)}>"

        assert find(tree, part, start) == flat.find(part, start)
        assert not flat or tree[start] == flat[start]
        assert (len(tree), str(tree)) == (len(flat), flat)
        assert getattr(tree, "depth", 0) <= 12
