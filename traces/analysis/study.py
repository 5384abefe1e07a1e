"""Reading a trace of any kind: the emulator's, Node's, or one that `export` wrote."""

from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path

from msgspec import Struct

from ...node.traces import names
from ...node.traces.events import EventArray, TraceEvent, opening
from ...protocol.errors import InputError
from ..events import Event
from ..files import FilePath, read_blocks
from ..reader import Batch, RunReader
from .figures import Analysis
from .spans import Span
from .steps import Step
from .tracker import Tracker

# `view` and `export` hold a whole trace in memory. `analyze` has no such limit.
MAX_KEPT_EVENTS = 2_000_000
# Of a trace of Node, only the pauses, waits, jobs and phases are held, but always.
MAX_SPANS = 4_000_000
_HEAD_BYTES = 4096


class Study(Struct):
    """All that is known about a trace."""

    analysis: Analysis
    spans: list[Span]
    # The emulator's events; none for a trace of Node.
    events: list[Event]


def analyse(path: FilePath, run: str | None = None) -> Analysis:
    return _read(Path(path), run, whole=False).analysis


def study(path: FilePath, run: str | None = None) -> Study:
    return _read(Path(path), run, whole=True)


def open_trace(path: Path) -> tuple[bytes, Iterator[bytes]]:
    """Enough of a file to tell its kind, and the rest. It is opened once, as a pipe must be."""
    head, blocks = b"", read_blocks(path)
    for block in blocks:
        head += block
        if len(head) >= _HEAD_BYTES:
            break
    return head, blocks


def _read(path: Path, run: str | None, *, whole: bool) -> Study:
    head, blocks = open_trace(path)
    reader = RunReader(path, run, None if whole else Step)
    if opening(head) is None:
        return _follow(path, reader, reader.batches(chain([head], blocks)), whole)
    array = EventArray(path)
    batches = filter(None, array.batches(head, blocks))
    first = next(batches, [])
    if first and first[0].cat == names.EMBEDDED:
        return _follow(path, reader, _embedded(reader, chain([first], batches)), whole)
    if run is not None:
        raise InputError(f"{path} is a trace of Node, which has no runs for --run to choose from")
    return _import(path, array, chain([first], batches))


def _follow(path: Path, reader: RunReader, batches: Iterable[Batch], whole: bool) -> Study:
    tracker, kept = Tracker(path, keep_spans=whole), []
    for lines, events in batches:
        if whole:
            kept += events
            if len(kept) > MAX_KEPT_EVENTS:
                raise InputError(
                    f"{path}:{lines[-1]}: the run has over {MAX_KEPT_EVENTS:,} events, which is "
                    "too many to view or export. `analyze` reads any number."
                )
            events = list(map(reader.shaped, events, repeat(Step), lines))
        tracker.feed(lines, events)
    return Study(tracker.finish(), tracker.run.spans or [], kept)


def _embedded(reader: RunReader, batches: Iterable[list[TraceEvent]]) -> Iterator[Batch]:
    """An exported file carries each event of its source, on the line after the one it had."""
    line = 2
    for events in batches:
        objects = [event.arguments() for event in events if event.cat == names.EMBEDDED]
        yield reader.select(range(line, line + len(objects)), objects)
        line += len(objects)
    reader.finish()


def _import(path: Path, array: EventArray, batches: Iterable[list[TraceEvent]]) -> Study:
    from ...node.traces import analysis, importer

    trace = importer.Importer(path)
    for events in batches:
        trace.feed(events)
        if len(trace.spans) + len(trace.epilogues) > MAX_SPANS:
            raise InputError(
                f"{path}:{array.line}: the trace has over {MAX_SPANS:,} pauses, waits, jobs and "
                "phases, which is the limit. Record a shorter run."
            )
    return Study(analysis.analyse(path, trace, array), trace.spans, [])
