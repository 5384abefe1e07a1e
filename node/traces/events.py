"""Trace-event JSON, a block at a time. Node writes it as one line, which a kill leaves unclosed."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec import DecodeError, Raw, Struct, ValidationError, json

from ...protocol.errors import InputError
from ...traces.files import STANDARD, is_utf8, not_utf8, read_blocks
from ...traces.reader import MAX_LINE_BYTES

# The array of events, bare or after some other keys of an object.
_OPENING = re.compile(
    rb'\s*(?:\[(?=\s*(?:\{\s*"(?!event")|\]\s*$))|\{.*?"traceEvents"\s*:\s*\[)', re.DOTALL
)
# This may also match inside an event; the decoder has the last word.
_BETWEEN_EVENTS = re.compile(rb'\}\s*,\s*\{\s*(?:"(?:pid|tid|ts|ph|cat|name|args|dur)"|"?\w*$)')
_OFFSET = re.compile(r" \(byte (\d+)\)$")
_TRIES = 8
_HEAD_BYTES = 4096


class TraceEvent(Struct, gc=False):
    name: str = ""
    ph: str = ""
    cat: str = ""
    pid: int | str = 0
    tid: int | str = 0
    ts: float = 0
    dur: float = 0
    id: Any = ""
    bind_id: int | str = ""
    args: Raw = Raw(b"{}")

    def arguments(self) -> dict[str, Any]:
        return decode_object(self.args)


def decode_object(text: Raw | str) -> dict[str, Any]:
    try:
        return json.decode(text, type=dict)
    except (DecodeError, UnicodeError, RecursionError):
        return {}


def open_trace(path: Path) -> tuple[bytes, Iterator[bytes]]:
    """Enough of a file to tell its kind, and the rest. It is opened once, as a pipe must be."""
    head, blocks = b"", read_blocks(path)
    for block in blocks:
        head += block
        if len(head) >= _HEAD_BYTES:
            break
    return head, blocks


def raw_events(path: Path) -> Iterator[Raw]:
    """Each whole event as it was written, for a second pass over a file."""
    if path == STANDARD or not path.is_file():
        raise InputError(f"{path} is a pipe, and a trace of Node is read twice; save it to a file")
    return chain.from_iterable(EventArray(path, Raw).batches(*open_trace(path)))


def opening(head: bytes) -> int | None:
    """Where the events begin, if a file that starts like this is trace-event JSON."""
    match = _OPENING.match(head)
    return None if match is None or b'"seq"' in match[0] else match.end()


class EventArray:
    def __init__(self, path: Path, shape: Any = TraceEvent) -> None:
        self.closed = False
        self.count = 0
        # Of the first byte that has not been decoded.
        self.line = 1
        self._offset = 0
        self._path = path
        self._decoder = json.Decoder(list[shape])

    def batches(self, head: bytes, blocks: Iterable[bytes]) -> Iterator[list[Any]]:
        rest = self._skip(head, opening(head) or 0)
        wanted = 0
        for block in blocks:
            rest += block
            if len(rest) > wanted:
                events, rest = self._split(rest, _cuts(rest))
                yield events
                if self.closed:
                    return
                # Doubling keeps one huge event from being decoded over and over.
                wanted = 2 * len(rest)
                if len(rest) > MAX_LINE_BYTES:
                    raise self._error(rest, 0, f"an event is over {MAX_LINE_BYTES >> 20} MiB long")
        whole = len(rest.rstrip(b", \t\r\n"))
        yield self._split(rest, [whole, *_cuts(rest)])[0]

    def _split(self, data: bytes, cuts: Iterable[int]) -> tuple[list[Any], bytes]:
        """The events before the first of the cuts that lies between two, and what is left."""
        for cut in cuts:
            if (events := self._decode(data, cut)) is not None:
                self.count += len(events)
                return events, self._skip(data, data.find(b",", cut) + 1 or len(data))
        return [], data

    def _decode(self, data: bytes, cut: int) -> list[Any] | None:
        try:
            return self._decoder.decode(b"".join((b"[", memoryview(data)[:cut], b"]")))
        except ValidationError as error:
            if self._is_cut_short(data, cut):
                return None
            raise self._error(data, 0, f"an event after here is malformed ({error})") from None
        except RecursionError:
            raise self._error(data, 0, "an event after here is nested too deeply") from None
        except (DecodeError, UnicodeDecodeError) as error:
            return self._recover(data, cut, str(error))

    def _is_cut_short(self, data: bytes, cut: int) -> bool:
        return cut == len(data) and not data.rstrip().endswith((b"}", b"]"))

    def _recover(self, data: bytes, cut: int, complaint: str) -> list[Any] | None:
        where = _OFFSET.search(complaint)
        if where and "trailing characters" in complaint:
            self.closed = True
            return self._decode(data, data.rindex(b"]", 0, int(where[1]) - 1))
        if not is_utf8(data[:cut]):
            raise not_utf8(self._path, self.line)
        # The bracket that was added is at fault, or a word or an escape that the cut has split.
        if where is None or int(where[1]) > cut - len("\\u0000"):
            return None
        raise self._error(data, int(where[1]) - 1, _OFFSET.sub("", complaint))

    def _skip(self, data: bytes, count: int) -> bytes:
        self.line += data.count(b"\n", 0, count)
        self._offset += count
        return data[count:]

    def _error(self, data: bytes, offset: int, cause: str) -> InputError:
        line = self.line + data.count(b"\n", 0, offset)
        return InputError(f"{self._path}:{line}: at byte {self._offset + offset:,}: {cause}")


def _cuts(data: bytes) -> Iterator[int]:
    """The last few places where one event seems to end and another to begin, latest first."""
    end = len(data)
    for start in (max(0, end - 1024), 0):
        found = [match.start() + 1 for match in _BETWEEN_EVENTS.finditer(data, start, end)]
        yield from reversed(found[-_TRIES:])
        end = found[0] if found else end
