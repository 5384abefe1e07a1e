"""The execute stage of a compile job: which phases run, and which of them may use the heap."""

from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import Any, Protocol

from ...protocol.jobs import ExecutedJob, Job
from ...protocol.refs import Declined
from ...protocol.values import Blob
from ..scope import Scope
from ..thread import Thread
from .broker import JSHeapBroker


class Pipeline(Protocol):
    """A compiler, for one job."""

    async def run_phase(self, name: str) -> None: ...

    def code(self) -> Blob: ...


MakePipeline = Callable[[JSHeapBroker, str, Any], Pipeline]


# Each tier's phases, in groups that run in one scope: Running, with the heap, or else Parked.
RUNNING, PARKED = True, False
REGIONS: dict[str, tuple[tuple[bool, *tuple[str, ...]], ...]] = {
    "maglev": (
        (RUNNING, "MaglevGraphBuilding", "MaglevLoopOptimization", "MaglevPhiUntagging"),
        (PARKED, "MaglevDeadNodeMarking", "MaglevRegisterAllocation"),
        (RUNNING, "MaglevCodeAssembly"),
    ),
    # TurboFan is Parked by default, and each phase that needs the heap unparks for itself.
    "turbofan": (
        (RUNNING, "TFGraphBuilder"),
        (PARKED, "TFTrimming"),
        (RUNNING, "TFTyper"),
        (RUNNING, "TFTypedLowering"),
        (RUNNING, "TFLoopPeeling"),
        (RUNNING, "TFLoadElimination"),
        (RUNNING, "TFEscapeAnalysis"),
        (RUNNING, "TFSimplifiedLowering"),
        (RUNNING, "TFGenericLowering"),
        (PARKED, "TFEarlyOptimization", "TFScheduling"),
        (RUNNING, "TFBuildTurboshaftGraph"),
        (PARKED, "TFInstructionSelection", "TFRegisterAllocation"),
        (RUNNING, "TFCodeAssembly"),
    ),
}
TIER_OF_PHASE = {
    phase: tier for tier, regions in REGIONS.items() for _, *phases in regions for phase in phases
}


async def execute(
    thread: Thread,
    job: Job,
    make_pipeline: MakePipeline,
    reach: Callable[[str], Awaitable[None]],
    allocation_fails: bool | None,
    repeats_steps: bool,
) -> ExecutedJob:
    """Compile. A worker is Parked at both ends, and the main thread stays Running."""
    thread.note("job", tier=job.tier, function=job.function, stage="execute")
    broker = JSHeapBroker(thread, job.tier, job.protector, repeats_steps)
    broker.enter("MaglevCompiler::Compile" if job.tier == "maglev" else "PipelineImpl::Run")
    try:
        pipeline = make_pipeline(broker, job.tier, job.unit.payload)
        for index, (needs_heap, *phases) in enumerate(REGIONS[job.tier]):
            # Only the first region reads the heap. Those up to the last just repeat its Unpark.
            is_repeat = not repeats_steps and 0 < index < len(REGIONS[job.tier]) - 1
            async with _scope(thread, job.tier, needs_heap and not is_repeat):
                for phase in phases:
                    await reach(phase)
                    await pipeline.run_phase(phase)
                    if phase == "MaglevCodeAssembly":  # TurboFan leaves the code object to main.
                        await thread.allocate(fails=allocation_fails)
        executed = ExecutedJob(job.number, pipeline.code(), tuple(broker.dependencies))
    except Declined as declined:
        executed = ExecutedJob(job.number, None, reason=str(declined))
    thread.note("job", tier=job.tier, function=job.function, stage="executed")
    return executed


def _scope(thread: Thread, tier: str, needs_heap: bool) -> Scope | nullcontext[None]:
    if not needs_heap or "unparked-scope" in thread.isolate.without:
        return nullcontext()
    if tier == "maglev":
        thread.note("v8", function="UnparkedScopeIfOnBackground")
        return thread.unparked_if_on_background()
    return thread.unparked_if_needed()
