"""Reading one run out of a trace, or out of a host's log that has other lines and keys too."""

import gzip
import os
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

from msgspec import DecodeError, json

from ..protocol.errors import InputError
from .events import FORMAT, Event

MAX_LINE_BYTES = 16 << 20
MAX_FILE_BYTES = 64 << 30

_DECODER = json.Decoder()


def read_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """The numbered lines of a file, plain or gzipped. A cut-off archive just ends."""
    try:
        with path.open("rb") as raw:
            zipped = raw.peek(2)[:2] == b"\x1f\x8b"
            yield from _numbered(gzip.GzipFile(fileobj=raw) if zipped else raw, path)  # type: ignore[arg-type]
    except EOFError:
        return
    except (OSError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None


def _numbered(file: IO[bytes], path: Path) -> Iterator[tuple[int, bytes]]:
    size = 0
    for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES), b""), 1):
        size += len(line)
        if len(line) == MAX_LINE_BYTES:
            raise InputError(f"{path}:{number}: the line is longer than {MAX_LINE_BYTES >> 20} MiB")
        if size > MAX_FILE_BYTES:
            raise InputError(f"{path}:{number}: the file is larger than {MAX_FILE_BYTES >> 30} GiB")
        if number == 1 and line.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            raise InputError(f"{path}:1: the file is not UTF-8; save it as UTF-8")
        yield number, line.removeprefix(BOM_UTF8)


def _decode(line: bytes, path: Path, number: int) -> Any:
    """The JSON object on a line, which may follow a prefix of the host's. None if there is none."""
    try:
        return _DECODER.decode(line)
    except UnicodeDecodeError:
        if b'"seq"' in line:
            raise InputError(f"{path}:{number}: the line is not UTF-8") from None
        return None
    except (DecodeError, RecursionError):
        brace = line.find(b"{")
        return _decode(line[brace:], path, number) if brace > 0 else None


def read_run(path: str | os.PathLike[str], run: str | None = None) -> Iterator[tuple[int, Event]]:
    """The events of one run, with their line numbers. The first is `start`.

    A log with several runs needs `run`: an id, or a position counted from 1.
    """
    path = Path(path)
    runs: list[str] = []
    chosen = None
    lines = 0
    for lines, line in read_lines(path):
        event = _decode(line, path, lines)
        if type(event) is not dict or "seq" not in event or type(event.get("event")) is not str:
            continue
        if event["event"] == "start" and "safepoint" in event and "run" in event:
            runs.append(str(event["run"]))
            if event["run"] == chosen:
                chosen = False  # The same scenario and seed again: the first has ended.
            elif chosen is None and run in (None, event["run"], str(len(runs))):
                _check_format(event, f"{path}:{lines}")
                chosen = event["run"]
        if chosen and event.get("run") == chosen:
            yield lines, event
    _check_choice(path, lines, runs, run, chosen is not None)


def _check_format(start: Event, place: str) -> None:
    if start.get("format") != FORMAT:
        raise InputError(
            f"{place}: the trace has format {start.get('format')!r}, from safepoint "
            f"{start['safepoint']!r}; this release reads format {FORMAT}. Upgrade safepoint."
        )


def _check_choice(path: Path, lines: int, runs: list[str], run: str | None, found: bool) -> None:
    if not runs:
        cause = "no line is the `start` event of a trace" if lines else "the file is empty"
        raise InputError(f"{path}:1: {cause}")
    listed = ", ".join(runs[:8]) + (", ..." if len(runs) > 8 else "")
    if not found:
        raise InputError(f"{path} has no run {run!r}; it has {listed}")
    if run is None and len(runs) > 1:
        raise InputError(
            f"{path} holds {len(runs)} runs ({listed}); choose one with --run, by id or position"
        )
