"""Traces that safepoint 0.1.0 wrote open whole in every later release."""

from pathlib import Path

import pytest

import safepoint as sp

FOLDER = Path(__file__).parent.parent / "data" / "release_traces"
EXPECTED = {
    "stepped.jsonl": ("ok", 22),
    "long_queue.jsonl.gz": ("ok", 138),
    "checker.jsonl": ("invariant", 18),
    "live.jsonl": ("ok", 36),
    "script.jsonl": ("ok", 36),
    "javascript.jsonl.gz": ("ok", 60),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_it_replays_analyses_and_views(name, tmp_path):
    result = sp.replay(FOLDER / name)

    assert (result.verdict, result.steps) == EXPECTED[name]
    assert sp.analyze(FOLDER / name).verdict == result.verdict
    assert sp.view(FOLDER / name, tmp_path / "page.html").verdict == result.verdict


@pytest.mark.parametrize("name", [name for name in EXPECTED if "javascript" not in name])
def test_its_scenario_is_re_run_although_our_own_lines_have_moved(name):
    result = sp.replay(FOLDER / name, FOLDER / "shop.py")

    assert (result.verdict, result.steps) == EXPECTED[name]
    assert result.coverage.endswith("which was re-run.")


@pytest.mark.parametrize("name", ["baseline_barrier.jsonl.gz", "later_barrier.jsonl.gz"])
@pytest.mark.parametrize("scenario", [None, FOLDER / "asking.py"])
def test_a_request_for_a_collection_replays_under_the_barrier_that_wrote_it(name, scenario):
    # Main parks after a cancellation in these, which under Node 26's rules would spin.
    result = sp.replay(FOLDER / name, scenario)

    assert (result.verdict, result.node) == ("ok", "0.1")
