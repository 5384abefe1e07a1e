"""Where events go: a file, or a structlog pipeline."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from ..protocol.errors import InputError
from .events import FIRST_BYTES
from .files import is_stream, writing
from .formatter import decode_lines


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
    """Writes the lines that `json_lines_logger` would, a batch at a time.

    The trace grows under its own name, so that it can be followed and outlives a kill. An earlier
    one is set aside until this one is closed, and comes back if the disk fills up.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._target = Path(os.path.realpath(path))
        self._earlier: Path | None = None
        with self._writing():
            check_replaceable(self.path)
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if self.path.exists() and not is_stream(self.path):
                self._set_aside()
            self._raw = self.path.open("wb")
        self._file: Any = self._raw
        if self.path.suffix == ".gz":
            # No name and no time in the header: the same run gives the same bytes.
            self._file = gzip.GzipFile("", "wb", 3, self._raw, mtime=0)

    def _set_aside(self) -> None:
        target = self._target
        target.open("ab").close()  # A rename would get round a read-only mode.
        aside = target.with_name(f".safepoint-{zlib.crc32(os.fsencode(target.name)):08x}")
        self._earlier = target.replace(aside)
        target.touch(aside.stat().st_mode & 0o777)

    def write(self, lines: bytes) -> None:
        with self._writing():
            self._file.write(lines)
            self._file.flush()

    def close(self) -> None:
        with self._writing():
            with self._raw:
                self._file.close()
            if self._earlier:
                self._earlier.unlink(missing_ok=True)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with writing(self.path):
            try:
                yield
            except OSError:
                if self._earlier and self._earlier.exists():
                    self._earlier.replace(self._target)
                raise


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
