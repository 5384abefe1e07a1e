"""An exported test takes the very schedule that failed."""

import runpy

import pytest

import safepoint as sp

SCENARIO = """
import safepoint as sp

@sp.scenario
def stale(isolate):
    data = isolate.variable("data", 0, atomic=True)
    flag = isolate.variable("flag", 0, atomic=True)

    @isolate.background
    async def writer(thread):
        for value in (1, 2, 3):
            await thread.write(data, value, order="relaxed")
        await thread.write(flag, 1, order="relaxed")

    @isolate.background
    async def reader(thread):
        await thread.wait_until(flag, 1, order="relaxed")
        seen = [await thread.read(data, order="relaxed") for _ in range(2)]
        assert (seen, await thread.choose(3)) != ([1, 3], 2)
"""


def test_it_keeps_each_stale_read_each_choice_and_the_version(tmp_path):
    (scenario := tmp_path / "stale.py").write_text(SCENARIO)
    sp.check(str(scenario), node=22, trace=tmp_path / "bad.jsonl")

    sp.export(tmp_path / "bad.jsonl", tmp_path / "test_it.py", scenario=str(scenario))

    exported = runpy.run_path(str(tmp_path / "test_it.py"))
    assert exported["OPTIONS"]["node"] == "22"
    with pytest.raises(AssertionError, match="invariant"):
        exported["test_the_schedule_that_failed"]()
