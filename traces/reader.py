"""Reading one run out of a trace, or out of a host's log that has other lines and keys too."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, starmap
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeAlias

from msgspec import DecodeError, Struct, ValidationError, convert, json

from ..protocol.errors import InputError
from .decoding import RunDecoder
from .events import FIRST_BYTES, FORMAT, Event
from .files import FilePath, is_utf8, not_utf8, read_blocks

MAX_LINE_BYTES = 16 << 20

_DECODER = json.Decoder()
_REFORMATTED = re.compile(rb'\s*(?:\[\s*\{|\{\r?\n)\s*"event": ?"start"|[^\n]*\}\r\{"event"')
_COMMON = [itemgetter(key) for key in ("run", "event", "seq")]
_UNREADABLE = (DecodeError, UnicodeDecodeError, RecursionError)

# Some events of a run, with the line of each.
Batch: TypeAlias = tuple[Sequence[int], list[Any]]


def read_run(path: FilePath, run: str | None = None) -> Iterator[tuple[int, Event]]:
    """The events of one run, with their line numbers. The first is `start`.

    A log with several runs needs `run`: an id, or a position counted from 1.
    """
    path = Path(path)
    return chain.from_iterable(starmap(zip, RunReader(path, run).batches(read_blocks(path))))


class RunReader:
    """Picks one run's events out of a log: as dicts, or, much faster, as Structs of a `shape`."""

    def __init__(self, path: Path, run: str | None, shape: type[Struct] | None = None) -> None:
        self._path = path
        self._wanted = run
        self._shape = shape
        self._runs: list[str] = []
        self._chosen: str | None = None
        self._following = False
        self._typed: RunDecoder | None = None
        self._kind_key = "event"
        self._lines = 0
        self._absence = "1: the file is empty"

    def batches(self, blocks: Iterable[bytes]) -> Iterator[Batch]:
        for block in self._whole_lines(blocks):
            first = self._lines + 1
            # This counts four times as fast as `count`.
            self._lines += len(block) - len(block.replace(b"\n", b"")) or 1
            lines = range(first, self._lines + 1)
            if events := self._decode_clean(block, len(lines)):
                yield lines, events
            elif self._following or not self._runs or b'"start' in block:
                objects = self._decode_mixed(block, lines)
                yield (lines, objects) if self._are_next(objects) else self.select(lines, objects)
        self.finish()

    def select(self, lines: Iterable[int], objects: Iterable[Any]) -> Batch:
        """Those of the decoded objects that are events of the chosen run."""
        kept_lines, kept = [], []
        for line, event in zip(lines, objects, strict=False):
            if type(event) is dict and ("seq" not in event or "event" not in event):
                event = self._unwrapped(event)
            if type(event) is not dict or "seq" not in event or type(event.get("event")) is not str:
                continue
            if event["event"] == "start" and "safepoint" in event and type(event.get("run")) is str:
                self._begin(event, line)
            if self._following and event.get("run") == self._chosen:
                kept_lines.append(line)
                kept.append(event if self._shape is None else self.shaped(event, self._shape, line))
        return kept_lines, kept

    def shaped(self, event: Event, shape: type[Struct], line: int) -> Any:
        try:
            return convert(event, shape)
        except ValidationError as error:
            raise InputError(f"{self._path}:{line}: the event is malformed ({error})") from None

    def finish(self) -> None:
        """Refuse a log in which it is not clear which run was meant."""
        path, runs = self._path, self._runs
        if not runs:
            raise InputError(f"{path}:{self._absence}")
        listed = ", ".join(runs[:8]) + (", ..." if len(runs) > 8 else "")
        if self._chosen is None:
            raise InputError(f"{path} has no run {self._wanted!r}; it has {listed}")
        if self._wanted is None and len(runs) > 1:
            raise InputError(
                f"{path} holds {len(runs)} runs ({listed}); "
                "choose one with --run, by id or position"
            )

    def _unwrapped(self, record: Event) -> Any:
        """The event in a host's record. A `start` shows what the host has renamed `event` to."""
        event = _quoted(record) or record
        if type(event) is not dict or "event" in event:
            return event
        if "safepoint" in event and "format" in event:
            keys = (key for key, value in event.items() if value == "start" and key != "scenario")
            self._kind_key = next(keys, self._kind_key)
        return event | {"event": event.get(self._kind_key)}

    def _whole_lines(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        rest: list[bytes | memoryview] = []
        size = 0
        for block in blocks:
            cut = block.rfind(b"\n") + 1
            if cut:
                yield b"".join([*rest, memoryview(block)[:cut]])
                rest, size = [], 0
            rest.append(block[cut:])
            if (size := size + len(block) - cut) > MAX_LINE_BYTES:
                limit = f"the line is longer than {MAX_LINE_BYTES >> 20} MiB"
                raise InputError(f"{self._path}:{self._lines + 1}: {limit}")
        if size:
            yield b"".join(rest)

    def _decode_clean(self, block: bytes, count: int) -> list[Any] | None:
        """A block's events in one call, if it holds the run's next events and nothing else."""
        if self._typed is None or not self._following:
            return None
        try:
            events = self._typed.decode_lines(block)
        except _UNREADABLE:
            return None
        whole = len(events) == count and 0 < events[0].seq == events[-1].seq - count + 1
        return events if whole else None

    def _are_next(self, objects: list[Any]) -> bool:
        """Whether these are all events of the run, as dicts, so that there is none to pick out."""
        if self._shape is not None or not self._following:
            return False
        try:
            runs, kinds, numbers = (set(map(key, objects)) for key in _COMMON)
        except (KeyError, TypeError):
            return False
        return runs == {self._chosen} and 0 not in numbers and set(map(type, kinds)) == {str}

    def _decode_mixed(self, block: bytes, lines: range) -> list[Any]:
        if not self._runs:
            self._explain_absence(block, lines[0])
        if b"seq" not in block:
            return []
        try:
            if len(objects := _DECODER.decode_lines(block)) == len(lines):
                return objects
        except _UNREADABLE:
            pass
        return list(map(self._decode_line, block.split(b"\n"), lines))

    def _decode_line(self, line: bytes, number: int) -> Any:
        """The JSON object on a line, which may have the host's text around it, or None."""
        found = _object_in(line)
        if found is None and b'"seq"' in line and not is_utf8(line):
            raise not_utf8(self._path, number)
        return found

    def _explain_absence(self, block: bytes, line: int) -> None:
        """Prepare the words for a file in which no run begins."""
        if line > 1 or block.isspace():
            return
        if _REFORMATTED.match(block):
            self._absence = "1: the events are not one to a line; `jq -c` can undo such formatting"
        elif block.startswith(FIRST_BYTES) or FIRST_BYTES.startswith(block):
            self._absence = "1: the trace is cut off or damaged in its first line"
        elif b'"traceEvents"' in block[:100]:
            self._absence = "1: this is trace-event JSON, which only analyze, view and export read"
        else:
            self._absence = "1: this is not a trace: no line is the `start` event of a run"

    def _begin(self, start: Event, line: int) -> None:
        run = start["run"]
        self._runs.append(run)
        if run == self._chosen:
            self._following = False  # The same scenario and seed again: the first has ended.
        elif self._chosen is None and self._wanted in (None, run, str(len(self._runs))):
            _check_format(start, f"{self._path}:{line}")
            self._chosen, self._following = run, True
            if self._shape is not None:
                self._typed = RunDecoder(self._shape, run)


def _object_in(line: bytes) -> Any:
    try:
        return _DECODER.decode(line[line.find(b'{"') : line.rfind(b"}") + 1])
    except _UNREADABLE:
        return None


def _quoted(record: Event) -> Any:
    """An event that a host has logged as the text of a record, under whatever key."""
    for text in record.values():
        if type(text) is str and '"seq' in text and (inner := _object_in(text.encode())):
            # Docker and journald quote a logger's own record once more.
            return inner if "seq" in inner else _quoted(inner)
    return None


def _check_format(start: Event, place: str) -> None:
    if start.get("format") != FORMAT:
        raise InputError(
            f"{place}: the trace has format {start.get('format')!r}, from safepoint "
            f"{start['safepoint']!r}; this release reads format {FORMAT}. Upgrade safepoint."
        )
