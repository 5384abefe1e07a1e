import json

import pytest
from live_checks import isolate_tasks, on_both_loops

import safepoint as sp
from safepoint.cli import main
from safepoint.scenarios import BUILTINS

pytestmark = on_both_loops


@pytest.mark.parametrize("name", BUILTINS)
async def test_a_built_in_runs_live_and_its_code_replays(name, tmp_path):
    result = await sp.run_live(name, trace=tmp_path / "t.jsonl", max_steps=600)

    replayed = sp.replay(tmp_path / "t.jsonl")
    assert (replayed.verdict, replayed.steps) == (result.verdict, result.steps)
    assert "which was re-run" in replayed.coverage
    assert isolate_tasks() == []


@pytest.mark.parametrize("protection", ["unparked-scope", "recursive-guard"])
async def test_a_missing_protection_has_the_same_verdict_live(protection, tmp_path):
    expected = {"unparked-scope": "state", "recursive-guard": "deadlock"}[protection]

    result = await sp.run_live("maglev", without=[protection], trace=tmp_path / "t.jsonl")

    assert result.verdict == sp.replay(tmp_path / "t.jsonl").verdict == expected


async def test_an_endless_run_stops_at_its_limit():
    result = await sp.run_live("stress", params={"polls": 10**9}, max_steps=200)

    assert result.verdict == "inconclusive"
    assert "limit of 200 steps" in result.explanation


async def test_a_changed_or_missing_event_of_a_live_trace_is_caught(tmp_path):
    path = tmp_path / "t.jsonl"
    await sp.run_live("stress", trace=path)
    text = path.read_text()
    without_a_poll = text.replace(next(x for x in text.splitlines(True) if '"Poll"' in x), "")

    for damaged in (without_a_poll, text.replace('"verdict":"ok"', '"verdict":"deadlock"')):
        path.write_text(damaged)
        with pytest.raises(sp.Divergence, match=r"is missing|do not show the verdict"):
            sp.replay(path)


def test_the_command_line_picks_the_loop(anyio_backend, tmp_path, capsys):
    trace = tmp_path / "t.jsonl"

    with pytest.raises(SystemExit) as stop:
        main(["run", "stress", "--driver", anyio_backend, "--trace", str(trace), "--json"])

    assert (stop.value.code, json.loads(capsys.readouterr().out)["verdict"]) == (0, "ok")
    assert json.loads(trace.read_text().splitlines()[0])["driver"] == anyio_backend
