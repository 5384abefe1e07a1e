"""The stack checks at which a search lets the main thread install code.

A finished job can be installed at any call or back edge, so a loop of a thousand turns has a
thousand schedules for one job, and a million for two. Nearly all of them differ only in how many
turns ran in the interpreter first. A job and the script can tell the turns apart only by:

- a store to something that the job can read, or a question about tiers;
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
from .feedback_vector import Loop, Site, Tiered


class InstallPoints:
    def __init__(self, compilers: Compilers) -> None:
        self._compilers, self._mirror = compilers, compilers.heap.mirror
        self.questions = 0
        self._epoch = -1
        self._tried: set[tuple[Any, ...]] = set()

    async def stack_check(self, entering: Tiered, site: Site) -> None:
        compilers, epoch = self._compilers, self._mirror.stores + self.questions
        is_new_epoch = epoch != self._epoch
        if is_new_epoch:
            self._epoch = epoch
            self._tried.clear()
        due = [
            number
            for number, (target, _) in compilers.jobs.items()
            if self._is_new(number, target, site if target is entering else None)
        ]
        if is_new_epoch:
            return await compilers.handle_interrupts()  # type: ignore[return-value]
        for number in due:
            await compilers.finalize_if_finished(number)

    def _is_new(self, job: int, target: Any, entered_from: Site | None) -> bool:
        if entered_from is None and type(target) is Loop:
            return False  # Only its own back edge can tell whether a loop has code.
        changes = 0
        for vector in target.compiled_from:
            changes += vector.changes
        if (job, changes, entered_from) in self._tried:
            return False
        self._tried |= {(job, changes, entered_from), (job, changes, None)}
        return True

    def is_new_collection(self) -> bool:
        """Whether a collection now could meet the jobs in a state that no earlier one could."""
        key = self._mirror.stores, *self._compilers.jobs
        is_new = ("collection", key) not in self._tried
        self._tried.add(("collection", key))
        return is_new
