"""What any source gives the diagnosis: a process, as the stacks of its threads."""

from dataclasses import dataclass, field
from typing import NamedTuple

from .saved import STILL, Sample, SavedDump, SavedThread


class Heading(NamedTuple):
    name: str = ""
    number: str = ""  # The debugger's own count.
    tid: str = ""
    handle: str = ""  # The pthread_t.
    samples: int = 0


class Course(NamedTuple):
    """What more than one look showed of a thread."""

    still: bool  # It did not run.
    held: bool  # It did not get back to its event loop, or to waiting for work.
    span: str  # For how long, as in "for 1.0 s".
    busy: bool = False  # It mostly ran.
    dormant: bool = False  # It did not run for as long as makes a thread held.


@dataclass(eq=False)
class Stack:
    heading: Heading
    names: list[str] = field(default_factory=list)  # Innermost first.
    joins: frozenset[int] = frozenset()  # Thread ids among the arguments of the innermost calls.
    unsteady: int = 0  # So many of the innermost frames were not there in every sample.
    typed: bool = False  # Nothing in its form comes from a tool.
    gapless: bool = False  # A tool numbered the frames, and none of them is left out.
    sample: Sample = field(default_factory=Sample)  # What is known besides the native frames.
    course: Course | None = None
    earlier: list["Stack"] = field(default_factory=list)  # Other looks during that course.

    @property
    def key(self) -> str:
        """What a tool calls the thread. Empty if no tool's heading precedes the stack."""
        return self.heading.number or self.heading.tid


@dataclass(eq=False)
class Process:
    stacks: list[Stack] = field(default_factory=list)
    whole: bool = False  # A tool listed every thread, and nobody has visibly cut the list.
    pid: int | None = None
    node: str | None = None  # As much of the version as is known: "26", or "26.10.0".
    children: tuple[str, ...] = ()
    suspended: bool = False
    is_live: bool = False  # It was followed over time, and not just dumped.
    reported: str = ""  # The event for which Node wrote it, if it is a report.
    has_table: bool = False  # gdb's `info threads` came with it.


def from_saved(dump: SavedDump) -> Process:
    stacks = [_stack(thread, dump.patience) for thread in dump.threads]
    return Process(
        stacks, True, dump.pid, dump.node, dump.children, dump.suspended, dump.patience is not None
    )


def _stack(thread: SavedThread, patience: float | None) -> Stack:
    heading = Heading(name=thread.name, tid=str(thread.tid))
    course = None
    if patience is not None:
        still, held = thread.asleep >= STILL, thread.held >= patience
        course = Course(
            still, held, f"for {thread.held:.1f} s", thread.busy > 0.5, thread.asleep >= patience
        )
    *earlier, last = (
        Stack(heading, list(s.native) or ["??"], gapless=True, sample=s, course=course)
        for s in thread.samples or [Sample()]
    )
    last.joins = frozenset(filter(None, [last.sample.awaits]))
    last.earlier = earlier if course and course.held and not course.still else []
    return last
