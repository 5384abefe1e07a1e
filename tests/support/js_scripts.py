"""Running JavaScript from a test."""

from pathlib import Path
from typing import get_args

import safepoint as sp
from safepoint.javascript.scenario import Model, Tier, script_scenario

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
MODELS = get_args(Model)
TIERS = get_args(Tier)


def recorded(folder):
    """The scripts that were recorded with real V8."""
    return sorted((DATA / "node" / folder).glob("*.js"))


def run_script(text, seed=0, *, without=(), max_steps=None, **params):
    return sp.run(script_scenario(text), seed, params=params, without=without, max_steps=max_steps)


def printed(text, **params):
    result = run_script(text, **params)
    assert result.ok, result.explanation
    return result.output


def notes(result, kind):
    return [event for event in result.events if event["event"] == kind]
