"""Questions about a function's tier. Their answers can depend on the schedule."""

from ...jit.js.values import Value
from ..formatting import describe
from ..runtime import Runtime
from ..standard_library import STATUS
from .assertions import expect
from .intrinsics import require_vector
from .registry import builtin, runtime

_ATTACHED = {
    "interpreter": ["kInterpreted"],
    "maglev": ["kOptimized", "kMaglevved"],
    "turbofan": ["kOptimized", "kTurboFanned"],
}
_TOPMOST = {
    "interpreter": "kTopmostFrameIsInterpreted",
    "maglev": "kTopmostFrameIsMaglev",
    "turbofan": "kTopmostFrameIsTurboFanned",
}
_MARKS = {
    ("maglev", False): "kMarkedForMaglevOptimization",
    ("maglev", True): "kMarkedForConcurrentMaglevOptimization",
    ("turbofan", False): "kMarkedForOptimization",
    ("turbofan", True): "kMarkedForConcurrentOptimization",
}


@runtime("%GetOptimizationStatus")
async def optimization_status(rt: Runtime, function: Value, sync: Value = None) -> Value:
    """The second argument is one that older tests pass, and that V8 no longer takes."""
    await rt.host.before_question()
    flags = rt.host.flags
    modes = {
        "kNeverOptimize": len(flags.tiers) == 1,
        "kAlwaysOptimize": flags.always_turbofan,
        "kOptimizeOnNextCallOptimizesToMaglev": flags.optimize_on_next_call_optimizes_to_maglev,
        "kOptimizeMaglevOptimizesToTurbofan": flags.optimize_maglev_optimizes_to_turbofan,
    }
    names = [name for name, is_on in modes.items() if is_on]
    if function is not None:
        names += _function_status(rt, function)
    return rt.host.answer(sum(STATUS[name] for name in names))


def _function_status(rt: Runtime, function: Value) -> list[str]:
    vector = require_vector(rt, function)
    frames = [
        code.tier if code else "interpreter" for each, _, code in rt.stack() if each is function
    ]
    is_lazy = vector.is_lazy and not (frames or vector.code or vector.is_manual or vector.request)
    names = ["kIsFunction", *(["kIsLazy"] if is_lazy else _ATTACHED[vector.tier])]
    if vector.tiering_in_progress:
        names.append("kOptimizingConcurrently")
    elif vector.request:
        names.append(_MARKS[vector.request])
    return [*names, "kIsExecuting", _TOPMOST[frames[0]]] if frames else names


@runtime("%CurrentFrameIsTurbofan")
async def current_frame_is_turbofan(rt: Runtime) -> Value:
    _, _, code = next(rt.stack())
    return rt.host.answer(code is not None and code.tier == "turbofan")


async def _is_in_tier(rt: Runtime, function: Value, tiers: tuple[str, ...]) -> Value:
    await rt.host.before_question()
    return rt.host.answer(require_vector(rt, function).tier in tiers)


def _active_tier_is(name: str, tier: str) -> None:
    @runtime(f"%ActiveTierIs{name}")
    async def question(rt: Runtime, function: Value) -> Value:
        return await _is_in_tier(rt, function, (tier,))


_active_tier_is("Ignition", "interpreter")
_active_tier_is("Maglev", "maglev")
_active_tier_is("Turbofan", "turbofan")


def _tier_functions(word: str, *tiers: str) -> None:
    @builtin(f"is{word}")
    async def question(rt: Runtime, this: Value, function: Value = None, *_: Value) -> Value:
        return await _is_in_tier(rt, function, tiers)

    @builtin(f"assert{word}")
    async def assertion(rt: Runtime, this: Value, function: Value = None, *label: Value) -> None:
        # As in mjsunit, a tier that is switched off is not expected.
        available = rt.host.flags.tiers
        is_off = len(available) == 1 or not set(tiers) & set(available)
        if not (is_off or await _is_in_tier(rt, function, tiers)):
            await expect(rt, False, f"{describe(function)} is not {word.lower()}", label)


_tier_functions("Optimized", "maglev", "turbofan")
_tier_functions("Unoptimized", "interpreter")
_tier_functions("Maglevved", "maglev")
_tier_functions("TurboFanned", "turbofan")


def _status_function(name: str, bit: str) -> None:
    @builtin(name)
    async def question(rt: Runtime, this: Value, function: Value = None, *_: Value) -> bool:
        return bool(await optimization_status(rt, function) & STATUS[bit])


_status_function("isLazy", "kIsLazy")
_status_function("isInterpreted", "kInterpreted")
_status_function("isNeverOptimize", "kNeverOptimize")
_status_function("isNeverOptimizeLiteMode", "kLiteMode")
_status_function("isAlwaysOptimize", "kAlwaysOptimize")
_status_function("topFrameIsInterpreted", "kTopmostFrameIsInterpreted")
_status_function("topFrameIsMaglevved", "kTopmostFrameIsMaglev")
_status_function("topFrameIsTurboFanned", "kTopmostFrameIsTurboFanned")
