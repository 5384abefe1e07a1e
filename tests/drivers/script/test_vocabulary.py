"""One script, word for word, on the stepped driver and on both loops."""

from contextlib import asynccontextmanager
from inspect import isawaitable

import anyio
import pytest

import safepoint as sp

State = sp.ThreadState


async def done(call):
    return await call if isawaitable(call) else call


@pytest.fixture(params=["stepped", "asyncio", "trio"])
def driver(request):
    return request.param


@pytest.fixture
def anyio_backend(driver):
    return driver.replace("stepped", "asyncio")


@pytest.fixture
def scripted(driver, tmp_path):
    @asynccontextmanager
    async def open_script(scenario, params=None, **options):
        options["trace"] = tmp_path / "t.jsonl"
        if driver == "stepped":
            with sp.script(scenario, params=params, **options) as script:
                yield script
        else:
            async with sp.live(**options) as isolate:
                sp.load(scenario)(isolate, **params or {})
                yield isolate
        assert sp.replay(options["trace"]).verdict == options.get("expect", "ok")

    return open_script


@pytest.mark.anyio
class TestOnEveryDriver:
    async def test_main_collects_holding_a_lock_that_a_running_compiler_wants(self, scripted):
        options = {"without": ["parked-wait"], "expect": "deadlock"}
        async with scripted("stress", {"compilers": 1}, **options) as script:
            script.hold("compiler-1")
            await done(script.step("main"))
            assert script.owner_of("map_updater_access") == "main"

            await done(script.advance("compiler-1"))
            assert script.standing_of("compiler-1").waits_for == ("main",)
            assert script.state_of("compiler-1") == State.Running

            await done(script.advance("main", before="WaitUntilRunningThreadsInSafepoint"))
            assert script.barrier_state().armed
            assert script.state_of("compiler-1") == State.SafepointRequested

            with pytest.raises(sp.Violation, match="compiler-1, locking map_updater_access"):
                await done(script.step("main"))

    async def test_a_compiler_that_parks_to_wait_lets_main_collect(self, scripted):
        async with scripted("stress", {"compilers": 1}) as script:
            script.hold("compiler-1")
            await done(script.step("main"))
            await done(script.advance("compiler-1"))
            assert script.state_of("compiler-1") == State.Parked

            await done(script.advance("main", before="BeginCollection"))

            assert script.state_of("compiler-1") == State.Parked | State.SafepointRequested

    async def test_a_job_is_held_at_each_phase_in_turn(self, scripted):
        async with scripted("maglev") as script:
            script.hold(at="MaglevGraphBuilding")
            assert await done(script.wait_until_held()) == "maglev"
            assert not script.state_of("maglev").is_parked

            script.hold("maglev", at="MaglevRegisterAllocation")
            script.resume("maglev")
            await done(script.wait_until_held("maglev"))
            assert script.state_of("maglev").is_parked
            script.events.assert_absent("PausePoint", point="MaglevRegisterAllocation")
            script.resume()

    async def test_a_step_is_one_message_also_through_the_gc_actor(self, scripted):
        async with scripted("stress", {"compilers": 1}) as script:
            script.hold("compiler-1")
            steps = [await done(script.step("main")) for _ in range(4)]

            assert [(event["actor"], event["event"]) for event in steps] == [
                ("main", "Lock"),
                ("gc", "TryLock"),
                ("gc", "EnterSafepointScope"),
                ("gc", "Arm"),
            ]
            assert list(script.events) == steps
            assert script.is_held("main")
            script.resume()

    async def test_a_hold_catches_the_next_turn_of_a_loop(self, scripted):
        async with scripted("stress", {"compilers": 1, "polls": 3}) as script:
            script.hold("main")
            for polls in range(3):
                await done(script.advance("compiler-1", before="Poll"))
                assert len(script.events.select("Poll")) == polls
            script.resume("main")

    async def test_run_until_stops_at_the_very_step(self, scripted):
        async with scripted("stress", {"compilers": 4}) as script:
            await done(script.run_until(lambda: script.barrier_state().armed))

            assert script.events.select(reply=lambda reply: True)[-1]["event"] == "Arm"

    @pytest.mark.parametrize("choice", [0, 2])
    async def test_a_step_can_answer_a_choice(self, scripted, choice):
        async with scripted(lambda isolate: isolate.main(lambda t: t.choose(3))) as script:
            with pytest.raises(sp.ScenarioError, match="3 options"):
                await done(script.step("main", choice=3))
            await done(script.step("main", choice=choice))

            assert (await done(script.finish())).returns == {"main": choice}

    async def test_run_until_blocked_leaves_nobody_able_to_step(self, scripted):
        async with scripted("stress") as script:
            script.hold("main", before="Disarm")
            await done(script.run_until_blocked())
            count = len(script.events)

            await anyio.lowlevel.checkpoint()
            assert (script.is_held("main"), len(script.events)) == (True, count)
            script.resume()
            await done(script.join("main", "compiler-1", "compiler-2"))
            assert script.leftovers() == []

    async def test_mistakes_in_a_script_are_named(self, scripted):
        async with scripted("stress") as script:
            with pytest.raises(sp.InputError, match="Did you mean 'Unpark'"):
                script.hold("main", before="Unprak")
            with pytest.raises(sp.InputError, match="Did you mean 'compiler-1'"):
                script.state_of("compiler_1")
            with pytest.raises(sp.InputError, match="Did you mean 'map_updater_access'"):
                script.owner_of("map_updater")
            with pytest.raises(sp.ScenarioError, match="no hold for main"):
                await done(script.wait_until_held("main"))
            with pytest.raises(sp.ScenarioError, match="not held"):
                script.resume("main")
            script.hold("main", at="nowhere")
            with pytest.raises(sp.ScenarioError, match="without reaching the pause point 'nowh"):
                await done(script.wait_until_held("main"))
            with pytest.raises(sp.ScenarioError, match="cannot step"):
                await done(script.step("main"))

    @pytest.mark.parametrize(
        ("place", "said"),
        [
            ({"at": "MaglevGraphBuidling"}, "Did you mean 'MaglevGraphBuilding'"),
            ({"before": "Lock", "cell": "map_updater_acess"}, "Did you mean 'map_updater_access'"),
            ({"before": "Arm"}, "the test ended without reaching Arm"),
        ],
    )
    @pytest.mark.parametrize("finishes", [False, True])
    async def test_a_hold_that_is_never_reached_fails(self, scripted, place, said, finishes):
        with pytest.raises(sp.ScenarioError, match=said):
            async with scripted("maglev") as script:
                script.hold("maglev", **place)
                await done(script.run_until_blocked())
                if finishes:
                    await done(script.finish())

    @pytest.mark.parametrize("place", [{}, {"at": "MaglevGraphBuilding"}])
    async def test_a_hold_that_is_never_resumed_fails(self, scripted, place):
        with pytest.raises(sp.ScenarioError, match="'maglev' was held and never resumed"):
            async with scripted("maglev") as script:
                script.hold("maglev", **place)
                await done(script.wait_until_held("maglev"))

    async def test_finish_resumes_a_held_thread(self, scripted):
        async with scripted("maglev") as script:
            script.hold("maglev", at="MaglevGraphBuilding")
            await done(script.wait_until_held("maglev"))

            assert (await done(script.finish())).ok


def test_leaving_a_script_raises_a_violation_that_was_not_asked_for():
    script = sp.script("maglev", without=["unparked-scope"])

    with pytest.raises(sp.Violation, match="Parked"), script:
        script.step("main")


def test_a_scripted_trace_replays_with_the_threads_code(tmp_path):
    with sp.script("maglev", trace=tmp_path / "t.jsonl") as script:
        script.hold("maglev", at="MaglevCodeAssembly")
        script.wait_until_held("maglev")
        script.resume("maglev")

    assert "which was re-run" in sp.replay(tmp_path / "t.jsonl").coverage


def test_a_condition_that_never_holds_is_an_error_and_not_a_hang():
    with sp.script("stress") as script, pytest.raises(sp.ScenarioError, match="no thread can step"):
        script.run_until(lambda: False)


def test_a_live_wait_that_times_out_says_where_each_thread_is():
    async def main():
        async with sp.live() as isolate:
            sp.load("stress")(isolate)
            isolate.hold("main")
            await isolate.wait_until_held("main")
            await isolate.run_until(lambda: False, timeout=0)

    with pytest.raises(TimeoutError, match="main: Running, held"):
        anyio.run(main)
