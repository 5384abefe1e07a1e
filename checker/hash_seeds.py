"""Checking again in processes whose strings hash otherwise.

Code that follows the order of a set of strings is a different program in each process, so it has
no one verdict. `python.hash_order` says when that is in doubt. The schedules that confirmed the
scenario, or its counterexample, are then taken again under some fixed seeds. A search that passed
is repeated too, since threads that merged here might not there. Any difference is a refusal.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any
from zlib import crc32

from ..actors.faults import place
from ..actors.scenario import Setup
from ..protocol.message import identity
from .contest import OutOfRoom
from .engines import SteppedRun
from .findings import Step
from .options import Options, Report
from .python.hash_order import CURE
from .python.libraries import Refusal

# Two strings keep their order under all of these in one case out of four thousand.
SEEDS = range(1, 13)

# After each step: who took it, where that thread then stands, and a digest of its next message.
Transcript = list[tuple[str, str, int]]
# The transcript of some schedules under each of some hash seeds, and the report of any search.
Answer = tuple[Transcript, Report | None]
Elsewhere = Callable[[Setup, list[list[Step]], Options | None, Iterable[int]], Iterator[Answer]]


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
        verdict, results = run.finish()
        lines.append(("", verdict, crc32(b"\0".join(results))))
    return lines


def compare_hash_seeds(
    setup: Setup, schedules: list[list[Step]], again: Options | None, elsewhere: Elsewhere, at: str
) -> None:
    """With `again`, search under each seed too. `at` is the place that is in doubt."""
    here = transcript(setup, schedules)
    answers: Any = elsewhere(setup, schedules, again, SEEDS)
    with closing(answers):
        for seed, (there, report) in zip(SEEDS, answers, strict=True):
            what = "the verdict" if report and report.findings else None
            for (name, site, message), other in zip(here, there, strict=True):
                if (name, message) != (other[0], other[2]) or (not name and site != other[1]):
                    what = f"what thread {name!r} does by {site}" if name else "how a run ends"
                    break
            if what:
                raise Refusal(
                    f"{what} changes with PYTHONHASHSEED, so the scenario has no one verdict. It "
                    f"depends on `hash`, or on the order of a set, perhaps at {at}. {CURE}"
                )
            if report and report.cut_short:
                raise OutOfRoom(f"with PYTHONHASHSEED={seed}, {report.cut_short}")
