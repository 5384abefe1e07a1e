"""A live run's trace, as the sink of a structlog chain."""

from io import BytesIO

from ...traces.sinks import FileSink, LoggerSink, json_lines_logger
from ..recording import TracePath


class LoggedTrace(FileSink):
    """Logs each event with a bound logger, which renders it with msgspec for the file."""

    def __init__(self, path: TracePath) -> None:
        super().__init__(path)
        self._rendered = BytesIO()
        self._log = LoggerSink(json_lines_logger(self._rendered))

    def write(self, lines: bytes) -> None:
        self._rendered.seek(0)
        self._rendered.truncate()
        self._log.write(lines)
        super().write(self._rendered.getvalue())
