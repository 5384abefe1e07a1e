"""The events that the page steps through, as columns of numbers into one list of texts."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import Any

from ...protocol.cells import Cell
from ...protocol.message import own_messages
from ..analysis.spans import Span, span_text
from ..describe import describe
from ..events import DECLARATIONS, STALE, Event
from ..routes import HEAP, SERVICE, Routes
from .cells import value_text

NONE = -1
# What a row is, for the page to mark it.
STEP, NOTE, BLOCKED, VIOLATION, STALE_READ = range(5)

_IDLE = frozenset(kind for kind, message in own_messages().items() if message.idle)
_COLUMNS = (
    "seq",
    "t",
    "tone",
    "actor",
    "lane",
    "target",
    "cause",
    "text",
    "v8",
    "at",
    "cell",
    "now",
)


class Table(dict[str, int]):
    """Numbers each text the first time that it is asked for."""

    def __missing__(self, text: str) -> int:
        self[text] = number = len(self)
        return number

    def include(self, texts: Iterable[str]) -> None:
        for text in texts:
            self[text]


class Rows:
    def __init__(self, is_plain: bool) -> None:
        self.is_plain = is_plain  # The run uses none of V8's protocol.
        self.texts = Table({"": 0})
        self.lanes = Table()
        self.cells = Table()
        self.initial: dict[str, str] = {}
        self.sources: dict[str, str] = {}
        self.routes = Routes()
        self.rows: list[tuple[int, ...]] = []
        self.seqs: list[int] = []
        self.loop = NONE
        # For each row, what else search finds it by: its kind, and the spans that begin there.
        self.tags: list[str] = []
        self._values: dict[str, tuple[Any, int]] = {}

    def columns(self) -> dict[str, Any]:
        columns = list(zip(*self.rows, strict=True)) or [()] * len(_COLUMNS)
        tags = [self.texts[each] for each in self.tags]
        return {**dict(zip(_COLUMNS, columns, strict=True)), "tags": tags}

    def row_of(self, seq: int) -> int:
        """The row of an event or, for a declaration, of what follows it."""
        return bisect_left(self.seqs, seq)

    def add_span(self, span: Span) -> None:
        """A trace of Node has no steps, so its rows are its spans."""
        lane, text = self.lanes[span.thread], self.texts[span_text(span)]
        tone = BLOCKED if span.kind == "wait" else STEP
        actor, row = self.texts[span.thread], len(self.rows)
        self.tags.append(span.kind)
        self.rows.append((row, span.start, tone, actor, lane, NONE, NONE, text, 0, 0, NONE, 0))

    def add_event(self, event: Event) -> None:
        thread, target, cause = self.routes.follow(event)
        if event["event"] in DECLARATIONS:
            return self._declare(event)
        texts, get = self.texts, event.get
        changes = target and "now" in event
        if self.is_plain and event["event"] == "Exit":
            target = ""
        self.seqs.append(event["seq"])
        self.tags.append(f"{event['event']} {get('on', '')} {get('violation', '')}")
        self.rows.append(
            (
                event["seq"],
                get("t", 0),
                _tone(event),
                texts[thread if get("actor") == thread else f"{thread} (gc)"],
                self.lanes[thread],
                self.lanes[target] if target else NONE,
                self.row_of(cause["seq"]) if cause else NONE,
                texts[describe(event)],
                texts["" if self.is_plain else str(get("v8", ""))],
                texts[get("at", "")],
                self.cells[event["cell"]] if changes else NONE,
                self._value(event["cell"], event["now"]) if changes else 0,
            )
        )

    def _declare(self, event: Event) -> None:
        if event["event"] == "source":
            self.sources[event.get("at", "")] = str(event.get("text"))
        elif event["event"] == "loop":
            self.loop = len(self.rows)
        elif event["event"] == "cell":
            cell = str(event.get("cell"))
            self.cells.include([cell])
            self.initial[cell] = value_text(cell, event.get("now"))

    def _value(self, cell: str, value: Any) -> int:
        # Most steps leave a record as it was. Plain values are compared as text, since 1 == 1.0.
        old = self._values.get(cell)
        if old is None or Cell.of(cell).kind in ("variable", "heap") or old[0] != value:
            old = self._values[cell] = value, self.texts[value_text(cell, value)]
        return old[1]

    def described_cells(self) -> list[dict[str, Any]]:
        return list(map(self._describe_cell, self.cells))

    def _describe_cell(self, text: str) -> dict[str, Any]:
        cell = Cell.of(text)
        service = self.routes.services.get(text, HEAP).removeprefix(SERVICE).partition(" ")[0]
        if self.is_plain and (cell.thread or not cell.name):
            service = "unused"
        elif cell.thread:
            service = cell.kind
        return {
            "name": cell.label if cell.kind in ("mutex", "variable", "state", "cell") else text,
            "group": service,
            "initial": self.texts[self.initial.get(text, "")],
        }


def _tone(event: Event) -> int:
    if "reply" in event:
        return STEP
    if "violation" in event or event["event"] == "pending":
        return VIOLATION
    if event["event"] == STALE:
        return STALE_READ
    # A worker with nothing to do is not held up.
    return BLOCKED if event["event"] == "blocked" and str(event.get("on")) not in _IDLE else NOTE
