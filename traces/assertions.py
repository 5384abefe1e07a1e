"""Selecting a run's events, and asserting things of them in a test."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NoReturn, overload

from ..protocol.errors import InputError, unknown
from ..protocol.message import Message, message_kinds, own_messages, sibling
from ..protocol.thread_state import PARKED
from ..protocol.values import frozen, to_json
from .columns import padded
from .describe import cell_name, describe, printable
from .events import DECLARATIONS, INTERRUPTED, Event, thread_of
from .formatter import kind_name
from .kinds import alike
from .reader import read_run

_NOTES = (
    *("blocked", "pending", "slow_path", "v8", "job", "print", "probe", INTERRUPTED),
    *("statement", "enter_code", "bailout", "deoptimize"),
)
# The keys that an event of any kind may have.
_COMMON = {
    "event",
    "run",
    "seq",
    "t",
    "actor",
    "at",
    "v8",
    "on",
    "reply",
    "now",
    "violation",
    "rule",
}
_NEARBY = 5

# pytest then shows a failure at the line of the test.
__tracebackhide__ = True


class Match:
    """A pattern for events. A field's value may be a function that tests the logged value."""

    def __init__(
        self, kind: str | type[Message] | None = None, /, thread: object = None, **fields: object
    ) -> None:
        self.kind = kind_name(kind) if isinstance(kind, type) else kind
        self.thread: Any = getattr(thread, "name", thread)
        self.fields = {name: _encoded(name, value) for name, value in fields.items()}

    def __call__(self, event: Event) -> bool:
        if self.kind not in (None, event["event"]):
            return False
        actor = event.get("actor", "")
        if self.thread not in (None, actor, thread_of(actor)):
            return False
        return all(name in event and _fits(name, v, event[name]) for name, v in self.fields.items())

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self.fields.items())
        by = f" by {self.thread}" if self.thread else ""
        return f"{self.kind or 'any event'}{f'({fields})' if fields else ''}{by}"


Pattern = Match | str | type[Message]


def _encoded(name: str, value: object) -> Any:
    if name == "cell":
        value = getattr(value, "cell", value)
    if callable(value) or isinstance(value, dict):
        return value
    # A ThreadState is logged as a plain number.
    is_flag = isinstance(value, int) and not isinstance(value, bool)
    return int(value) if is_flag else to_json(frozen(value))  # type: ignore[call-overload]


def _fits(name: str, wanted: Any, logged: Any) -> bool:
    if callable(wanted):
        return bool(wanted(logged))
    return alike(wanted, logged) or (name == "cell" and wanted == cell_name(logged))


