import pytest
from js_scripts import MODELS, TIERS

import safepoint as sp
from safepoint.javascript import tiering
from safepoint.jit import models
from safepoint.protocol.errors import InputError

TEXT = 'const größe = `a\nb`; // 大小\n\nprint(größe.length, "é😀");\nnull.x;\n'


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_script_means_the_same_however_it_was_saved(tmp_path, newline, encoding):
    path = tmp_path / "größe 1.js"
    path.write_text(TEXT, encoding, newline=newline)

    result = sp.run(path)

    assert result.output == "3 é😀\n"
    assert "größe 1.js:5:6: Uncaught TypeError" in result.explanation


def test_a_script_that_is_not_utf_8_is_refused(tmp_path):
    path = tmp_path / "wide.js"
    path.write_text(TEXT, "utf-16")

    with pytest.raises(InputError, match="not UTF-8"):
        sp.run(path)


def test_the_parameters_offer_every_tier_and_model():
    assert (tiering.TIERS, set(models.MODELS)) == (TIERS, set(MODELS))


def test_surrogates_survive_the_compiler_the_checker_and_the_log(tmp_path):
    path, trace = tmp_path / "faces.js", tmp_path / "faces.jsonl"
    path.write_text(
        """var face = "😀\\ud800", o = {"😁": 1};
        function f(o) { return o["😁"] + face; }
        f(o); %OptimizeFunctionOnNextCall(f, "concurrent"); f(o); %FinalizeOptimization();
        print(f(o), isOptimized(f)); probe("o", o);""",
        "utf-8",
    )

    assert sp.run(path, trace=trace).output == "1😀\ufffd true\n"
    assert sp.replay(trace, scenario=path).ok
    assert sp.check(path).ok
