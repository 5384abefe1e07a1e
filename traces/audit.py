"""Checking a trace against the services' rules. This needs nothing but the trace.

For each event that carries a message, `outcome` says what must happen to that message, and the
event is compared with it. Here that comes from the message's rule (`outcomes.py`).
`drivers.replay` asks the threads' real code instead, so that either way a rule is applied once.
What no rule constrains, such as a note, is covered by a checksum.
"""

from operator import index
from zlib import crc32

from msgspec import convert, json

from ..protocol.errors import Violation
from ..protocol.graphs import find_cycle
from ..protocol.lifecycle import Life
from ..protocol.message import Message, own_messages
from ..protocol.values import Value, from_json, same
from ..protocol.variables import conflict
from .events import BLOCKED, DECLARATIONS, INTERRUPTED, PENDING, STALE, Event, Marker, thread_of
from .journal import digest_text
from .kinds import ACTED, Kind, as_logged, is_logged_as, kind_of, own_keys
from .outcomes import Divergence as Divergence
from .outcomes import Outcomes

_ENCODER = json.Encoder()
_BATCH = 256


class Audit(Outcomes):
    """Feed it a run's events in order. It raises Divergence at the first that cannot be right."""

    def __init__(self) -> None:
        super().__init__()
        self.returns: dict[str, Value] = {}
        self.steps = 0
        self.end: Event | None = None
        # Kinds of message whose rule belongs to the scenario, so that it could not be checked.
        self.trusted: set[str] = set()
        self._messages = own_messages()  # This also makes the protocol's Records known.
        self._kinds: dict[str, Kind] = {}
        self._schemas: dict[str, tuple[str, ...]] = {}
        self._seq = 0
        self._digest = 0
        self._undigested: list[Event] = []
        self._clock = 0
        self._live = False
        self._freed_a_waiter = False
        self._at_goal = False
        self._breached = False
        self._first_release = False
        self._daemons: set[str] = set()
        self._known: set[str] = set()
        # The thread of each actor that is known to be alive.
        self._acting: dict[str, str] = {}
        self._alive: set[str] = set()
        self._blocked: dict[str, Message | None] = {}
        self._pending: list[Message | None] = []
        self._violation: str | None = None
        self._loop: dict[str, Value] | None = None

    def feed(self, event: Event) -> Event:
        """Check an event. Returns it without the keys that a host has added."""
        if event["seq"] != self._seq or self.end:
            missing = f"event {self._seq} is missing or damaged"
            raise Divergence("this comes after the end of the run" if self.end else missing)
        self._seq += 1
        try:
            kind = self._kinds.get(event["event"])
            if kind is not None and tuple(event) == kind.keys:
                self._step(kind, event)
            else:
                event = self._other(event)
        except KeyError as error:
            raise Divergence(f"the event lacks {error}") from None
        except (TypeError, ValueError, AttributeError, IndexError, RecursionError) as error:
            raise Divergence(f"the event is malformed ({error})") from None
        self._undigested.append(event)
        if not self._seq % _BATCH:
            self._checksum()
        return event

    def declared(self, event: Event) -> None:
        match event["event"]:
            case "start":
                self._live = event["driver"] not in ("stepped", "checker", "script")
                self._first_release = event["safepoint"] == "0.1.0"
            case "daemon":
                self._daemons.add(event["actor"])
            case "breach":
                self._breached = True
            case "cell":
                self.cells[event["cell"]] = first = from_json(event["now"])
                self.ordering.first_values[event["cell"]] = first
            case "thread":
                self._alive.add(event["actor"])
                self._known.add(event["actor"])
                self.ordering.admit(event["actor"])
            case "schema":
                self._schemas[event["kind"]] = tuple(event["fields"])
                self._kinds.pop(event["kind"], None)
                if event["step"]:
                    self.trusted.add(event["kind"])
            case "loop":
                self._loop = dict(self.cells)
            case "goal":
                self._at_goal = True

    def noted(self, thread: str, event: Event) -> None:
        if event["event"] == STALE:
            self._stale[thread] = event
            self.ordering.begin()
        elif event["event"] == INTERRUPTED and event.get("cause") == "deadlock":
            wait = self._blocked.get(thread)
            stuck = wait is None or (self._waits(wait) and not wait.idle)
            self._freed_a_waiter |= stuck and thread in self._blocked

    def _step(self, kind: Kind, event: Event) -> None:
        thread = self._acting.get(event["actor"]) or self._first_act(event["actor"])
        _, reply, new = self.outcome(kind, thread, event)
        logged_reply, logged_new = event["reply"], event["now"]
        if self._first_release and kind.name in ("Exit", "Join") and type(new) is Life:
            # A join did not return the thread's result then, so neither was it logged.
            reply, logged_new = None, logged_new | {"arguments": as_logged(new.arguments)}
        if not (reply is logged_reply and new is logged_new):
            if type(reply) is Marker:
                raise Divergence("the rules would have blocked this message")
            if isinstance(reply, Violation):
                raise Divergence(f"the rules forbid this message: {reply.rule}")
            if not (reply is logged_reply or is_logged_as(reply, logged_reply)):
                raise _differs(event, "reply", reply)
            if not (new is logged_new or is_logged_as(new, logged_new)):
                raise _differs(event, "now", new)
        self.steps += 1
        if type(cell := event["cell"]) is not str:
            raise TypeError("`cell` is not a string")
        self.cells[cell] = new
        self._clock += kind.cost
        if event["t"] != self._clock:
            self._check_time(event)
        if thread in self._blocked:
            del self._blocked[thread]
        if kind.name == "Exit":
            self.returns[thread] = from_json(event["result"])
            self._alive.remove(thread)
            self._acting.clear()

    def _other(self, event: Event) -> Event:
        """Anything but a step of a known kind, with just our keys."""
        name = event["event"]
        if name in DECLARATIONS:
            return self._declaration(event)
        if name in self._schemas and name not in self.trusted:
            own = own_keys(event, ACTED + self._schemas[name])
            if (thread := thread_of(own["actor"])) not in self._known:
                raise Divergence(f"there is no thread {thread!r}")
            self.noted(thread, own)
        elif name in (BLOCKED.event, PENDING.event):
            kind = self._kind(event["on"], event)
            self._unanswered(kind, own := own_keys(event, (*ACTED, "on", *kind.sent)))
        elif "violation" in event:
            kind = self._kind(name, event)
            self._unanswered(
                kind, own := own_keys(event, (*ACTED, *kind.sent, "violation", "rule"))
            )
        else:
            kind = self._kind(name, event)
            self._step(kind, own := own_keys(event, kind.keys))
            return own
        self._check_time(own)
        return own

    def _declaration(self, event: Event) -> Event:
        types = DECLARATIONS[event["event"]]
        if event["event"] == "start" and "node" not in event:  # Release 0.1 named no version.
            types = {key: kind for key, kind in types.items() if key != "node"}
        own = own_keys(event, ("event", "run", "seq", *types))
        for key, kind in types.items():
            if type(own[key]) is not kind:
                convert({key: own[key]}, dict[str, kind])  # type: ignore[valid-type]
        if "params" in own:
            own["params"] = {k: as_logged(from_json(v)) for k, v in sorted(own["params"].items())}
        self.declared(own)
        if own["event"] == "end":
            self._check_end(own, event.get("digest"))
        return own

    def _unanswered(self, kind: Kind, event: Event) -> None:
        thread = self._acting.get(event["actor"]) or self._first_act(event["actor"])
        message, why, _ = self.outcome(kind, thread, event)
        message = message if kind.message else None
        if event["event"] == PENDING.event:
            self._pending.append(message)
        elif event["event"] == BLOCKED.event:
            if why is not BLOCKED:
                raise Divergence("the rules would not have blocked this message")
            self._blocked[thread] = message
        elif not isinstance(why, Violation):
            raise Divergence("the rules allow this message")
        elif why.verdict != event["violation"]:
            # The wording of a rule may change between releases; its verdict may not.
            raise _differs(event, "violation", why.verdict)
        else:
            self.steps += 1
            self._violation = why.verdict

    def _kind(self, name: str, event: Event) -> Kind:
        if name in self.trusted:
            kind = kind_of(name, self._schemas[name], event.get("v8", ""), None)
        elif message := self._messages.get(name):
            kind = kind_of(name, message.__struct_fields__, message.v8, message)
        else:
            raise Divergence(f"there is no kind of event {name!r}")
        if event.get("v8", "") != kind.v8:
            raise _differs(event, "v8", kind.v8)
        self._kinds[name] = kind
        return kind

    def _first_act(self, actor: str) -> str:
        if (thread := thread_of(actor)) not in self._alive:
            known = thread in self._known
            raise Divergence(f"thread {thread!r} has ended" if known else f"no thread is {actor!r}")
        self._acting[actor] = thread
        return thread

    def _check_time(self, event: Event) -> None:
        if self._live:
            self._clock = index(event["t"])
        elif event["t"] != self._clock:
            raise Divergence("the virtual clock gives a different `t`", event | {"t": self._clock})

    def _checksum(self) -> str:
        self._digest = crc32(_ENCODER.encode_lines(self._undigested), self._digest)
        self._undigested.clear()
        return digest_text(self._digest)

    def _waits(self, message: Message) -> bool:
        try:
            return message.rule(self.cells.get(message.cell)) is None
        except Violation:
            return False

    def _check_end(self, end: Event, digest: object) -> None:
        if self.steps != end["steps"]:
            raise Divergence(f"the trace holds {self.steps} steps")
        if not self._supports(end["verdict"]):
            raise Divergence(f"the events do not show the verdict {end['verdict']!r}")
        self._undigested.append(end)
        if digest != self._checksum():
            raise Divergence("the checksum is wrong, so some event of the run has been changed")
        self.end = end

    def _supports(self, verdict: str) -> bool:
        if self._violation is not None:
            return verdict == self._violation
        if self._breached:
            return verdict == "invariant"
        waiting = {t: m for t, m in self._blocked.items() if m is None or self._waits(m)}
        at_rest = self._alive <= waiting.keys()
        match verdict:
            case "ok" if self._daemons >= self._alive and (
                self._live or self._known > self._daemons
            ):
                return True
            case "ok":
                return self._at_goal or (
                    at_rest
                    and all(not m or m.idle or t in self._daemons for t, m in waiting.items())
                )
            case "deadlock" if self._live:
                # A live run reports a closed wait at once, and then frees its threads.
                return self._freed_a_waiter
            case "deadlock" if at_rest:
                return any(m is None or not m.idle for m in waiting.values())
            case "deadlock":  # Others may spin beside a cycle.
                needs = {t: m.waits_for(self.cells) if m else waiting for t, m in waiting.items()}
                return bool(find_cycle(needs, lambda t: [w for w in needs[t] if w in needs]))
            case "race":
                a, b = self._pending
                return a is None or b is None or conflict(a, b)
            case "livelock" | "starvation":
                loop = self._loop
                return loop is not None and all(same(v, loop.get(c)) for c, v in self.cells.items())
        return verdict == "inconclusive"


def _differs(event: Event, key: str, value: Value) -> Divergence:
    return Divergence(f"the rules give a different `{key}`", event | {key: as_logged(value)})
