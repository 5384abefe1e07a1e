"""Exceptions, limits, assertions, and what is refused when it is reached."""

import pytest
from js_scripts import TIERS, printed, run_script

from safepoint.actors.endpoint import endpoint_of
from safepoint.actors.objects import Heap
from safepoint.protocol.errors import InputError


@pytest.mark.parametrize("tier", TIERS)
def test_runaway_recursion_is_a_range_error_and_deep_recursion_works(tier):
    text = """
        function down(n) { return n ? down(n - 1) + 1 : (gc(), 0); }
        function forever() { [1].forEach(forever); }
        try { forever(); } catch (e) { print(e.name, down(9000)); }"""

    assert printed(text, tier=tier) == "RangeError 9000\n"


@pytest.mark.parametrize("prepare", ["", "%OptimizeMaglevOnNextCall(f);"])
def test_an_uncaught_exception_shows_the_line_that_threw_it(prepare):
    text = f"""function f(o) {{
          return o.x.y;
        }}
        f({{x: {{}}}}); {prepare}
        try {{ f({{}}); }} finally {{ print("leaving"); }}"""

    result = run_script(text)

    assert (result.verdict, result.output) == ("invariant", "leaving\n")
    assert "script.js:2:22: Uncaught TypeError: Cannot read properties of undefined" in str(result)
    assert "script.js:2: return o.x.y;" in str(result)


def test_an_uncaught_value_is_shown():
    assert run_script("throw {code: 7}").explanation.endswith("1:1: Uncaught { code: 7 }")


@pytest.mark.parametrize(
    "text",
    [
        "for (;;);",
        "function f() { while (true); } %OptimizeMaglevOnNextCall(f); f();",
        "function f(n) { if (n) { f(n - 1); f(n - 1); } } f(100);",
        "const a = new Array(5000).fill(0); for (;;) a.indexOf(1);",
        "for (;;) try { for (;;); } finally { continue; }",
    ],
)
def test_an_endless_script_meets_the_step_limit(text):
    result = run_script(text, max_steps=300)

    assert (result.verdict, result.steps) == ("inconclusive", 300)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("new Map()", "1:11: unsupported built-in: Map"),
        ("typeof Symbol", "1:14: unsupported built-in: Symbol"),
        ("Math.sin(1)", "1:12: unsupported built-in: Math.sin"),
        ("[]['fl' + 'at']", "1:7: unsupported built-in: Array.prototype.flat"),
        ("''.replace", "1:10: unsupported built-in: String.prototype.replace"),
        ("new Number(1)", "1:7: unsupported built-in: new Number"),
        ("console.log('%d', 1)", "1:15: unsupported built-in: a format string"),
        ("console.log([1, 2, 3, 4, 5, 6, 7])", "1:15: unsupported built-in: console.log of"),
        ("%OptimizeMaglevOnNextCall(1)", "1:7: %OptimizeMaglevOnNextCall takes a function"),
        ("%BlockAt('MaglevGraphBuild', 1)", "1:7: unknown phase 'MaglevGraphBuild'. Did you"),
    ],
)
def test_what_is_not_emulated_is_refused_when_reached_and_cannot_be_caught(text, message):
    assert printed(f"if (false) {text}; print(1)") == "1\n"
    with pytest.raises(InputError) as raised:
        run_script(f"try {{ {text} }} catch (e) {{}}")
    assert str(raised.value).startswith(f"script.js:{message}")


def test_a_hot_or_compiled_load_does_not_hide_an_unsupported_built_in():
    text = """function f(o) { return o.flat; }
        for (let i = 0; i < 99; i++) f({});
        %OptimizeMaglevOnNextCall(f); f({}); f([]);"""

    with pytest.raises(InputError, match=r"1:26: unsupported built-in: Array\.prototype\.flat"):
        run_script(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("%OptimizeMaglevOnNexCall(f)", "Did you mean '%OptimizeMaglevOnNextCall'"),
        ("%FinalizeOptimization(1)", "too many positional arguments"),
    ],
)
def test_a_wrong_intrinsic_is_refused_before_the_run(text, message):
    with pytest.raises(InputError, match=f"script.js:1:12: .*{message}"):
        run_script(f"if (false) {text}")


@pytest.mark.parametrize(
    ("holds", "fails", "complaint"),
    [
        ("assertEquals([1, {a: NaN}], [1, {a: NaN}])", "assertEquals([1], [2])", "found [ 2 ]"),
        ("assertEquals(3, 1.5 + f())", "assertEquals(0, -0, 'sign')", "(sign): expected 0"),
        ("assertNotEquals(1, '1')", "assertNotEquals({}, {})", "anything but {}"),
        ("assertSame(f, f)", "assertSame([], [])", "expected []"),
        ("assertArrayEquals([undefined], [,])", "assertArrayEquals([1], [1, 2])", "[ 1, 2 ]"),
        ("assertTrue(true)", "assertTrue(1)", "expected true, found 1"),
        ("assertFalse(false)", "assertFalse()", "found undefined"),
        ("assertNull(null)", "assertNotNull(null)", "anything but null"),
        ("assertEqualsDelta(1, 1.1, 0.2)", "assertEqualsDelta(1, NaN, 9)", "found NaN"),
        ("assertInstanceof([], Array)", "assertInstanceof({}, Array)", "instance of Array"),
        ("assertThrows(() => x, ReferenceError)", "assertThrows(f)", "nothing was thrown"),
        (
            "assertThrows(() => x, Error, 'x is not defined')",
            "assertThrows(() => x, TypeError)",
            "",
        ),
        (
            "assertThrowsEquals(() => { throw 1; }, 1)",
            "assertThrowsEquals(() => x, 1)",
            "found Ref",
        ),
        ("assertDoesNotThrow(f)", "assertDoesNotThrow(() => x)", "x is not defined"),
        ("assertUnoptimized(f)", "assertOptimized(f)", "is not optimized"),
        ("", "try { assertUnreachable(); } catch (e) {}", "was reached"),
    ],
)
def test_an_assertion_is_silent_when_it_holds_and_a_violation_when_not(holds, fails, complaint):
    result = run_script(f"function f() {{ return 1.5; }} {holds}; print('held');\n{fails}")

    assert (result.verdict, result.output) == ("invariant", "held\n")
    assert complaint in result.explanation
    assert f"script.js:2: {fails}" in str(result)


@pytest.mark.parametrize(
    "statement",
    [
        "[1].map(f)",  # It makes its result after the call of `f`.
        "Array({valueOf: f}, 1).slice({valueOf: f})",
    ],
)
def test_a_built_in_works_on_its_own_line_after_it_has_called_the_script(statement, monkeypatch):
    lines, new_array = [], Heap.new_array

    def watched(heap, values):
        lines.append(endpoint_of(heap.thread).source[1])
        return new_array(heap, values)

    monkeypatch.setattr(Heap, "new_array", watched)

    assert run_script(f"function f() {{ return Object.keys({{}}).length; }}\n{statement};").ok
    assert lines[-2:] == [1, 2]
