"""The figures of a text log: what V8's --trace flags printed, amid the program's own output.

The log is read a block at a time, and each kind of line is searched for in the whole block. So
Python never sees the program's lines, and V8's may begin anywhere in one.
"""

from collections.abc import Set
from pathlib import Path

from ...protocol.errors import InputError
from ...traces.analysis.figures import ThreadTime
from ...traces.analysis.report import EMULATOR_ONLY, Analysis, WholeTrace
from ...traces.analysis.spans import MAX_SPANS
from ...traces.analysis.tally import TIERS, Tally, by_function
from .compilers import DEOPT, OPT, RECOMPILATION, CompilerLines
from .pauses import GC, NVP, PauseLines
from .text import as_printed

_FLAGS = GC, NVP, OPT, DEOPT, RECOMPILATION
# The figures that need one of some flags.
_FIGURES = {
    (GC, NVP): ["gc_pauses", "duration_us", "threads"],
    (OPT,): ["jobs", "never_optimized"],
    (DEOPT,): ["deopts", "invalidations"],
    (RECOMPILATION,): ["recompilation"],
}
# No flag gives these. --trace-gc-nvp has a time to safepoint, but it reads 0 even for a long one.
_NEVER = [
    "time_to_safepoint",
    "background_waits",
    "main_waits",
    "background_collection_requests",
    "threads.*.blocked_us",
    "threads.*.compiling_us",
    *EMULATOR_ONLY,
]


def _given_by(flags: Set[str]) -> list[str]:
    return [field for needs, fields in _FIGURES.items() if flags & {*needs} for field in fields]


class TextLog:
    def __init__(self, path: Path, *, keep_spans: bool) -> None:
        self._path = path
        self._tally = Tally()
        self._pauses = PauseLines(self._tally, keep_spans=keep_spans)
        self._compilers = CompilerLines(self._tally)

    @property
    def found(self) -> bool:
        """Whether any line so far is V8's."""
        return self._pauses.found or bool(self._compilers.whole + self._compilers.damaged)

    def feed(self, block: bytes) -> None:
        """The block is one of `whole_lines`."""
        block = as_printed(block)
        self._pauses.feed(block)
        self._compilers.feed(block)
        if len(self._pauses.spans) > MAX_SPANS:
            raise InputError(
                f"{self._path}: the log has over {MAX_SPANS:,} pauses, which is too many to view "
                "or export. `analyze` reads any number."
            )

    def finish(self) -> WholeTrace:
        tally, pauses, compilers = self._tally, self._pauses, self._compilers
        pauses.settle()
        self._name_lone_isolate()
        tally.deopts, invalidations = compilers.deopts()
        never_optimized = compilers.jobs()
        figures = tally.figures(outcomes=True)
        for tier in TIERS:
            jobs = getattr(figures["jobs"], tier)
            jobs.prepared, jobs.declined, jobs.osr = None, None, compilers.osr[tier]
        whole, damaged = pauses.whole + compilers.whole, pauses.damaged + compilers.damaged
        flags = {*whole, *damaged}
        partial = {*damaged, GC} if pauses.only_recap else {*damaged}
        analysis = Analysis(
            trace=str(self._path),
            source="node",
            clock="real",
            title="Log of Node",
            flags=[flag for flag in _FLAGS if flag in flags],
            complete=not partial,
            incomplete=_given_by(partial),
            events=whole.total(),
            duration_us=pauses.latest_us,
            **figures,
            invalidations=by_function(invalidations) if DEOPT in flags else None,
            never_optimized=by_function(never_optimized) if OPT in flags else None,
            recompilation=compilers.recompilation() if RECOMPILATION in flags else None,
            threads=[
                ThreadTime(thread, None, None, 0, 0, sum(kind.sum_us for kind in kinds.values()))
                for thread, kinds in figures["gc_pauses"].by_thread.items()
            ],
            unrecorded=_NEVER + [f for f in _given_by({*_FLAGS}) if f not in _given_by(flags)],
            warnings=self._warnings(damaged.total(), len(figures["gc_pauses"].by_thread)),
        )
        return WholeTrace(analysis, pauses.spans, [])

    def _name_lone_isolate(self) -> None:
        """Several isolates go by V8's tags, since the log does not say which is main."""
        pauses = self._tally.pauses
        if len({isolate for _, _, isolate in pauses}) == 1:
            for kind, reason, isolate in list(pauses):
                pauses[kind, reason, "main"] = pauses.pop((kind, reason, isolate))
            for pause in self._tally.longest:
                pause.thread = "main"
            for span in self._pauses.spans:
                span.thread = "main"

    def _warnings(self, damaged: int, isolates: int) -> list[str]:
        warnings = []
        recap = " Without --trace-gc, V8 prints only its last few pauses."
        if self._pauses.out_of_memory:
            warnings.append(
                "The heap ran out of memory." + (recap if self._pauses.only_recap else "")
            )
        if isolates > 1:
            warnings.append("Each isolate counts time from its own start.")
        if damaged:
            warnings.append(
                f"Not counted: {damaged:,} of V8's lines, cut off or broken by other output."
            )
        return warnings