class Events(Sequence[Event]):
    """What the threads did, in order: of a Result, a trace file, or a list of events."""

    def __init__(self, source: Any, run: str | int | None = None) -> None:
        if isinstance(source, str | os.PathLike):
            source = [event for _, event in read_run(source, None if run is None else str(run))]
        everything = source._everything if isinstance(source, Events) else None
        self._everything: list[Event] = everything or list(getattr(source, "events", source))
        if not self._everything:
            raise InputError("there are no events here; `check` keeps them only with a schedule")
        self._shown = [e for e in self._everything if e["event"] not in DECLARATIONS]

    def _narrowed(self, events: Iterable[Event]) -> "Events":
        narrowed = Events.__new__(Events)
        narrowed._everything, narrowed._shown = self._everything, list(events)
        return narrowed

    @overload
    def __getitem__(self, index: int) -> Event: ...

    @overload
    def __getitem__(self, index: slice) -> "Events": ...

    def __getitem__(self, index: int | slice) -> "Event | Events":
        found = self._shown[index]
        return self._narrowed(found) if isinstance(found, list) else found

    def __iter__(self) -> Iterator[Event]:
        return iter(self._shown)

    def __len__(self) -> int:
        return len(self._shown)

    def __repr__(self) -> str:
        lines = [_line(event) for event in self._shown[:40]]
        return "\n".join([f"<{len(self):,} events>", *lines, *["  ..."] * (len(self) > 40)])

    def select(
        self, kind: Pattern | None = None, /, thread: object = None, **fields: object
    ) -> "Events":
        """The events that match. Main's include those of the GC actor."""
        return self._narrowed(filter(self._pattern(kind, thread, fields), self))

    def between(self, first: Pattern, last: Pattern) -> "Events":
        """The events after each `first`, up to the next `last` or the end."""
        opens, closes = self._pattern(first), self._pattern(last)
        if not any(map(opens, self)):
            self._fail(f"there is no {opens}", self._shown[-1:])
        kept, inside = [], False
        for event in self:
            if inside and closes(event):
                inside = False
            elif inside:
                kept.append(event)
            inside = inside or opens(event)
        return self._narrowed(kept)

    def assert_order(self, *patterns: Pattern) -> list[Event]:
        """These happen one after another, whatever comes between. Returns the events."""
        if not patterns:
            raise InputError("assert_order needs a pattern")
        rest, found = iter(self), list[Event]()
        for match in [self._pattern(pattern) for pattern in patterns]:
            if (event := next(filter(match, rest), None)) is None:
                self._fail_to_follow(match, found[-1:])
            found.append(event)
        return found

    def assert_absent(
        self, kind: Pattern | None = None, /, thread: object = None, **fields: object
    ) -> None:
        match = self._pattern(kind, thread, fields)
        if found := list(filter(match, self)):
            self._fail(f"expected no {match}, but found {len(found):,}", found[:1])

    def assert_time_to_safepoint(
        self, *, steps: int | None = None, microseconds: int | None = None
    ) -> None:
        """No thread takes more `steps` between being flagged and stopping for a safepoint.

        `microseconds` bounds the time from Arm until the world has stopped, on the trace's clock.
        """
        if steps is None and microseconds is None:
            raise InputError("assert_time_to_safepoint needs `steps=` or `microseconds=`")
        approaches = _approaches(self._everything, self._shown)
        if not approaches:
            self._fail("no safepoint was asked for, so there is no time to bound", self._shown[-1:])
        for approach in approaches:
            ends = [approach.armed, approach.last]
            if not approach.reached:
                self._fail("a safepoint was never reached", ends)
            slowest, taken = max(approach.steps.items(), key=lambda s: s[1], default=("", 0))
            if steps is not None and taken > steps:
                self._fail(f"{slowest} took {taken} steps to stop; the bound is {steps}", ends)
            time = approach.last["t"] - approach.armed["t"]
            if microseconds is not None and time > microseconds:
                self._fail(f"a safepoint took {time:,} µs; the bound is {microseconds:,}", ends)

    def _pattern(
        self, kind: Pattern | None, thread: object = None, fields: dict[str, object] | None = None
    ) -> Match:
        """A misspelt name would match nothing, and so pass `assert_absent`. It is refused."""
        if isinstance(kind, Match) and (thread is not None or fields):
            raise InputError("give a Match, or a kind with a thread and fields, but not both")
        match = kind if isinstance(kind, Match) else Match(kind, thread, **(fields or {}))
        self._check_thread(match.thread)
        if isinstance(actor := match.fields.get("actor"), str):
            self._check_thread(actor)
        self._check_kind(match.kind)
        self._check_fields(match)
        return match

    def _check_thread(self, name: str | None) -> None:
        threads = {event["actor"] for event in self._everything if "actor" in event}
        if name is not None and thread_of(str(name)) not in threads:
            raise unknown("thread", str(name), threads)

    def _check_kind(self, kind: str | None) -> None:
        if kind in DECLARATIONS:
            raise InputError(f"{kind!r} is a line of the trace, and nothing that a thread does")
        known = {*map(kind_name, message_kinds()), *_NOTES, *(e["event"] for e in self._everything)}
        if kind is not None and kind not in known:
            raise unknown("kind of event", str(kind), known - DECLARATIONS.keys())

    def _check_fields(self, match: Match) -> None:
        message = own_messages().get(match.kind or "")
        acts = (event for event in self._everything if event["event"] not in DECLARATIONS)
        similar = [event for event in acts if match.kind in (None, event["event"])]
        known = set(message.__struct_fields__ if message else ()).union(*similar)
        if strangers := known and match.fields.keys() - known - _COMMON:
            raise unknown(f"field of {match.kind or 'any event'}", min(strangers), known)
        cells = {event["cell"] for event in self._everything if "cell" in event}
        names = cells | set(map(cell_name, cells))
        if isinstance(cell := match.fields.get("cell"), str) and cell not in names:
            raise unknown("cell", cell, names)

    def _fail_to_follow(self, match: Match, previous: list[Event]) -> NoReturn:
        if not previous:
            self._fail(f"there is no {match}", self._shown[-1:])
        earlier = list(filter(match, self))[-1:]
        why = f"the last is event {earlier[0]['seq']}" if earlier else "there is none at all"
        self._fail(f"no {match} comes after event {previous[0]['seq']}: {why}", earlier + previous)

    def _fail(self, text: str, marked: list[Event]) -> NoReturn:
        acts = [event for event in self._everything if event["event"] not in DECLARATIONS]
        seqs = {event["seq"] for event in marked}
        centres = [index for index, event in enumerate(acts) if event["seq"] in seqs]
        lines = [text, ""]
        for index, event in enumerate(acts):
            if any(abs(index - centre) <= _NEARBY for centre in centres):
                lines.append(_line(event, event["seq"] in seqs))
            elif lines[-1] != "    ...":
                lines.append("    ...")
        raise AssertionError("\n".join(lines))


def _line(event: Event, marked: bool = False) -> str:
    actor, what = padded(printable(event["actor"]), 12), padded(printable(describe(event)), 48)
    return f"{'>' if marked else ' '}{event['seq']:6}  {actor} {what} {printable(event['at'])}"


class _Approach:
    """A safepoint from its Arm until the world has stopped."""

    def __init__(self, armed: Event) -> None:
        self.armed = self.last = armed
        self.reached = False
        self.awaited: set[str] = set()
        self.steps: dict[str, int] = {}


def _approaches(everything: list[Event], shown: list[Event]) -> list[_Approach]:
    """The safepoints whose Arm is among the `shown` events."""
    wanted = {event["seq"] for event in shown if event["event"] == "Arm"}
    found: list[_Approach] = []
    under_way: dict[str, _Approach] = {}
    for event in everything:
        if "reply" not in event:
            continue
        kind, thread = event["event"], thread_of(event["actor"])
        if kind == "Arm" and event["seq"] in wanted:
            found.append(_Approach(event))
            under_way[event["cell"]] = found[-1]
        elif kind in ("WaitUntilRunningThreadsInSafepoint", "Disarm"):
            if approach := under_way.pop(event["cell"], None):
                approach.last, approach.reached = event, kind != "Disarm"
        elif kind == "SetSafepointRequested":
            approach = under_way.get(sibling(event["cell"], "barrier"))
            if approach and not event["reply"] & PARKED:
                approach.awaited.add(cell_name(event["cell"]))
        elif (approach := under_way.get(sibling(thread, "barrier"))) and thread in approach.awaited:
            approach.steps[thread], approach.last = approach.steps.get(thread, 0) + 1, event
            if kind == "SetParked":
                approach.awaited.remove(thread)
    return found
