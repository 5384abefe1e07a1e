"""Adding up durations, in the same way for the emulator's traces and for Node's."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import accumulate
from operator import mul
from typing import Any, TypeAlias

from msgspec import structs

from .figures import (
    BackgroundWaits,
    Deopt,
    Durations,
    Holdup,
    Jobs,
    Pause,
    Pauses,
    TierJobs,
    TimeToSafepoint,
    Waits,
)
from .spans import Span

WORST = 5
TIERS = ("maglev", "turbofan")

# How often each duration occurred. Percentiles are exact, yet a long run takes little room.
Histogram: TypeAlias = defaultdict[int, int]
# Counts by function, reason, kind and place. The last two may be empty.
ByFunction: TypeAlias = Counter[tuple[str, str, str, str]]


def histogram() -> Histogram:
    return defaultdict(int)


def summarise(*histograms: Mapping[int, int]) -> Durations:
    counts: Counter[int] = Counter()
    # The first is copied at once, and the others entry by entry.
    for each in sorted(histograms, key=len, reverse=True):
        counts.update(each)
    if not counts:
        return Durations()
    values = sorted(counts)
    ranks = list(accumulate(map(counts.__getitem__, values)))
    p50, p90, p99 = (values[bisect_left(ranks, ranks[-1] * p / 100)] for p in (50, 90, 99))
    total = sum(map(mul, counts, counts.values()))
    return Durations(
        count=ranks[-1], sum_us=total, max_us=values[-1], p50_us=p50, p90_us=p90, p99_us=p99
    )


def durations(spans: Iterable[Span]) -> Durations:
    return summarise(Counter(span.duration for span in spans))


def summarise_each(groups: dict[str, list[Histogram]]) -> dict[str, Durations]:
    return {name: summarise(*histograms) for name, histograms in groups.items()}


def ranked(counts: dict[str, int]) -> dict[str, int]:
    return dict(Counter(counts).most_common())


def by_function(counts: ByFunction) -> list[Deopt]:
    """The most frequent come first."""
    parts: defaultdict[str, list[Counter[str]]] = defaultdict(lambda: [Counter() for _ in range(3)])
    for (function, *keys), count in counts.items():
        for part, key in zip(parts[function], keys, strict=True):
            part[key] += count
    deopts = [
        Deopt(name, three[0].total(), *({k: n for k, n in p.most_common() if k} for p in three))
        for name, three in parts.items()
    ]
    return sorted(deopts, key=lambda deopt: (-deopt.count, deopt.function))


class Tally:
    def __init__(self) -> None:
        # By "minor" or "major", reason and thread.
        self.pauses: defaultdict[tuple[str, str, str], Histogram] = defaultdict(histogram)
        self.longest: list[Pause] = []
        # A pause that took no longer than this is not among the longest.
        self.least_longest = -1
        self.time_to_safepoint = histogram()
        self.worst: list[Holdup] = []
        # A safepoint that took no longer than this is not among the worst.
        self.least_worst = 0
        # By "safepoint" or "unpark", the job's tier, and its phase.
        self.waits: defaultdict[tuple[str, str, str], Histogram] = defaultdict(histogram)
        self.main_waits: defaultdict[tuple[str], Histogram] = defaultdict(histogram)
        self.requests = histogram()
        self.jobs: defaultdict[str, Histogram] = defaultdict(histogram)
        self.stages: Counter[tuple[str, str]] = Counter()
        self.reasons: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.deopts: ByFunction = Counter()

    def add_longest(self, pause: Pause) -> None:
        insort(self.longest, pause, key=lambda other: -other.duration_us)
        if len(self.longest) > WORST:
            self.longest.pop()
            self.least_longest = self.longest[-1].duration_us

    def add_holdup(self, holdup: Holdup) -> None:
        insort(self.worst, holdup, key=lambda other: (other.reached, -other.duration_us))
        if len(self.worst) > WORST:
            self.worst.pop()
            self.least_worst = self.worst[-1].duration_us

    def figures(self, *, outcomes: bool) -> dict[str, Any]:
        """The fields of an Analysis that every kind of trace has."""
        durations = structs.asdict(summarise(self.time_to_safepoint))
        return {
            "gc_pauses": self._pauses(),
            "time_to_safepoint": TimeToSafepoint(**durations, worst=self.worst),
            "background_waits": self._waits(),
            "main_waits": Waits(*_by_kind(self.main_waits, "safepoint", "unpark")),
            "deopts": by_function(self.deopts),
            "background_collection_requests": summarise(self.requests),
            "jobs": Jobs(*(self._jobs(tier, outcomes) for tier in TIERS)),
        }

    def _pauses(self) -> Pauses:
        reasons: defaultdict[str, list[Histogram]] = defaultdict(list)
        threads: defaultdict[str, dict[str, list[Histogram]]] = defaultdict(dict)
        for (kind, reason, thread), pauses in sorted(self.pauses.items()):
            reasons[f"{kind}: {reason}"].append(pauses)
            threads[thread].setdefault(kind, []).append(pauses)
        by_thread = {thread: summarise_each(kinds) for thread, kinds in sorted(threads.items())}
        kinds = _by_kind(self.pauses, "minor", "major")
        return Pauses(*kinds, summarise_each(reasons), by_thread, self.longest)

    def _waits(self) -> BackgroundWaits:
        by_job, by_phase = dict.fromkeys([*TIERS, "other"], 0), Counter[str]()
        for (_, tier, phase), waits in self.waits.items():
            by_job[tier if tier in TIERS else "other"] += sum(waits.values())
            if phase:
                by_phase[phase] += sum(waits.values())
        return BackgroundWaits(
            *_by_kind(self.waits, "safepoint", "unpark"), by_job, ranked(by_phase)
        )

    def _jobs(self, tier: str, outcomes: bool) -> TierJobs:
        ends = {stage: self.stages[tier, stage] for stage in ("installed", "discarded", "declined")}
        return TierJobs(
            **structs.asdict(summarise(self.jobs[tier])),
            prepared=self.stages[tier, "prepare"],
            finalized=self.stages[tier, "finalize"] + sum(ends.values()),
            **(ends if outcomes else dict.fromkeys(ends)),
            reasons=ranked(self.reasons[tier]),
        )


def _by_kind(
    histograms: dict[Any, Histogram], first: str, second: str
) -> tuple[Durations, Durations, Durations]:
    """Those whose key begins with the one kind, those of the other, and all."""
    one, other = ([h for key, h in histograms.items() if key[0] == k] for k in (first, second))
    return summarise(*one), summarise(*other), summarise(*histograms.values())
