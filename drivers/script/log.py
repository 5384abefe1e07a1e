"""The events of a run that is still going. Each is formatted once, however often a script asks."""

from ...protocol.errors import InputError
from ...traces.events import Event, thread_of
from ...traces.journal import KEPT_ENTRIES, Journal


class RunningLog:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._formatter = journal.new_formatter()
        self._events: list[Event] = []
        self._count = 0

    def events(self) -> list[Event]:
        if not self._journal.whole:
            raise InputError(
                f"a run of more than {KEPT_ENTRIES:,} events is not kept in memory; "
                "record it with `trace=` and pass the file to `Events`"
            )
        entries = self._journal.entries_from(self._count)
        self._count += len(entries)
        self._events += self._formatter.format(entries)
        return self._events

    def last_message(self, thread: str) -> Event:
        events = self.events() if self._journal.whole else self._journal.events()
        return next(
            event
            for event in reversed(events)
            if thread_of(event.get("actor", "")) == thread
            and ("reply" in event or "on" in event or "violation" in event)
        )
