"""The intrinsics that look at a function or reset it, and the flags of a test."""

import pytest
from js_scripts import notes, printed, run_script

import safepoint as sp

WARM = "function f(a) { return a + 1; } %PrepareFunctionForOptimization(f); f(1);"
COMPILED = f"{WARM} %OptimizeFunctionOnNextCall(f); f(1);"


def test_the_status_is_that_of_node_24_at_each_stage():
    text = """
        function f() { return %GetOptimizationStatus(f); }
        const show = (status) => print(status.toString(2));
        show(%GetOptimizationStatus(undefined)); show(%GetOptimizationStatus(f)); show(f());
        %PrepareFunctionForOptimization(f); f(); %OptimizeFunctionOnNextCall(f);
        show(%GetOptimizationStatus(f)); show(f()); show(%GetOptimizationStatus(f));"""

    assert printed(text).split() == [
        *("0", "1000000000000000001", "10000100010000001"),
        *("110000001", "1100001010001", "1010001"),
    ]


def test_the_status_shows_a_job_that_is_outstanding():
    text = f"""{WARM} %DisableOptimizationFinalization();
        %OptimizeFunctionOnNextCall(f, "concurrent"); f(1);
        print(%GetOptimizationStatus(f) & V8OptimizationStatus.kOptimizingConcurrently);"""

    assert printed(text) == "1024\n"


@pytest.mark.parametrize("intrinsic", ["DeoptimizeNow", "_DeoptimizeNow"])
def test_a_frame_can_deoptimise_itself_even_from_an_inlined_call(intrinsic):
    text = f"""
        function inner(now) {{ if (now) %{intrinsic}(); return 1; }}
        function f(now) {{ return inner(now) + inner(false); }}
        f(true); %OptimizeFunctionOnNextCall(f);
        print(f(false), isOptimized(f), f(true), isOptimized(f));"""

    assert printed(text) == "2 true 2 false\n"


def test_cleared_feedback_is_not_speculated_on():
    ending = "%OptimizeFunctionOnNextCall(f); f('a'); print(isOptimized(f));"

    assert printed(WARM + ending) == "false\n"
    assert printed(f"{WARM} %ClearFunctionFeedback(f); {ending}") == "true\n"


def test_a_flushed_function_loses_its_code_but_not_its_job():
    job = f"""{WARM} %DisableOptimizationFinalization();
        %OptimizeFunctionOnNextCall(f, "concurrent"); f(1);
        %ForceFlush(f); %FinalizeOptimization();"""

    assert printed(f"{COMPILED} %ForceFlush(f); print(isOptimized(f), f(2));") == "false 3\n"
    assert printed(f"{job} print(isOptimized(f), f(2));") == "true 3\n"


def test_a_running_function_cannot_be_flushed():
    with pytest.raises(sp.InputError, match=r"script.js:1:16: %ForceFlush cannot flush function f"):
        run_script("function f() { %ForceFlush(f); } f();")


def test_quit_ends_the_script_and_a_status_fails_it():
    assert printed("try { print(1); quit(); } finally { print(2); }") == "1\n"
    assert "quit with status 3" in run_script("quit(3);").explanation


@pytest.mark.parametrize(
    ("flags", "tiers"),
    [
        ("--allow-natives-syntax --noalways-opt --turbo-escape --no-stress-opt", ["turbofan"]),
        ("--no-opt", ["maglev"]),
        ("--maglev-as-top-tier", ["maglev"]),
        ("--no_turbofan --no-maglev", []),
        ("--optimize-on-next-call-optimizes-to-maglev", ["maglev"]),
    ],
)
def test_a_flags_line_chooses_the_tier(flags, tiers):
    result = run_script(f"// Flags: {flags}\r\n{COMPILED} assertOptimized(f);")

    assert result.ok
    assert [note["tier"] for note in notes(result, "enter_code")] == tiers


def test_without_concurrent_recompilation_main_compiles():
    text = f"""// Flags: --no-concurrent-recompilation
        {WARM} %OptimizeFunctionOnNextCall(f, "concurrent"); f(1);
        print(isOptimized(f), %IsConcurrentRecompilationSupported());"""

    assert printed(text) == "true false\n"


def test_always_turbofan_compiles_at_the_first_call():
    assert (
        printed("// Flags: --always-turbofan\nfunction f() {} f(); print(isOptimized(f));")
        == "true\n"
    )


@pytest.mark.parametrize(
    "flag",
    [
        "--deopt-every-n-times=6",
        "--stress-maglev",
        "--harmony-x",
        "--turbo-filter=f",
        "--invocation-count-for-osr=x",
        "x",
    ],
)
def test_a_flag_that_cannot_be_honoured_is_named(flag):
    with pytest.raises(sp.InputError, match=f"script.js:2:17: unsupported flag: {flag} cannot"):
        run_script(f"\n// Flags: --opt {flag}")


def test_assert_equals_reads_through_holes_and_getters_as_mjsunit_does():
    assert run_script(
        "assertEquals([[, 1], {a: 2}], [[undefined, 1], {get a() { return 2; }}]);"
    ).ok
    assert not run_script("assertEquals([, 1], [0, 1]);").ok
