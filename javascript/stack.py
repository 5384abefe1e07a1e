"""A call stack that is deeper than Python's.

JavaScript calls are nested coroutines, so that any of them can wait for a reply. Python limits
that nesting, and each reply passes through all of it. The stack is therefore cut into short
segments, of which only the newest is ever resumed.

Every `SEGMENT_DEPTH` calls the interpreter awaits a `NewSegment` in place of the callee. That
travels up like a message to the driver, but `segmented` catches it, and runs the callee directly.
At depth 70 it holds the segments 0-31, 32-63 and 64-70, and a reply passes through seven calls.
When a segment returns or raises, the one before it is resumed with the value or the exception.
"""

import types
from collections.abc import Coroutine, Generator
from typing import Any

from ..actors.faults import Abandoned

Call = Coroutine[Any, Any, Any]

MAX_DEPTH = 10_000
SEGMENT_DEPTH = 32


class NewSegment:
    """Await this to run a call at the bottom of a new segment."""

    __slots__ = ("call",)

    def __init__(self, call: Call) -> None:
        self.call = call

    def __await__(self) -> Generator[Any, Any, Any]:
        return (yield self)


@types.coroutine
def segmented(root: Call) -> Generator[Any, Any, Any]:
    """Awaits `root`, in which `NewSegment` may be used."""
    segments = [root]
    value: Any = None
    error: BaseException | None = None
    try:
        while segments:
            try:
                request = segments[-1].send(value) if error is None else segments[-1].throw(error)
            except StopIteration as returned:
                del segments[-1]
                value, error = returned.value, None
                continue
            except BaseException as raised:
                del segments[-1]
                error = raised
                continue
            value = error = None
            if type(request) is NewSegment:
                segments.append(request.call)
                continue
            try:
                value = yield request
            except (GeneratorExit, Abandoned):
                raise
            except BaseException as raised:
                error = raised
    finally:
        for segment in reversed(segments):
            segment.close()
    if error is not None:
        raise error
    return value
