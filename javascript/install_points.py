"""The stack checks at which a search lets the main thread install code.

A finished job can be installed at any call or back edge, so a loop of a thousand turns has a
thousand schedules for one job, and a million for two. Nearly all of them differ only in how many
turns ran in the interpreter first. Just three things tell one turn from the next:

- a store to something that the job can read;
- an intrinsic, or a question about tiers;
- wider feedback than the job was given, which means that its code would have deoptimised.

Between two of those, code that is installed at the first chance runs every turn that code installed
later would. So there the search tries the first chance, and none at all. In

    for (let i = 0; i < 1000; i++) f();    // The job is queued at turn 40.
    scale = 4;
    print(f());

the code is installed at turn 41, or at the call after the store, or never.

Code that deoptimises in one call does not run the next. So if that can happen, or if the script
asked for the job, there are two more kinds of chance: the first call from each other place, and the
last check before a question about tiers. That one is made up for when the question comes.
"""

from collections import Counter
from collections.abc import Hashable
from typing import Any

from ..actors.compiler import Compilers
from ..actors.objects.model import HeapThing
from .feedback_vector import Site, Tiered
from .runtime import Runtime

# After so many in a row that offer nothing new, checks stop until something happens.
MAX_IDLE_CHECKS = 32
# Steps that only mark time are there so that an endless loop meets a limit. The first few can go.
FREE_TICKS = 4_000


def _is_behind(target: Tiered) -> bool:
    return target.widenings() > target.widenings_at_start


def _may_deoptimize(target: Tiered) -> bool:
    return target.was_asked_for or _is_behind(target)


class InstallPoints:
    def __init__(self, compilers: Compilers, rt: Runtime) -> None:
        self._compilers, self._rt = compilers, rt
        self._questions = self._idle_checks = self._ticks = 0
        self._stores: Counter[int] = Counter()  # By the job that could see them.
        self._passed: set[int] = set()  # Jobs that could have been installed since their last call.
        self._tried: set[Hashable] = set()
        compilers.heap.mirror.on_store = self._on_store
        compilers.heap.is_new_allocation = self.is_new_allocation

    async def tick(self) -> None:
        self._ticks += 1
        if self._ticks > FREE_TICKS:
            await self._compilers.thread.pause_point("StackCheck")

    async def before_question(self) -> None:
        for number in sorted(self._passed):
            await self._compilers.finalize_if_finished(number)
        self._passed.clear()

    def on_question(self) -> None:
        self._questions += 1
        self._rt.request_stack_check()

    def _on_store(self, thing: HeapThing, now_reachable: list[HeapThing]) -> None:
        for number in self._compilers.jobs:
            if thing in (reach := self._compilers.reach[number]):
                reach.update(now_reachable)
                self._stores[number] += 1
                self._passed.discard(number)
                self._rt.request_stack_check()

    async def stack_check(self, entering: Tiered, site: Site) -> bool:
        """Returns whether the next call or back edge may offer something new."""
        compilers = self._compilers
        jobs: dict[int, Any] = {number: target for number, (target, _) in compilers.jobs.items()}
        due = [
            n
            for n, each in jobs.items()
            if self._is_due(n, each, site if each is entering else None)
        ]
        fragile = {number for number, each in jobs.items() if _may_deoptimize(each)}
        self._passed = {n for n in fragile if jobs[n] is not entering and n not in due}
        is_busy = due or any(map(_is_behind, jobs.values()))
        self._idle_checks = 0 if is_busy else self._idle_checks + 1
        if due and all(each.was_asked_for for each in jobs.values()):
            await compilers.handle_interrupts()
        elif due:
            # A worker's collection changes nothing for the script, so one chance of it is enough.
            if self._is_new("poll"):
                await compilers.thread.poll()
            for number in due:
                await compilers.finalize_if_finished(number)
        if self._idle_checks >= MAX_IDLE_CHECKS:
            self._passed.clear()  # Calls go unseen from here.
        return self._idle_checks < MAX_IDLE_CHECKS

    def _is_due(self, job: int, target: Tiered, entered_from: Site | None) -> bool:
        state = job, self._stores[job], self._questions, target.widenings()
        is_due = self._is_new(state)
        if entered_from and _may_deoptimize(target):
            is_due |= self._is_new((state, entered_from))
        return is_due

    def is_new_collection(self) -> bool:
        """One of a full young generation holds no lock, so any two meet the workers alike."""
        return self._is_new(("collection", bool(self._compilers.jobs)))

    def is_new_allocation(self, what: str) -> bool:
        """Whether a collection in the map updater could meet the jobs as no earlier one could."""
        return self._is_new((what, *((n, self._stores[n]) for n in self._compilers.jobs)))

    def _is_new(self, key: Hashable) -> bool:
        is_new = key not in self._tried
        self._tried.add(key)
        return is_new
