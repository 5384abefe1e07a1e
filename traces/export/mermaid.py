"""A Mermaid sequence diagram of a run's last steps, or of a real trace's worst safepoint."""

import re
from collections.abc import Iterator
from textwrap import wrap

from ..analysis.report import WholeTrace
from ..analysis.spans import span_text
from ..describe import printable
from ..events import DECLARATIONS, Event
from ..routes import SERVICE, Routes, words

# Mermaid refuses a text of over 50,000 characters, and few readers want that much.
DEFAULT_EVENTS = 120
_WIDTH = 44
# Anything else could end a statement, begin a comment or become markup. `wrap:` is a keyword.
_UNSAFE = re.compile(r"[^\w .,:()'=+/!?@\[\]-]|(?<=wrap):|^:")


def diagram(trace: WholeTrace, limit: int | None = None) -> str:
    drawing = _Drawing()
    draw = drawing.run if trace.events else drawing.safepoint
    body = list(draw(trace, DEFAULT_EVENTS if limit is None else limit))
    order = {t.thread: rank for rank, t in enumerate(trace.analysis.threads)}
    ranked = sorted(drawing.ids, key=lambda name: order.get(name, len(order)))
    everyone = ",".join(dict.fromkeys(drawing.ids[n] for n in (ranked[0], ranked[-1])))
    lines = [
        f"participant {drawing.ids[name]} as {_escaped(name.removeprefix(SERVICE))}"
        for name in ranked
    ]
    lines += [f"Note over {everyone}: {line}" if whole else line for whole, line in body]
    return "sequenceDiagram\n" + "".join(f"    {line}\n" for line in lines)


def _escaped(text: str) -> str:
    return _UNSAFE.sub(lambda match: f"#{ord(match[0])};", printable(text))


def _wrapped(text: str, width: int = _WIDTH) -> str:
    lines = [
        piece for line in text.split("\n") for piece in wrap(line, width, break_long_words=False)
    ]
    return "<br/>".join(map(_escaped, lines)) or "."


class _Drawing:
    """Yields each line, and whether it is a note across the whole diagram."""

    def __init__(self) -> None:
        # Names are free text, so a participant goes by a number.
        self.ids: dict[str, str] = {}

    def _id(self, name: str) -> str:
        return self.ids.setdefault(name, f"p{len(self.ids)}")

    def run(self, trace: WholeTrace, limit: int) -> Iterator[tuple[bool, str]]:
        analysis, routes = trace.analysis, Routes()
        rows = [(event, routes.follow(event)[:2]) for event in trace.events]
        rows = [row for row in rows if _is_shown(row[0])]
        omitted = max(0, len(rows) - limit)
        self._id(analysis.threads[0].thread if analysis.threads else "main")
        cut = f"; {omitted:,} earlier events are left out" if omitted else ""
        yield True, _wrapped(analysis.title + cut, 80)
        for event, (thread, target) in rows[omitted:]:
            if event["event"] == "loop":
                yield True, "the steps from here on can repeat for ever"
            else:
                yield False, self._step(event, thread, target)
        yield True, _wrapped(f"{analysis.verdict}: {analysis.explanation}".removesuffix(": "), 80)

    def _step(self, event: Event, thread: str, target: str) -> str:
        text = _wrapped(("GC: " if event.get("actor") != thread else "") + words(event))
        if not target or target == thread:
            return f"Note over {self._id(thread)}: {text}"
        failed = "violation" in event or event["event"] in ("blocked", "pending")
        return f"{self._id(thread)}{'--x' if failed else '->>'}{self._id(target)}: {text}"

    def safepoint(self, trace: WholeTrace, limit: int) -> Iterator[tuple[bool, str]]:
        worst = trace.analysis.time_to_safepoint.worst
        if not worst:
            self._id("main")
            yield True, _wrapped(f"{trace.analysis.title}: the trace has no safepoint")
            return
        start, initiator = worst[0].start_us, worst[0].initiator
        end = start + worst[0].duration_us
        self._id(initiator)
        yield True, _wrapped(f"{trace.analysis.title}: the longest time to safepoint")
        spans = [span for span in trace.spans if span.start <= end and span.end >= start]
        for span in sorted(spans, key=lambda span: (span.start, -span.end))[:limit]:
            text = _wrapped(f"{span.start - start:+,} µs: {span_text(span)}")
            if span.kind == "wait":
                yield False, f"{self._id(span.thread)}--x{self._id(initiator)}: {text}"
            else:
                yield False, f"Note over {self._id(span.thread)}: {text}"
        yield True, _wrapped(worst[0].explanation)


def _is_shown(event: Event) -> bool:
    kind = event["event"]
    return kind == "loop" or (kind not in DECLARATIONS and kind != "slow_path")
