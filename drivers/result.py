"""What `run`, `check` and `replay` return."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from textwrap import fill
from types import TracebackType
from typing import Any

from msgspec import to_builtins

from ..protocol.cells import Cell
from ..protocol.errors import InputError, Verdict
from ..protocol.message import Cells
from ..protocol.values import Value, loggable, to_json
from ..protocol.versions import title_of
from ..traces.columns import Paint, columns, plain
from ..traces.describe import printable
from ..traces.events import Event
from ..traces.housekeeping import without_protocol
from ..traces.journal import KEPT_ENTRIES, Journal
from . import report
from .ending import Standing
from .postmortem import Frame, brief

_NOT_JSON = ("uses_protocol", "journal", "traceback", "reference")


@dataclass(kw_only=True, repr=False)
class Result:
    verdict: Verdict
    # What went wrong, or why there is no verdict, in a sentence.
    explanation: str = ""
    # What the verdict covers, in a sentence.
    coverage: str = ""
    exhaustive: bool = False
    scenario: str = ""
    params: dict[str, Value] = field(default_factory=dict)
    without: tuple[str, ...] = ()
    # The version of Node whose rules were run, as `--node` takes it.
    node: str = ""
    seed: int | None = None
    # The length of the schedule shown, the states explored, and the schedules sampled.
    steps: int = 0
    states: int = 0
    runs: int = 0
    # How many distinct tuples of the threads' results, and of protocol states, were reached.
    outcomes: int = 0
    configurations: int = 0
    # With `list_outcomes`: what each thread returned, in each outcome.
    results: list[dict[str, Value]] = field(default_factory=list)
    # With `all`: each distinct violation, this one first.
    violations: list["Result"] = field(default_factory=list)
    # What each thread returned, in the schedule shown.
    returns: dict[str, Value] = field(default_factory=dict)
    threads: list[Standing] = field(default_factory=list)
    # After a failure: the variables' last values, the calls that the failing threads were in, and
    # the exception, if one was raised.
    variables: dict[str, Value] = field(default_factory=dict)
    frames: list[Frame] = field(default_factory=list)
    error: str = ""
    output: str = ""
    probes: list[Any] = field(default_factory=list)
    # From the checker: the most steps that a thread can take while a safepoint waits for it
    # (None if there is no bound), which thread that is, and what no schedule reached.
    time_to_safepoint: int | None = 0
    slowest_to_stop: str | None = None
    unreached: list[str] = field(default_factory=list)
    # From a proof: each line's atomic accesses and fences that could be given a weaker order.
    orders: list[str] = field(default_factory=list)
    # False if no schedule takes one of V8's steps. The report then says nothing of them.
    uses_protocol: bool = True
    # With `reach`: whether some schedule gets there.
    reached: bool | None = None
    # The search was ended by Ctrl-C.
    interrupted: bool = False
    # The file that holds the schedule shown, if it was saved.
    trace: str | None = None
    journal: Journal | None = None
    # The first failing thread's frames, for `pdb.post_mortem`.
    traceback: TracebackType | None = field(default=None, compare=False)
    # What `--scenario` takes to re-run it.
    reference: str | None = None

    @property
    def ok(self) -> bool:
        return self.verdict == "ok"

    @property
    def events(self) -> list[Event]:
        """The events of the schedule shown."""
        journal = self._whole_journal()
        return [] if journal is None else journal.events()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the schedule shown as a trace."""
        if (journal := self._whole_journal()) is None:
            raise InputError("this result has no schedule to save; pass `trace=` to get one")
        journal.save(path)
        self.trace = os.fspath(path)

    def _whole_journal(self) -> Journal | None:
        if self.journal is not None and not self.journal.whole:
            raise InputError(
                f"a run of more than {KEPT_ENTRIES:,} events is not kept in memory; "
                "record it with `trace=` and read the file"
            )
        return self.journal

    def keep_variables(self, cells: Cells) -> None:
        named = ((Cell.of(text), value) for text, value in cells.items())
        self.variables = {cell.label: value for cell, value in named if cell.kind == "variable"}

    def to_json(self) -> dict[str, Any]:
        data = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in _NOT_JSON}
        for name in ("params", "returns", "variables"):
            data[name] = _loggable(data[name])
        data["results"] = list(map(_loggable, self.results))
        data["violations"] = [each.to_json() for each in self.violations]
        return to_builtins(data)  # type: ignore[no-any-return]

    def report(self, *, width: int = 120, paint: Paint = plain, events: int | None = 200) -> str:
        """The schedule, the verdict and what it covers. `events` limits the first."""
        shown = (
            self.journal.events()
            if self.journal is not None and (events != 0 or not self.ok)
            else []
        )
        own = without_protocol(shown) if shown and self.journal and self.journal.whole else None
        shown, is_plain = (
            [] if events == 0 else own or shown,
            own is not None or not self.uses_protocol,
        )
        verdict = paint(self.verdict, "green" if self.ok else "red")
        explanation = printable(self.explanation)
        verdict = f"{verdict}: {explanation}" if explanation else verdict
        facts = [
            fill(printable(fact), width, subsequent_indent="  ") for fact in self._facts(is_plain)
        ]
        details = [
            [*report.standings(() if self.ok else self.threads, paint, is_plain)],
            [*report.stacks(self.frames, self.error, paint)],
            [*report.variables(self.variables)],
        ]
        paragraphs = [
            [paint(printable(self._title()), "bold")],
            [*columns(shown, width, paint, events)],
            *([[verdict], *details, facts] if any(details) else [[verdict, *facts]]),
        ]
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)

    def _title(self) -> str:
        options = [f"{k}={v if type(v) is str else brief(v)}" for k, v in self.params.items()]
        options += [f"without {name}" for name in self.without]
        if self.seed is not None:
            options.append(f"seed {self.seed}")
        return f"{self.scenario} ({', '.join(options)})" if options else self.scenario

    def _facts(self, is_plain: bool) -> Iterator[str]:
        steps = f"{self.steps:,} step{'s' * (self.steps != 1)}. " if self.steps else ""
        yield steps + self.coverage
        if self.node and not is_plain:
            yield f"Rules: {title_of(self.node)}."
        if self.slowest_to_stop is not None:
            worst = self.time_to_safepoint
            bound = "unbounded" if worst is None else f"at most {worst:,} steps"
            yield f"Time to safepoint: {bound}, in {self.slowest_to_stop}."
        if unreached := [name for name in self.unreached if not is_plain or "::" not in name]:
            yield f"Never reached: {', '.join(n.rpartition('::')[2] for n in unreached)}."

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"traceback": None}

    def __repr__(self) -> str:
        return f"<Result of {self.scenario}: {self.verdict}. {self.explanation or self.coverage}>"

    def __str__(self) -> str:
        return self.report()


def _loggable(values: dict[str, Value]) -> dict[str, Any]:
    return {key: loggable(to_json(value)) for key, value in values.items()}


def result_in(error: BaseException) -> Result | None:
    """The run in which a thread raised this exception."""
    return vars(error).get("safepoint_result")
