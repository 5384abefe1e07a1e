"""A run's log: drivers append entries, and the journal renders them for whoever listens."""

import os
from collections.abc import Callable, Container, Sequence
from contextlib import closing
from math import inf
from typing import Any, Protocol
from zlib import crc32

from ..protocol.message import Message
from .abridging import Abridger
from .events import DECLARATION, NOTE, Entry, Event, Note, declaration
from .formatter import Formatter, decode_lines
from .sinks import FileSink

# A longer run keeps only its last entries in memory.
KEPT_ENTRIES = 100_000
_KEPT_TAIL = 500


class Sink(Protocol):
    def write(self, lines: bytes) -> None: ...

    def close(self) -> None: ...


class Journal:
    def __init__(
        self, run: str, sinks: Sequence[Sink] = (), replaced: Container[type[Message]] = ()
    ) -> None:
        self.run = run
        # Drivers append to this list, and call `flush` now and then.
        self.entries: list[Entry] = []
        # False once early entries have been dropped.
        self.whole = True
        self.printed: list[str] = []
        self.probes: list[str] = []
        self.file = next((sink for sink in sinks if isinstance(sink, FileSink)), None)
        self.max_steps: int | None = None
        # A driver may set this, to take each event to the sinks by a way of its own.
        self.log: Callable[[Any], None] | None = None
        self._sinks = sinks
        self._replaced = replaced
        self._formatter = Formatter(run, replaced)
        self._abridger = Abridger(replaced)
        self._digest = 0
        self._kept: list[Entry] = []

    def flush(self) -> None:
        entries = self.entries.copy()
        self.entries.clear()
        fixed, suspects, last = self._abridger.fixed, [], None
        for entry in entries:
            if (now := entry[4]) is None:
                if entry[3] is NOTE:
                    self._gather(entry[0])  # type: ignore[arg-type]
            elif now is not last and type(now) not in fixed:
                suspects.append(last := now)
        self._abridger.abridge(entries, suspects)
        self._kept += entries
        if len(self._kept) > (KEPT_ENTRIES if self.whole else 2 * _KEPT_TAIL):
            self.whole = False
            del self._kept[:-_KEPT_TAIL]
        if self._sinks:
            sinks, self._sinks = self._sinks, ()
            try:
                if self.log is not None:
                    for event in self._formatter.events(entries):
                        self.log(event)
                else:
                    lines, self._digest = _render(self._formatter, entries, self._digest)
                    for sink in sinks:
                        sink.write(lines)
            except BaseException:
                # Whatever came next would follow a gap, so the trace ends here.
                for sink in sinks:
                    sink.close()
                raise
            self._sinks = sinks

    def end(self, verdict: str, explanation: str, steps: int) -> None:
        self.entries.append(
            declaration("end", verdict=verdict, explanation=explanation, steps=steps)
        )
        self.flush()
        # Any other inconclusive run was broken off, by an exception or a cancellation.
        if self.file and (verdict != "inconclusive" or steps >= (self.max_steps or inf)):
            self.file.replaces = True

    def close(self) -> None:
        self.flush()
        sinks, self._sinks = self._sinks, ()
        for sink in sinks:
            sink.close()

    def events(self) -> list[Event]:
        """The events so far; of a run that is not `whole`, only the last, numbered afresh."""
        return decode_lines(self.lines())

    def lines(self) -> bytes:
        return _render(self.new_formatter(), [*self._kept, *self.entries], 0)[0]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `whole` journal as a trace."""
        lines = self.lines()
        with closing(FileSink(path)) as sink:
            sink.write(lines)
            sink.replaces = True

    def recent(self) -> list[Entry]:
        return self._kept[-_KEPT_TAIL:]

    def new_formatter(self) -> Formatter:
        return Formatter(self.run, self._replaced)

    def entries_from(self, start: int) -> list[Entry]:
        """The entries of a `whole` journal, from a position on."""
        return self._kept[start:] + self.entries[max(0, start - len(self._kept)) :]

    def _gather(self, note: Note) -> None:
        if note.kind == "print":
            self.printed.append(note.values["text"])
        elif note.kind == "probe":
            self.probes.append(note.values["json"])


def digest_text(digest: int) -> str:
    return f"{digest:08x}"


def sealed(lines: bytes, digest: int) -> bytes:
    """The rules do not constrain every key, so a checksum on the last line covers the rest."""
    return b'%b,"digest":"%b"}\n' % (lines.removesuffix(b"}\n"), digest_text(digest).encode())


def _render(formatter: Formatter, entries: list[Entry], digest: int) -> tuple[bytes, int]:
    lines = formatter.lines(entries)
    digest = crc32(lines, digest)
    if entries and entries[-1][3] is DECLARATION and entries[-1][0].kind == "end":  # type: ignore[union-attr]
        lines = sealed(lines, digest)
    return lines, digest
