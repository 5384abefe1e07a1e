"""The lines of --trace-opt, --trace-deopt and --trace-concurrent-recompilation.

    [completed compiling 0x1 <JSFunction f (sfi = 0x2)> (target MAGLEV) - took 0.0, 0.2, 0.0 ms]
    [bailout (kind: deopt-eager, reason: wrong map): begin. deoptimizing 0x1 <JSFunction f (sfi ...
    [marking dependent code 0x3 <Code MAGLEV> (0x2 <SharedFunctionInfo f>) (opt id 4) for deop...
      ** Queued 0x1 <JSFunction f (sfi = 0x2)> for concurrent optimization.

They have no time, and do not name the isolate. V8 prints each in several pieces, so another
thread's output may land in the middle. Every pattern therefore also matches its opening alone,
with empty groups: a damaged line is counted as one, and is not silently lost.
"""

import re
from collections import Counter
from collections.abc import Iterator

from ...traces.analysis.figures import Deopt, Recompilation
from ...traces.analysis.tally import Tally, by_function, ranked
from .text import NUMBER, decoded

OPT, DEOPT, RECOMPILATION = "--trace-opt", "--trace-deopt", "--trace-concurrent-recompilation"

_PARTS = {
    # A name may hold any character. The first form is the usual one, and much the faster.
    b"NAME": rb"[^(\n]{0,999}+|.{0,999}?",
    b"FUNCTION": rb"[^<\n]{1,24}+<JSFunction",
    b"SFI": rb"\(sfi = [^)\n]{1,20}+\)>",
    b"SHARED": rb"<SharedFunctionInfo(.{0,999}?)>",
    b"TARGET": rb"\(target ([A-Z]++)[A-Z_]*+\)",
    b"TIME": NUMBER,
}


def _pattern(text: bytes) -> re.Pattern[bytes]:
    return re.compile(re.sub(b"|".join(_PARTS), lambda part: _PARTS[part[0]], text))


_COMPLETED = _pattern(
    rb"\[completed compiling (?:FUNCTION(?:NAME)SFI TARGET( OSR|) - took (TIME), (TIME), (TIME) m|)"
)
_BAILOUT = _pattern(
    rb"\[bailout \(kind: (?:deopt-([a-z]++), reason: ([^:\n]{1,200}?)(?:, type: Wasm|)\): begin\. "
    rb"deoptimizing (?:FUNCTION( (?:NAME))SFI|([^<\n]{1,999}?), function index|)"
    rb"(?:.{0,400}+\n[^\n;[]{0,200}+;;; deoptimize at <([^>\n]++)>|)|)"
)
_INVALIDATED = _pattern(
    rb"\[marking dependent code (?:[^(\n]{1,60}+\([^<\n]{1,24}+SHARED\) \(opt id [-0-9]++\) "
    rb"for deoptimization, reason: ([^\]\n]++)\]|)"
)
_GIVEN_UP = _pattern(
    rb"\[(?:aborted (?:optimizing|compiling) (?:FUNCTION(?:NAME)SFI TARGET(?: OSR|) "
    rb"because: (.{1,200}?)(?: - took|\])|)"
    rb"|disabled optimization for (?:[^<\n]{1,24}+SHARED, reason: ([^\]\n]++)\]|))"
)
_QUEUE = _pattern(
    rb"\*\* (?:Marking (?:FUNCTION(?:NAME)SFI for concurrent ([A-Z]++)|(?=0))"
    rb"|Queued (?:FUNCTION( (?:NAME))SFI|(?=0))"
    rb"|(Compilation queue full|High memory pressure), will retry)"
)
_Rows = Counter[tuple[bytes, ...]]


class CompilerLines:
    """Equal rows are counted together, and read once at the end."""

    def __init__(self, tally: Tally) -> None:
        self.flags: set[str] = set()
        self.count = 0
        self.damaged = 0
        self.osr: Counter[str] = Counter()
        self._tally = tally
        self._rows: dict[re.Pattern[bytes], _Rows] = {
            pattern: Counter() for pattern in (_BAILOUT, _INVALIDATED, _GIVEN_UP, _QUEUE)
        }

    def feed(self, block: bytes) -> None:
        # Looking for one byte is thirty times as fast as looking for a word.
        if b"<" not in block:
            return
        self.count += len(rows := _COMPLETED.findall(block))
        self._time(rows)
        for pattern, counts in self._rows.items():
            if pattern is not _QUEUE or b"*" in block:
                self.count += len(rows := pattern.findall(block))
                counts.update(rows)

    def _time(self, rows: list[tuple[bytes, ...]]) -> None:
        jobs = {tier: self._tally.jobs[_tier(tier)] for tier in {row[0] for row in rows}}
        for tier, osr, prepare, execute, finalize in rows:
            if tier:
                jobs[tier][round((float(prepare) + float(execute) + float(finalize)) * 1000)] += 1
                if osr:
                    self.osr[_tier(tier)] += 1
            else:
                self.damaged += 1
        if rows:
            self.flags.add(OPT)

    def _whole(self, pattern: re.Pattern[bytes], flag: str) -> Iterator[tuple[list[str], int]]:
        for row, count in self._rows[pattern].items():
            self.flags.add(flag)
            if any(row):
                yield [text.decode(errors="backslashreplace") for text in row], count
            else:
                self.damaged += count

    def deopts(self) -> Counter[tuple[str, str, str, str]]:
        deopts: Counter[tuple[str, str, str, str]] = Counter()
        for (kind, reason, function, wasm, at), count in self._whole(_BAILOUT, DEOPT):
            name = _name(function or wasm) if function or wasm else "(unreadable)"
            deopts[name, reason, kind, at] += count
        return deopts

    def invalidations(self) -> list[Deopt]:
        invalidations: Counter[tuple[str, str, str, str]] = Counter()
        for (function, reason), count in self._whole(_INVALIDATED, DEOPT):
            invalidations[_name(function), reason, "", ""] += count
        return by_function(invalidations)

    def never_optimized(self) -> list[Deopt]:
        """Also tallies the jobs that were aborted."""
        disabled: Counter[tuple[str, str, str, str]] = Counter()
        for (tier, because, function, reason), count in self._whole(_GIVEN_UP, OPT):
            if tier:
                self._tally.stages[tier.lower(), "discarded"] += count
                self._tally.reasons[tier.lower()][f"discarded: {because}"] += count
            else:
                disabled[_name(function), reason, "", ""] += count
        return by_function(disabled)

    def recompilation(self) -> Recompilation:
        marked, queued, postponed = (Counter[str]() for _ in range(3))
        for (tier, function, delay), count in self._whole(_QUEUE, RECOMPILATION):
            if tier:
                marked[tier.lower()] += count
            elif function:
                queued[_name(function)] += count
            else:
                postponed[delay] += count
        return Recompilation(ranked(marked), queued.total(), ranked(queued), ranked(postponed))


def _tier(target: bytes) -> str:
    return decoded(target).lower()


def _name(function: str) -> str:
    return function.strip() or "(anonymous)"
