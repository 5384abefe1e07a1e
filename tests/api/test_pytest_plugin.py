"""A suite that uses the plugin is run once, and each test here looks at one part of its report."""

import subprocess
import sys

import pytest
from suites import replay_words, run_pytest

import safepoint as sp

SUITE = """
import anyio, pytest, pytest_asyncio, safepoint as sp

def exit_hang(isolate):
    @isolate.background
    async def compiler(thread):
        async with thread.unparked():
            await thread.collect()

    isolate.main(lambda thread: thread.join(compiler))

@pytest.mark.safepoint
@pytest.mark.parametrize("name", ["a b"])
def test_checked(isolate, name):
    exit_hang(isolate)

@pytest.mark.safepoint(runs=50, expect="deadlock")
def test_sampled_as_expected(isolate):
    exit_hang(isolate)

@pytest.mark.safepoint("stress", runs=3, expect="race")
def test_not_as_expected():
    pass

@pytest.mark.safepoint(scenario="stress", runs=1, max_steps=5)
def test_inconclusive():
    pass

@pytest.mark.safepoint(runs=50)
@sp.scenario
def test_decorated(isolate):
    exit_hang(isolate)

@pytest.mark.safepoint(all=True, fair="weak", expect="deadlock")
def test_one_violation_hides_another(isolate):
    shared = isolate.variable("shared", 0)
    mutexes = [isolate.mutex(name) for name in "mn"]

    async def worker(thread, first, second):
        async with thread.lock(first), thread.lock(second):
            pass
        await thread.write(shared, 1)

    isolate.background(worker, *mutexes)
    isolate.background(worker, *mutexes[::-1])

@pytest.mark.safepoint
def test_a_thread_raises(isolate):
    @isolate.main
    async def main(thread):
        return [1][await thread.choose(2)]

@pytest.mark.safepoint(virtual_time=True)
@pytest.mark.asyncio
async def test_an_option_of_runs(isolate):
    pass

@pytest.mark.safepoint(expetc="ok")
def test_misspelt(isolate):
    pass

@pytest.mark.safepoint
@pytest.mark.asyncio
async def test_marked_but_checks_nothing():
    pass

def test_no_loop(isolate):
    pass

@pytest.mark.anyio
async def test_left_to_deadlock(isolate):
    exit_hang(isolate)

@pytest.mark.asyncio
async def test_swallowed(isolate):
    with pytest.raises(sp.Violation):
        async with isolate.attach("w") as thread:
            await thread.park()

@pytest.mark.asyncio
async def test_fails_with_a_thread_that_never_ends(isolate):
    @isolate.main
    async def main(thread):
        await thread.pause_point("reached")
        await anyio.sleep_forever()

    await isolate.run_until(lambda: isolate.events.select("PausePoint"))
    assert 1 == 2

@pytest.mark.asyncio
async def test_assert_in_a_thread(isolate):
    @isolate.main
    async def main(thread):
        assert thread.name == "nobody"

@pytest.mark.asyncio
async def test_waits_for_a_thread_that_is_gone(isolate):
    exit_hang(isolate)
    await anyio.sleep_forever()

@pytest.mark.asyncio(loop_scope="module")
async def test_on_a_wider_loop(isolate):
    async with isolate.attach(main=True) as main:
        await main.collect()

@pytest_asyncio.fixture
async def main(isolate):
    async with isolate.attach(main=True) as thread:
        yield thread

@pytest.mark.asyncio
async def test_thread_from_a_fixture(main):
    assert await main.collect()

@pytest.mark.asyncio
async def test_violation_in_a_thread_from_a_fixture(main):
    await main.unpark()
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "test_suite.py").write_text(SUITE)
    return folder, *run_pytest(folder)


@pytest.mark.parametrize(
    "name",
    ["test_sampled_as_expected", "test_on_a_wider_loop", "test_thread_from_a_fixture"],
)
def test_these_pass(project, name):
    assert project[1][name] == ""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("test_checked[a b]", "blocked: joining compiler"),
        ("test_not_as_expected", "expected race, but found ok"),
        ("test_inconclusive", "inconclusive"),
        ("test_decorated", "deadlock"),
        ("test_one_violation_hides_another", "expected deadlock, but found race"),
        ("test_misspelt", "Did you mean 'expect'"),
        ("test_marked_but_checks_nothing", "only configures `isolate`"),
        ("test_left_to_deadlock[asyncio]", "main, joining compiler, needs compiler"),
        ("test_left_to_deadlock[trio]", "main, joining compiler, needs compiler"),
        ("test_waits_for_a_thread_that_is_gone", "main, joining compiler, needs compiler"),
        ("test_swallowed", "expect='state'"),
        ("test_fails_with_a_thread_that_never_ends", "assert 1 == 2"),
        ("test_assert_in_a_thread", "'main' == 'nobody'"),
        ("test_violation_in_a_thread_from_a_fixture", "Unpark needs a Parked thread"),
    ],
)
def test_these_fail_once_and_say_why(project, name, text):
    outcome = project[1][name]

    assert outcome.startswith("failure: ")
    assert "error: " not in outcome
    assert text in outcome


def test_the_fixture_says_what_it_needs(project):
    assert "needs an async test" in project[1]["test_no_loop"]
    assert "`virtual_time` goes with `runs=`" in project[1]["test_an_option_of_runs"]


def test_the_way_to_a_threads_exception_is_saved_and_runs_again(project):
    folder, outcomes, _ = project

    again, _ = run_pytest(folder, *replay_words(outcomes["test_a_thread_raises"]))

    assert "IndexError" in again["test_a_thread_raises"]


def test_the_printed_command_runs_exactly_that_schedule(project):
    folder, outcomes, _ = project
    failure = outcomes["test_checked[a b]"]

    again, _ = run_pytest(folder, *replay_words(failure))

    def schedule(text):
        return [line.split() for line in text.splitlines() if line[:5].strip().isdigit()]

    assert list(again) == ["test_checked[a b]"]
    assert "which was re-run" in " ".join(again["test_checked[a b]"].split())
    assert schedule(again["test_checked[a b]"]) == schedule(failure) != []


def test_a_failing_live_test_shows_its_events_and_saves_them(project):
    folder, _, output = project
    (trace,) = folder.glob(".pytest_cache/d/safepoint/test_left_to_deadlock_trio-*")

    assert "[reached]" in output
    assert f"safepoint replay {trace.relative_to(folder)}" in output
    assert sp.replay(trace).verdict == "deadlock"


def test_a_suite_that_does_not_use_it_loads_nothing_else(tmp_path):
    (tmp_path / "test_plain.py").write_text(
        "import sys\n"
        "def test_it():\n"
        "    ours = sorted(m for m in sys.modules if m.startswith(('safepoint', 'msgspec')))\n"
        "    assert ours == ['safepoint', 'safepoint.pytest_plugin']\n"
    )

    assert run_pytest(tmp_path)[0] == {"test_it": ""}


FAILING = """
import pytest

@pytest.mark.safepoint
def test_it(isolate):
    @isolate.main
    async def main(thread):
        answer = 41 + await thread.choose(2)
        assert answer == 41
"""


def test_the_debugger_stops_in_the_failing_thread(tmp_path):
    (tmp_path / "test_it.py").write_text(FAILING)
    command = [sys.executable, "-m", "pytest", "-q", "--pdb"]

    done = subprocess.run(
        command, input="p answer\nc\n", cwd=tmp_path, capture_output=True, text=True, timeout=60
    )

    assert "(Pdb) 42" in done.stdout
