"""Telling what a file is: a trace of the emulator or of Node, a text log, or an exported one."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path

from .node.traces.events import EventArray, TraceEvent, open_trace, opening
from .protocol.errors import InputError
from .traces.analysis.report import WholeTrace
from .traces.analysis.steps import Step
from .traces.events import FIRST_BYTES
from .traces.files import FilePath
from .traces.reader import MAX_LINE_BYTES, Batch, RunReader
from .traces.v8_names import EMBEDDED, RECORD_LOG

# A key of the emulator's `start` event, as a host's log may have quoted it.
_START = re.compile(rb'"safepoint\\*"\s*:')


def read_trace(file: FilePath, run: str | int | None = None, *, keep: bool = True) -> WholeTrace:
    """Without `keep`, a trace of the emulator gives only its analysis, and may be of any length."""
    path = Path(file)
    head, blocks = open_trace(path)
    reader = RunReader(path, None if run is None else str(run), None if keep else Step)
    if opening(head) is None:
        if head.startswith(FIRST_BYTES):
            return _follow(path, reader, reader.batches(chain([head], blocks)), keep)
        return _read_log(path, reader, head, blocks, keep=keep, emulated=run is not None)
    array = EventArray(path)
    batches = filter(None, array.batches(head, blocks))
    first = next(batches, [])
    if first and first[0].cat == EMBEDDED:
        return _follow(path, reader, _embedded(reader, chain([first], batches)), keep)
    if run is not None:
        raise InputError(f"{path} is a trace of Node, which has no runs for --run to choose from")
    from .node.traces.analysis import analyse

    return analyse(path, array, chain([first], batches))


def is_log(head: bytes) -> bool:
    """Whether one of V8's lines is in the first block of a file."""
    from .node.logs.analysis import TextLog

    log = TextLog(Path(), keep_spans=False)
    log.feed(head)
    return log.found


def _follow(path: Path, reader: RunReader, batches: Iterable[Batch], keep: bool) -> WholeTrace:
    from .traces.analysis.tracker import follow

    return follow(path, reader, batches, keep=keep)


def _read_log(
    path: Path,
    reader: RunReader,
    head: bytes,
    blocks: Iterator[bytes],
    *,
    keep: bool,
    emulated: bool,
) -> WholeTrace:
    """A program's output, which is the emulator's or V8's according to who speaks first in it."""
    from .node import other_files
    from .node.logs.analysis import TextLog
    from .node.logs.text import whole_lines

    if what := other_files.by_opening(head):
        raise InputError(f"{path}:1: {what}")
    log, blocks = TextLog(path, keep_spans=keep), whole_lines(chain([head], blocks))
    skipped = 0
    for block in blocks:
        if not log.found:
            if emulated or _is_for_reader(block):
                # The reader numbers the lines, so it is given as many as came before.
                before = chain(repeat(b"\n" * 4096, skipped // 4096), [b"\n" * (skipped % 4096)])
                return _follow(path, reader, reader.batches(chain(before, [block], blocks)), keep)
            skipped += block.count(b"\n")
        log.feed(block)
    if log.found:
        return log.finish()
    if what := other_files.by_lines(head):
        raise InputError(f"{path}:1: {what}")
    try:
        return _follow(path, reader, reader.batches([head]), keep)
    except InputError as error:
        error.add_note(f"To record a log of Node: {RECORD_LOG}")
        raise


def _is_for_reader(block: bytes) -> bool:
    """Whether a run of the emulator begins here, or a line that the reader will refuse."""
    return len(block) > MAX_LINE_BYTES or bool(_START.search(block) and b"seq" in block)


def _embedded(reader: RunReader, batches: Iterable[list[TraceEvent]]) -> Iterator[Batch]:
    """An exported file carries each event of its source, on the line after the one it had."""
    line = 2
    for events in batches:
        objects = [event.arguments() for event in events if event.cat == EMBEDDED]
        yield reader.select(range(line, line + len(objects)), objects)
        line += len(objects)
    reader.finish()
