"""Checking a trace against the services' rules. This needs nothing but the trace."""

from typing import Any
from zlib import crc32

from msgspec import json

from ..protocol.errors import InputError, Violation
from ..protocol.lifecycle import Choose
from ..protocol.message import Message, own_messages
from ..protocol.values import PLAIN, Value, from_json, to_json
from ..protocol.variables import conflict
from .events import DECLARATIONS, INTERRUPTED, Event, thread_of
from .journal import digest_text

_COMMON = ("event", "run", "seq")
_ACTED = (*_COMMON, "t", "actor", "at")
_encode = json.Encoder().encode
_encode_sorted = json.Encoder(order="sorted").encode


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
        lines = [
            f"{file}:{line}: the replay diverges: {self.reason}",
            f"  recorded: {_encode(recorded).decode()[:2000]}",
        ]
        if self.expected is not None:
            lines.append(f"  replayed: {_encode(self.expected).decode()[:2000]}")
        self.args = ("\n".join(lines),)
        return self


def alike(a: Any, b: Any) -> bool:
    """Whether two pieces of JSON are the same, whatever the order of their keys."""
    if type(a) in PLAIN:
        return type(a) is type(b) and bool(a == b)
    return _encode(a) == _encode(b) or _encode_sorted(a) == _encode_sorted(b)


def compare(recorded: Event, expected: Event, who: str) -> None:
    if _encode(recorded) == _encode(expected):
        return
    for key, value in expected.items():
        if key not in recorded or not alike(value, recorded[key]):
            raise Divergence(f"{who} a different `{key}`", expected)


