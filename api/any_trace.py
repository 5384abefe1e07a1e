"""Telling what kind of trace a file is: the emulator's, Node's, or one that `export` wrote."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from .node.traces.events import EventArray, TraceEvent, open_trace, opening
from .protocol.errors import InputError
from .traces.analysis.report import WholeTrace
from .traces.analysis.steps import Step
from .traces.analysis.tracker import follow
from .traces.files import FilePath
from .traces.reader import Batch, RunReader
from .traces.v8_names import EMBEDDED


def read_trace(file: FilePath, run: str | int | None = None, *, keep: bool = True) -> WholeTrace:
    """Without `keep`, a trace of the emulator gives only its analysis, and may be of any length."""
    path = Path(file)
    head, blocks = open_trace(path)
    reader = RunReader(path, None if run is None else str(run), None if keep else Step)
    if opening(head) is None:
        return follow(path, reader, reader.batches(chain([head], blocks)), keep=keep)
    array = EventArray(path)
    batches = filter(None, array.batches(head, blocks))
    first = next(batches, [])
    if first and first[0].cat == EMBEDDED:
        return follow(path, reader, _embedded(reader, chain([first], batches)), keep=keep)
    if run is not None:
        raise InputError(f"{path} is a trace of Node, which has no runs for --run to choose from")
    from .node.traces.analysis import analyse

    return analyse(path, array, chain([first], batches))


def _embedded(reader: RunReader, batches: Iterable[list[TraceEvent]]) -> Iterator[Batch]:
    """An exported file carries each event of its source, on the line after the one it had."""
    line = 2
    for events in batches:
        objects = [event.arguments() for event in events if event.cat == EMBEDDED]
        yield reader.select(range(line, line + len(objects)), objects)
        line += len(objects)
    reader.finish()
