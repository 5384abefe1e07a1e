"""Which HTTP requests were slow, and which pauses of their thread they overlapped."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from heapq import nlargest
from operator import attrgetter

from msgspec import structs

from ...traces.analysis.figures import Http, Pause, Request, Requests
from ...traces.analysis.spans import Span
from ...traces.analysis.tally import durations

MOST_SLOWEST, MOST_PAUSED = 10, 100

_START, _END, _DURATION = (attrgetter(name) for name in ("start", "end", "duration"))


def pause_of(span: Span) -> Pause:
    return Pause(span.thread, span.name, span.detail, span.start, span.duration)


def http_figures(spans: list[Span], *, has_pauses: bool) -> Http | None:
    """The spans are in order of their starts."""
    requests = [span for span in spans if span.kind == "http"]
    if not requests:
        return None
    pauses = _Pauses(spans)
    sides = ([span for span in requests if span.name == side] for side in ("server", "client"))
    return Http(*(_figures(side, pauses, has_pauses) for side in sides))


class _Pauses:
    """A thread's pauses do not overlap, so their ends are in order too."""

    def __init__(self, spans: list[Span]) -> None:
        self._by_thread: defaultdict[str, list[Span]] = defaultdict(list)
        for span in spans:
            if span.kind == "pause" and span.finished:
                self._by_thread[span.thread].append(span)

    def overlapping(self, request: Span) -> range:
        pauses = self._by_thread[request.thread]
        first = bisect_right(pauses, request.start, key=_END)
        return range(first, bisect_left(pauses, request.end, key=_START))

    def described(self, request: Span) -> Request:
        pauses = [self._by_thread[request.thread][index] for index in self.overlapping(request)]
        return Request(
            url=request.detail,
            thread=request.thread,
            start_us=request.start,
            duration_us=request.duration,
            pauses=len(pauses),
            paused_us=sum(min(p.end, request.end) - max(p.start, request.start) for p in pauses),
            longest_pause=pause_of(max(pauses, key=_DURATION)) if pauses else None,
        )


def _figures(requests: list[Span], pauses: _Pauses, has_pauses: bool) -> Requests:
    finished = [request for request in requests if request.finished]
    paused = list(filter(pauses.overlapping, finished))
    return Requests(
        **structs.asdict(durations(finished)),
        unfinished=len(requests) - len(finished),
        overlapping_a_pause=len(paused) if has_pauses else None,
        slowest=list(map(pauses.described, nlargest(MOST_SLOWEST, finished, _DURATION))),
        paused=list(map(pauses.described, nlargest(MOST_PAUSED, paused, _DURATION))),
    )
