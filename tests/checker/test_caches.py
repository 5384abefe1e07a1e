"""A pure function may be cached. A cache through which threads could talk is refused."""

import functools

import pytest

import safepoint as sp
from safepoint.checker.python.caches import call_afresh, entries_of, is_plain_cache

DECORATORS = ["functools.cache", "functools.lru_cache(8)"]
FROZEN = "@dataclasses.dataclass(frozen=True)\nclass C:\n  n: int = 0\n"


def rarely(statement):
    return f"if await thread.choose(9) == 8:\n  {statement}"


@pytest.mark.parametrize(
    ("module", "call"),
    [
        ("f = CACHE(lambda n: list(range(n)))", "assert f(2) == [0, 1]"),
        ("f = CACHE(lambda: {'a': [1]})", "held = f(); await thread.poll(); assert held is f()"),
        ("import re; f = CACHE(lambda s: re.match('a', s))", "assert f('ab').end() == 1"),
        ("f, g = (CACHE(lambda n, k=k: n * k) for k in (2, 3))", "assert f(1) + g(1) == 5"),
        ("import math; f = CACHE(math.factorial)", "assert f(3) == 6"),
        ("f = CACHE(lambda a, b=0: [a, b])", "assert f(1.5, b=(2, 'x' * 2))[0] == 1.5"),
        ("class C:\n  @CACHE\n  def f(self, n): return n\nc = C(); c.f(2)", "c.f(1), c.f(2)"),
        (FROZEN + "f = CACHE(lambda c: C(c.n + 1))", "assert f(f(C())) == C(2)"),
        ("f = CACHE(lambda: []); f().append(1)", "assert f() == [1]"),
        ("f = functools.lru_cache(typed=True)(lambda n: [n])", "f(1.0), f(True)"),
        ("f = functools.lru_cache(2)(lambda n: n)", "assert [*map(f, range(5))][4] == 4"),
        (
            "f = functools.cache(lambda n: n and f(n - 1) + 1)\nfor n in range(2000): f(n)",
            "assert f(2001) == 2001",
        ),
        (
            "f = functools.singledispatch(lambda v: 0); f.register(int, lambda v: 1)",
            "assert (f(1), f('a')) == (1, 0)",
        ),
    ],
)
@pytest.mark.parametrize("decorator", DECORATORS)
def test_a_pure_function_is_proved_and_sampled(check, decorator, module, call):
    case = {"module": module.replace("CACHE", decorator), "write": call, "read": call}

    assert check(**case).exhaustive
    assert check(**case, runs=3).verdict == "ok"


def test_a_declaration_may_call_it_with_what_a_thread_holds(check):
    module = "f = functools.cache(lambda pair: [*pair])"
    body = "pair = tuple(range(2)); made = f(pair)"

    assert check(module, body, read="assert f(pair) is made").exhaustive


def test_a_result_is_worked_out_once(check, capsys):
    module = "@functools.cache\ndef f(a, b):\n  print('miss'); return a + b"

    assert check(module, read="await thread.choose(20); f(1, 2)").exhaustive
    assert capsys.readouterr().out == "miss\n"


@pytest.mark.parametrize(
    ("result", "write"),
    [
        ("[]", "f().append(1)"),
        ("([],)", "held = f()[0]; await thread.poll(); held.append(1)"),
        ("type('R', (), {})", "f().n = 1"),
        ("lambda: 0", "f().n = 1"),
        ("C()", "f().seen"),
        ("iter('ab')", "next(f())"),
        ("memoryview(bytearray(1))", "f()[0] = 1"),
    ],
)
@pytest.mark.parametrize("decorator", DECORATORS)
@pytest.mark.parametrize("options", [{}, {"runs": 100}])
def test_changing_a_result_is_refused(check, options, decorator, result, write):
    module = FROZEN + "  seen = functools.cached_property(lambda self: [])\n"
    module += f"@{decorator}\ndef f(): return {result}"

    with pytest.raises(sp.ScenarioError, match="under `cache`, `f`"):
        check(module, write=rarely(write), **options)


