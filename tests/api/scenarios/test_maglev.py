import re
from functools import partial
from pathlib import Path

import pytest
from heaps import notes, start, with_compilers

import safepoint as sp
from safepoint.scenarios import builtin

MAGLEV = builtin("maglev")
ROOT = Path(__file__).parents[3]
ARTICLE = (ROOT / "docs" / "article.md").read_text("utf-8")
REACH = re.compile(r"`safepoint check (\S+)(?: --set (\S+))? --reach (\S+)`")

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


def test_every_schedule_of_a_turbofan_job_is_sound():
    """The manual's table of protections proves the default, with Maglev."""
    result = sp.check(MAGLEV, params={"tier": "turbofan", "bytecodes": 1})
    assert (result.verdict, result.exhaustive, result.outcomes) == ("ok", True, 2)


def test_only_the_polls_keep_the_time_to_safepoint_from_growing_with_the_function():
    async def script(heap, compilers, length):
        await start(compilers, [("GetNamedProperty", "x", [heap.empty_object_map])] * length)
        await heap.thread.collect()

    def times(without):
        scenarios = (with_compilers(partial(script, length=n), ["maglev"]) for n in (5, 15))
        return [sp.check(each, without=without).time_to_safepoint for each in scenarios]

    (short, long), (short_without, long_without) = times([]), times(["safepoint-poll"])
    assert (long - short, long_without - short_without) == (0, 10)


@pytest.mark.parametrize(("scenario", "setting", "function"), REACH.findall(ARTICLE))
def test_each_function_of_the_article_is_reached_by_its_command(scenario, setting, function):
    loaded = MAGLEV if scenario == "maglev" else sp.load(str(ROOT / scenario))
    name, _, text = setting.partition("=")
    params = {name: loaded.parameter(name).accept(text, text=True)} if setting else {}

    assert function in sp.check(loaded, params=params, reach=function).explanation
