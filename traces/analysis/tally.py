"""Adding up durations, in the same way for the emulator's traces and for Node's."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from itertools import accumulate
from typing import Any, TypeAlias

from msgspec import structs

from .figures import BackgroundWaits, Durations, Holdup, Jobs, Pauses, TierJobs, TimeToSafepoint

WORST = 5
TIERS = ("maglev", "turbofan")

# How often each duration occurred. Percentiles are exact, yet a long run takes little room.
Histogram: TypeAlias = defaultdict[int, int]


def histogram() -> Histogram:
    return defaultdict(int)


def summarise(*histograms: Histogram) -> Durations:
    counts: Counter[int] = sum(map(Counter, histograms), Counter())
    if not counts:
        return Durations()
    values = sorted(counts)
    ranks = list(accumulate(counts[value] for value in values))
    p50, p90, p99 = (values[bisect_left(ranks, ranks[-1] * p / 100)] for p in (50, 90, 99))
    total = sum(value * count for value, count in counts.items())
    return Durations(
        count=ranks[-1], sum_us=total, max_us=values[-1], p50_us=p50, p90_us=p90, p99_us=p99
    )


def ranked(counts: dict[str, int]) -> dict[str, int]:
    return dict(Counter(counts).most_common())


class Tally:
    def __init__(self) -> None:
        # By "minor" or "major", and reason.
        self.pauses: defaultdict[tuple[str, str], Histogram] = defaultdict(histogram)
        self.time_to_safepoint = histogram()
        self.worst: list[Holdup] = []
        # A safepoint that took no longer than this is not among the worst.
        self.least_worst = 0
        # By "safepoint" or "unpark", the job's tier, and its phase.
        self.waits: defaultdict[tuple[str, str, str], Histogram] = defaultdict(histogram)
        self.requests = histogram()
        self.jobs: defaultdict[str, Histogram] = defaultdict(histogram)
        self.stages: Counter[tuple[str, str]] = Counter()
        self.reasons: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add_holdup(self, holdup: Holdup) -> None:
        insort(self.worst, holdup, key=lambda other: (other.reached, -other.duration_us))
        if len(self.worst) > WORST:
            self.worst.pop()
            self.least_worst = self.worst[-1].duration_us

    def figures(self, *, outcomes: bool) -> dict[str, Any]:
        """The fields of an Analysis that both kinds of trace have."""
        durations = structs.asdict(summarise(self.time_to_safepoint))
        return {
            "gc_pauses": self._pauses(),
            "time_to_safepoint": TimeToSafepoint(**durations, worst=self.worst),
            "background_waits": self._waits(),
            "background_collection_requests": summarise(self.requests),
            "jobs": Jobs(*(self._jobs(tier, outcomes) for tier in TIERS)),
        }

    def _pauses(self) -> Pauses:
        reasons = {f"{kind}: {why}": summarise(h) for (kind, why), h in sorted(self.pauses.items())}
        return Pauses(_of_kind(self.pauses, "minor"), _of_kind(self.pauses, "major"), reasons)

    def _waits(self) -> BackgroundWaits:
        by_job, by_phase = dict.fromkeys([*TIERS, "other"], 0), Counter[str]()
        for (_, tier, phase), waits in self.waits.items():
            by_job[tier if tier in TIERS else "other"] += sum(waits.values())
            if phase:
                by_phase[phase] += sum(waits.values())
        kinds = (_of_kind(self.waits, kind) for kind in ("safepoint", "unpark"))
        total = summarise(*self.waits.values())
        return BackgroundWaits(next(kinds), next(kinds), total, by_job, ranked(by_phase))

    def _jobs(self, tier: str, outcomes: bool) -> TierJobs:
        ends = {stage: self.stages[tier, stage] for stage in ("installed", "discarded", "declined")}
        return TierJobs(
            **structs.asdict(summarise(self.jobs[tier])),
            prepared=self.stages[tier, "prepare"],
            finalized=self.stages[tier, "finalize"] + sum(ends.values()),
            **(ends if outcomes else dict.fromkeys(ends)),
            reasons=ranked(self.reasons[tier]),
        )


def _of_kind(histograms: dict[Any, Histogram], kind: str) -> Durations:
    return summarise(*(h for key, h in histograms.items() if key[0] == kind))
