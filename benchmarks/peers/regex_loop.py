"""A text log of Node, read as a short script would: each line against each pattern in turn."""

import re
import sys
from collections import Counter, defaultdict

FUNCTION = r"0x\w+ <JSFunction (.*?) ?\(sfi"
TIMED = [
    re.compile(r" ms: (?:Incremental )?(?P<kind>Scavenge|Mark-Compact) .*? MB, (?P<ms>[\d.]+) / "),
    re.compile(r' ms: (?:pause=|GC: \{"pause":)(?P<ms>[\d.]+).*?gc(?:=|":")(?P<kind>\w+)'),
    re.compile(r"\[completed compiling .*?\(target (?P<kind>\w+)\).*? - took (?P<ms>.*?) ms"),
]
COUNTED = [
    re.compile(r"\[bailout \(kind: deopt-(\w+), reason: (.*?)\): begin\. deoptimizing " + FUNCTION),
    re.compile(r"\[marking dependent code .*?<SharedFunctionInfo ?(.*?)>\).*?reason: (.*?)\]"),
    re.compile(r"\*\* Marking .*? for concurrent (\w+) recompilation"),
    re.compile(r"\*\* Queued " + FUNCTION),
]


def main(path: str) -> None:
    times, counts = defaultdict(list), Counter()
    with open(path, encoding="utf-8", errors="replace") as file:
        for line in file:
            for pattern in TIMED:
                if match := pattern.search(line):
                    times[match["kind"]].append(sum(map(float, match["ms"].split(","))))
                    break
            else:
                for pattern in COUNTED:
                    if match := pattern.search(line):
                        counts[match.groups()] += 1
                        break
    print(sum(map(len, times.values())) + counts.total())


main(sys.argv[1])
