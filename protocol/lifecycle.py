"""A thread's start and end, and the steps that touch no cell."""

from typing import ClassVar

from .cells import Cell
from .errors import Verdict, Violation
from .message import Answer, Cells, Message, Order, check
from .values import Record, Value


class Life(Record, frozen=True):
    started: bool = True
    ended: bool = False
    # What it is started with; or, once it has ended, its result alone, unless that is None.
    arguments: Value = ()


def life_cell(thread: str) -> str:
    return f"life:{thread}"


class Start(Message, frozen=True):
    arguments: Value
    v8: ClassVar[str] = "base::Thread::Start"
    synchronises: ClassVar[Order | None] = "release"

    def rule(self, life: Life) -> Answer:
        check(not life.started, "a thread starts only once", "state")
        return Life(arguments=self.arguments), None


class WaitForStart(Message, frozen=True):
    idle: ClassVar[bool] = True
    synchronises: ClassVar[Order | None] = "acquire"

    def rule(self, life: Life) -> Answer:
        return (Life(), life.arguments) if life.started else None


class Exit(Message, frozen=True):
    result: Value
    parked: bool
    synchronises: ClassVar[Order | None] = "release"

    def rule(self, life: Life) -> Answer:
        check(self.parked, "a background thread must end Parked", "state")
        return Life(True, True, () if self.result is None else (self.result,)), None


class Join(Message, frozen=True):
    v8: ClassVar[str] = "base::Thread::Join"
    orders: ClassVar[Order] = "acquire"
    read_only: ClassVar[bool] = True

    def rule(self, life: Life) -> Answer:
        return (life, life.arguments[0] if life.arguments else None) if life.ended else None

    def waits_for(self, cells: Cells) -> tuple[str, ...]:
        return (Cell.of(self.cell).label,)


class PausePoint(Message, frozen=True):
    point: str
    orders: ClassVar[Order] = "none"
    signals: ClassVar[bool] = False
    read_only: ClassVar[bool] = True

    def rule(self, nothing: None) -> Answer:
        return None, None


class Choose(Message, frozen=True):
    """The one message without a rule: the schedule supplies the reply, in range(options)."""

    label: str
    options: int
    orders: ClassVar[Order] = "none"
    signals: ClassVar[bool] = False
    read_only: ClassVar[bool] = True

    def rule(self, nothing: None) -> Answer:
        return None, 0


class Fail(Message, frozen=True):
    """A check on the thread's own side has failed."""

    verdict: Verdict
    text: str
    orders: ClassVar[Order] = "none"
    signals: ClassVar[bool] = False
    read_only: ClassVar[bool] = True

    def rule(self, nothing: None) -> Answer:
        raise Violation(self.verdict, self.text)
