import pytest
from heaps import notes, results, start, with_compilers

import safepoint as sp
from safepoint.actors.compiler.outline import OutlineCompiler, freeze

TIERS = ["maglev", "turbofan"]


class Witness(OutlineCompiler):
    """Its code is the list of the phases that ran Parked."""

    async def run_phase(self, name):
        if self.broker.thread.is_parked:
            self.answers.append(name)


@pytest.mark.parametrize(
    ("tier", "concurrent", "parked"),
    [
        ("maglev", True, "MaglevDeadNodeMarking MaglevRegisterAllocation"),
        (
            "turbofan",
            True,
            "TFTrimming TFEarlyOptimization TFScheduling TFInstructionSelection "
            "TFRegisterAllocation",
        ),
        ("maglev", False, ""),
        ("turbofan", False, ""),
    ],
)
def test_a_worker_parks_for_phases_without_the_heap_and_main_never_does(tier, concurrent, parked):
    async def script(heap, compilers):
        function = await start(compilers, [], tier, concurrent)
        await compilers.finalize()
        return " ".join(function.code.blob.payload)

    assert results(with_compilers(script, pipeline=Witness), seeds=3) == {parked}


@pytest.mark.parametrize("tier", TIERS)
def test_a_stack_check_installs_a_finished_job(tier):
    async def script(heap, compilers):
        function = await start(compilers, [], tier)
        await compilers.wait_for_background()
        assert (function.code, function.tiering_in_progress, compilers.pending) == (None, True, 1)
        await compilers.handle_interrupts()
        return function.code.tier, function.tiering_in_progress, compilers.pending

    assert results(with_compilers(script)) == {(tier, False, 0)}


@pytest.mark.parametrize(("tier", "held"), [("maglev", False), ("turbofan", True)])
def test_disabling_finalisation_holds_back_turbofan_only(tier, held):
    async def script(heap, compilers):
        await start(compilers, [], "turbofan")
        await compilers.disable_finalization()
        function = await start(compilers, [], tier)
        await compilers.wait_for_background()
        await compilers.handle_interrupts()
        waiting = function.code is None
        await compilers.finalize()
        return waiting, function.code.tier

    assert results(with_compilers(script)) == {(held, tier)}


def test_a_late_interrupt_for_an_earlier_job_finalises_nothing_that_is_held_back():
    async def script(heap, compilers):
        await start(compilers, [], "turbofan")
        await start(compilers, [], "turbofan")
        await compilers.handle_interrupts()
        await compilers.disable_finalization()
        function = await start(compilers, [], "turbofan")
        await compilers.wait_for_background()
        await compilers.handle_interrupts()
        assert function.code is None

    assert sp.check(with_compilers(script, ["turbofan"])).verdict == "ok"


@pytest.mark.parametrize("tier", TIERS)
def test_a_declined_job_clears_the_mark_and_says_why(tier):
    async def script(heap, compilers):
        function = await start(compilers, [("Debugger",)], tier)
        await compilers.finalize()
        return function.code, function.tiering_in_progress

    result = sp.run(with_compilers(script))
    assert (result.verdict, result.returns["main"]) == ("ok", (None, False))
    assert notes(result, "job")[-1]["reason"] == "unsupported bytecode Debugger"


def test_a_job_s_handles_go_to_the_worker_and_come_back_to_be_destroyed():
    async def script(heap, compilers):
        await start(compilers, [])
        await compilers.finalize()

    events = sp.run(with_compilers(script)).events
    assert [(e["actor"], e["event"]) for e in events if e.get("cell") == "container:job-1"] == [
        ("main", "NewPersistentHandles"),
        ("maglev", "AttachPersistentHandles"),
        ("maglev", "DetachPersistentHandles"),
        ("main", "DestroyPersistentHandles"),
    ]


def test_maglev_code_does_not_replace_turbofan_code():
    async def script(heap, compilers):
        function = await start(compilers, [], "maglev")
        await compilers.compile(function, "turbofan", freeze(heap, []), concurrent=False)
        await compilers.finalize()
        return function.code.tier

    assert results(with_compilers(script), seeds=3) == {"turbofan"}


def test_turbofan_drops_a_request_when_eight_are_queued():
    async def script(heap, compilers):
        await compilers.block_at("TFGraphBuilder")
        await start(compilers, [], "turbofan")
        assert await compilers.wait_until_blocked("TFGraphBuilder")
        for _ in range(9):
            await start(compilers, [], "turbofan")
        await compilers.tear_down()

    jobs = notes(sp.run(with_compilers(script, blockable=True)), "job")
    reasons = [job["reason"] for job in jobs if job["stage"] == "discarded"]
    assert reasons == ["the queue is full"] + ["flushed"] * 9


def test_a_blocked_worker_lets_a_collection_pass_and_sees_later_changes():
    async def script(heap, compilers):
        cell = heap.declare_global("x", 1)
        assert not await compilers.wait_until_blocked("MaglevGraphBuilding")
        await compilers.block_at("MaglevGraphBuilding")
        function = await start(compilers, [("LdaGlobal", cell)])
        assert await compilers.wait_until_blocked("MaglevGraphBuilding")
        await heap.set_global(cell, "s")
        await heap.thread.collect()
        await compilers.resume("MaglevGraphBuilding")
        await compilers.finalize()
        return function.code.blob.payload[0].cell_type

    assert results(with_compilers(script, blockable=True)) == {"Mutable"}


@pytest.mark.parametrize(("blocking", "outcomes"), [(True, {False}), (False, {False, True})])
def test_a_running_job_still_arrives_after_a_flush_that_does_not_block(blocking, outcomes):
    async def script(heap, compilers):
        function = await start(compilers, [])
        await compilers.flush(blocking)
        await compilers.finalize()
        return function.code is not None

    assert results(with_compilers(script, ["maglev"]), seeds=60) == outcomes


async def tearing_down(heap, compilers):
    await start(compilers, [])
    await start(compilers, [])
    await compilers.tear_down()
    assert compilers.pending == 0


def test_teardown_ends_every_worker_even_one_that_needs_a_collection():
    result = sp.check(with_compilers(tearing_down, ["maglev"], workers=2))
    assert (result.verdict, result.exhaustive) == ("ok", True)


def test_teardown_would_hang_if_it_did_not_first_refuse_collections(monkeypatch):
    monkeypatch.setattr(sp.Thread, "start_teardown", lambda thread: thread.pause_point("skipped"))
    assert sp.check(with_compilers(tearing_down, ["maglev"])).verdict == "deadlock"
