"""V8's test intrinsics. Those that steer the compilers do nothing if there are none."""

from collections.abc import Callable
from inspect import signature
from itertools import islice

from ...actors.compiler import TIER_OF_PHASE
from ...actors.objects import Code, JSFunction, JSObject
from ...jit.js.bytecode import Bytecode, Op
from ...jit.js.compiler import Script
from ...jit.js.values import MAX_STRING_LENGTH, SMI_MAX, Value
from ...protocol.errors import InputError, unknown
from ..errors import Misuse
from ..feedback_vector import FeedbackVector
from ..flags import Flags
from ..formatting import brief
from ..realm import Native
from ..runtime import Runtime
from .registry import RUNTIME, runtime


def check_intrinsics(script: Script) -> None:
    """Refuses an intrinsic that does not exist, or that has the wrong number of arguments."""
    for each in script.instructions():
        if each.op is Op.CallRuntime and each.operand.startswith("%"):
            place = f"{script.filename}:{each.line}:{each.column}"
            if each.operand not in RUNTIME:
                known = [name for name in RUNTIME if name.startswith("%")]
                raise InputError(
                    f"{place}: unsupported: {unknown('intrinsic', each.operand, known)}"
                )
            try:
                signature(RUNTIME[each.operand]).bind(None, *each.registers)
            except TypeError as error:
                raise InputError(f"{place}: SyntaxError: {each.operand}: {error}") from None


def require_vector(rt: Runtime, function: Value) -> FeedbackVector:
    if type(function) is not JSFunction or type(function.shared) is not Bytecode:
        raise Misuse(f"{rt.site.operand} takes a function of the script, not {brief(function)}")
    return rt.vector_of(function)


@runtime("%HaveSameMap")
async def have_same_map(rt: Runtime, a: Value, b: Value) -> Value:
    return rt.host.answer(_object(rt, a).map is _object(rt, b).map)


@runtime("%PrepareFunctionForOptimization")
async def prepare(rt: Runtime, function: Value, heuristics: Value = None) -> None:
    require_vector(rt, function).is_manual = heuristics != "allow heuristic optimization"


@runtime("%NeverOptimizeFunction")
async def never_optimize(rt: Runtime, function: Value) -> None:
    require_vector(rt, function).never_optimize = True


@runtime("%DeoptimizeFunction")
async def deoptimize(rt: Runtime, function: Value) -> None:
    vector = require_vector(rt, function)
    _discard(rt, vector.code)
    if rt.host.tiering:
        rt.host.tiering.compilers.abandon(vector, rt.site.operand)


@runtime("%DeoptimizeNow")
@runtime("%_DeoptimizeNow")
async def deoptimize_now(rt: Runtime) -> None:
    """The frame that calls it goes on in the interpreter."""
    function, _, code = next(rt.stack())
    _discard(rt, code)
    if rt.site.operand == "%DeoptimizeNow":  # The other does nothing in the interpreter.
        _discard(rt, function.feedback.code)


def _discard(rt: Runtime, code: Code | None) -> None:
    if code:
        rt.heap.deoptimize(code, rt.site.operand)


@runtime("%ClearFunctionFeedback")
async def clear_feedback(rt: Runtime, function: Value) -> None:
    require_vector(rt, function).clear()


@runtime("%ForceFlush")
async def force_flush(rt: Runtime, function: Value) -> None:
    """The function starts afresh. A job keeps the old bytecode, and can still be installed."""
    vector = require_vector(rt, function)
    if any(running.feedback is vector for running, _, _ in rt.stack()):
        raise Misuse(f"%ForceFlush cannot flush {brief(function)} while it is running")
    for target in (vector, *(site.loop for site in vector.sites.values() if site.loop)):
        _discard(rt, target.code)
    vector.clear()
    vector.request = None


