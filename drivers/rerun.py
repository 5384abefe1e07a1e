"""Running a scenario's threads again in the order of a trace, and comparing what they do."""

from collections import deque
from typing import Any

from ..actors.properties import breach
from ..actors.scenario import Scenario
from ..protocol import VERSION
from ..protocol.lifecycle import Choose
from ..protocol.values import from_json
from ..protocol.versions import Version
from ..traces.audit import Audit, Divergence
from ..traces.events import (
    DECLARATION,
    INTERRUPTED,
    NOTE,
    STALE,
    Entry,
    Event,
    Site,
    short_name,
    thread_of,
)
from ..traces.formatter import Formatter
from ..traces.kinds import Kind, alike, as_logged, is_logged_as
from ..traces.outcomes import Outcome
from .recording import open_journal
from .stepped import Machine, SteppedThread


class Raised(BaseException):
    """Carries a thread's exception past the audit, which would take it for a malformed event."""


class Rerun(Audit):
    def __init__(self, scenario: Scenario, version: Version) -> None:
        super().__init__()
        self.scenario = scenario
        self.version = version
        self.machine: Machine = None  # type: ignore[assignment]  # Made at the `start` event.
        # Lines move when a file is edited, and that alone is no divergence.
        self.edited = False
        # Threads that a live driver has cancelled. Only the rules can check their clean-up.
        self.interrupted: set[str] = set()
        self.recent: deque[Entry] = deque(maxlen=64)
        # What each thread has done that the trace has yet to show.
        self._ahead: dict[str, deque[Entry]] = {}
        self._declared: dict[tuple[str, str], Event] = {}
        # The kinds and lines that have been found to agree with the trace's.
        self._classes: dict[type, Kind] = {}
        self._places: dict[Site, str] = {}

    def declared(self, event: Event) -> None:
        super().declared(event)
        kind = event["event"]
        if kind == "breach" or (kind == "end" and event["verdict"] == "ok"):
            self._check_properties(kind == "breach")
        if kind == "start":
            self._start(event)
        elif kind in ("thread", "cell"):
            name = event["actor" if kind == "thread" else "cell"]
            if (kind, name) not in self._declared:
                raise Divergence(f"the scenario has no {kind} {name!r}")
            _compare(event, self._declared.pop((kind, name)), "the scenario declares")
        elif kind == "end" and self._declared:
            raise Divergence("the scenario also declares the {} {!r}".format(*min(self._declared)))

    def noted(self, thread: str, event: Event) -> None:
        super().noted(thread, event)
        if event["event"] == INTERRUPTED and self._live:
            self.interrupted.add(thread)
            self.machine.give_up(self.machine.threads[thread])
        elif thread not in self.interrupted and event["event"] != STALE:
            note: Any
            note, actor, site, why, _, _ = entry = self._next(thread, event)
            if not (
                why is NOTE
                and (note.kind, actor) == (event["event"], event["actor"])
                and self._places.get(site) == event["at"]
                and all(
                    key in event and is_logged_as(v, event[key]) for key, v in note.values.items()
                )
            ):
                self._compare_fully(entry, event)

    def outcome(self, kind: Kind, thread: str, event: Event) -> Outcome:
        if thread in self.interrupted:
            _, _, new = outcome = super().outcome(kind, thread, event)
            if "now" in event:
                self.machine.impose(event["cell"], new)
            return outcome
        message, actor, site, reply, new, _ = entry = self._next(thread, event)
        agrees = (
            self._classes.get(type(message)) is kind
            and kind.plain_of_message(message) == kind.plain_of_event(event)
            and actor == event["actor"]
            and self._places.get(site) == event["at"]
        )
        for name in kind.encoded:
            agrees = agrees and is_logged_as(getattr(message, name), event[name])
        if not agrees:
            whole = self.decoded(kind, event)
            self._compare_fully(entry, event | {k: as_logged(whole[k]) for k in kind.encoded})
            self._classes[type(message)] = kind
        return message, reply, new

    def _start(self, start: Event) -> None:
        params = {name: from_json(value) for name, value in start["params"].items()}
        self.edited = self.scenario.source_hash != start["source_hash"]
        self._same_release = start["safepoint"] == VERSION
        try:
            process = self.scenario.configure(params, start["without"], self.version).build()
            journal = open_journal({}, process, ())
            self._formatter = Formatter(start["run"], process.rules)
            for event in self._formatter.format(journal.entries[1:]):
                del event["seq"]
                self._declared[event["event"], event.get("actor") or event["cell"]] = event
            self._entries = journal.entries
            self._entries.clear()
            self._ahead = {name: deque() for name in process.threads}
            # The trace's own events show any race; a live run may have passed one by.
            self.machine = Machine(process, journal, find_races=False)
            self.ordering = process.ordering
            self.machine.start()
        except Exception as error:
            raise Raised(error) from None
        self._collect()

    def _next(self, name: str, event: Event) -> Entry:
        if ahead := self._ahead[name]:
            return ahead.popleft()
        machine, entries = self.machine, self._entries
        thread = machine.threads[name]
        try:
            if event["event"] == "pending" and thread.message is not None:
                machine.show_pending(thread)
            elif machine.is_ready(thread):
                self.ordering.find_races = event.get("violation") == "race"
                if self.ordering.find_races:
                    self.ordering.begin()
                machine.step(thread, self._choice_for(thread, event))
        except Divergence:
            raise
        except Exception as error:
            raise Raised(error) from None
        if len(entries) == 1 and entries[0][3] is not DECLARATION:
            self.recent.append(entry := entries.pop())
            return entry
        self._collect()
        if not ahead:
            raise Divergence(f"thread {name!r} has ended or is blocked")
        return ahead.popleft()

    def _choice_for(self, thread: SteppedThread, event: Event) -> int:
        message: Any = thread.message
        if type(message) is Choose:
            return choice if type(choice := event.get("reply")) is int else 0
        if thread.name not in self._stale:
            return 0
        return self.choice(
            thread.name, message.cell, self.machine.process.ways(thread.name, message)
        )

    def _check_properties(self, breached: bool) -> None:
        process = self.machine.process
        try:
            found = breach([*process.always, *process.at_end], process.cells.get)
        except Exception as error:
            raise Raised(error) from None
        self._entries.clear()
        if breached != bool(found) and not self._at_goal:
            raise Divergence(str(found or "the scenario's properties hold"))

    def _collect(self) -> None:
        for entry in self._entries:
            note: Any = entry[0]
            # A stale step's note was the trace's to give, and may name a line that has moved.
            if entry[3] is not DECLARATION and not (entry[3] is NOTE and note.kind == STALE):
                self._ahead[thread_of(entry[1])].append(entry)
        self.recent += self._entries
        self._entries.clear()

    def _compare_fully(self, entry: Entry, event: Event) -> None:
        """Compare what the thread sent, as it would be logged. The audit compares the rest."""
        expected = self._formatter.format([entry])[-1]
        site, own_file = entry[2], self.scenario.file
        ours = own_file is None or short_name(site[0]) != own_file.name
        moved = ["at"] * (self.edited or (ours and not self._same_release))
        for key in ("seq", "t", "reply", "now", "rule", *moved):
            if key in event and key in expected:
                expected[key] = event[key]
        _compare(event, expected, "the thread's code gives")
        self._places[site] = event["at"]


def _compare(recorded: Event, expected: Event, who: str) -> None:
    for key, value in expected.items():
        if key not in recorded or not alike(value, recorded[key]):
            raise Divergence(f"{who} a different `{key}`", expected)
