"""Where events go: a file, or a structlog pipeline."""

import gzip
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from ..protocol.errors import InputError
from .events import FIRST_BYTES
from .files import is_stream, new_draft, writing
from .formatter import decode_lines
from .reader import MAX_LINE_BYTES

_LONG_LINE = 1024


class LoggerSink:
    """Passes each event to a host's logger, at the level INFO.

    structlog gets its keys. The standard library gets its JSON as the message, for formatters that
    print only that, and its keys as the record's attributes, for those that print these.
    """

    def __init__(self, logger: Any) -> None:
        import logging

        if not callable(getattr(logger, "info", None)):
            raise InputError(f"`logger` is a structlog or `logging` logger, not {logger!r}")
        self._logger = logger
        self._standard = logger is logging or isinstance(
            logger, logging.Logger | logging.LoggerAdapter
        )
        self._taken = vars(logging.makeLogRecord({})).keys()

    def write(self, lines: bytes) -> None:
        events = decode_lines(lines)
        if not self._standard:
            for event in events:
                self._logger.info(**event)
            return
        for event, line in zip(events, lines.splitlines(), strict=True):
            extra = {key: value for key, value in event.items() if key not in self._taken}
            self._logger.info(line.decode(), extra=extra)

    def close(self) -> None:
        pass


def json_lines_logger(file: IO[bytes]) -> Any:
    """A structlog logger that renders with msgspec. It ignores the global configuration."""
    import structlog
    from msgspec import json

    return structlog.wrap_logger(
        structlog.BytesLogger(file),  # type: ignore[arg-type]
        processors=[lambda logger, method, event: json.encode(event)],
        wrapper_class=structlog.make_filtering_bound_logger(0),
        context_class=dict,
    ).bind(event=None)  # Bound first, so that the key comes first on each line.


class FileSink:
    """Writes a trace, a batch at a time, so that it can be followed and outlives a kill.

    While there is an earlier trace of that name, this one grows beside it. It takes that one's
    place only if `replaces` has been set by the time that it is closed.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.replaces = False
        self._wanted = os.fspath(path)
        self._path = path = Path(path)
        self._draft: Path | None = None
        self._zip = _gzip() if path.suffix == ".gz" else None
        with writing(path):
            check_replaceable(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists() and not is_stream(path) and path.stat().st_size:
                path.open("ab").close()  # A rename would get round a read-only mode.
                self._draft = new_draft(path)
            self._file = (self._draft or path).open("wb")

    @property
    def name(self) -> str:
        """Where the events are."""
        return self._wanted if self._draft is None else str(self._draft)

    @property
    def whereabouts(self) -> str:
        kept = f"; the earlier one in {self._wanted} is kept" if self._draft else ""
        return f"This run's trace is in {self.name}{kept}."

    def write(self, lines: bytes) -> None:
        if len(lines) > MAX_LINE_BYTES:
            _check_lengths(lines)
        if self._zip is not None:
            ended = b""
            # Long lines could shrink so much that a reader would refuse the file as a bomb.
            if len(lines) > _LONG_LINE * lines.count(b"\n"):
                flat = _gzip(zlib.Z_HUFFMAN_ONLY)
                ended = self._zip.flush() + flat.compress(lines) + flat.flush()
                self._zip, lines = _gzip(), b""
            lines = ended + self._zip.compress(lines) + self._zip.flush(zlib.Z_SYNC_FLUSH)
        try:
            self._file.write(lines)
            self._file.flush()
        except OSError:
            with self._writing():  # Only now: it costs as much as a live run's write of one step.
                raise

    def close(self) -> None:
        with self._writing():
            with self._file:
                self._file.write(b"" if self._zip is None else self._zip.flush())
            if self._draft and self.replaces:
                self._draft.replace(os.path.realpath(self._path))
                self._draft = None
        if self._draft and (error := sys.exception()):
            error.add_note(self.whereabouts)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with writing(self._path):
            try:
                yield
            except OSError:
                if self._draft:
                    self._draft.unlink()
                    self._draft = None
                raise


def _gzip(strategy: int = zlib.Z_DEFAULT_STRATEGY) -> Any:
    """One member of an archive. It has no name and no time, so a run gives the same bytes."""
    return zlib.compressobj(3, wbits=16 + zlib.MAX_WBITS, strategy=strategy)


def _check_lengths(lines: bytes) -> None:
    if len(longest := max(lines.split(b"\n"), key=len)) > MAX_LINE_BYTES:
        [event] = decode_lines(longest)
        raise InputError(
            f"{event.get('at') or event.get('cell') or 'a parameter'}: this {event['event']} would "
            f"take {len(longest) >> 20:,} MiB of the trace, and a line holds {MAX_LINE_BYTES >> 20}"
        )


def check_replaceable(name: str | os.PathLike[str]) -> None:
    """A trace may replace another trace, and nothing else."""
    path = Path(name)
    if not path.is_file() or not path.stat().st_size:
        return
    opener: Any = gzip.open if path.suffix == ".gz" else open
    with suppress(EOFError, gzip.BadGzipFile, zlib.error), opener(path, "rb") as file:
        if file.read(len(FIRST_BYTES)) == FIRST_BYTES:
            return
    raise InputError(f"{path} exists and is not a trace, so it will not be overwritten")