@runtime("%OptimizeOsr")
async def optimize_osr(rt: Runtime, depth: Value = 0) -> None:
    """`depth` counts the frames between this one and the one whose loop is meant."""
    if type(depth) is not int or depth < 0:
        raise Misuse(f"%OptimizeOsr takes a number of frames, not {brief(depth)}")
    for function, site, code in islice(rt.stack(), depth, depth + 1):
        # The site is another function's if this frame has inlined that.
        if rt.host.tiering and site.vector is function.feedback:
            await rt.host.tiering.request_osr(function, site, code.tier if code else "interpreter")


def _optimize_on_next_call(tier: str, other: str, swapped_by: str) -> Native:
    async def mark(rt: Runtime, function: Value, mode: Value = None) -> None:
        vector, flags = require_vector(rt, function), rt.host.flags
        is_swapped = getattr(flags, swapped_by)
        if rt.host.tiering and (chosen := other if is_swapped else tier) in (
            *flags.tiers,
            "turbofan",
        ):
            rt.host.tiering.request(vector, chosen, concurrent=mode == "concurrent")

    return mark


def _on_compilers(method: str) -> Native:
    async def steer(rt: Runtime) -> None:
        if rt.host.tiering:
            await getattr(rt.host.tiering.compilers, method)()

    return steer


def _at_phase(method: str) -> Native:
    """The timeout is ignored: no time passes here."""

    async def steer(rt: Runtime, phase: Value, milliseconds: Value = None) -> Value:
        if phase not in TIER_OF_PHASE:
            name = phase if type(phase) is str else brief(phase)
            raise Misuse(str(unknown("phase", name, TIER_OF_PHASE)))
        tiering = rt.host.tiering
        result = await getattr(tiering.compilers, method)(phase) if tiering else False
        return rt.host.answer(result) if method == "wait_until_blocked" else None

    return steer


runtime("%OptimizeMaglevOnNextCall")(
    _optimize_on_next_call("maglev", "turbofan", "optimize_maglev_optimizes_to_turbofan")
)
runtime("%OptimizeFunctionOnNextCall")(
    _optimize_on_next_call("turbofan", "maglev", "optimize_on_next_call_optimizes_to_maglev")
)
runtime("%DisableOptimizationFinalization")(_on_compilers("disable_finalization"))
runtime("%WaitForBackgroundOptimization")(_on_compilers("wait_for_background"))
runtime("%FinalizeOptimization")(_on_compilers("finalize"))
runtime("%UnblockConcurrentRecompilation")(_on_compilers("finalize"))
runtime("%BlockAt")(_at_phase("block_at"))
runtime("%WaitUntilBlocked")(_at_phase("wait_until_blocked"))
runtime("%Resume")(_at_phase("resume"))


def _object(rt: Runtime, value: Value) -> JSObject:
    if not isinstance(value, JSObject):
        raise Misuse(f"{rt.site.operand} takes an object, not {brief(value)}")
    return value


@runtime("%CompleteInobjectSlackTracking")
async def complete_slack_tracking(rt: Runtime, holder: Value) -> None:
    root = _object(rt, holder).map.root
    if root.construction_counter:
        await rt.heap.complete_slack_tracking(root)


@runtime("%EnsureFeedbackVectorForFunction")
async def ensure_feedback_vector(rt: Runtime, function: Value) -> None:
    require_vector(rt, function)


def _fact(name: str, answer: Callable[[Flags], Value]) -> None:
    @runtime(name)
    async def fact(rt: Runtime) -> Value:
        return answer(rt.host.flags)


_fact("%IsConcurrentRecompilationSupported", lambda flags: flags.concurrent_recompilation)
_fact("%IsMaglevEnabled", lambda flags: flags.maglev)
_fact("%IsTurbofanEnabled", lambda flags: flags.turbofan)
_fact("%IsDictPropertyConstTrackingEnabled", lambda _: False)  # A build option, off in Node.
_fact("%RunningInSimulator", lambda _: False)
_fact("%StringMaxLength", lambda _: MAX_STRING_LENGTH)
_fact("%MaxSmi", lambda _: SMI_MAX)


@runtime("%AllocateHeapNumber")
async def allocate_heap_number(rt: Runtime) -> float:
    return 0.0
