"""V8's test intrinsics. Those that steer the compilers do nothing if there are none."""

from inspect import signature

from ...actors.compiler import TIER_OF_PHASE
from ...actors.objects import JSFunction, JSObject
from ...jit.js.bytecode import Bytecode, Op
from ...jit.js.compiler import Script
from ...jit.js.values import Value
from ...protocol.errors import InputError, unknown
from ..errors import Misuse
from ..feedback_vector import FeedbackVector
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


def _vector(rt: Runtime, function: Value) -> FeedbackVector:
    if type(function) is not JSFunction or type(function.shared) is not Bytecode:
        raise Misuse(f"{rt.site.operand} takes a function of the script, not {brief(function)}")
    return rt.vector_of(function)


def is_in_tier(rt: Runtime, function: Value, tiers: tuple[str, ...]) -> bool:
    return rt.host.answer(_vector(rt, function).tier in tiers)


@runtime("%ActiveTierIsMaglev")
async def active_tier_is_maglev(rt: Runtime, function: Value) -> bool:
    return is_in_tier(rt, function, ("maglev",))


@runtime("%ActiveTierIsTurbofan")
async def active_tier_is_turbofan(rt: Runtime, function: Value) -> bool:
    return is_in_tier(rt, function, ("turbofan",))


@runtime("%HaveSameMap")
async def have_same_map(rt: Runtime, a: Value, b: Value) -> bool:
    return rt.host.answer(_object(rt, a).map is _object(rt, b).map)


@runtime("%PrepareFunctionForOptimization")
async def prepare(rt: Runtime, function: Value, heuristics: Value = None) -> None:
    _vector(rt, function).is_manual = heuristics != "allow heuristic optimization"


@runtime("%NeverOptimizeFunction")
async def never_optimize(rt: Runtime, function: Value) -> None:
    _vector(rt, function).never_optimize = True


@runtime("%DeoptimizeFunction")
async def deoptimize(rt: Runtime, function: Value) -> None:
    if code := _vector(rt, function).code:
        rt.heap.deoptimize(code, "%DeoptimizeFunction")


def _optimize_on_next_call(tier: str) -> Native:
    async def mark(rt: Runtime, function: Value, mode: Value = None) -> None:
        vector = _vector(rt, function)
        if rt.host.tiering:
            rt.host.tiering.request(vector, tier, concurrent=mode == "concurrent")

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


runtime("%OptimizeMaglevOnNextCall")(_optimize_on_next_call("maglev"))
runtime("%OptimizeFunctionOnNextCall")(_optimize_on_next_call("turbofan"))
runtime("%DisableOptimizationFinalization")(_on_compilers("disable_finalization"))
runtime("%WaitForBackgroundOptimization")(_on_compilers("wait_for_background"))
runtime("%FinalizeOptimization")(_on_compilers("finalize"))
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
