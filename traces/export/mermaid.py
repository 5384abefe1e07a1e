"""A Mermaid sequence diagram of a run's last steps, or of a real trace's worst safepoint."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from textwrap import wrap

from ..analysis.report import WholeTrace
from ..analysis.spans import duration_text, span_text
from ..describe import describe, printable
from ..events import DECLARATIONS, Event
from ..routes import SERVICE, Routes

# Mermaid refuses a longer text. It counts as JavaScript does, in UTF-16 code units.
MAX_LENGTH = 50_000
DEFAULT_EVENTS = 120
_FENCE = len("```mermaid\n```\n")
# How much is shown of a name, of a step and of the verdict. Escaping may make each 9 times as long.
_NAME, _STEP, _VERDICT = 60, 300, 2000
_WIDTH = 44
# Anything else could end a statement, begin a comment or become markup. `wrap:` is a keyword.
_UNSAFE = re.compile(r"[^\w .,:()'=+/!?@\[\]-]|(?<=wrap):|^:")


def diagram(trace: WholeTrace, limit: int | None = None) -> str:
    """Shows as many of the `limit` events as Mermaid has room for."""
    routes = Routes()
    rows = [(event, *routes.follow(event)[:2]) for event in trace.events]
    rows = [row for row in rows if _is_shown(row[0])]
    # No line is as short as ten characters.
    limit = min(DEFAULT_EVENTS if limit is None else limit, MAX_LENGTH // 10)

    def draw(count: int) -> str:
        drawing = _Drawing(trace)
        return drawing.text(drawing.run(rows, count) if trace.events else drawing.safepoint(count))

    def is_too_long(count: int) -> bool:
        return len(draw(count).encode("utf-16-le")) // 2 + _FENCE >= MAX_LENGTH

    return draw(
        bisect_left(range(limit), True, key=is_too_long) - 1 if is_too_long(limit) else limit
    )


def _escaped(text: str) -> str:
    return _UNSAFE.sub(lambda match: f"#{ord(match[0])};", text)


def _clipped(text: str, most: int) -> str:
    """Printable, apart from the ends of lines."""
    text = "\n".join(map(printable, text[: most + 1].split("\n")))
    return text if len(text) <= most else f"{text[: most - 3]}..."


def _wrapped(text: str, width: int = _WIDTH, most: int = _STEP) -> str:
    lines = _clipped(text, most).split("\n")
    pieces = [piece for line in lines for piece in wrap(line, width, break_long_words=False)]
    return "<br/>".join(map(_escaped, pieces)) or "."


class _Drawing:
    """Yields each line, and whether it is a note across the whole diagram."""

    def __init__(self, trace: WholeTrace) -> None:
        self._trace = trace
        # Names are free text, so a participant goes by a number.
        self._ids: dict[str, str] = {}

    def _id(self, name: str) -> str:
        return self._ids.setdefault(name, f"p{len(self._ids)}")

    def text(self, drawn: Iterator[tuple[bool, str]]) -> str:
        body = list(drawn)
        order = {t.thread: rank for rank, t in enumerate(self._trace.analysis.threads)}
        ranked = sorted(self._ids, key=lambda name: order.get(name, len(order)))
        everyone = ",".join(dict.fromkeys(self._ids[n] for n in (ranked[0], ranked[-1])))
        lines = [
            f"participant {self._ids[name]} as {_wrapped(name.removeprefix(SERVICE), _NAME, _NAME)}"
            for name in ranked
        ]
        lines += [f"Note over {everyone}: {line}" if whole else line for whole, line in body]
        return "sequenceDiagram\n" + "".join(f"    {line}\n" for line in lines)

    def run(self, rows: list[tuple[Event, str, str]], limit: int) -> Iterator[tuple[bool, str]]:
        analysis, omitted = self._trace.analysis, max(0, len(rows) - limit)
        self._id(analysis.threads[0].thread if analysis.threads else "main")
        cut = f"; {omitted:,} earlier events are left out" if omitted else ""
        yield True, _wrapped(_clipped(analysis.title, _STEP // 2) + cut, 80)
        for event, thread, target in rows[omitted:]:
            if event["event"] == "loop":
                yield True, "the steps from here on can repeat for ever"
            else:
                yield False, self._step(event, thread, target)
        verdict = f"{analysis.verdict}: {analysis.explanation}".removesuffix(": ")
        yield True, _wrapped(verdict, 80, _VERDICT)

    def _step(self, event: Event, thread: str, target: str) -> str:
        text = _wrapped(("GC: " if event.get("actor") != thread else "") + describe(event))
        if not target or target == thread:
            return f"Note over {self._id(thread)}: {text}"
        failed = "violation" in event or event["event"] in ("blocked", "pending")
        return f"{self._id(thread)}{'--x' if failed else '->>'}{self._id(target)}: {text}"

    def safepoint(self, limit: int) -> Iterator[tuple[bool, str]]:
        trace = self._trace
        worst = trace.analysis.time_to_safepoint.worst
        if not worst:
            yield from self._longest_pauses(limit)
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

    def _longest_pauses(self, limit: int) -> Iterator[tuple[bool, str]]:
        analysis = self._trace.analysis
        pauses = sorted(analysis.gc_pauses.longest[:limit], key=lambda pause: pause.start_us)
        self._id(pauses[0].thread if pauses else "main")
        yield True, _wrapped(f"{analysis.title}: {'the longest pauses' if pauses else 'no pause'}")
        for p in pauses:
            when = f"{duration_text(p.duration_us)} at {duration_text(p.start_us)}"
            text = _wrapped(f"{p.kind} GC ({p.reason}), {when}")
            yield False, f"Note over {self._id(p.thread)}: {text}"


def _is_shown(event: Event) -> bool:
    kind = event["event"]
    return kind == "loop" or (kind not in DECLARATIONS and kind != "slow_path")
