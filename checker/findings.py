"""What a search hands back: a way to a violation, or the set of all that can be reached."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Literal, NamedTuple, Protocol, TypeAlias

from ..protocol.errors import Verdict
from .automaton import Edge

# A thread's number, and its choice if the step is one.
Step: TypeAlias = tuple[int, int]
# An exception is no verdict, but it is found, shrunk and shown as one is.
Ending: TypeAlias = Verdict | Literal["exception"]


class Finding(NamedTuple):
    verdict: Ending
    steps: list[Step]
    # For a livelock: the steps that then repeat.
    loop: Sequence[Step] = ()
    # Equal for two ways to the same violation.
    signature: Hashable = None


class Reached(Protocol):
    """The reachable states."""

    @property
    def states(self) -> int:
        """How many were stored."""

    def reductions(self) -> list[str]:
        """In words: how each stored state stands for others."""

    def count(self, variables: Sequence[int]) -> int:
        """How many distinct values some variables take together."""

    def pairs(self, thread: int, variable: int) -> set[tuple[int, int]]:
        """The values that a thread's position and one of its own cells take together."""

    def outcomes(self) -> int:
        """How many distinct tuples of results the runs that finish give."""

    def results(self) -> Iterator[tuple[bytes, ...]]:
        """Those tuples, perhaps more than once."""

    def ways(self) -> Iterator[tuple[Edge, Callable[[], list[Step]]]]:
        """Every edge, perhaps many times, with a way to work out a schedule that ends with it."""
