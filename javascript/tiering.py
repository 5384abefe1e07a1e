"""Decides when a function is compiled, and links the code that comes back."""

from collections.abc import Awaitable, Iterator
from typing import Any

from ..actors.compiler import Compilers
from ..actors.objects import Code, JSArray, JSFunction, JSObject
from ..jit.code import link
from ..jit.js.values import Value
from .compilation_unit import compilation_unit
from .feedback_vector import MAGLEV_BUDGET, FeedbackVector
from .realm import Realm

TIERS = ("interpreter", "maglev", "turbofan")

TURBOFAN_BUDGET = 600
CHECKS_AFTER_FIRST_JOB = 800
MAX_DEOPTIMIZATIONS = 8
MAX_JOBS = 32  # For one function.
MAX_OPTIMIZED_SIZE = 20_000  # Instructions.


class TieringManager:
    def __init__(self, realm: Realm, compilers: Compilers, highest: str) -> None:
        self._realm, self._heap = realm, realm.heap
        self._highest = highest
        self.compilers = compilers
        self.has_run_code = False
        self._has_queued = False
        self._checks_to_send = 0
        compilers.on_finalized = self._on_finalized

    def wants_every_check(self) -> bool:
        """Whether each stack check must be a message.

        That lasts a while after the first job, so that a run with many places to install code is
        also a long one, which `check` samples.
        """
        self._checks_to_send -= 1
        return self.compilers.pending > 0 or self._checks_to_send > 0

    def request(self, vector: FeedbackVector, tier: str, concurrent: bool) -> None:
        """Marks the function. Its next call does the rest."""
        vector.request = min(tier, self._highest, key=TIERS.index), concurrent
        vector.budget = 0

    async def on_budget_spent(self, function: JSFunction, at_entry: bool) -> None:
        vector = function.feedback
        is_outdated = self._is_outdated(vector)
        if (vector.request or is_outdated) and not at_entry:
            return
        if is_outdated and vector.code:
            self._heap.deoptimize(vector.code, "insufficient type feedback")
        request, vector.request = vector.request, None
        vector.budget = TURBOFAN_BUDGET if vector.code else MAGLEV_BUDGET
        tier, concurrent = request or (self._next_tier(vector), True)
        is_higher = TIERS.index(tier) > TIERS.index(vector.tier)
        if (
            is_higher
            and not vector.never_optimize
            and not (concurrent and vector.tiering_in_progress)
        ):
            vector.jobs += 1
            if concurrent and not self._has_queued:
                self._has_queued, self._checks_to_send = True, CHECKS_AFTER_FIRST_JOB
            unit = compilation_unit(self._realm, function)
            vector.compiled_from = {each: each.sites_run for each in self._vectors(unit.payload)}
            await self.compilers.compile(vector, tier, unit, concurrent=concurrent)

    def _vectors(self, snapshot: Any) -> Iterator[FeedbackVector]:
        yield self._heap.deref(snapshot.function).feedback
        for callee in snapshot.callees.values():
            yield from self._vectors(callee)

    def _is_outdated(self, vector: FeedbackVector) -> bool:
        """Whether the last tier's code has since reached instructions that it left generic."""
        if vector.tier != self._highest or vector.is_manual or vector.jobs >= MAX_JOBS // 2:
            return False
        return any(each.sites_run > count for each, count in vector.compiled_from.items())

    def _next_tier(self, vector: FeedbackVector) -> str:
        """As in V8, a function that a test has prepared is compiled only when the test asks."""
        is_hopeless = vector.deoptimizations >= MAX_DEOPTIMIZATIONS or vector.jobs >= MAX_JOBS
        is_huge = len(vector.bytecode.instructions) > MAX_OPTIMIZED_SIZE
        if vector.is_manual or is_hopeless or is_huge:
            return vector.tier
        above = TIERS[TIERS.index(vector.tier) + 1 : TIERS.index(self._highest) + 1]
        return next((tier for tier in above if tier not in vector.declined), vector.tier)

    def _on_finalized(self, vector: Any, tier: str, stage: str, reason: str) -> None:
        if stage == "declined":
            vector.declined.add(tier)
        elif stage == "installed":
            self._link(vector.code)
            if not vector.request:
                vector.budget = TURBOFAN_BUDGET

    def _link(self, code: Code) -> None:
        entry = link(code.blob.payload, code, self._heap.deref, JSObject, JSArray)

        def first_entry(*arguments: Value) -> Awaitable[Value]:
            self._heap.note("enter_code", function=code.function.name, tier=code.tier)
            self.has_run_code = True
            code.entry = entry
            return entry(*arguments)

        code.entry = first_entry

    def on_bailout(self, vector: FeedbackVector, reason: str | None) -> None:
        """An activation leaves its code: eagerly for a reason, or lazily as the code is marked."""
        kind = "lazy" if reason is None else "eager"
        self._heap.note("bailout", function=vector.name, how=kind, reason=reason or "marked")
        if reason is not None and vector.code:
            vector.deoptimizations += 1
            self._heap.deoptimize(vector.code, reason)
        if not vector.code and not vector.request:
            vector.budget = MAGLEV_BUDGET
