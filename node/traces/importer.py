"""From V8's trace events to spans."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ...protocol.errors import InputError
from ...traces import v8_names as names
from ...traces.analysis.spans import GLOBAL, MAIN, Span, SpanKind
from ...traces.analysis.tally import Histogram, histogram
from .events import TraceEvent, decode_object

_MAX_TIME = 1 << 53
_WORKER = re.compile(r"\[(worker \d+)\]")
_SHORT_NAMES = {"JavaScriptMainThread": "main", "PlatformWorkerThread": "pool"}

_Handler = Callable[[TraceEvent], object]


class Importer:
    """Feed it every event, then call `settle`. Until then spans have no order and no origin."""

    def __init__(self, path: Path) -> None:
        self.spans: list[Span] = []
        self.epilogues: list[Span] = []
        # Each job and each preparation of one, with the id that ties the two together.
        self.flows: list[tuple[Span, int | str]] = []
        self.stages: Counter[tuple[str, str]] = Counter()
        # The events of which only the durations matter.
        self.timed: defaultdict[str, Histogram] = defaultdict(histogram)
        self.categories: set[str] = set()
        self.version = ""
        self.duration = 0
        # The process of each thread, in the order for showing them.
        self.threads: dict[str, int | str] = {}
        self._path = path
        self._bounds: list[float] = []
        self._keys: dict[tuple[int | str, int | str], str] = {}
        self._names: dict[str, str] = {}
        self._begun: defaultdict[tuple[str, str], list[Span]] = defaultdict(list)
        self._requests: dict[tuple[str, str, str], Span] = {}
        self._handlers = self._wire()

    def _wire(self) -> dict[str, _Handler | None]:
        handlers: dict[str, Any] = {
            names.TIME_TO_SAFEPOINT: partial(self._span, "time_to_safepoint", ""),
            names.TIME_TO_GLOBAL_SAFEPOINT: partial(self._marked, "time_to_safepoint", "", GLOBAL),
            names.GLOBAL_INTERRUPT: self._time,
            names.DEOPTIMIZE: self._time,
            names.AWAIT_COLLECTION: None,
            names.EPILOGUE: self._epilogue,
            names.REQUEST: self._request,
            "V8.TFGraphCreation": self._graph_creation,
            "thread_name": self._name_thread,
            "version": self._version,
        }
        handlers |= {e: partial(self._pause, kind) for e, kind in names.PAUSES.items()}
        handlers |= {e: partial(self._span, "wait", kind) for e, kind in names.WAITS.items()}
        handlers |= {e: partial(self._marked, "wait", k, MAIN) for e, k in names.MAIN_WAITS.items()}
        handlers |= {e: partial(self._http, side) for e, side in names.HTTP_REQUESTS.items()}
        handlers |= {e: partial(self._job, tier) for e, tier in names.JOBS.items()}
        handlers |= {e: partial(self._stage, tier, "prepare") for e, tier in names.PREPARES.items()}
        handlers |= {e: partial(self._stage, t, "finalize") for e, t in names.FINALIZES.items()}
        return handlers

    def feed(self, events: list[TraceEvent]) -> None:
        self.categories.update({event.cat for event in events})
        if times := [event.ts for event in events if event.ph != "M"]:
            times += self._bounds
            self._bounds = [min(times), max(times)]
        handlers = self._handlers
        for name in {event.name for event in events}.difference(handlers):
            handlers[name] = self._by_family(name)
        for event in events:
            if handler := handlers[event.name]:
                handler(event)

    def _by_family(self, name: str) -> _Handler | None:
        """The names of phases, and of the collector's tasks, change with each version."""
        if name.startswith(names.PHASE_PREFIXES):
            return partial(self._span, "phase", name)
        if name.startswith("V8.GC_") and "BACKGROUND" in name:
            return partial(self._span, "collecting", name)
        return None

    def _thread(self, event: TraceEvent) -> str:
        key = event.pid, event.tid
        return self._keys.get(key) or self._keys.setdefault(key, repr(key))

    def _span(self, kind: SpanKind, name: str, event: TraceEvent) -> Span | None:
        """Returns the span that the event begins or ends."""
        thread, start = self._thread(event), round(event.ts)
        if event.ph == "E":
            if not (begun := self._begun[thread, event.name]):
                return None
            span = begun.pop()
            span.end, span.finished = max(start, span.start), True
        elif event.ph in ("B", "X"):
            span = Span(kind, thread, start, start + max(0, round(event.dur)), name)
            self.spans.append(span)
            if event.ph == "B":
                span.finished = False
                self._begun[thread, event.name].append(span)
        else:
            return None
        return span

    def _marked(self, kind: SpanKind, name: str, detail: str, event: TraceEvent) -> None:
        if span := self._span(kind, name, event):
            span.detail = detail

    def _time(self, event: TraceEvent) -> None:
        if event.ph == "X":
            self.timed[event.name][max(0, round(event.dur))] += 1

    def _http(self, side: str, event: TraceEvent) -> None:
        """Requests overlap, so an id pairs the two ends. Only the second has the URL."""
        key, time = (self._thread(event), side, str(event.id)), round(event.ts)
        if event.ph == "b":
            self._requests[key] = Span("http", key[0], time, time, side, finished=False)
            self.spans.append(self._requests[key])
        elif event.ph == "e" and (span := self._requests.pop(key, None)):
            span.end, span.finished = max(time, span.start), True
            if isinstance(data := event.arguments().get("data"), dict):
                span.detail = str(data.get("url", data.get("path", "")))

    def _pause(self, kind: str, event: TraceEvent) -> None:
        if (span := self._span("pause", kind, event)) and event.ph != "E":
            span.detail = str(event.arguments().get("type", "unknown"))

    def _graph_creation(self, event: TraceEvent) -> None:
        """Only TurboFan's phases say which function a job is for."""
        if (span := self._span("phase", event.name, event)) and event.ph == "E":
            stats = decode_object(str(event.arguments().get("stats")))
            span.detail = str(stats.get("function_name", ""))

    def _job(self, tier: str, event: TraceEvent) -> None:
        if (span := self._span("job", tier, event)) and event.ph != "E":
            self.flows.append((span, event.bind_id))

    def _stage(self, tier: str, stage: str, event: TraceEvent) -> None:
        if (span := self._span("phase", event.name, event)) and event.ph != "E":
            self.stages[tier, stage] += 1
            if stage == "prepare":
                self.flows.append((span, event.bind_id))

    def _epilogue(self, event: TraceEvent) -> None:
        end = round(event.ts) + round(event.dur)
        self.epilogues.append(Span("stopped", self._thread(event), round(event.ts), end))

    def _request(self, event: TraceEvent) -> None:
        milliseconds, end = event.arguments().get("duration"), round(event.ts)
        if isinstance(milliseconds, int | float) and 0 <= milliseconds < _MAX_TIME:
            start = end - round(milliseconds * 1000)
            self.spans.append(Span("request", self._thread(event), start, end))

    def _name_thread(self, event: TraceEvent) -> None:
        self._names[self._thread(event)] = str(event.arguments().get("name", ""))

    def _version(self, event: TraceEvent) -> None:
        self.version = str(event.arguments().get("node", self.version))

    def settle(self) -> None:
        """Name the threads, count time from the first event, and sort the spans."""
        origin, latest = map(round, self._bounds or (0, 0))
        latest = max([latest, *(span.end for span in self.spans)])
        if not -_MAX_TIME < origin <= latest < _MAX_TIME:
            raise InputError(f"{self._path}:1: the time of some event is out of range")
        self.duration = latest - origin
        labels = self._label_threads()
        for span in (*self.spans, *self.epilogues):
            span.thread = labels[span.thread]
            span.start -= origin
            span.end = span.end - origin if span.finished else self.duration
        for spans in (self.spans, self.epilogues):
            spans.sort(key=lambda span: (span.start, -span.end))

    def _label_threads(self) -> dict[str, str]:
        busy = {span.thread for span in (*self.spans, *self.epilogues)}
        short = {key: self._short_name(*key) for key, t in self._keys.items() if t in busy}
        uses = Counter(short.values())
        several = len({pid for pid, _ in short}) > 1
        labels = {}
        for (pid, tid), name in sorted(short.items(), key=_rank):
            number = f"{pid}/{tid}" if several else tid
            unique = uses[name] == 1 and name not in ("pool", "thread")
            labels[self._keys[pid, tid]] = label = name if unique else f"{name} {number}"
            self.threads[label] = pid
        return labels

    def _short_name(self, pid: int | str, tid: int | str) -> str:
        # The names come last in the file, so a killed process may have left none.
        name = self._names.get(self._keys[pid, tid]) or ("main" if pid == tid else "thread")
        worker = _WORKER.match(name)
        return worker[1] if worker else _SHORT_NAMES.get(name, name)


def _rank(thread: tuple[tuple[int | str, int | str], str]) -> tuple[object, ...]:
    (pid, tid), name = thread
    return str(pid), name != "main", not name.startswith("worker"), len(str(tid)), str(tid)
