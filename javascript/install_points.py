"""The stack checks at which a search lets the main thread install code.

A finished job can be installed at any call or back edge, so a loop of a thousand turns has a
thousand schedules for one job, and a million for two. Nearly all of them differ only in how many
turns ran in the interpreter first. A job and the script can tell the turns apart only by:

- a store to something that the job can read, a question about tiers, or a wait for the workers;
- a change in the feedback that the job was made from, after which its code may deoptimise;
- the place from which its code is entered.

Between two of those, code that is installed at the first chance runs every turn that code installed
later would. So there the search tries the first chance, and none at all. In

    for (let i = 0; i < 1000; i++) f();    // The job is queued at turn 40.
    scale = 4;
    print(f());

the code is installed at turn 41, or at the call after the store, or never.
"""

from typing import Any

from ..actors.compiler import Compilers
from .feedback_vector import Site, Tiered
from .runtime import Runtime

# After so many in a row that offer nothing new, checks stop until something happens.
MAX_IDLE_CHECKS = 32


class InstallPoints:
    def __init__(self, compilers: Compilers, rt: Runtime) -> None:
        self._compilers, self._rt = compilers, rt
        self._epoch = 0  # Stores, questions and waits each begin one.
        self._checked_epoch = -1
        self._tried: set[tuple[Any, ...]] = set()
        self._collected: set[tuple[int, ...]] = set()
        self._idle_checks = 0
        compilers.on_wait = compilers.heap.mirror.on_store = self.begin_epoch

    def begin_epoch(self) -> None:
        self._epoch += 1
        self._rt.request_stack_check()

    async def stack_check(self, entering: Tiered, site: Site) -> bool:
        """Returns whether the next call or back edge may offer something new."""
        compilers, is_new_epoch = self._compilers, self._epoch != self._checked_epoch
        if is_new_epoch:
            self._checked_epoch = self._epoch
            self._tried.clear()
        due = [
            number
            for number, (target, _) in compilers.jobs.items()
            if self._is_new(number, target, site if target is entering else None)
        ]
        self._idle_checks = 0 if due or is_new_epoch else self._idle_checks + 1
        if is_new_epoch:
            await compilers.handle_interrupts()
        else:
            for number in due:
                await compilers.finalize_if_finished(number)
        return self._idle_checks < MAX_IDLE_CHECKS

    def _is_new(self, job: int, target: Any, entered_from: Site | None) -> bool:
        changes = target.feedback_changes()
        if (job, changes, entered_from) in self._tried:
            return False
        self._tried |= {(job, changes, entered_from), (job, changes, None)}
        return True

    def is_new_collection(self) -> bool:
        """Whether a collection now could meet the jobs in a state that no earlier one could."""
        key = self._epoch, *self._compilers.jobs
        is_new = key not in self._collected
        self._collected.add(key)
        return is_new
