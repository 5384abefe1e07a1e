"""The result of a campaign does not depend on who runs it."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from schedules import cli

import safepoint as sp
from safepoint.workers import Workers

SCENARIO = """\
import safepoint as sp

@sp.scenario
def rare(isolate, *, dice: int = 3):
    async def player(thread):
        rolls = [await thread.choose(6) for _ in range(dice)]
        assert sum(rolls) < 15
        return rolls[0]

    isolate.background(player)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rare.py").write_text(SCENARIO)


def campaigns(capsys, *where):
    """A sample that fails, one that passes, and a table: each with the bytes of its traces."""
    results = []
    for words in (["--runs=3000"], ["--runs=300", "--set=dice=2"], ["--each=dice=1,2,3"]):
        data = cli(
            capsys, "check", "rare.py", *words, "--trace", words[0][2:], "--json", *where
        ).json
        results.append((data, [Path(r["trace"]).read_bytes() for r in data.get("results", [data])]))
    return results


def test_local_processes_give_the_same_results_and_counterexamples(capsys):
    alone = campaigns(capsys)

    assert [data.get("verdict") for data, _ in alone] == ["invariant", "ok", None]
    assert campaigns(capsys, "--jobs=2") == alone


def test_a_scenario_without_a_file_is_sent_by_value():
    def local(isolate):
        @isolate.main
        async def main(thread):
            return await thread.choose(5)

    assert sp.check(local, runs=200, jobs=2).outcomes == 5


def test_a_fault_in_a_worker_is_reported_as_if_there_were_none(capsys):
    Path("rare.py").write_text(SCENARIO.replace("assert sum(rolls) < 15", "1 / (15 - sum(rolls))"))

    for words in (["--runs=3000"], ["--each=dice=1,3"]):
        ran = cli(capsys, "check", "rare.py", *words, "--jobs=2")
        assert ran.status == 2 and "rare.py:7: ZeroDivisionError" in ran.err


def dies_once(marker):
    def square(n):
        if n == 5 and not os.path.exists(marker):
            open(marker, "w").close()
            os._exit(1)
        return n * n

    return square


def test_a_killed_worker_loses_nothing(tmp_path):
    squares = Workers(2).map(dies_once(str(tmp_path / "died")), [(n,) for n in range(20)])

    assert list(squares) == [n * n for n in range(20)]
    assert (tmp_path / "died").exists()


@pytest.fixture
def cluster(tmp_path):
    pytest.importorskip("distributed")
    dask, file = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json"
    common = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    common.append(f"--scheduler-file={file}")
    worker = ["worker", "--no-nanny", "--nthreads=1", f"--local-directory={tmp_path}"]
    with ExitStack() as stack:
        processes = []
        for words in (["scheduler", "--port=0"], worker, worker):
            processes.append(
                process := stack.enter_context(
                    subprocess.Popen([*dask, *words, *common], stderr=subprocess.PIPE, text=True)
                )
            )
            stack.callback(process.kill)
        for process in processes[1:]:
            assert any("Registered to" in line for line in process.stderr)
        yield json.loads(file.read_text())["address"]


def test_a_dask_cluster_gives_the_same_results_and_survives_a_lost_worker(
    capsys, cluster, tmp_path
):
    assert campaigns(capsys, "--scheduler", cluster) == campaigns(capsys)

    squares = Workers(1, cluster).map(dies_once(str(tmp_path / "died")), [(n,) for n in range(9)])

    assert list(squares) == [n * n for n in range(9)]
    assert (tmp_path / "died").exists()
