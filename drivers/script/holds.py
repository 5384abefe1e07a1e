"""Which threads a test keeps back, and where. Both drivers ask here before each step."""

from typing import Protocol, TypeAlias

from msgspec import Struct

from ...protocol.errors import ScenarioError, unknown
from ...protocol.lifecycle import Fail, PausePoint
from ...protocol.message import Message, message_kinds
from ...traces.describe import cell_name


class Named(Protocol):
    @property
    def name(self) -> str: ...


ThreadLike: TypeAlias = str | Named
Kind: TypeAlias = str | type[Message]


class Hold(Struct, frozen=True, eq=False):
    """A place that no thread has reached yet. With `thread` None, the first to come is held."""

    thread: str | None
    point: str | None
    kind: str | None
    cell: str | None

    def catches(self, thread: str, message: Message) -> bool:
        if self.thread not in (None, thread):
            return False
        if self.point is not None:
            return type(message) is PausePoint and message.point == self.point
        right_cell = self.cell in (None, message.cell, cell_name(message.cell))
        return right_cell and self.kind in (None, type(message).__name__)

    def __str__(self) -> str:
        if self.point is not None:
            return f"the pause point {self.point!r}"
        return (self.kind or "a message") + (f" on {cell_name(self.cell)}" if self.cell else "")


def hold_at(thread: str | None, point: str | None, kind: Kind | None, cell: object) -> Hold | None:
    """The Hold for these arguments, or None if they name no place."""
    if point is None and kind is None and cell is None:
        return None
    if point is not None and (kind is not None or cell is not None or type(point) is not str):
        raise ScenarioError("give either the name of a pause point, or `before=` a kind of message")
    name = getattr(cell, "cell", cell)
    if not isinstance(name, str | None):
        raise ScenarioError(f"`cell` is a mutex, a variable or a name, not {cell!r}")
    return Hold(thread, point, None if kind is None else _kind_name(kind), name)


def _kind_name(kind: Kind) -> str:
    if isinstance(kind, type) and issubclass(kind, Message):
        return kind.__name__
    known = {each.__name__ for each in message_kinds()}
    if kind not in known:
        raise unknown("kind of message", str(kind), known)
    return kind


class Holds:
    def __init__(self) -> None:
        # False until the first hold, so that a run without a script pays nothing.
        self.active = False
        self.pending: list[Hold] = []
        # The threads that take no step until they are resumed, apart from one for each pass.
        self.stopped: set[str] = set()
        self._passes: set[str] = set()
        # The reply to a thread's next Choose.
        self.choices: dict[str, int] = {}
        # What the test has asked for with `hold`, and has not seen through. Either is a mistake.
        self.unreached: list[Hold] = []
        self.unresumed: set[str] = set()
        self.abandoned: set[str] = set()

    def add(self, hold: Hold) -> None:
        self.active = True
        self.pending.append(hold)

    def stop(self, thread: str) -> None:
        self.active = True
        self.stopped.add(thread)
        self._passes.discard(thread)

    def grant(self, thread: str, choice: int | None = None) -> None:
        """Let a thread's next message through, whatever holds there are."""
        self._passes.add(thread)
        self.unresumed.discard(thread)
        if choice is not None:
            self.choices[thread] = choice

    def is_holding(self, thread: str) -> bool:
        return thread in self.stopped and thread not in self._passes

    def catches(self, thread: str, message: Message) -> bool:
        """Whether a thread must stop before this message. A hold is used up by its first catch."""
        if thread in self._passes or type(message) is Fail:
            return False
        if thread not in self.stopped:
            for hold in self.pending:
                if hold.catches(thread, message):
                    self.pending.remove(hold)
                    self.stopped.add(thread)
                    if hold in self.unreached:
                        self.unreached.remove(hold)
                        self.unresumed.add(thread)
                    break
        return thread in self.stopped

    def attempt(self, thread: str, message: Message) -> bool:
        """As `catches`, for a message that is tried at once if nothing catches it."""
        caught = self.catches(thread, message)
        self._passes.discard(thread)
        return caught

    def forget(self, thread: str) -> None:
        self.stopped.discard(thread)
        self.unresumed.discard(thread)
        self._passes.discard(thread)

    def clear(self, *, abandoned: bool = False) -> None:
        """Let every thread go. With `abandoned`, the test has not asked for that."""
        if abandoned:
            self.abandoned |= self.unresumed
        self.unresumed.clear()
        self.active = False
        self.pending.clear()
        self.stopped.clear()
        self._passes.clear()
