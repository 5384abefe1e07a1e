import pytest
from heaps import notes

import safepoint as sp
from safepoint.scenarios import builtin

MAGLEV = builtin("maglev")

BROKEN = [
    ("unparked-scope", "state", "Parked"),
    ("parked-wait", "deadlock", "map_updater_access"),
    ("recursive-guard", "deadlock", "_access"),
    ("map-updater-guard", "invariant", "half-updated map"),
    ("boilerplate-guard", "invariant", "half-migrated literal"),
    ("whole-tree-lock", "invariant", "half-updated map tree"),
    ("dependency-check", "invariant", "stale code is installed"),
]


def test_a_thousand_seeds_break_nothing_and_end_both_ways():
    runs = (sp.run(MAGLEV, seed=seed) for seed in range(1000))
    endings = {(run.verdict, run.returns.get("main")) for run in runs}
    assert endings == {("ok", "installed"), ("ok", "discarded")}


@pytest.mark.parametrize(("protection", "verdict", "words"), BROKEN)
def test_some_seed_shows_what_a_protection_is_for(protection, verdict, words):
    runs = (sp.run(MAGLEV, seed=seed, without=[protection]) for seed in range(1000))
    broken = next(run for run in runs if not run.ok)
    assert broken.verdict == verdict
    assert words in broken.explanation


@pytest.mark.parametrize(
    ("tier", "literal_site"),
    [("maglev", "TryReadBoilerplateForFastLiteral"), ("turbofan", "TryAllocateFastLiteral")],
)
def test_a_run_passes_every_guarded_site(tier, literal_site):
    result = sp.run(MAGLEV, params={"tier": tier})
    entered = {note["function"].rpartition("::")[2] for note in notes(result, "v8")}
    assert entered >= {
        literal_site,
        "MapData",
        "ComputePropertyAccessInfo",
        "ProcessFeedbackMapsForElementAccess",
        "ReconfigureToDataField",
        "Update",
        "CompleteInobjectSlackTracking",
        "StructureWalk",
    }


def test_installed_code_is_deoptimised_by_the_last_statement():
    runs = (sp.run(MAGLEV, seed=seed) for seed in range(100))
    installed = next(run for run in runs if run.returns["main"] == "installed")
    assert len(notes(installed, "deoptimize")) == 1
