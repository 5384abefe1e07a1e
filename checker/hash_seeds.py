"""Running schedules again in processes whose strings hash otherwise.

Code that follows the order of a set of strings is a different program in each process, so it has
no one verdict. `python.sets` says when a scenario might. The schedules that confirmed it, or its
counterexample, are then taken again under some fixed seeds, and any difference is a refusal.
"""

from collections.abc import Callable, Iterable, Iterator
from zlib import crc32

from ..actors.faults import place
from ..actors.scenario import Setup
from ..protocol.message import identity
from .engines import SteppedRun
from .findings import Step
from .python.libraries import Refusal

# Two strings keep their order under all of these in one case out of four thousand.
SEEDS = range(1, 13)

# After each step: who took it, where that thread then stands, and a digest of its next message.
Transcript = list[tuple[str, str, int]]
# The transcript of some schedules under each of some hash seeds.
Elsewhere = Callable[[Setup, list[list[Step]], Iterable[int]], Iterator[Transcript]]


def transcript(setup: Setup, schedules: list[list[Step]]) -> Transcript:
    lines: Transcript = []

    def note(thread: object) -> None:
        name, site, message = (getattr(thread, each) for each in ("name", "site", "message"))
        lines.append((name, place(site), crc32(identity(message)[2]) if message else 0))

    for steps in schedules:
        run = SteppedRun(setup)
        for thread in run.order:
            note(thread)
        for number, choice in steps:
            if run.is_ready(thread := run.order[number]):
                run.step(thread, choice)
            note(thread)
        run.finish()
    return lines


def compare_hash_seeds(setup: Setup, schedules: list[list[Step]], elsewhere: Elsewhere) -> None:
    here = transcript(setup, schedules)
    for there in elsewhere(setup, schedules, SEEDS):
        for (name, at, message), other in zip(here, there, strict=True):
            if (name, message) != (other[0], other[2]):
                raise Refusal(
                    f"what thread {name!r} does by {at} changes with PYTHONHASHSEED, so it has no "
                    "one verdict. It depends on `hash`, or on the order of a set. Use `sorted`, or "
                    "`await thread.choose(n)` to try each order."
                )
