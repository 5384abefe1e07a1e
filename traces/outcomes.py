"""What the rules say must happen to the message in an event."""

from operator import index
from typing import Any

from msgspec import json

from ..protocol.errors import InputError, ScenarioError, Violation
from ..protocol.lifecycle import Choose
from ..protocol.memory.ordering import Ordering
from ..protocol.memory.rules import Way
from ..protocol.message import Message, Rule
from ..protocol.values import PLAIN, Symbol, TupleEdit, Value, from_json
from ..protocol.variables import VARIABLE, ReadModifyWrite
from .events import BLOCKED, Event
from .kinds import Kind

# A message (None if its rule is the scenario's), its reply or why it has none, and the new value.
Outcome = tuple[Any, Any, Value]


class Divergence(InputError):
    """A replay does not agree with its trace."""

    def __init__(self, reason: str, expected: Event | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.expected = expected
        self.line = 0
        self.recorded: Event | None = None

    def locate(self, file: str, line: int, recorded: Event) -> "Divergence":
        self.line, self.recorded = line, recorded
        lines = [f"{file}:{line}: the replay diverges: {self.reason}"]
        for label, event in (("recorded", recorded), ("replayed", self.expected)):
            if event is not None:
                lines.append(f"  {label}: {json.encode(event).decode()[:2000]}")
        self.args = ("\n".join(lines),)
        return self


class Outcomes:
    """The cells and the weak memory of a run, as far as its trace has been read."""

    def __init__(self) -> None:
        self.cells: dict[str, Value] = {}
        self.ordering = Ordering()
        # The note that says which write a thread's next step meets.
        self._stale: dict[str, Event] = {}

    def outcome(self, kind: Kind, thread: str, event: Event) -> Outcome:
        if kind.message is None:
            return self._trust(thread, event)
        message = kind.message_in(self.decoded(kind, event) if kind.encoded else event)
        old, ordering = self.cells.get(message.cell), self.ordering
        rule: Rule = type(message).rule
        if isinstance(message, ReadModifyWrite) and Symbol in (type(old), type(message.operand)):
            rule = self._as_logged(thread, event)  # Only the scenario can add to an enum.
        try:
            if ordering.memory or message.is_weak or event.get("violation") == "race":
                return message, *self._in_order(thread, message, event, rule)
            answer = rule(message, old)
        except Violation as violation:
            return message, violation, None
        except ScenarioError as error:
            raise Divergence(str(error)) from None
        if answer is None:
            return message, BLOCKED, None
        new, reply = answer
        if "now" in event:
            ordering.noted.append((message, thread, None, reply, new, None))
        return message, _chosen(message, event, reply), new

    def choice(self, thread: str, cell: str, ways: list[Way]) -> int:
        """Which of a step's ways the trace took."""
        if (note := self._stale.pop(thread, None)) is None:
            return 0
        if (choice := self.ordering.choice(cell, ways, index(note["missed"]))) is None:
            raise Divergence("the memory orders do not let this step miss those writes")
        return choice

    def _in_order(
        self, thread: str, message: Message, event: Event, rule: Rule
    ) -> tuple[Any, Value]:
        """The reply and the new value, under weak memory."""
        ordering, old = self.ordering, self.cells.get(message.cell)
        if not (ways := ordering.ways(thread, message, old, rule)):
            return BLOCKED, None
        if "violation" in event and ordering.begin().rival(thread, message):
            raise Violation("race", "nothing orders this access")
        way = ways[self.choice(thread, message.cell, ways)]
        new = ordering.take(thread, None, message, old, way) if "now" in event else None
        return _chosen(message, event, way.reply), new

    def _trust(self, thread: str, event: Event) -> Outcome:
        """A step whose rule is the scenario's."""
        if "violation" in event:
            return None, Violation(event["violation"], event["rule"]), None
        if "on" in event:
            return None, BLOCKED, None
        message = Message(event["cell"])
        reply, new = from_json(event["reply"]), from_json(event["now"])
        if message.cell.startswith(VARIABLE) and self.ordering.memory is not None:
            self._in_order(thread, message, event, self._as_logged(thread, event))
        elif message.cell.startswith(VARIABLE):
            self.ordering.noted.append((message, thread, None, reply, new, None))
        return None, reply, new

    def _as_logged(self, thread: str, event: Event) -> Rule:
        new = self._stale[thread]["new"] if thread in self._stale else event.get("now")
        return lambda message, value: (from_json(new), from_json(event.get("reply")))

    def decoded(self, kind: Kind, event: Event) -> Event:
        """The event with its message's fields as values."""
        for name in kind.encoded:
            if type(event[name]) not in PLAIN:
                value = from_json(event[name])
                if type(value) is TupleEdit:
                    value = value.applied_to(self.cells[event["cell"]])
                event = event | {name: value}
        return event


def _chosen(message: Message, event: Event, reply: Value) -> Value:
    if type(message) is Choose and event.get("reply") in range(message.options):
        return int(event["reply"])
    return reply