class Audit:
    """Feed it a run's events in order. It raises Divergence at the first that cannot be right."""

    def __init__(self) -> None:
        self.cells: dict[str, Value] = {}
        self.steps = 0
        self.end: Event | None = None
        # Kinds of message whose rule belongs to the scenario, so that it could not be checked.
        self.trusted: set[str] = set()
        self._messages = own_messages()
        self._schemas: dict[str, tuple[str, ...]] = {}
        self._seq = 0
        self._digest = 0
        self._clock = 0
        self._live = False
        self._freed_a_waiter = False
        self._at_goal = False
        self._alive: set[str] = set()
        self._known: set[str] = set()
        self._blocked: dict[str, Message | None] = {}
        self._pending: list[Message | None] = []
        self._violation: str | None = None
        self._loop: dict[str, Value] | None = None

    def feed(self, event: Event) -> Event:
        """Check an event. Returns it without the keys that a host has added."""
        if self.end is not None:
            raise Divergence("this comes after the end of the run")
        if not alike(self._seq, event["seq"]):
            raise Divergence(f"event {self._seq} is missing or damaged")
        try:
            own = self._declared(event) if event["event"] in DECLARATIONS else self._acted(event)
        except KeyError as error:
            raise Divergence(f"the event lacks {error}") from None
        except (TypeError, ValueError, AttributeError, RecursionError) as error:
            raise Divergence(f"the event is malformed ({error})") from None
        self._seq += 1
        self._digest = crc32(_encode(own) + b"\n", self._digest)
        if self.end is not None and event.get("digest") != digest_text(self._digest):
            raise Divergence("the checksum is wrong, so some event of the run has been changed")
        return own

    def _declared(self, event: Event) -> Event:
        kind = event["event"]
        own = {key: event[key] for key in _COMMON + DECLARATIONS[kind]}
        match kind:
            case "start":
                own["params"] = {k: to_json(from_json(v)) for k, v in sorted(own["params"].items())}
                self._live = own["driver"] not in ("stepped", "checker", "script")
            case "cell":
                self.cells[own["cell"]] = from_json(own["now"])
                own["now"] = to_json(self.cells[own["cell"]])
            case "thread":
                self._alive.add(own["actor"])
                self._known.add(own["actor"])
            case "schema":
                self._schemas[own["kind"]] = tuple(own["fields"])
                if own["step"]:
                    self.trusted.add(own["kind"])
            case "loop":
                self._loop = dict(self.cells)
            case "goal":
                self._at_goal = True
            case "end":
                self._check_end(own)
                self.end = own
        return own

    def _acted(self, event: Event) -> Event:
        own = {key: event[key] for key in _ACTED}
        kind, thread = event["event"], thread_of(event["actor"])
        if thread not in self._known:
            raise Divergence(f"there is no thread {thread!r}")
        if kind in self._schemas and kind not in self.trusted:
            own.update((k, to_json(from_json(event[k]))) for k in self._schemas[kind])
            if kind == INTERRUPTED and own.get("cause") == "deadlock" and thread in self._blocked:
                wait = self._blocked[thread]
                self._freed_a_waiter |= wait is None or (self._waits(wait) and not wait.idle)
        elif thread not in self._alive:
            raise Divergence(f"thread {thread!r} has ended")
        elif kind == "blocked":
            own["on"] = event["on"]
            self._blocked[thread] = message = self._message(event["on"], event, own)
            if message is not None and not self._waits(message):
                raise Divergence("the rules would not have blocked this message")
        elif kind == "pending":
            own["on"] = event["on"]
            self._pending.append(self._message(event["on"], event, own))
        else:
            self._step(thread, self._message(kind, event, own), event, own)
        if self._live:
            self._clock = max(self._clock, own["t"])
        elif not alike(self._clock, own["t"]):
            raise Divergence("the virtual clock gives a different `t`", own | {"t": self._clock})
        return own

    def _message(self, kind: str, event: Event, own: Event) -> Message | None:
        """Decode the message into `own`. Returns None if its rule is the scenario's."""
        if kind in self.trusted:
            if "v8" in event:
                own["v8"] = event["v8"]
            own.update((k, to_json(from_json(event[k]))) for k in self._schemas[kind])
            return None
        if kind not in self._messages:
            raise Divergence(f"there is no kind of event {kind!r}")
        message = self._messages[kind]
        if message.v8:
            own["v8"] = message.v8
            if event["v8"] != message.v8:
                raise Divergence("this kind of message has a different `v8`", own)
        values = {}
        for key in message.__struct_fields__:
            own[key] = value = event[key]
            if type(value) not in PLAIN:
                value = from_json(value)
                own[key] = to_json(value)
            values[key] = value
        return message(**values)

    def _step(self, thread: str, message: Message | None, event: Event, own: Event) -> None:
        self.steps += 1
        self._blocked.pop(thread, None)
        try:
            new, reply = self._trust(event) if message is None else self._apply(message, event)
        except Violation as violation:
            own["violation"] = self._violation = violation.verdict
            # The wording of a rule may change between releases; its verdict may not.
            compare(event, own, "the rules give")
            own["rule"] = event["rule"]
            return
        own["reply"] = reply = reply if type(reply) in PLAIN else to_json(reply)
        own["now"] = now = new if type(new) in PLAIN else to_json(new)
        if "violation" in event or not (alike(reply, event["reply"]) and alike(now, event["now"])):
            compare(event, own, "the rules give")
            raise Divergence("the rules allow this message", own)
        self.cells[own["cell"]] = new
        self._clock += 0 if self._live else 1 if message is None else message.cost
        if own["event"] == "Exit":
            self._alive.remove(thread)

    def _apply(self, message: Message, event: Event) -> tuple[Value, Value]:
        answer = message.rule(self.cells.get(message.cell))
        if answer is None:
            raise Divergence("the rules would have blocked this message")
        if type(message) is Choose and event["reply"] in range(message.options):
            return None, int(event["reply"])
        return answer

    def _trust(self, event: Event) -> tuple[Value, Value]:
        if "violation" in event:
            raise Violation(event["violation"], event["rule"])
        return from_json(event["now"]), from_json(event["reply"])

    def _waits(self, message: Message) -> bool:
        try:
            return message.rule(self.cells.get(message.cell)) is None
        except Violation:
            return False

    def _check_end(self, end: Event) -> None:
        if not alike(self.steps, end["steps"]):
            raise Divergence(f"the trace holds {self.steps} steps")
        if not self._supports(end["verdict"]):
            raise Divergence(f"the events do not show the verdict {end['verdict']!r}")

    def _supports(self, verdict: str) -> bool:
        if self._violation is not None:
            return verdict == self._violation
        waiting = {t: m for t, m in self._blocked.items() if m is None or self._waits(m)}
        at_rest = self._alive <= waiting.keys()
        match verdict:
            case "ok" if self._at_goal:
                return True
            case "ok":
                return at_rest and all(m is None or m.idle for m in waiting.values())
            case "deadlock" if self._live:
                # A live run reports a closed wait at once, and then frees its threads.
                return self._freed_a_waiter
            case "deadlock":
                return at_rest and any(m is None or not m.idle for m in waiting.values())
            case "race":
                a, b = self._pending
                return a is None or b is None or conflict(a, b)
            case "livelock":
                return self._loop is not None and all(
                    alike(to_json(value), to_json(self._loop.get(cell)))
                    for cell, value in self.cells.items()
                )
        return verdict == "inconclusive"
