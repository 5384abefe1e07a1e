"""Whether a run used V8's protocol, so that one which did not is shown none of it.

Every thread has a LocalHeap, whatever its scenario is about. So even a run of plain locks and
variables has a few of V8's steps, which nobody asked for: main parks as it ends, and a thread that
starts late links and unlinks its LocalHeap.
"""

from collections.abc import Sequence

from ..protocol.cells import Cell
from ..protocol.message import SafepointMessage, own_messages
from .events import DECLARATIONS, Event

_LINKING = ("AddLocalHeap", "RemoveLocalHeap")


def without_protocol(events: Sequence[Event]) -> list[Event] | None:
    """A whole run's events without those steps; or None, if it has any other of V8's."""
    protocol = {name for name, kind in own_messages().items() if issubclass(kind, SafepointMessage)}
    parked: set[str] = set()
    kept, has_linked = [], False
    for event in events:
        kind, actor = event["event"], event.get("actor", "")
        is_protocol = kind in protocol or str(event.get("on")) in protocol
        if kind in DECLARATIONS:
            kept.append(event)
        elif event.get("violation") == "state" or (actor in parked and kind != "Exit"):
            return None
        elif not is_protocol:
            kept.append(event)
        elif "violation" in event or kind not in ("Park", *_LINKING):
            return None
        elif kind == "Park":
            parked.add(actor)
        else:
            has_linked = True
    return [event for event in kept if not (has_linked and _guards_links(event))]


def _guards_links(event: Event) -> bool:
    return Cell.of(str(event.get("cell")))[:2] == ("mutex", "local_heaps_mutex")
