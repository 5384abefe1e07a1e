"""What a search hands back: a way to a violation, or the set of all that can be reached."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeAlias

from ..protocol.errors import Verdict

# A thread's number, and its choice if the step is one.
Step: TypeAlias = tuple[int, int]


class Finding(NamedTuple):
    verdict: Verdict
    steps: list[Step]
    # For a livelock: the steps that then repeat.
    loop: Sequence[Step] = ()


class Reached(Protocol):
    """The reachable states. The variables are numbered: first the threads, and then the cells."""

    def count(self, variables: Sequence[int] | None = None) -> int:
        """How many distinct values the variables take together; by default, all variables."""

    def pairs(self, first: int, second: int) -> set[tuple[int, int]]:
        """The values that two variables take together."""

    def outcomes(self) -> int:
        """How many distinct tuples of results the runs that finish give."""
