"""The interpreter and the compiled tiers against what real Node prints."""

import shutil

import pytest
from js_modern_programs import modern_program
from js_node import differences
from js_programs import program
from js_scripts import DATA, MODELS, notes, printed, recorded, run_script

import safepoint as sp

LANGUAGE = sorted((DATA / "language").glob("*.js"))
NO_REPEATED_CALL = ("33_sieve_and_sort", "38_double_formatting")


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=[path.stem for path in paths])


def expected(path):
    return path.with_suffix(".out").read_text("utf-8")


@each(recorded("programs") + LANGUAGE)
def test_the_interpreter_prints_what_node_does(path):
    result = sp.run(path, params={"tier": "interpreter"})

    assert (result.verdict, result.output) == ("ok", expected(path))
    assert notes(result, "job") == []


@each(recorded("programs"))
def test_maglev_code_runs_and_prints_what_node_does(path):
    for seed in range(3):
        result = sp.run(path, seed, params={"tier": "maglev"})
        entered = {note["tier"] for note in notes(result, "enter_code")}

        assert (result.verdict, result.output) == ("ok", expected(path))
        assert entered == (set() if path.stem in NO_REPEATED_CALL else {"maglev"})


@each([path for path in LANGUAGE if path.stem != "library"])
@pytest.mark.parametrize("intrinsic", ["OptimizeMaglevOnNextCall", "OptimizeFunctionOnNextCall"])
def test_every_corner_of_the_language_survives_compilation(path, intrinsic):
    text = path.read_text("utf-8").replace("(f) { try", f"(f) {{ %{intrinsic}(f); try", 1)

    result = run_script(text)

    assert (result.verdict, result.output) == ("ok", expected(path))
    assert len(notes(result, "enter_code")) >= text.count("attempt(() =>")


@pytest.mark.parametrize("seed", range(10))
def test_the_tiers_agree_on_a_generated_program(seed):
    text = program(seed)
    reference = printed(text, tier="interpreter")

    for tier in ("maglev", "turbofan"):
        result = run_script(text, seed, tier=tier, model=MODELS[seed % len(MODELS)])
        assert (result.verdict, result.output) == ("ok", reference)
        assert notes(result, "enter_code")


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
@pytest.mark.parametrize("write", [program, modern_program])
def test_generated_programs_agree_with_node(tmp_path, write):
    assert list(differences(range(10, 14), tmp_path, write)) == []
