"""Where two runs of one scenario part."""

from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from msgspec import Struct, to_builtins

from ..protocol.errors import InputError
from .audit import Audit, Divergence
from .describe import describe, printable
from .events import Event
from .files import FilePath
from .kinds import alike
from .reader import read_run

_SHOWN_STEPS = 5
# These differ between runs that do the same, or once a file has been edited.
_INCIDENTAL = dict.fromkeys(("run", "seq", "t", "at", "rule"))


class Branch(Struct):
    """One of the two runs. `steps` are its first after they have parted."""

    trace: str
    steps: list[Event] = []
    verdict: str = "inconclusive"
    explanation: str = "the trace is cut off"


class Comparison(Struct):
    """`shared` is how many steps the runs have in common, and `before` holds the last of those."""

    shared: int
    before: list[Event]
    first: Branch
    second: Branch

    @property
    def same(self) -> bool:
        return not (self.first.steps or self.second.steps)

    def to_json(self) -> dict[str, Any]:
        return {"same": self.same, **to_builtins(self)}

    def __str__(self) -> str:
        steps = f"{self.shared:,} step{'s' * (self.shared != 1)}"
        lines = [f"Both take the same {steps}." if self.same else f"They part after {steps}."]
        if self.before and not self.same:
            lines += ["", "Both:", *map(_line, self.before)]
        for branch in (self.first, self.second):
            ending = ": ".join(filter(None, [branch.verdict, branch.explanation]))
            lines += ["", f"{branch.trace}:", *map(_line, branch.steps), f"  ends as {ending}"]
        return "\n".join(map(printable, lines))


def compare(
    first: FilePath, second: FilePath, runs: tuple[str | int | None, ...] = (None, None)
) -> Comparison:
    """Find the first step at which two traces of one scenario differ.

    For logs that hold several runs, `runs` gives an id or a position in each.
    """
    found = Comparison(0, [], Branch(str(first)), Branch(str(second)))
    left, right = _steps(found.first, runs[0]), _steps(found.second, runs[-1])
    if (one := next(left)["scenario"]) != (other := next(right)["scenario"]):
        raise InputError(f"{first} is a run of {one}, but {second} is one of {other}")
    before: deque[Event] = deque(maxlen=_SHOWN_STEPS)
    a, b = next(left, None), next(right, None)
    while a and b and alike(a | _INCIDENTAL, b | _INCIDENTAL):
        before.append(a)
        found.shared += 1
        a, b = next(left, None), next(right, None)
    found.before = list(before)
    for branch, step, rest in ((found.first, a, left), (found.second, b, right)):
        branch.steps = list(islice(chain([step], rest), _SHOWN_STEPS)) if step else []
        deque(rest, maxlen=0)  # On to its verdict.
    return found


def checked_events(path: FilePath, run: str | int | None) -> Iterator[Event]:
    """A run's events, each of which has passed the audit."""
    audit = Audit()
    for line, event in read_run(path, None if run is None else str(run)):
        try:
            yield audit.feed(event)
        except Divergence as divergence:
            raise divergence.locate(str(path), line, event) from None


def _steps(branch: Branch, run: str | int | None) -> Iterator[Event]:
    """The header, and then the steps."""
    for event in checked_events(branch.trace, run):
        if event["event"] == "end":
            branch.verdict, branch.explanation = event["verdict"], event["explanation"]
        elif event["event"] == "start" or "reply" in event or "violation" in event:
            yield event


def _line(step: Event) -> str:
    return f"  {step['seq']:>5}  {step['actor']}: {describe(step)}  ({step['at']})"
