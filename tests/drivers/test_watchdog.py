import gc
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

import safepoint as sp
from safepoint.drivers import watchdog
from safepoint.drivers.watchdog import Overrun, Watch


@pytest.fixture(autouse=True)
def short_limit(monkeypatch):
    monkeypatch.setattr(watchdog, "STEP_SECONDS", 0.1)
    monkeypatch.setattr(watchdog, "_TICK", 0.01)


def spin():
    while True: pass  # fmt: skip  # noqa: E701


SPIN = f"test_watchdog.py:{spin.__code__.co_firstlineno + 1}"


def main_calls(function):
    def scenario(isolate):
        @isolate.main
        async def main(thread):
            await thread.poll()
            function()
            await thread.poll()

    return scenario


def test_a_loop_with_no_await_ends_with_its_thread_line_and_trace(tmp_path):
    result = sp.run(main_calls(spin), trace=tmp_path / "t.jsonl")

    assert result.verdict == "inconclusive"
    assert f"0.1 s of CPU in thread 'main' at {SPIN}" in result.explanation
    for scenario in (None, main_calls(spin)):
        replayed = sp.replay(result.trace, scenario)
        assert (replayed.verdict, replayed.explanation) == (result.verdict, result.explanation)


def test_a_loop_in_the_declaring_function_ends():
    assert f"of CPU at {SPIN}" in sp.run(lambda isolate: spin()).explanation


def test_a_loop_ends_off_the_main_thread():
    with ThreadPoolExecutor() as pool:
        assert SPIN in pool.submit(sp.run, main_calls(spin)).result().explanation


def catches_once():
    try:  # noqa: SIM105
        spin()
    except BaseException:
        pass


def catches_for_ever():
    while True:
        catches_once()


@pytest.mark.parametrize("function", [catches_once, catches_for_ever])
def test_catching_the_exception_does_not_get_round_the_limit(function):
    assert SPIN in sp.run(main_calls(function)).explanation


def test_sleeping_and_many_short_steps_are_no_overrun():
    def busy(isolate):
        @isolate.main
        async def main(thread):
            time.sleep(0.2)
            until = time.thread_time() + 0.3
            while time.thread_time() < until:
                await thread.poll()

    assert sp.run(busy).ok


def test_another_thread_can_stop_a_step_but_not_inside_a_gc_callback():
    collecting, asked = threading.Event(), threading.Event()
    answers = []

    def callback(phase, info):
        collecting.set()
        asked.wait()

    def stop(watch):
        collecting.wait()
        answers.append(watch.stop("enough"))
        asked.set()

    def collect_and_spin():
        gc.callbacks.append(callback)
        try:
            gc.collect(0)
        finally:
            gc.callbacks.remove(callback)
        spin()

    with pytest.raises(Overrun, match=r"enough at test_watchdog\.py"), Watch() as watch:
        threading.Thread(target=stop, args=[watch]).start()
        collect_and_spin()
    assert answers == [None]


def test_the_memory_limit_blames_a_line_of_javascript(tmp_path):
    script = tmp_path / "grow.js"
    script.write_text('var a = [];\nfor (;;) a.push("x".repeat(1e7) + a.length);\n')

    result = sp.run(script, max_memory=50)

    assert (result.verdict, result.explanation) == (
        "inconclusive",
        "the memory limit of 50 MB was reached in thread 'main' at grow.js:2",
    )


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit -v")
def test_running_out_of_address_space_is_inconclusive(tmp_path):
    script = tmp_path / "grow.js"
    script.write_text('var a = [];\nfor (;;) a.push("x".repeat(1e7) + a.length);\n')
    command = 'ulimit -v 500000; exec "$0" -c "from safepoint.cli import main; main()" run "$1"'

    done = subprocess.run(["sh", "-c", command, sys.executable, script], capture_output=True)

    assert done.returncode == 3
    assert b"memory ran out in thread 'main' at grow.js:2" in done.stderr


def test_forgotten_awaits_are_told_apart_in_runs_that_overlap():
    both = threading.Barrier(2)

    async def helper(thread):
        await thread.poll()

    def scenario(isolate, forget: bool):
        @isolate.main
        async def main(thread):
            both.wait()
            helper(thread) if forget else await helper(thread)
            both.wait()

    with ThreadPoolExecutor() as pool:
        bad, good = (pool.submit(sp.run, scenario, params={"forget": f}) for f in (True, False))

    assert good.result().ok
    with pytest.raises(sp.ScenarioError, match=r"test_watchdog.py:\d+: coroutine .*helper"):
        bad.result()


def test_a_loop_in_a_rule_ends():
    class Spin(sp.Message, frozen=True):
        def rule(self, value):
            spin()

    def scenario(isolate):
        cell = isolate.cell("c", 0)
        for _ in range(2):
            isolate.background(lambda thread: thread.send(Spin(cell)))

    assert SPIN in sp.run(scenario).explanation


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_a_loop_ends_on_an_event_loop(backend):
    result = anyio.run(sp.run_live, main_calls(spin), backend=backend)

    assert result.verdict == "inconclusive" and f"'main' at {SPIN}" in result.explanation


def test_a_loop_ends_in_a_script():
    assert SPIN in sp.script(main_calls(spin)).finish().explanation
