"""Helpers for tests of the core: run over many seeds, and drive the command line in-process."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

import safepoint as sp
from safepoint.cli import main

ROOT = Path(__file__).parent.parent.parent
LITERATURE = ROOT / "examples" / "literature.py"


def verdicts(scenario, seeds=40, **options):
    return {sp.run(scenario, seed, **options).verdict for seed in range(seeds)}


def proved(scenario, **options):
    """The scenario passes over many seeds, and on every schedule."""
    assert verdicts(scenario, **options) == {"ok"}
    result = sp.check(scenario, **options)
    assert (result.verdict, result.exhaustive) == ("ok", True), str(result)
    return result


def alone(body, *, main=False):
    """A scenario of one thread."""
    return lambda isolate: (isolate.main if main else isolate.background)(body, isolate)


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def cli(capsys, *words):
    words = [str(word) for word in words]
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr(sys, "argv", ["safepoint", *words])
        main()
    return Ran(stop.value.code, *capsys.readouterr())
