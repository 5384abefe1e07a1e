"""Traces that were once written must replay, and mean the same, for ever."""

import pytest
from tracing import SAMPLES

import safepoint as sp

# The verdict, and the number of lock-order cycles that are predicted.
EXPECTED = {
    "stress": ("ok", 0),
    "maglev": ("ok", 0),
    "deadlock": ("deadlock", 0),
    "lucky": ("ok", 1),
    "livelock": ("livelock", 0),
    "spinning": ("livelock", 0),
    "live": ("ok", 0),
}


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.jsonl")), ids=lambda path: path.stem)
def test_a_sample_replays_and_analyses(path, tmp_path):
    verdict, cycles = EXPECTED[path.stem]

    analysis = sp.view(path, tmp_path / "page.html")

    assert sp.replay(path).verdict == analysis.verdict == verdict
    assert len(analysis.lock_cycles) == cycles


def test_no_sample_has_gone():
    assert {path.stem for path in SAMPLES.glob("*.jsonl")} == EXPECTED.keys()
