"""The lines of --trace-gc and --trace-gc-nvp: one for each pause, printed as it ends.

    [2040:0x5626]   175 ms: Mark-Compact 16.6 (48.9) -> 15.4 (48.9) MB, 12.13 / 0.00 ms (...) why;
    [2040:0x5626]   175 ms: pause=12.1 mutator=3.9 gc=mc ...
    [2040:0x5626:0] 175 ms: GC: {"pause":12.13,"mutator":3.9,"gc":"mc",...,"reason":"why",...

The last is Node 26's. The tag names the process and the isolate, and the time counts from the
start of that isolate.
"""

import re
from collections import Counter
from functools import cache
from operator import itemgetter

from ...traces.analysis.figures import Pause
from ...traces.analysis.spans import Span
from ...traces.analysis.tally import Tally
from .text import decoded, microseconds

GC, NVP = "--trace-gc", "--trace-gc-nvp"

# A class that excludes one character is much the fastest. It may run past the end of a line that
# is cut off, so each has too little room to reach the same place in the next line.
# A quote has a backslash if the line has been wrapped in JSON.
_LINE = re.compile(
    rb"""\[ ([0-9]++:[^\]]{1,24}+) \] \ ++ ([0-9]{1,15}+) \ ms:[ ] (?:
        (?: (?:Incremental\ |) (Scavenge|Mark-|Minor\ Mark-) [^>]{5,42}+ [^,]{5,26}+ ,[ ]
            (?:pooled:[^,]{1,14}+,[ ]|)
          | pause=
          | GC:\ \{\\?"pause\\?": )
        ([0-9]{1,12}+ (?:\.[0-9]{1,9}+|) (?:e[-+]?[0-9]{1,2}+|))
        (?: (?: \ /[^(]{5,16}+ \( (?:av|\+[^)\n]{1,200}+\)\ \(av) [^)]{30,42}+ \)
              | ,[^g]{1,30}+ gc\\?":\\?"([a-z]++) .{0,200}?"reason\\?":\\?" )
            ([^;"\\\n]*+)
          | \ mutator=[^g]{1,14}+ gc=([a-z]++)[ ]
          | \ / )
      | (?=Scavenge\ |Mark-|Minor\ Mark-|Incremental\ M|pause=|GC:\ \{)
    )""",
    re.VERBOSE,
)
_MINOR = {b"Scavenge", b"Minor Mark-", b"s", b"mms", b"mmc"}
# A process that runs out of memory prints its last few lines again, with or without --trace-gc.
_RECAP = b"<--- Last few GCs --->"
_RECAP_BOUNDS = re.compile(rb"(%b|<--- JS stacktrace|FATAL ERROR)" % _RECAP)
_MOST_DISTINCT = 50_000

# The tag, the time, the collector, the pause, the collector in JSON, the reason, and the
# collector in `key=value`. A damaged line has only the first two.
_Row = tuple[bytes, bytes, bytes, bytes, bytes, bytes, bytes]
_TIME, _PAUSE, _ALL_BUT_TIME = itemgetter(1), itemgetter(3), itemgetter(0, 2, 3, 4, 5, 6)


class PauseLines:
    def __init__(self, tally: Tally, *, keep_spans: bool) -> None:
        self.spans: list[Span] = []
        self.found = False
        # As for the compilers' lines.
        self.whole: Counter[str] = Counter()
        self.damaged: Counter[str] = Counter()
        self.latest_us = 0
        self.out_of_memory = False
        self.only_recap = False
        self._tally = tally
        self._keep_spans = keep_spans
        self._ends: dict[str, int] = {}
        # Lines that differ only in their time are counted together, and read once.
        self._alike: Counter[bytes] = Counter()
        # While in a recap: the isolates whose lines it can only repeat.
        self._repeated: set[str] | None = None

    def feed(self, block: bytes) -> None:
        if self._repeated is None and not (b"<" in block and _RECAP in block):
            return self._add(_LINE.findall(block))
        for piece in _RECAP_BOUNDS.split(block):
            if piece == _RECAP:
                self.settle()
                self.out_of_memory = True
                self._repeated = {isolate for _, _, isolate in self._tally.pauses}
                self.only_recap |= not self._repeated
            elif _RECAP_BOUNDS.fullmatch(piece):
                self._repeated = None
            elif self._repeated is None:
                self._add(_LINE.findall(piece))
            else:
                # It cuts a long line short, and loses its end of line.
                rows = _LINE.findall(piece.replace(b"[", b"\n["))
                self._add([row for row in rows if _isolate(row[0]) not in self._repeated])

    def _add(self, rows: list[_Row]) -> None:
        if not rows:
            return
        self.found = True
        self.latest_us = max(self.latest_us, 1000 * max(map(int, map(_TIME, rows))))
        self._alike.update(map(b";".join, map(_ALL_BUT_TIME, rows)))
        if len(self._alike) > _MOST_DISTINCT:
            self.settle()
        longest = max(map(float, filter(None, map(_PAUSE, rows))), default=0)
        if self._keep_spans or round(longest * 1000) > self._tally.least_longest:
            for row in filter(_PAUSE, rows):
                self._place(row)

    def _place(self, row: _Row) -> None:
        tag, time, collector, pause, *rest = row
        duration = microseconds(pause)
        if duration <= self._tally.least_longest and not self._keep_spans:
            return
        kind, reason, isolate = _key(tag, collector, *rest)
        start = max(0, microseconds(time) - duration)
        if self._keep_spans:
            # The time is rounded to a millisecond, which must not make two pauses overlap.
            if start < self._ends.get(isolate, 0) <= start + 1000:
                start = self._ends[isolate]
            self._ends[isolate] = start + duration
            self.spans.append(Span("pause", isolate, start, start + duration, kind, reason))
        self.latest_us = max(self.latest_us, start + duration)
        self._tally.add_longest(Pause(isolate, kind, reason, start, duration))

    def settle(self) -> None:
        """Move what has been counted to the tally."""
        pauses, keys = self._tally.pauses, cache(_key)
        for joined, count in self._alike.items():
            tag, collector, pause, json, reason, keyed = joined.rsplit(b";", 5)
            if pause:
                pauses[keys(tag, collector, json, reason, keyed)][microseconds(pause)] += count
                self.whole[GC if collector else NVP] += count
            else:
                self.damaged[GC] += count
        self._alike.clear()


def _isolate(tag: bytes) -> str:
    return ":".join(decoded(tag).split(":")[:2])


def _key(
    tag: bytes, collector: bytes, json: bytes, reason: bytes, keyed: bytes
) -> tuple[str, str, str]:
    kind = "minor" if (collector or json or keyed) in _MINOR else "major"
    return kind, decoded(reason) or "unknown", _isolate(tag)