def test_a_result_is_not_mistaken_for_a_copy_of_it(check):
    write = "held = f() if await thread.choose(9) == 8 else []\nawait thread.poll()\nheld += [1]"

    with pytest.raises(sp.ScenarioError, match="then changed"):
        check("f = functools.cache(lambda: [])", write=write)


@pytest.mark.parametrize(
    ("first", "second"), [("1.0", "True"), ("(0.0,)", "(-0.0,)"), ("C(tag=1)", "C(tag=2)")]
)
@pytest.mark.parametrize("decorator", [*DECORATORS, "functools.lru_cache(1)"])
@pytest.mark.parametrize("options", [{}, {"runs": 100}])
def test_equal_arguments_that_differ_are_refused(check, options, decorator, first, second):
    module = FROZEN + "  tag: int = dataclasses.field(default=0, compare=False)\n"
    module += f"f = {decorator}(repr)"

    with pytest.raises(sp.ScenarioError, match="equal but not alike"):
        check(module, write=rarely(f"f({first})"), read=rarely(f"f({second})"), **options)


def test_arguments_are_compared_from_one_build_to_the_next(check):
    with pytest.raises(sp.ScenarioError, match="equal but not alike"):
        check(
            body="f = functools.cache(repr); n = 0",
            write="nonlocal n; n = 1\n" + rarely("f(1.0)"),
            read=rarely("f(True)"),
        )


@pytest.mark.parametrize(
    ("module", "read", "cause"),
    [
        ("f = functools.cache(lambda t: t.is_parked)", "f(thread)", "takes a"),
        ("class C: pass\nf = functools.cache(lambda c: 0)", "f(C())", "takes a C"),
        ("f = functools.lru_cache(1)(lambda n: [])", "f(1).append(1); f(2)", "lack of room"),
        ("@functools.cache\ndef f(s): return list(set(s))\nf('ab')", "f('ab')", "order of a set"),
        ("f = functools.cache(time.time)", "f()", "reads a clock"),
        ("s = []; f = functools.cache(lambda: s.append(1))", "f()", "changes `s`"),
    ],
)
def test_a_cache_that_may_hold_state_is_refused(check, module, read, cause):
    with pytest.raises(sp.ScenarioError, match=cause):
        check(module, read=read)


def test_a_sample_may_cache_on_objects_of_its_own_run(check):
    module = "class C:\n  @functools.cache\n  def f(self, n): return []"
    read = "c = C(); c.f(1e3).append(1); assert c.f(float(1000)) == [1]"

    assert check(module, read=read, runs=20).verdict == "ok"


@pytest.mark.parametrize(
    ("module", "write"),
    [
        ("import numpy; s = numpy.zeros(1)", "s[0] = 1"),
        ("import hashlib; s = hashlib.md5()", "s.update(b'a')"),
        ("s = queue.SimpleQueue()", "s.put(1)"),
    ],
)
def test_a_sample_refuses_to_carry_an_unreadable_global_into_the_next_run(check, module, write):
    assert check(module, write="s", runs=5).verdict == "ok"
    with pytest.raises(sp.ScenarioError, match=r"changes `s`.*outlives the run"):
        check(module, write=write, runs=5)


@pytest.mark.parametrize("limit", [None, 8])
@pytest.mark.parametrize("typed", [False, True])
def test_each_key_gives_back_its_call(limit, typed):
    cached = functools.lru_cache(limit, typed)(lambda *args, **named: {"args": args, **named})
    results = [
        cached(),
        cached(1),
        cached((1, 2)),
        cached(1, int),
        cached(a=1),
        cached(1, a=2, b=3),
    ]

    assert is_plain_cache(cached)
    assert [result for _, result in entries_of(cached)] == results
    assert [call_afresh(cached, key) for key, _ in entries_of(cached)] == results
