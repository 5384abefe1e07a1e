"""The lines of --trace-opt, --trace-deopt and --trace-concurrent-recompilation.

    [completed compiling 0x1 <JSFunction f (sfi = 0x2)> (target MAGLEV) - took 0.0, 0.2, 0.0 ms]
    [bailout (kind: deopt-eager, reason: wrong map): begin. deoptimizing 0x1 <JSFunction f (sfi ...
    [marking dependent code 0x3 <Code MAGLEV> (0x2 <SharedFunctionInfo f>) (opt id 4) for deop...
      ** Queued 0x1 <JSFunction f (sfi = 0x2)> for concurrent optimization.

They have no time, and do not name the isolate. V8 prints each in several pieces, so another
thread's output may land in the middle. Every pattern therefore also matches its opening alone,
with empty groups. Such a line is mended if what broke it is another of V8's, and is otherwise
reported as damaged.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from operator import add

from ...traces.analysis.figures import Recompilation
from ...traces.analysis.tally import ByFunction, Tally, ranked
from .text import decoded

OPT, DEOPT, RECOMPILATION = "--trace-opt", "--trace-deopt", "--trace-concurrent-recompilation"

_PARTS = {
    # A name may hold any character. The first form is the usual one, and much the faster.
    b"NAME": rb"(?>[^(]{1,40}+(?=\(sfi)|.{1,999}?(?=\(sfi = ))",
    b"FUNCTION": rb"[^ ]{1,18}+ <JSFunction",
    b"SFI": rb"\(sfi = [^)]{1,18}+\)>",
    b"SHARED": rb"[^ ]{1,18}+ <SharedFunctionInfo((?:(?!<Code |<JSF|<Shared).){0,999}?)>",
    b"TIME": rb"[0-9]{1,12}+\.[0-9]{3}",
}


def _pattern(text: bytes) -> re.Pattern[bytes]:
    return re.compile(re.sub(b"|".join(_PARTS), lambda part: _PARTS[part[0]], text))


# Each search reads the whole block, so a flag has just one.
_PATTERNS = {
    OPT: _pattern(
        rb"\[(?:completed compiling "
        rb"(?:FUNCTIONNAMESFI \(target ([^)]{1,20}+\)(?: OSR|)) - took (TIME, TIME, TIME) m|)"
        rb"|aborted (?:optimizing|compiling) "
        rb"(?:FUNCTIONNAMESFI \(target ([A-Z]++)(?:_JS|)\)(?: OSR|) "
        rb"because: ([^[\n]{1,200}?)(?: - took|\])|)"
        rb"|disabled optimization for (?:SHARED, reason: ([^\]\n]++)\]|))"
    ),
    DEOPT: _pattern(
        rb"\[(?:bailout \(kind: (?:deopt-([a-z]++), reason: ([^:\n]{1,200}?)(?:, type: Wasm|)\): "
        rb"begin\. deoptimizing (?:FUNCTION(NAME)SFI|([^<\n]{1,999}?), function index)"
        rb"(?:(?=.{0,400}+\n[^\n;[]{0,200}+;;; deoptimize at <([^>\n]++)>)|)|)"
        rb"|marking dependent code (?:[^(\n]{1,60}+\(SHARED\) \(opt id [-0-9]++\) "
        rb"for deoptimization, reason: ([^\]\n]++)\]|))"
    ),
    RECOMPILATION: _pattern(
        rb"\*\* (?:Marking (?:FUNCTIONNAMESFI for concurrent ([A-Z]++)|(?=0x|  \*|\[))"
        rb"|Queued (?:FUNCTION(NAME)SFI|(?=0x|  \*|\[))"
        rb"|(Compilation queue full|High memory pressure), will retry)"
    ),
}
# A line up to the last record that begins inside it, and that record.
_INTERRUPTED = re.compile(
    rb"\A(.+)(?:\[(?:marking|compiling|completed|aborted|bailout|disabled|[0-9]+:)|  \*\* ).*\n"
)
_MENDED_BYTES = 4096

_Row = tuple[bytes, ...]


def _search(pattern: re.Pattern[bytes], block: bytes) -> tuple[list[_Row], int]:
    """The groups of each record, and how many more are damaged."""
    rows: list[_Row] = pattern.findall(block)
    if (b"",) * pattern.groups not in rows:
        return rows, 0
    torn = (match.start() for match in pattern.finditer(block) if not match.lastindex)
    mended = (_mended(pattern, block[start : start + _MENDED_BYTES]) for start in torn)
    whole = list(filter(any, chain(rows, mended)))
    return whole, len(rows) - len(whole)


def _mended(pattern: re.Pattern[bytes], text: bytes) -> _Row:
    while inner := _INTERRUPTED.match(text):
        text = inner[1] + text[inner.end() :]
    return match.groups(b"") if (match := pattern.match(text)) else ()


class CompilerLines:
    """Equal rows are counted together, and read once at the end."""

    def __init__(self, tally: Tally) -> None:
        # How many whole records each flag has printed, and how many damaged ones.
        self.whole: Counter[str] = Counter()
        self.damaged: Counter[str] = Counter()
        self.osr: Counter[str] = Counter()
        # The durations of the completed jobs, by their target and whether they were for OSR.
        self._completed: defaultdict[bytes, Counter[int]] = defaultdict(Counter)
        self._tally = tally
        self._rows = {flag: Counter[_Row]() for flag in _PATTERNS}

    def feed(self, block: bytes) -> None:
        # Looking for one byte is thirty times as fast as for a word. A cut may come before it.
        if b"<" not in block and block.endswith(b"\n"):
            return
        for flag, pattern in _PATTERNS.items():
            if flag != RECOMPILATION or b"*" in block:
                rows, damaged = _search(pattern, block)
                self.whole[flag] += len(rows)
                self.damaged[flag] += damaged
                self._rows[flag].update(self._take_completed(rows) if flag == OPT else rows)

    def _take_completed(self, rows: list[_Row]) -> list[_Row]:
        """Count the completed jobs by their total time, and return the other rows."""
        by_target, others = defaultdict(list), []
        for row in rows:
            if row[0]:
                by_target[row[0]].append(row[1])
            else:
                others.append(row[2:])
        for target, took in by_target.items():
            # Milliseconds to three places are microseconds, without the point.
            stages = map(int, b" ".join(took).translate(None, b".,").split())
            self._completed[target].update(map(add, map(add, stages, stages), stages))
        return others

    def _read(self, flag: str) -> Iterator[tuple[list[str], int]]:
        for row, count in self._rows[flag].items():
            yield [text.decode(errors="backslashreplace") for text in row], count

    def deopts(self) -> tuple[ByFunction, ByFunction]:
        """The bailouts, and the code that was marked because an assumption failed."""
        bailouts: ByFunction = Counter()
        marked: ByFunction = Counter()
        for (kind, reason, function, wasm, at, dependent, cause), count in self._read(DEOPT):
            if kind:
                bailouts[_name(function or wasm), reason, kind, at] += count
            else:
                marked[_name(dependent), cause, "", ""] += count
        return bailouts, marked

    def jobs(self) -> ByFunction:
        """Tally the jobs. Returns the functions that V8 has given up optimising."""
        for target, durations in self._completed.items():
            tier = re.split("[_)]", decoded(target))[0].lower()
            for duration, count in durations.items():
                self._tally.jobs[tier][duration] += count
            self._tally.stages[tier, "installed"] += durations.total()
            self.osr[tier] += durations.total() * target.endswith(b"OSR")
        disabled: ByFunction = Counter()
        for (tier, because, function, reason), count in self._read(OPT):
            if tier:
                self._tally.stages[tier.lower(), "discarded"] += count
                self._tally.reasons[tier.lower()][f"discarded: {because}"] += count
            else:
                disabled[_name(function), reason, "", ""] += count
        return disabled

    def recompilation(self) -> Recompilation:
        marked, queued, postponed = (Counter[str]() for _ in range(3))
        for (tier, function, delay), count in self._read(RECOMPILATION):
            if tier:
                marked[tier.lower()] += count
            elif function:
                queued[_name(function)] += count
            else:
                postponed[delay] += count
        return Recompilation(ranked(marked), queued.total(), ranked(queued), ranked(postponed))


def _name(function: str) -> str:
    return function.strip() or "(anonymous)"
