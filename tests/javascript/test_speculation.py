"""Code is installed, kept and thrown away when V8's is.

Each case is a function `f`, a call of it, a change while its job waits, and something done after
the commit. It prints whether `f` has TurboFan's code before and after that.
"""

import subprocess

import pytest
from installed import real_node
from js_scripts import MODELS, printed

INSTALLED, DISCARDED, DEOPTIMIZED = "true true", "false false", "true false"
ELEMENT = "Object.prototype[1] = 1.5"
AT = "function f(a, i) { return a[i]; }"
POINT = "function P() { this.x = 1; }"
NEW = f"{POINT} function f() {{ return new P(); }}"
GETTER = "class A { get x() { return 1; } } var a = new A(); function f(o) { return o.x; }"
SETTER = "class A { set x(v) {} } var a = new A(); function f(o) { o.x = 1; }"
IS = f"{POINT} var p = new P(); function f(o, C) {{ return o instanceof C; }}"
PRODUCT = "function f(x, y) {{ return {}; }}"

CASES = {
    "holey load": (AT, "f([1, , 2], 0)", ELEMENT, "", DISCARDED),
    "packed load": (AT, "f([1, 2], 0)", ELEMENT, "", INSTALLED),
    "first hole": (AT, "f([1, , 2], 0)", "", "f([1, , 2], 1)", INSTALLED),
    "first double hole": (AT, "f([1.5, , 2], 0)", "", "f([1.5, , 2], 1)", DEOPTIMIZED),
    "hole in a sum": (
        AT.replace("];", "] + 0.5;"),
        "f([1.5, , 2], 0)",
        "",
        "f([1.5, , 2], 1)",
        INSTALLED,
    ),
    "push": ("function f(a) { a.push(1); }", "f([1])", ELEMENT, "", DISCARDED),
    "instanceof": (IS, "f(p, P)", "", "f(p, Object)", DEOPTIMIZED),
    "instanceof a new prototype": (
        IS.replace("o, C", "o").replace("of C", "of P"),
        "f(p)",
        "P.prototype = {}",
        "",
        DISCARDED,
    ),
    "typed global": (
        f"{POINT} var g = new P(); g = new P(); function f() {{ return g.x; }}",
        "f()",
        "g.y = 1",
        "",
        DISCARDED,
    ),
    "%DeoptimizeFunction": (AT, "f([1], 0)", "%DeoptimizeFunction(f)", "", DISCARDED),
    "cold constructor": (NEW, "f()", "new P().y = 1", "", INSTALLED),
    "prepared constructor": (
        f"{NEW} %PrepareFunctionForOptimization(P);",
        "f()",
        "new P().y = 1",
        "",
        DISCARDED,
    ),
    "new Array": (
        "function f() { return new Array(); }",
        "var a = f()",
        "a.push(1.5)",
        "",
        DISCARDED,
    ),
    "new Array(3)": (
        "function f() { return new Array(3); }",
        "var a = f()",
        "",
        "a[0] = 1.5",
        DEOPTIMIZED,
    ),
    "getter": (
        GETTER,
        "f(a)",
        "Object.defineProperty(A.prototype, 'x', {get() {}})",
        "",
        DISCARDED,
    ),
    "setter": (SETTER, "f(a)", "", "delete A.prototype.x", DEOPTIMIZED),
    "added field": (
        f"{POINT} function f(o) {{ o.y = 1; }}",
        "f(new P())",
        "P.prototype.z = 1",
        "",
        DISCARDED,
    ),
    "outer const": (
        "var o = {x: 1}, f = (() => { const c = o; return () => c.x; })();",
        "f()",
        "o.y = 2",
        "",
        DISCARDED,
    ),
    "receivers": (PRODUCT.format("x == y"), "f({}, {})", "", "f(null, {})", DEOPTIMIZED),
    "receivers or null": (
        PRODUCT.format("x == y"),
        "f({}, null)",
        "",
        "f(undefined, {})",
        INSTALLED,
    ),
    "visible -0": (PRODUCT.format("Math.floor(x * y)"), "f(2, 3)", "", "f(0, -3)", DEOPTIMIZED),
    "-0 in abs": (
        PRODUCT.format("Math.abs(Math.floor(x * y))"),
        "f(2, 3)",
        "",
        "f(0, -3)",
        INSTALLED,
    ),
    "-0 in a test": (PRODUCT.format("x * y < 1"), "f(2, 3)", "", "f(0, -3)", INSTALLED),
    "oddball in imul": (
        PRODUCT.format("Math.imul(x, y)"),
        "f(2, 3)",
        "",
        "f(null, true)",
        INSTALLED,
    ),
}


def script(source, call, change, later, _):
    return f"""{source} %PrepareFunctionForOptimization(f); {call}; {call};
        %DisableOptimizationFinalization(); %OptimizeFunctionOnNextCall(f, "concurrent"); {call};
        %WaitForBackgroundOptimization(); {change}; %FinalizeOptimization();
        const before = %ActiveTierIsTurbofan(f); {later};
        const text = before + " " + %ActiveTierIsTurbofan(f); delete Object.prototype[1];
        console.log(text);"""


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_code_fares_as_in_v8(case):
    assert printed(script(*case)) == f"{case[-1]}\n"


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_that_is_what_node_does(case):
    run = "require('vm').runInThisContext(process.argv[1])"
    words = [real_node(24), "--allow-natives-syntax", "-e", run, script(*case)]

    assert subprocess.check_output(words, text=True, timeout=60) == f"{case[-1]}\n"


@pytest.mark.parametrize("model", MODELS)
def test_the_interpreter_gets_the_exact_value_that_code_did_not_need(model):
    text = """
        const abs = Math.abs;
        function f(x, a, g) { const zero = Math.floor(x * -2), hole = a[x]; return g(zero) + hole; }
        f(1, [, 0.5], abs); %OptimizeFunctionOnNextCall(f);
        print(f(0, [, 0.5], abs), isOptimized(f), f(0, [, 0.5], (zero) => 1 / zero + " "));"""

    assert printed(text, model=model) == "NaN true -Infinity undefined\n"


def test_a_literals_element_is_folded_until_the_array_is_written():
    text = """const a = [1, 2], f = () => a[0]; f(); %OptimizeFunctionOnNextCall(f);
        print(f(), isOptimized(f)); a[0] = 5; print(f(), isOptimized(f));"""

    assert printed(text) == "1 true\n5 false\n"


def test_a_second_closure_does_not_get_the_constants_of_the_first():
    text = """const make = (n) => { const k = n; return () => k; }, one = make(1);
        one(); %OptimizeFunctionOnNextCall(one); print(one(), make(2)(), isOptimized(one));"""

    assert printed(text) == "1 2 true\n"


def test_filling_a_whole_array_packs_it():
    assert (
        printed(
            "print(%HaveSameMap(new Array(2).fill(0), [0]), %HaveSameMap([, 1].fill(0, 1), [0]));"
        )
        == "true false\n"
    )
