"""Concurrent marking as spans: the whole phase on main, and each marker's turns at the work."""

from functools import partial

from .spans import SpanKind
from .steps import Handlers, Run, Step


class Marking:
    def __init__(self, run: Run) -> None:
        self._run = run
        # By thread: the span that is open, and the step that began it.
        self._open: dict[str, tuple[SpanKind, str, Step]] = {}

    def handlers(self) -> Handlers:
        return {
            "StartMajorMarking": partial(self._begin, "phase", "concurrent marking"),
            "StopMajorMarking": self._end,
            "RunMarker": partial(self._begin, "collecting", "marking"),
            "EndMarker": self._end,
        }

    def _begin(self, kind: SpanKind, name: str, step: Step) -> None:
        self._open[self._run.lanes[step.actor].name] = kind, name, step

    def _end(self, step: Step) -> None:
        self._close(self._run.lanes[step.actor].name, step)

    def _close(self, thread: str, last: Step) -> None:
        if thread in self._open:
            kind, name, first = self._open.pop(thread)
            self._run.span(kind, self._run.lanes[thread], first, last, name)

    def close(self, last: Step) -> None:
        for thread in list(self._open):
            self._close(thread, last)
