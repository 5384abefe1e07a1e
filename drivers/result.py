"""What `run`, `check` and `replay` return."""

import os
from dataclasses import dataclass, field, fields
from typing import Any

from msgspec import to_builtins

from ..protocol.errors import InputError, Verdict
from ..protocol.values import Value, to_json
from ..traces.events import Event
from ..traces.journal import KEPT_ENTRIES, Journal
from .ending import Standing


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
    seed: int | None = None
    # The length of the schedule shown, the states explored, and the schedules sampled.
    steps: int = 0
    states: int = 0
    runs: int = 0
    # How many distinct tuples of the threads' results, and of protocol states, were reached.
    outcomes: int = 0
    configurations: int = 0
    # What each thread returned, in the schedule shown.
    returns: dict[str, Value] = field(default_factory=dict)
    threads: list[Standing] = field(default_factory=list)
    output: str = ""
    probes: list[Any] = field(default_factory=list)
    # From the checker: the most steps that a thread can take while a safepoint waits for it
    # (None if there is no bound), which thread that is, and what no schedule reached.
    time_to_safepoint: int | None = 0
    slowest_to_stop: str | None = None
    unreached: list[str] = field(default_factory=list)
    # With `reach`: whether some schedule gets there.
    reached: bool | None = None
    # The search was ended by Ctrl-C.
    interrupted: bool = False
    # The file that holds the schedule shown, if it was saved.
    trace: str | None = None
    journal: Journal | None = None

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

    def to_json(self) -> dict[str, Any]:
        data = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "journal"}
        for name in ("params", "returns"):
            data[name] = {key: to_json(value) for key, value in data[name].items()}
        return to_builtins(data)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"<Result of {self.scenario}: {self.verdict}. {self.explanation or self.coverage}>"

    def __str__(self) -> str:
        from .report import report

        return report(self)
