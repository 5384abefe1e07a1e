"""What a check is asked to do, and its report, which holds nothing of the scenario's own."""

from typing import Literal, get_args

from msgspec import Struct

from ..protocol.errors import InputError, unknown
from ..protocol.memory.uses import Use
from .fairness import Fairness
from .findings import Finding
from .sampling import Policy

Strategy = Literal["exhaustive", "explicit", "symbolic", "random", "pct"]

DEFAULT_RUNS = 1000


class Options(Struct, frozen=True, kw_only=True):
    strategy: Strategy | None = None
    runs: int | None = None
    seed: int = 0
    timeout: float | None = None
    max_memory: int = 4096
    max_steps: int | None = None
    reach: str | None = None
    all: bool = False
    fair: Fairness | None = None
    list_outcomes: bool = False
    merge: bool = True
    symmetry: bool = True
    partial_order: bool = True

    def __post_init__(self) -> None:
        if self.strategy not in (None, *get_args(Strategy)):
            raise unknown("strategy", str(self.strategy), get_args(Strategy))
        for name in ("runs", "timeout", "max_memory", "max_steps"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"{name} must be more than 0, not {value}")
        if self.runs is not None and self.strategy not in (None, *get_args(Policy)):
            raise InputError(f"runs is for the random and pct strategies, not {self.strategy}")
        for name in ("reach", "all", "fair"):
            if getattr(self, name) and self.samples:
                raise InputError(f"{name} needs an exhaustive search, not a sample")
        if self.fair not in (None, *get_args(Fairness)):
            raise unknown("fairness", str(self.fair), get_args(Fairness))
        if (self.all or self.fair) and (self.reach or self.strategy == "symbolic"):
            raise InputError("all and fair go with neither reach nor the symbolic strategy")

    @property
    def samples(self) -> bool:
        """Whether a sample was asked for."""
        return self.runs is not None or self.strategy in get_args(Policy)


class Report(Struct):
    method: str = "explicit"
    findings: list[Finding] = []
    # Why it ended without covering all that was asked.
    cut_short: str | None = None
    exhaustive: bool = False
    shortest: bool = False
    states: int = 0
    # What stood in for states that were not stored, in words.
    reductions: list[str] = []
    # How many learned steps were confirmed, in how many whole runs, under how many hash seeds.
    confirmed: int = 0
    confirming_runs: int = 0
    hash_seeds: int = 0
    # The use of a set that made those necessary.
    hash_doubt: str = ""
    runs: int = 0
    planned_runs: int = 0
    outcomes: int = 0
    # If they were asked for: each thread's result in each outcome, as `canonical` gives it.
    results: list[tuple[bytes, ...]] = []
    configurations: int = 0
    time_to_safepoint: int | None = 0
    slowest_to_stop: str | None = None
    unreached: list[str] = []
    uses_protocol: bool = True
    left_out: str = ""
    # All that the threads do to memory, if they name an order. Its schedules depend on this.
    uses: frozenset[Use] | None = None
    # The accesses and fences that could have a weaker order, as `orders.weakening` names them.
    orders: list[str] = []
