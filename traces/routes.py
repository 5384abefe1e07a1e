"""Where each message goes, and which earlier one it answers."""

from collections import defaultdict, deque

from ..protocol.cells import Cell
from .describe import cell_name
from .events import DECLARATIONS, Event, thread_of

# No thread's name begins like a service's.
SERVICE = "@"
COORDINATOR, HEAP, LOCK = "@coordinator", "@heap", "@lock "

# The steps that end another thread's wait, or give it something to do.
_SENT_FOR = {"PostTask": "PopTask", "RequestInterrupt": "FetchInterrupts"}
_ANSWERS = frozenset(_SENT_FOR.values())


class Routes:
    def __init__(self) -> None:
        # The actor that owns each declared cell. A lock actor goes by its mutex's name.
        self.services: dict[str, str] = {}
        self._threads: set[str] = set()
        self._values: dict[str, object] = {}
        self._changes: dict[str, Event] = {}
        self._blocked: set[str] = set()
        self._sent: defaultdict[str, deque[Event]] = defaultdict(deque)

    def follow(self, event: Event) -> tuple[str, str, Event | None]:
        """An event's thread, the thread or service that it is for, and another thread's cause."""
        kind, cell = event["event"], event.get("cell")
        if kind in DECLARATIONS:
            self._declare(event)
            return "", "", None
        thread = thread_of(event.get("actor", ""))
        if type(cell) is not str or not cell:
            return thread, "", None
        cause = None
        if kind == "blocked":
            self._blocked.add(thread)
        elif "now" in event:
            cause = self._cause(thread, cell, event)
            if event["now"] != self._values.get(cell):
                self._values[cell], self._changes[cell] = event["now"], event
        if cause and thread_of(cause["actor"]) == thread:
            cause = None
        return thread, self._target(thread, cell), cause

    def _declare(self, event: Event) -> None:
        if event["event"] == "thread":
            self._threads.add(event.get("actor", ""))
        elif event["event"] == "cell":
            cell, service = str(event.get("cell")), str(event.get("service"))
            self.services[cell] = LOCK + cell_name(cell) if service == "lock" else SERVICE + service
            self._values[cell] = event.get("now")

    def _target(self, thread: str, cell: str) -> str:
        """A message about another thread's state or life is drawn to that thread."""
        other = Cell.of(cell).thread
        if other and other != thread and other in self._threads:
            return other
        return self.services.get(cell, HEAP)

    def _cause(self, thread: str, cell: str, event: Event) -> Event | None:
        kind, woke = event["event"], thread in self._blocked
        self._blocked.discard(thread)
        if kind in _SENT_FOR:
            self._sent[cell].append(event)
        elif kind in _ANSWERS and event.get("reply") and (sent := self._sent[cell]):
            first = sent.popleft()
            if kind == "FetchInterrupts":
                sent.clear()
            return first
        return self._changes.get(cell) if woke else None
