"""Tiering up, the intrinsics that steer it, and the ways back to the interpreter."""

import pytest
from js_scripts import notes, printed, run_script

ADD = "function f(a) { return a + 1; } %PrepareFunctionForOptimization(f); f(1);"
TIER = "print(%ActiveTierIsMaglev(f), %ActiveTierIsTurbofan(f));"


@pytest.mark.parametrize(
    ("tier", "output"),
    [("interpreter", "false false\n"), ("maglev", "true false\n"), ("turbofan", "false true\n")],
)
def test_a_function_gets_no_higher_than_the_highest_tier(tier, output):
    hot = "function f(a) { return a + 1; } for (let i = 0; i < 3000; i++) f(i);"
    asked = f"{ADD} %OptimizeFunctionOnNextCall(f); f(1); assertOptimized(f);"

    assert printed(hot + TIER, tier=tier) == printed(asked + TIER, tier=tier) == output


@pytest.mark.parametrize("intrinsic", ["PrepareFunctionForOptimization", "NeverOptimizeFunction"])
def test_a_function_that_a_test_has_claimed_does_not_tier_up_by_itself(intrinsic):
    text = f"function f() {{}} %{intrinsic}(f); for (let i = 0; i < 500; i++) f();"

    assert notes(run_script(text), "job") == []


@pytest.mark.parametrize("intrinsic", ["OptimizeMaglevOnNextCall", "OptimizeFunctionOnNextCall"])
def test_a_failed_check_deoptimises_eagerly_without_repeating_a_store(intrinsic):
    result = run_script(f"""
        var calls = 0;
        function f(a) {{ calls++; return a + 1; }}
        f(1); f(2); %{intrinsic}(f); f(3); assertOptimized(f);
        print(f(2147483647), calls); assertUnoptimized(f);""")

    assert (result.verdict, result.output) == ("ok", "2147483648 4\n")
    assert [(note["how"], note["reason"]) for note in notes(result, "bailout")] == [
        ("eager", "overflow")
    ]


def test_code_that_is_invalidated_during_a_call_deoptimises_lazily():
    result = run_script("""
        var scale = 2;
        function change(to) { if (to) scale = to; return 1; }
        function f(to) { return scale + change(to) * scale; }
        %NeverOptimizeFunction(change);
        f(0); %OptimizeMaglevOnNextCall(f); print(f(0), f(10));""")

    assert result.output == "4 12\n"
    assert [note["how"] for note in notes(result, "bailout")] == ["lazy"]


def test_an_exception_in_compiled_code_reaches_its_handler():
    text = """
        function f(o) { let n = 1; try { n = 2; n = o.x; } catch (e) { n += e.name; } return n; }
        f({x: 1}); f(null); %OptimizeMaglevOnNextCall(f); print(f(null), f({x: 5}));"""

    assert printed(text) == "2TypeError 5\n"


def test_closures_share_code_and_keep_their_own_variables():
    text = """
        const make = (n) => () => n++, one = make(1), other = make(10);
        one(); %OptimizeMaglevOnNextCall(one);
        print(one(), other(), other(), %ActiveTierIsMaglev(other));"""

    assert printed(text) == "2 10 11 true\n"


def test_a_string_cannot_outgrow_the_limit_in_compiled_code():
    text = """
        function f(s, n) { while (n--) s += s; return s.length; }
        f("a", 2); %OptimizeMaglevOnNextCall(f);
        try { f("a", 28); } catch (e) { print(e.message); }"""

    assert printed(text) == "Invalid string length\n"


def test_a_blocked_worker_reads_the_heap_as_it_is_when_resumed():
    text = f"""
        var scale = 1; function f() {{ return scale; }} %PrepareFunctionForOptimization(f); f();
        %BlockAt("MaglevGraphBuilding", 1000);
        %OptimizeMaglevOnNextCall(f, "concurrent"); f();
        assertTrue(%WaitUntilBlocked("MaglevGraphBuilding", 1000));
        scale = 2;
        %Resume("MaglevGraphBuilding"); %FinalizeOptimization();
        print(f()); {TIER} %DeoptimizeFunction(f); {TIER}"""

    assert {printed(text, seed=seed) for seed in range(5)} == {"2\ntrue false\nfalse false\n"}


def test_slack_tracking_can_be_completed_early():
    text = """function P() { this.x = 1; }
        const p = new P(); probe("before", p);
        %CompleteInobjectSlackTracking(p); probe("after", p);"""

    assert [probe["inobject_properties"] for probe in run_script(text).probes] == [9, 1]


def test_allocation_leads_to_collections():
    def collections(body):
        result = run_script(f"for (let i = 0; i < 3000; i++) {body};")
        return len(notes(result, "BeginCollection"))

    assert collections("i + 1") == 0 < collections("[i]")


def test_a_check_that_keeps_failing_is_given_up_rather_than_the_function():
    text = """function f(x) { return Math.abs(x); }
        for (let i = 0; i < 3000; i++) f("3");
        print(isOptimized(f));"""

    result = run_script(text, tier="maglev")

    assert result.output == "true\n"
    assert len(notes(result, "bailout")) == 2


def test_code_that_was_compiled_before_part_of_it_had_run_is_compiled_again():
    text = """function f(late) { return late ? late + 1 : 0; }
        for (let i = 0; i < 3000; i++) f(i > 1000);"""

    result = run_script(text, tier="maglev")

    assert [note["reason"] for note in notes(result, "deoptimize")] == [
        "insufficient type feedback"
    ]
    assert len(notes(result, "enter_code")) == 2


@pytest.mark.parametrize(
    "change",
    [
        "o.v = 5",
        "o.v = 0.5; o.v = 5",
        "delete o.v; o.v = 5",
        "o.__proto__ = {}; o.v = 5; Object.setPrototypeOf(o, Object.prototype)",
    ],
)
def test_a_call_that_changes_a_const_field_is_seen_by_the_next_load(change):
    text = f"""
        function g(o, now) {{ if (now) {{ {change}; }} }} %NeverOptimizeFunction(g);
        function f(o, now) {{ const before = o.v; g(o, now); return before * 10 + o.v; }}
        f({{v: 1}}); %OptimizeFunctionOnNextCall(f); print(f({{v: 1}}), f({{v: 1}}, true));"""

    assert printed(text) == "11 15\n"


@pytest.mark.parametrize("intrinsic", ["OptimizeMaglevOnNextCall", "OptimizeFunctionOnNextCall"])
def test_a_hole_is_undefined_only_until_a_prototype_gets_elements(intrinsic):
    text = f"""
        function f(i) {{ return [1, , 3][i]; }}
        f(0); f(1); %{intrinsic}(f); print(f(0), f(1), f(3)); assertOptimized(f);
        Array.prototype[1] = 2; print(f(1));"""

    assert printed(text) == "1 undefined undefined\n2\n"
    assert printed(text.replace("[1] = 2", ".x = 2")).endswith("\nundefined\n")
