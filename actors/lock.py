"""A lock actor. Each mutex has one, which knows its owner and queues the threads that want it."""

from ..protocol.cells import Cell
from ..protocol.mutex import Hold
from .process import Process
from .service import Clock, Log, ServiceActor
from .waiters import S


class LockActor(ServiceActor[S]):
    def __init__(self, cell: str, process: Process, log: Log, clock: Clock) -> None:
        self.mutex = Cell.of(cell)
        super().__init__(f"lock {self.mutex.label}", process, log, clock)

    @property
    def owner(self) -> str | None:
        hold: Hold | None = self._cells[str(self.mutex)]
        return None if hold is None else hold.owner
