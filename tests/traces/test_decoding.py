import json

import pytest
from msgspec import ValidationError

from safepoint.traces.analysis.steps import Step
from safepoint.traces.decoding import RunDecoder


def line(run="r", **keys):
    return json.dumps({"event": "Poll", "run": run, "seq": 1, **keys}).encode()


def test_values_that_were_never_seen_decode_as_they_are():
    decoder = RunDecoder(Step, "r")
    cells = [*(f"cell {n // 2}" for n in range(80)), 7, None]

    steps = [decoder.decode_lines(line(cell=cell))[0] for cell in cells]

    assert [(step.cell, step.actor) for step in steps] == [(cell, "") for cell in cells]


def test_another_runs_event_is_refused_after_learning():
    decoder = RunDecoder(Step, "r")
    decoder.decode_lines(line())

    with pytest.raises(ValidationError):
        decoder.decode_lines(line(run="other"))
