"""The model against recordings of real V8: hidden classes, and commits after a change."""

import json
from pathlib import Path

import pytest

import safepoint as sp

DATA = Path(__file__).parents[2] / "data" / "node"
NOT_MODELLED = ("migration_target", "copy_on_write")


def scripts(folder):
    paths = sorted((DATA / folder).glob("*.js"))
    return pytest.mark.parametrize("path", paths, ids=[path.stem for path in paths])


@scripts("maps")
def test_probes_match_real_v8(path):
    recorded = json.loads(path.with_suffix(".expected.json").read_text())["probes"]
    expected = [{k: v for k, v in probe.items() if k not in NOT_MODELLED} for probe in recorded]

    assert sp.run(sp.load(str(path))).probes == expected


@scripts("races")
def test_a_job_is_installed_or_discarded_as_in_real_v8(path):
    runs = [sp.run(sp.load(str(path)), seed=seed) for seed in range(3)]

    assert {(run.verdict, run.output) for run in runs} == {
        ("ok", path.with_suffix(".out").read_text())
    }
