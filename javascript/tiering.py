"""Decides when a function or a loop is compiled, and links the code that comes back.

Each function has a budget of calls and loop turns. When that is spent, a job is queued for the next
tier, and its code runs from the next call. A frame that stays in one loop never makes that call, so
it spends a second budget, and then the loop gets code of its own, which the back edge enters.
"""

from collections.abc import Awaitable, Iterator
from typing import Any

from ..actors.compiler import Compilers
from ..actors.objects import Code, JSArray, JSFunction, JSObject
from ..jit.code import link
from ..jit.js.bytecode import Op
from ..jit.js.feedback import FunctionSnapshot
from ..jit.js.values import Value
from .compilation_unit import compilation_unit
from .feedback_vector import FeedbackVector, Loop, Site, Tiered
from .flags import TIERS, Flags
from .realm import Realm

MAX_DEOPTIMIZATIONS = 8
MAX_JOBS = 32  # For one function or loop.
MAX_OPTIMIZED_SIZE = 20_000  # Instructions.


def is_above(tier: str, other: str) -> bool:
    return TIERS.index(tier) > TIERS.index(other)


class TieringManager:
    def __init__(self, realm: Realm, compilers: Compilers, flags: Flags) -> None:
        self._realm, self._heap = realm, realm.heap
        self._flags, self._highest = flags, flags.tiers[-1]
        self.compilers = compilers
        self.has_run_code = False
        compilers.on_finalized = self._on_finalized

    def request(self, vector: FeedbackVector, tier: str, concurrent: bool) -> None:
        """Marks the function. Its next call does the rest."""
        vector.request = min(tier, self._highest, key=TIERS.index), concurrent
        vector.budget = 0

    async def on_budget_spent(self, function: JSFunction, at_entry: bool) -> None:
        vector = function.feedback
        is_outdated = not vector.is_manual and self._is_outdated(vector)
        if (vector.request or is_outdated) and not at_entry:
            return
        if is_outdated and vector.code:
            self._heap.deoptimize(vector.code, "insufficient type feedback")
        request, vector.request = vector.request, None
        self._refill(vector)
        tier, concurrent = request or (self._next_tier(vector, vector, vector.tier), True)
        is_script = vector.bytecode.id == 0  # Nothing calls it again.
        if not is_script and not (concurrent and vector.tiering_in_progress):
            vector.was_asked_for = request is not None
            await self._compile(function, vector, tier, concurrent)

    async def on_osr_budget_spent(self, function: JSFunction, loop: Loop, running: str) -> None:
        """A frame in the tier `running` has been looping for long."""
        vector, flags = function.feedback, self._flags
        vector.osr_budget = flags.invocation_count_for_osr
        if self._is_outdated(loop) and loop.code:
            self._heap.deoptimize(loop.code, "insufficient type feedback")
            running = "maglev" if flags.maglev and flags.turbofan else "interpreter"
        # As in V8, a function whose own job is outstanding waits for that first.
        if vector.tiering_in_progress or loop.tiering_in_progress or not self._may_osr(running):
            return
        tier = self._next_tier(vector, loop, running)
        if is_above(tier, running):
            tier = max(tier, vector.tier, key=TIERS.index) if flags.maglev_osr else self._highest
            await self._compile(function, loop, tier, flags.concurrent_osr)

    async def request_osr(self, function: JSFunction, site: Site, running: str) -> None:
        """%OptimizeOsr, in a frame that stands at `site`. The code is ready when this returns."""
        vector, flags = function.feedback, self._flags
        instructions = list(enumerate(vector.bytecode.instructions))[site.offset :]
        ahead = [(offset, each.operand) for offset, each in instructions if each.op is Op.JumpLoop]
        around = [(offset, header) for offset, header in ahead if header <= site.offset]
        if not ahead or not self._may_osr(running) or is_above(vector.tier, "maglev"):
            return
        loop = vector.sites[(around or ahead)[0][0]].loop
        tiers = [tier for tier in flags.tiers if is_above(tier, running)]
        if tiers and is_above(tier := tiers[0 if flags.maglev_osr else -1], loop.tier):
            await self.compilers.finalize()
            await self._compile(function, loop, tier, flags.concurrent_osr)
            await self.compilers.finalize()

    def _may_osr(self, running: str) -> bool:
        return self._flags.use_osr and (running != "maglev" or self._flags.osr_from_maglev)

    async def _compile(
        self, function: JSFunction, target: Tiered, tier: str, concurrent: bool
    ) -> None:
        if function.feedback.never_optimize or not is_above(tier, target.tier):
            return
        flags, compilers = self._flags, self.compilers
        concurrent &= flags.concurrent_recompilation
        target.jobs += 1
        unit = compilation_unit(
            self._realm,
            function,
            inlines=flags.maglev_inlining if tier == "maglev" else flags.turbo_inlining,
            concurrent=concurrent,
            osr_offset=target.site.offset if isinstance(target, Loop) else None,
        )
        target.compiled_from = {each: each.sites_run for each in self._vectors(unit.payload)}
        target.widenings_at_start = target.widenings()
        is_blocked = concurrent and flags.block_concurrent_recompilation
        if is_blocked:
            await compilers.hold_finished_jobs()
        await compilers.compile(target, tier, unit, concurrent=concurrent)
        if is_blocked:  # The V8 that had this flag read the heap before it queued the job.
            await compilers.wait_for_background()

    def _vectors(self, snapshot: FunctionSnapshot) -> Iterator[FeedbackVector]:
        yield self._heap.deref(snapshot.function).feedback
        for callee in snapshot.callees.values():
            yield from self._vectors(callee)

    def _is_outdated(self, target: Tiered) -> bool:
        """Whether the last tier's code has since reached instructions that it left generic."""
        if target.tier != self._highest or target.jobs >= MAX_JOBS // 2:
            return False
        return any(each.sites_run > count for each, count in target.compiled_from.items())

    def _next_tier(self, vector: FeedbackVector, target: Tiered, tier: str) -> str:
        """As in V8, a function that a test has prepared is compiled only when the test asks."""
        is_hopeless = target.deoptimizations >= MAX_DEOPTIMIZATIONS or target.jobs >= MAX_JOBS
        is_huge = len(vector.bytecode.instructions) > MAX_OPTIMIZED_SIZE
        if vector.is_manual or is_hopeless or is_huge:
            return tier
        above = [each for each in self._flags.tiers if is_above(each, tier)]
        return next((each for each in above if each not in target.declined), tier)

    def _refill(self, vector: FeedbackVector) -> None:
        flags = self._flags
        if not vector.request:
            is_first = not vector.code and flags.maglev
            vector.budget = (
                flags.invocation_count_for_maglev
                if is_first
                else flags.invocation_count_for_turbofan
            )

    def _on_finalized(self, target: Any, tier: str, stage: str, reason: str) -> None:
        if stage == "declined":
            target.declined.add(tier)
        elif stage == "installed":
            self._link(target.code)
            if isinstance(target, Loop):
                target.site.remake_handler()
            else:
                self._refill(target)

    def _link(self, code: Code) -> None:
        entry = link(code.blob.payload, code, self._heap.deref, JSObject, JSArray)

        def first_entry(*arguments: Value) -> Awaitable[Value]:
            self._heap.note("enter_code", function=code.function.name, tier=code.tier)
            self.has_run_code = True
            code.entry = entry
            return entry(*arguments)

        code.entry = first_entry

    def on_bailout(self, code: Code, reason: str | None) -> None:
        """An activation leaves its code: eagerly for a reason, or lazily as the code is marked.

        It also leaves, and the code stays good, when its loop has got code of a higher tier.
        """
        target: Any = code.function
        kind = "lazy" if reason is None else "eager"
        shown = reason or ("marked" if code.marked else "prepare for on stack replacement")
        self._heap.note("bailout", function=target.name, how=kind, reason=shown)
        if reason is not None and not code.marked:
            target.deoptimizations += 1
            self._heap.deoptimize(code, reason)
        if isinstance(target, FeedbackVector) and not target.code:
            self._refill(target)
