"""A live run's log: each event goes through a structlog chain, whose end is the trace.

    event -> bound logger -> render with msgspec -> checksum -> `trace=`, and the host's `logger=`

The chain is the run's own, so no global configuration is read or changed.
"""

from collections.abc import Callable, Sequence
from typing import Any
from zlib import crc32

from ...traces.formatter import encode_lines
from ...traces.journal import Sink, sealed


class _Sinks:
    """The logger that the chain wraps."""

    def __init__(self, sinks: Sequence[Sink]) -> None:
        self._sinks = sinks

    def info(self, line: bytes) -> None:
        for sink in self._sinks:
            sink.write(line)


def _render(logger: _Sinks, method: str, record: dict[str, Any]) -> dict[str, Any]:
    record["line"] = encode_lines([record["event"]])
    return record


class _Checksum:
    """The last processor: the line that ends a run carries the checksum of them all."""

    def __init__(self) -> None:
        self._digest = 0

    def __call__(self, logger: _Sinks, method: str, record: dict[str, Any]) -> bytes:
        event, line = record["event"], record["line"]
        self._digest = crc32(line, self._digest)
        is_last = type(event) is dict and event["event"] == "end"
        return sealed(line, self._digest) if is_last else line


def log_to(sinks: Sequence[Sink]) -> Callable[[Any], None]:
    """What to call with each event."""
    import structlog

    bound_logger = structlog.make_filtering_bound_logger(0)
    return bound_logger(_Sinks(sinks), [_render, _Checksum()], {}).info  # type: ignore[call-arg]
